"""Runs a command as its resident's own Unix user, inside a container."""

import asyncio
import functools
import itertools
import os
import signal
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from village.core.tasks import spawn
from village.sandbox import check_setup, launcher, mounts, usage
from village.sandbox.confinement import Command, Usage
from village.sandbox.launcher import Pipe
from village.sandbox.ownership import acting_as

COMMONS_GID = 1001
STEWARDS_GID = 1002
BROWSERS_GID = 1003
"""The image lets only this group run Chromium."""
_MARKS = range(6000, 10000)
_CLEAN_ROOM_UID_OFFSET = 3000
_SCRATCH = ("/tmp", "/var/tmp", "/dev/shm")
# Without `container`, Podman in the forge warns about the root mount in every command.
_PASSED_ON = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "container")
_LOOPBACK = "localhost,127.0.0.1"
_SWEEPS = 20
_LINGER_SECONDS = 1


def _build_user_prefix(uid: int, *groups: int) -> list[str]:
    """Returns the start of a command line that runs the rest of it as this user, with no capabilities."""
    membership = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", membership, "--inh-caps=-all", "--ambient-caps=-all", "--"]


def _wrap_in_clean_room(check: str) -> list[str]:
    # A container masks parts of /proc, and so the kernel lets nobody mount another.
    visible = [*mounts.list_system_mounts(), "--ro-bind", "/proc", "/proc", "--dev", "/dev", *mounts.SCRATCH]
    for path, source in mounts.list_system_files().items():
        visible += ["--ro-bind", str(source), path]
    return [
        "bwrap",
        *mounts.ISOLATION,
        *visible,
        *check_setup.build_bubblewrap_arguments(),
        *mounts.READ_ONLY,
        "--",
        *check_setup.build_shell_command(check),
    ]


def _list_live_pids(*, uids: Container[int] = (), mark: int | None = None) -> list[int]:
    """Lists the live processes that belong to one of these users or carry this mark."""
    pids = (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit())
    statuses = ((pid, usage.read_proc_fields(pid, "status")) for pid in pids)
    return [
        pid
        for pid, status in statuses
        if status
        and status[b"State"][0] != b"Z"
        and (int(status[b"Uid"][0]) in uids or mark in set(map(int, status[b"Groups"])))
    ]


@functools.cache
def _read_subordinate_ids(uid: int) -> range:
    """Returns the user ids that a builder's containers run as. Only the forge has any."""
    for owner, first, count in (line.split(":") for line in Path("/etc/subuid").read_text(encoding="ascii").split()):
        if owner == str(uid):
            return range(int(first), int(first) + int(count))
    return range(0)


def _list_scratch_paths(uid: int) -> list[Path]:
    paths = []
    for entry in itertools.chain.from_iterable(map(os.scandir, _SCRATCH)):
        with suppress(OSError):
            if entry.stat(follow_symlinks=False).st_uid == uid:
                paths.append(Path(entry.path))
    return paths


def _list_segment_sizes(uid: int) -> list[int]:
    """Lists the sizes of the user's System V shared memory segments, which would outlive its processes."""
    rows = map(str.split, Path("/proc/sysvipc/shm").read_text(encoding="ascii").splitlines()[1:])
    return [int(row[3]) for row in rows if int(row[9]) == uid]


def _measure_memory_outside_processes(uid: int) -> int:
    """Returns the bytes in the user's shared memory and scratch files, since the scratch folders are in memory."""
    held_bytes = sum(_list_segment_sizes(uid))
    for path in _list_scratch_paths(uid):
        with suppress(OSError):
            held_bytes += path.lstat().st_blocks * 512 + (0 if path.is_symlink() else usage.measure_folder(path))
    return held_bytes


async def _clear_away(uid: int) -> None:
    """Kills the user's processes, and deletes its shared memory and scratch files.

    One signal reaches all of a user's processes, however fast they fork.
    """
    find_own = f"find {' '.join(_SCRATCH)} -mindepth 1 -user {uid}"
    script = f"kill -9 -1; ipcrm --all; {find_own} -type d ! -perm -700 -exec chmod 700 {{}} ';'; {find_own} -delete"
    quiet = asyncio.subprocess.DEVNULL
    cleaner = await asyncio.create_subprocess_exec(
        *_build_user_prefix(uid), "sh", "-c", script, stderr=quiet, cwd="/", env={}
    )
    await cleaner.wait()


