"""Holds the steps of starting a command that are the same under bubblewrap and in a container."""

import asyncio
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from village.contracts.ids import resident_name
from village.core.files import write_if_changed
from village.sandbox.confinement import Command, CommandLimits

ETC = "/etc/village"
BROWSER_DRIVER = f"{ETC}/browser.py"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
SHELL_COMMANDS = (
    "village-board",
    "village-memory",
    "village-authority",
    "village-gpu-inventory",
    "village-job",
    "village-artifact",
    "village-propose",
    "village-signal",
    "village-wikipedia",
)
SCRATCH_BYTES = 256 * 2**20
_CHUNK_BYTES = 2**18
_HERE = Path(__file__).parent
# The locale is set this late since each program before the shell would spend time loading it.
# What a command starts with & is part of it, and goes on as its background job.
_SHELL_START = "cd\nunset BASH_ENV OLDPWD\nexport LANG=C.UTF-8\numask 002\ntrap wait EXIT\n"
# On a host with no Python, the command can make no file grow anywhere.
_FREEZE = f"""command -v python3 >/dev/null && exec python3 -IS {ETC}/freeze.py "$@"
while [ "$1" != -- ]; do shift; done
exec prlimit --fsize=0 "$@\""""


def write_etc(etc: Path) -> None:
    """Writes what commands find in /etc/village."""
    write_if_changed(etc / "command-start.sh", _SHELL_START, 0o644)
    program = (_HERE / "shell_client.py").read_text(encoding="utf-8")
    for name in SHELL_COMMANDS:
        write_if_changed(etc / "bin" / name, f"#!/usr/bin/env -S python3 -IS\n{program}", 0o755)
    write_if_changed(etc / "bin/python", '#!/bin/sh\nexec python3 "$@"\n', 0o755)  # not every host has that name
    write_if_changed(etc / Path(BROWSER_DRIVER).name, (_HERE / "browser/driver.py").read_text(encoding="utf-8"), 0o644)
    write_if_changed(etc / "freeze.py", (_HERE / "freeze.py").read_text(encoding="utf-8"), 0o644)
    for folder in (etc, etc / "bin"):
        folder.chmod(0o755)


def build_environment(command: Command) -> dict[str, str]:
    return {
        "HOME": command.home,
        "PATH": f"{ETC}/bin:{SYSTEM_PATH}",
        "PYTHONPATH": f"{ETC}/python",
        "USER": resident_name(command.resident),
        "TERM": "dumb",
        "BASH_ENV": f"{ETC}/command-start.sh",
        "VILLAGE_JOB": str(command.job),
    }


def build_limit_prefix(limits: CommandLimits) -> list[str]:
    """Returns the start of a command line that runs the rest of it within these limits."""
    # --data and not --as: Java, Go and Node reserve far more address space than they use.
    bounds = {"nproc": limits.processes, "data": limits.memory_bytes, "fsize": limits.file_bytes, "core": 0}
    flags = [f"--{name}={bound}" for name, bound in bounds.items() if bound is not None]
    freezing = ["sh", "-c", _FREEZE, "sh", *limits.frozen, "--"] if limits.frozen else []
    return ["choom", "-n", "1000", "--", "nice", "prlimit", *flags, "--", *freezing]


@contextmanager
def open_nameless_file(content: bytes) -> Iterator[int]:
    """Yields the descriptor of a file that has this content and no name."""
    with tempfile.TemporaryFile() as file:  # conda's Python has no memfd_create
        file.write(content)
        file.seek(0)
        yield file.fileno()


def open_input(command: Command) -> AbstractContextManager[int]:
    """Opens a command's standard input: its archive, its browser's socket, or nothing."""
    if command.archive:
        return open_nameless_file(command.archive)
    return nullcontext(command.browser_socket or asyncio.subprocess.DEVNULL)


@contextmanager
def open_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class Pipe:
    """A pipe that a command writes to and the service reads.

    Its far end belongs to the command's user, who could otherwise not open /dev/stderr.
    """

    def __init__(self, uid: int = -1) -> None:
        self._near, self.far = os.pipe()
        os.fchown(self.far, uid, -1)
        self.reader = asyncio.StreamReader()
        self._transport: asyncio.BaseTransport | None = None

    async def listen(self) -> None:
        """Starts reading. Call this once the command has the far end, or has failed to start."""
        os.close(self.far)
        self._transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(self.reader), os.fdopen(self._near, "rb", buffering=0)
        )

    async def read(self) -> bytes:
        return await self.reader.read(_CHUNK_BYTES)

    def close(self) -> None:
        if self._transport:
            self._transport.close()
