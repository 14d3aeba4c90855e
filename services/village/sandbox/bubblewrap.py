"""Confines a command with bubblewrap: its own home, the shared folders, a read-only system, and nothing else."""

import asyncio
import json
import os
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from village.contracts.ids import home_in_sandbox, resident_name
from village.core.files import make_private_folder
from village.core.trees import walk
from village.sandbox import check_setup, launcher, mounts, usage
from village.sandbox.confinement import Command, CommandLimits, Folders, Installation, Usage, run_probe
from village.sandbox.launcher import Pipe
from village.sandbox.ownership import acting_as

NOBODY = 65534
INNER_UID = 1000
_PROBE = Command(0, "probe-probe", INNER_UID, "true", CommandLimits(processes=64))


@dataclass(frozen=True)
class _Bind:
    """A folder or file of the host that bubblewrap mounts in the sandbox."""

    flag: str
    source: Path
    target: str


class _Process:
    """A command that runs under bubblewrap. `init_pid` is the first process of its pid namespace."""

    def __init__(self, process: asyncio.subprocess.Process, output: Pipe, init_pid: int | None) -> None:
        self.read = output.read
        self.wait = process.wait
        self._process = process
        self._init_pid = init_pid

    async def measure_usage(self) -> Usage:
        def measure() -> Usage:
            with suppress(psutil.Error):
                return usage.measure_processes(
                    child.pid for child in psutil.Process(self._process.pid).children(recursive=True)
                )
            return Usage()

        return await asyncio.to_thread(measure)

    def kill(self) -> None:
        # The kernel ends a pid namespace with its first process. Killing bubblewrap itself can leave that running.
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._init_pid or self._process.pid, signal.SIGKILL)


class Bubblewrap:
    """The habitat of `village run`, which gives each command namespaces of its own on this host."""

    has_accounts = False
    has_network = False

    def __init__(
        self,
        program: Path | None,
        folders: Folders,
        hidden: Iterable[Path] = (),
        browser: Installation | None = None,
        recipe: Installation | None = None,
    ) -> None:
        """`hidden` names state and secrets that may lie inside a system folder, and must not show there."""
        self.folders = folders
        self.browser = browser
        self.recipe = recipe
        self._program = program.resolve() if program else None
        self._system = mounts.list_system_mounts()
        self._masks = _build_masks(hidden)

    async def problem(self) -> str | None:
        if sys.platform != "linux":
            return "bubblewrap runs only on Linux"
        if self._program is None:
            return "bubblewrap is not installed"
        make_private_folder(self.folders.etc.parent)
        launcher.write_etc(self.folders.etc)
        try:
            return await run_probe(self, _PROBE)
        finally:
            shutil.rmtree(self.folders.home(_PROBE.key), ignore_errors=True)

    async def prepare_home(self, command: Command) -> None:
        _open_to_sandbox(self.folders.home(command.key))

    def enter_home(self, command: Command) -> AbstractContextManager[int]:
        return _enter(self.folders.home(command.key))

    def enter_commons(self) -> AbstractContextManager[int]:
        _open_to_sandbox(self.folders.commons)
        return _enter(self.folders.commons)

    async def prepare(self, command: Command) -> None:
        usual_folders = [self.folders.home(command.key), self.folders.commons, self.folders.stewardship]
        for folder in [command.work_folder] if command.work_folder else usual_folders:
            _open_to_sandbox(folder)

    def disk_use(self, folder: Path) -> int:
        return usage.measure_folder(folder)

    async def start(self, command: Command) -> _Process:
        assert self._program
        program = [str(self._program)]
        binds = self._list_binds(command)
        is_root = os.geteuid() == 0
        if is_root:
            program, binds = self._wrap_as_nobody(self._program, binds)
        info = Pipe()
        output = Pipe(NOBODY if is_root else -1)
        try:
            with ExitStack() as open_files:
                etc_files = {
                    open_files.enter_context(launcher.open_nameless_file(content)): path
                    for path, content in _make_etc_files(command).items()
                }
                process = await asyncio.create_subprocess_exec(
                    *program,
                    *self._build_arguments(command, binds, etc_files),
                    *("--info-fd", str(info.far), "--"),
                    *launcher.build_limit_prefix(command.limits),
                    *(
                        check_setup.build_shell_command(command.text)
                        if command.archive
                        else ("bash", "-c", "--", command.text)
                    ),
                    stdin=open_files.enter_context(launcher.open_input(command)),
                    stdout=output.far,
                    stderr=output.far,
                    pass_fds=(info.far, *etc_files),
                    env={"PATH": launcher.SYSTEM_PATH},  # bubblewrap's own environment can be read from inside
                    cwd="/",
                    start_new_session=True,
                )
        finally:
            await info.listen()
            await output.listen()
        return _Process(process, output, await _read_first_pid(info))

    def _list_binds(self, command: Command) -> list[_Bind]:
        folders = self.folders
        limits = command.limits
        if command.archive:
            return []
        read_only = [_Bind("--ro-bind-try", path.absolute(), target) for target, path in command.read_only.items()]
        if command.work_folder:
            return [*read_only, _Bind("--bind", command.work_folder.absolute(), command.work_folder_inside)]
        shared_flag = "--bind" if limits.may_write_commons else "--ro-bind"
        browser_mounts = self.browser.mounts if self.browser and command.browser_socket else {}
        return [
            *(_Bind("--ro-bind-try", path, target) for target, path in browser_mounts.items()),
            _Bind("--bind", folders.home(command.key), home_in_sandbox(command.key)),
            _Bind(shared_flag, folders.commons, "/commons"),
            _Bind(shared_flag if limits.may_write_stewardship else "--ro-bind", folders.stewardship, "/stewardship"),
            _Bind("--ro-bind", folders.etc, launcher.ETC),
            _Bind("--ro-bind-try", folders.socket(command.key), f"/run/village/{command.key}.sock"),
            *(_Bind("--bind-try", path, f"/disks/{name}") for name, path in folders.disks.items()),
            *read_only,
        ]

    def _build_arguments(self, command: Command, binds: list[_Bind], etc_files: dict[int, str]) -> list[str]:
        """Returns bubblewrap's options. `etc_files` maps open descriptors to their paths in the sandbox."""
        arguments = [*mounts.ISOLATION, "--uid", str(INNER_UID), "--gid", str(INNER_UID), "--hostname", "habitat"]
        # Bubblewrap does this through /proc/sys, which is read-only when the host is itself a container.
        if not os.statvfs("/proc/sys").f_flag & os.ST_RDONLY:
            arguments.append("--disable-userns")
        arguments += [*self._system, *self._masks, "--proc", "/proc", "--dev", "/dev"]
        for descriptor, path in etc_files.items():
            arguments += ["--perms", "0444", "--file", str(descriptor), path]
        arguments += mounts.SCRATCH
        if command.archive:
            return [*arguments, *check_setup.build_bubblewrap_arguments(), *mounts.READ_ONLY]
        for bind in binds:
            arguments += [bind.flag, str(bind.source), bind.target]
        for name, value in launcher.build_environment(command).items():
            arguments += ["--setenv", name, value]
        return [*arguments, "--chdir", command.home, *mounts.READ_ONLY]

    def _wrap_as_nobody(self, program: Path, binds: list[_Bind]) -> tuple[list[str], list[_Bind]]:
        """Returns a command line that starts bubblewrap as `nobody`, and the binds to use with it.

        Root's sandbox would ignore the process limit and could leave setuid files, so root is dropped first. `nobody`
        cannot walk to folders under /root. An outer bubblewrap therefore puts them where it can.
        """
        staged = [_Bind(bind.flag, Path(f"/stage/{number}"), bind.target) for number, bind in enumerate(binds)]
        arguments = [str(program), "--die-with-parent", *self._system, "--bind", "/proc", "/proc", "--dev", "/dev"]
        arguments += ["--dir", "/tmp", "--dir", "/stage/bin", "--ro-bind", str(program), "/stage/bin/bwrap"]
        arguments += ["--ro-bind-try", str(program.parent.parent / "lib"), "/stage/lib"]
        for bind, stage in zip(binds, staged, strict=True):
            arguments += ["--bind-try", str(bind.source), str(stage.source)]
        # The outer bubblewrap gives up the right to signal another user, so its death would not reach the inner one.
        # A shell that stays root passes it on.
        arguments += ["--", "sh", "-c", '"$@"; exit $?', "sh"]
        arguments += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--", "/stage/bin/bwrap"]
        return arguments, staged