class _Process:
    """A running command. Each of its processes carries the same spare group, its mark, which none can drop."""

    def __init__(self, shell: asyncio.subprocess.Process, output: Pipe, uid: int, mark: int, users: "Users") -> None:
        self.read = output.read
        self._shell = shell
        self._output = output
        self._uid = uid
        self._mark = mark
        self._users = users
        self._ending = spawn(self._wait_and_clear_up())

    async def wait(self) -> int:
        code: int = await asyncio.shield(self._ending)
        return code if code >= 0 else 128 - code

    async def measure_usage(self) -> Usage:
        def measure() -> Usage:
            with acting_as(self._uid, self._uid):
                if not self._users.is_oldest(self._uid, self._mark):
                    return usage.measure_processes(_list_live_pids(mark=self._mark))
                # What cannot be told apart by command is counted once, against the oldest.
                used = usage.measure_processes(_list_live_pids(uids=_read_subordinate_ids(self._uid), mark=self._mark))
                return replace(used, memory_bytes=used.memory_bytes + _measure_memory_outside_processes(self._uid))

        return await asyncio.to_thread(measure)

    def kill(self) -> None:
        if self._shell.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._shell.pid, signal.SIGKILL)

    async def _wait_and_clear_up(self) -> int:
        """Waits for the shell to end, clears up after it, and returns its exit code."""
        code = await self._shell.wait()
        await self._users.clear_up(self._uid, self._mark)
        # Another job of this resident's may have opened the pipe too.
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._output.close)
        return code


class Users:
    """Starts commands as their residents' Unix users, and clears up after them."""

    def __init__(self) -> None:
        self._owners: dict[int, int] = {}
        """The uid behind each mark that is in use."""
        self._marks = itertools.cycle(_MARKS)
        self._locks: dict[int, asyncio.Lock] = {}

    async def start(self, command: Command) -> _Process:
        # As the resident's own user, a clean room could be looked into by the resident's other commands.
        uid = command.uid + _CLEAN_ROOM_UID_OFFSET if command.archive else command.uid
        limits = command.limits
        groups = [COMMONS_GID] if limits.may_write_commons else []
        groups += [STEWARDS_GID] if limits.may_write_commons and limits.may_write_stewardship else []
        groups += [BROWSERS_GID] if command.browser_socket else []
        async with self._locks.setdefault(uid, asyncio.Lock()):
            mark = next(candidate for candidate in self._marks if candidate not in self._owners)
            output = Pipe(uid)
            try:
                with launcher.open_input(command) as stdin:
                    shell = await asyncio.create_subprocess_exec(
                        *_build_user_prefix(uid, mark, *groups),
                        *launcher.build_limit_prefix(limits),
                        *(_wrap_in_clean_room(command.text) if command.archive else ("bash", "-c", "--", command.text)),
                        stdin=stdin,
                        stdout=output.far,
                        stderr=output.far,
                        env=_build_environment(command),
                        cwd="/",
                        start_new_session=True,
                    )
            finally:
                await output.listen()
            self._owners[mark] = uid
        return _Process(shell, output, uid, mark, self)

    def is_oldest(self, uid: int, mark: int) -> bool:
        """Returns whether this mark is that of the user's oldest running command."""
        return next((used_mark for used_mark, owner in list(self._owners.items()) if owner == uid), None) == mark

    async def clear_up(self, uid: int, mark: int) -> None:
        """Kills whatever a command has left running. A resident's scratch files go with its last command."""
        async with self._locks[uid]:
            try:
                if list(self._owners.values()).count(uid) == 1:
                    if _list_live_pids(uids=[uid]) or _list_scratch_paths(uid) or _list_segment_sizes(uid):
                        await _clear_away(uid)
                    if ids := _read_subordinate_ids(uid):
                        await asyncio.to_thread(_sweep, uids=ids)
                elif not await asyncio.to_thread(_sweep, mark=mark):
                    await _clear_away(uid)
            finally:
                del self._owners[mark]


def _sweep(*, uids: Container[int] = (), mark: int | None = None) -> bool:
    """Kills the processes that belong to one of these users or carry this mark, and returns whether it reached all.

    A killed process may take a while to go, but it can start no other. So only a new one calls for another sweep.
    """
    killed: set[int] = set()
    for _ in range(_SWEEPS):
        pids = set(_list_live_pids(uids=uids, mark=mark)) - killed
        if not pids:
            return True
        killed |= pids
        for signal_number, pid in itertools.product((signal.SIGSTOP, signal.SIGKILL), pids):
            with suppress(ProcessLookupError):
                os.kill(pid, signal_number)
    return False


def _build_environment(command: Command) -> dict[str, str]:
    environment = launcher.build_environment(command) | {
        name: os.environ[name] for name in _PASSED_ON if name in os.environ
    }
    proxies = dict.fromkeys(("http_proxy", "https_proxy"), os.environ["VILLAGE_PROXY"]) | {"no_proxy": _LOOPBACK}
    environment |= proxies | {name.upper(): value for name, value in proxies.items()}
    environment["PIP_CONFIG_FILE"] = str(Path(launcher.ETC, "pip.conf"))
    if command.card is not None:
        # NVML numbers cards in the order of their buses, and CUDA does so only when told to.
        environment |= {"CUDA_VISIBLE_DEVICES": str(command.card), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    return environment
