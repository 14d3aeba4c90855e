"""Confines a command with bubblewrap: its own home, /commons, a read-only system, and nothing else."""

import asyncio
import json
import os
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from village.core.files import private_folder
from village.core.ids import name_of
from village.core.tokens import Caller
from village.sandbox.confinement import Limits

NOBODY = 65534
INNER_UID = 1000
HOME = "/home/resident"
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
SCRATCH_BYTES = 256 * 2**20
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# The rest of /etc can hold credentials, such as those of a package index.
_FROM_ETC = ("alternatives", "ld.so.cache", "localtime", "os-release", "terminfo", "python3*", "java*", "perl", "magic")
_ISOLATION = "--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session --clearenv"
_SHELL_START = "/etc/command-start.sh"
_PROBE = Caller(id="probe-probe", kind="resident", token_digest="")


class _Process:
    def __init__(self, process: asyncio.subprocess.Process, init: int | None) -> None:
        assert process.stdout
        self.pid = process.pid
        self.output = process.stdout
        self._process = process
        self._init = init

    async def wait(self) -> int:
        return await self._process.wait()

    def kill(self) -> None:
        # The kernel ends a pid namespace with its first process. Killing bubblewrap itself can leave that running.
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._init or self.pid, signal.SIGKILL)


class Bubblewrap:
    def __init__(self, program: Path | None, folder: Path, hidden: Iterable[Path] = ()) -> None:
        """`hidden` is for state and secrets that may lie inside a system folder."""
        self.commons = folder.resolve() / "commons"
        self._homes = folder.resolve() / "homes"
        self._program = program.resolve() if program else None
        self._system = _system_mounts()
        self._masks = _masks(hidden)

    def home(self, key: str) -> Path:
        return self._homes / key

    async def problem(self) -> str | None:
        if sys.platform != "linux":
            return "bubblewrap runs only on Linux"
        if self._program is None:
            return "bubblewrap is not installed"
        try:
            probe = await self.start(_PROBE, "true", Limits(processes=64))
            said = (await probe.output.read()).decode(errors="replace").strip()
            return (said or "bubblewrap failed") if await probe.wait() else None
        except OSError as error:
            return str(error)
        finally:
            shutil.rmtree(self.home(_PROBE.key), ignore_errors=True)

    async def start(self, resident: Caller, command: str, limits: Limits) -> _Process:
        private_folder(self._homes.parent)
        home, commons, program = _owned(self.home(resident.key)), _owned(self.commons), self._program
        assert program
        as_nobody = []
        if os.geteuid() == 0:
            as_nobody = self._as_nobody(program, home)
            program, home, commons = Path("/stage/bin/bwrap"), Path("/stage/home"), Path("/stage/commons")
        info, info_for_child = os.pipe()
        with open(info, "rb", buffering=0) as info_file:  # noqa: ASYNC230, PTH123 - a pipe
            with ExitStack() as ours:
                ours.callback(os.close, info_for_child)
                etc = {ours.enter_context(_in_memory(text)): path for path, text in _etc_files(resident).items()}
                process = await asyncio.create_subprocess_exec(
                    *as_nobody,
                    program,
                    *self._arguments(resident, home, etc),
                    *("--bind" if limits.may_write_commons else "--ro-bind", commons, "/commons", "--remount-ro", "/"),
                    *("--info-fd", str(info_for_child), "--"),
                    *_limited(limits),
                    *("bash", "-c", "--", command),
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.STDOUT,
                    pass_fds=(info_for_child, *etc),
                    env={"PATH": PATH},  # bubblewrap's own environment can be read from inside
                    cwd="/",
                    start_new_session=True,
                )
            return _Process(process, await _first_pid(info_file))

    def _arguments(self, resident: Caller, home: Path, etc: dict[int, str]) -> list[str]:
        arguments = [*_ISOLATION.split(), "--uid", str(INNER_UID), "--gid", str(INNER_UID), "--hostname", "habitat"]
        arguments += [*self._system, *self._masks, "--proc", "/proc", "--dev", "/dev"]
        for descriptor, path in etc.items():
            arguments += ["--perms", "0444", "--file", str(descriptor), path]
        for scratch in ("/tmp", "/dev/shm"):
            arguments += ["--size", str(SCRATCH_BYTES), "--tmpfs", scratch]
        arguments += ["--bind", str(home), HOME, "--chdir", HOME, "--remount-ro", "/dev"]
        user = name_of(resident.id)
        for name, value in {
            "HOME": HOME,
            "PATH": PATH,
            "USER": user,
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            "BASH_ENV": _SHELL_START,
        }.items():
            arguments += ["--setenv", name, value]
        return arguments

    def _as_nobody(self, program: Path, home: Path) -> list[str]:
        """Root's sandbox would ignore the process limit and could leave setuid files, so root is dropped first.

        `nobody` cannot walk to folders under /root. An outer bubblewrap therefore puts them where it can.
        """
        arguments = [str(program), "--die-with-parent", *self._system, "--bind", "/proc", "/proc", "--dev", "/dev"]
        arguments += ["--dir", "/tmp", "--dir", "/stage/bin", "--ro-bind", str(program), "/stage/bin/bwrap"]
        arguments += ["--ro-bind-try", str(program.parent.parent / "lib"), "/stage/lib"]
        arguments += ["--bind", str(home), "/stage/home", "--bind", str(self.commons), "/stage/commons"]
        # The outer bubblewrap gives up the right to signal another user, so its death would not reach the inner one.
        # A shell that stays root passes it on.
        arguments += ["--", "sh", "-c", '"$@"; exit $?', "sh"]
        return [*arguments, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--"]


def _system_mounts() -> list[str]:
    arguments = ["--dir", "/etc"]
    for path in map(Path, _SYSTEM):
        arguments += ["--symlink", str(path.readlink())] if path.is_symlink() else ["--ro-bind-try", str(path)]
        arguments.append(str(path))
    for path in sorted(path for pattern in _FROM_ETC for path in Path("/etc").glob(pattern)):
        arguments += ["--ro-bind-try", str(path), str(path)]
    return arguments


def _masks(hidden: Iterable[Path]) -> list[str]:
    arguments = []
    for path in (path.resolve() for path in hidden):
        if path.exists() and any(path.is_relative_to(system) for system in _SYSTEM):
            target = str(path)
            arguments += (
                ["--tmpfs", target, "--remount-ro", target] if path.is_dir() else ["--ro-bind", os.devnull, target]
            )
    return arguments


def _etc_files(resident: Caller) -> dict[str, str]:
    name = name_of(resident.id)
    return {
        "/etc/passwd": f"{name}:x:{INNER_UID}:{INNER_UID}::{HOME}:/bin/bash\n"
        f"nobody:x:{NOBODY}:{NOBODY}::/:/bin/false\n",
        "/etc/group": f"{name}:x:{INNER_UID}:\nnogroup:x:{NOBODY}:\n",
        "/etc/hosts": "127.0.0.1 localhost habitat\n",
        # What a command starts with & is part of it, and goes on as its background job.
        _SHELL_START: "unset BASH_ENV\ntrap wait EXIT\n",
    }


def _limited(limits: Limits) -> list[str]:
    # --data and not --as: Java, Go and Node reserve far more address space than they use.
    bounds = {"nproc": limits.processes, "data": limits.memory_bytes, "fsize": limits.file_bytes, "core": 0}
    flags = [f"--{name}={bound}" for name, bound in bounds.items() if bound is not None]
    return ["choom", "-n", "1000", "--", "nice", "prlimit", *flags, "--"]


def _owned(folder: Path) -> Path:
    """The folder, open to the sandbox's user, even if a command locked it or it was copied here by root."""
    status = private_folder(folder).stat()
    if status.st_mode & 0o700 != 0o700:
        folder.chmod(0o700)
    if os.geteuid() == 0 and status.st_uid != NOBODY:
        for _, folders, files, descriptor in os.fwalk(folder):
            for name in (*folders, *files):
                os.chown(name, NOBODY, NOBODY, dir_fd=descriptor, follow_symlinks=False)
        os.chown(folder, NOBODY, NOBODY)
    return folder


@contextmanager
def _in_memory(text: str) -> Iterator[int]:
    descriptor = os.memfd_create("etc")
    try:
        os.pwrite(descriptor, text.encode(), 0)
        yield descriptor
    finally:
        os.close(descriptor)


async def _first_pid(info_file: IO[bytes]) -> int | None:
    """The sandbox's first process, or None if bubblewrap failed before starting it."""
    reader = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), info_file)
    try:
        return int(json.loads(await reader.readuntil(b"}"))["child-pid"])
    except asyncio.IncompleteReadError:
        return None
    finally:
        transport.close()