def _build_masks(hidden: Iterable[Path]) -> list[str]:
    """Returns the arguments that cover each hidden path which the system's mounts would show."""
    arguments = []
    for path in map(Path.resolve, hidden):
        if path.exists() and any(path.is_relative_to(system) for system in mounts.SYSTEM):
            target = str(path)
            arguments += (
                ["--tmpfs", target, "--remount-ro", target] if path.is_dir() else ["--ro-bind", os.devnull, target]
            )
    return arguments


def _make_etc_files(command: Command) -> dict[str, bytes]:
    """Returns the content of each single file in a command's /etc, by path.

    The host's files are copied, since a mount would fail if a package upgrade replaced its file at that moment.
    """
    name = resident_name(command.resident)
    own_files = {
        "/etc/passwd": f"{name}:x:{INNER_UID}:{INNER_UID}::{command.home}:/bin/bash\n"
        f"nobody:x:{NOBODY}:{NOBODY}::/:/bin/false\n",
        "/etc/group": f"{name}:x:{INNER_UID}:\nnogroup:x:{NOBODY}:\n",
        "/etc/hosts": "127.0.0.1 localhost habitat\n",
    }
    host_files = {path: source.read_bytes() for path, source in mounts.list_system_files().items()}
    return host_files | {path: text.encode() for path, text in own_files.items()}


@contextmanager
def _enter(folder: Path) -> Iterator[int]:
    owner = acting_as(NOBODY, NOBODY) if os.geteuid() == 0 else nullcontext()
    with launcher.open_folder(folder) as descriptor, owner:
        yield descriptor


def _open_to_sandbox(folder: Path) -> None:
    """Makes a folder usable in the sandbox, even if a command locked it or root copied it here."""
    status = make_private_folder(folder).stat()
    if status.st_mode & 0o700 != 0o700:
        folder.chmod(0o700)
    if os.geteuid() == 0 and status.st_uid != NOBODY:
        for entry in walk(folder.resolve()):
            # The top comes last, so that a crash leaves it to be done again.
            if entry.is_leaving or not entry.is_folder:
                os.chown(entry.name, NOBODY, NOBODY, dir_fd=entry.folder, follow_symlinks=False)


async def _read_first_pid(info: Pipe) -> int | None:
    """Returns the pid of the sandbox's first process, or None if bubblewrap failed before starting it."""
    try:
        return int(json.loads(await info.reader.readuntil(b"}"))["child-pid"])
    except asyncio.IncompleteReadError:
        return None
    finally:
        info.close()
