"""The habitat in its container, which keeps the Unix accounts and the owners of files for the other places too."""

import asyncio
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from village.contracts.ids import home_in_sandbox, resident_name
from village.core.files import write_if_changed
from village.core.trees import walk
from village.sandbox import launcher, usage
from village.sandbox.browser.installation import find_image_browser
from village.sandbox.confinement import Command, ConfinedProcess, Folders, Installation
from village.sandbox.ownership import acting_as, hand_over
from village.sandbox.users import COMMONS_GID, STEWARDS_GID, Users


def find_mounted_folders(sockets: Path) -> Folders:
    """Returns the folders as they are mounted in the habitat's container."""
    disks = {path.name: path for path in sorted(Path("/disks").iterdir())}
    return Folders(Path("/home"), Path("/commons"), Path("/stewardship"), Path(launcher.ETC), sockets, disks)


class UnixHabitat:
    """The habitat of the stack, in which each resident is a Unix user of its own."""

    has_accounts = True
    has_network = True
    recipe: Installation | None = None

    def __init__(self, folders: Folders) -> None:
        self.folders = folders
        self.browser = find_image_browser()
        self._users = Users()
        self._registered: set[tuple[str, int]] = set()
        self._uids_without_stewardship: set[int] = set()
        self._hand_over_locks: dict[str, asyncio.Lock] = {}

    async def problem(self) -> str | None:
        """Takes over the folders, including what `village run` left, and returns why that failed, or None."""
        folders = self.folders
        try:
            launcher.write_etc(folders.etc)
            folders.homes.chmod(0o755)
            folders.sockets.chmod(0o755)
            for folder, gid in ((folders.commons, COMMONS_GID), (folders.stewardship, STEWARDS_GID)):
                if folder.stat().st_gid != gid:
                    await asyncio.to_thread(hand_over, folder, os.geteuid(), gid, shared=True)
            for disk in folders.disks.values():
                status = disk.stat()
                if status.st_uid == os.geteuid() and not status.st_mode & stat.S_IWOTH:
                    os.chown(disk, -1, os.getegid())  # the kernel drops the setgid bit for a group that is not ours
                    disk.chmod(0o2775)
                    os.chown(disk, -1, COMMONS_GID)
        except OSError as error:
            return str(error)
        return None

    async def prepare_home(self, command: Command) -> None:
        home = self.folders.home(command.key)
        uid = command.uid
        async with self._hand_over_locks.setdefault(command.key, asyncio.Lock()):
            home.mkdir(mode=0o700, exist_ok=True)
            if home.stat().st_uid != uid:
                await asyncio.to_thread(hand_over, home, uid, uid)
            with acting_as(uid, uid):
                home.chmod(0o700)

    @contextmanager
    def enter_home(self, command: Command) -> Iterator[int]:
        with acting_as(command.uid, command.uid), launcher.open_folder(self.folders.home(command.key)) as home:
            yield home

    @contextmanager
    def enter_commons(self) -> Iterator[int]:
        with acting_as(os.geteuid(), COMMONS_GID), launcher.open_folder(self.folders.commons) as commons:
            yield commons

    async def prepare(self, command: Command) -> None:
        uid = command.uid
        if command.work_folder:
            # It stays this service's own, and only the training's group can enter it.
            command.work_folder.parent.chmod(0o711)
            os.chown(command.work_folder, os.geteuid(), uid)
            command.work_folder.chmod(0o770)
            return
        if (command.resident, uid) not in self._registered:
            self._register(command)
        await self.prepare_home(command)
        async with self._hand_over_locks[command.key]:
            if command.limits.may_write_stewardship:
                self._uids_without_stewardship.discard(uid)
            elif uid not in self._uids_without_stewardship:
                await asyncio.to_thread(self._take_back_stewardship, uid)
                self._uids_without_stewardship.add(uid)

    async def start(self, command: Command) -> ConfinedProcess:
        return await self._users.start(command)

    def disk_use(self, folder: Path) -> int:
        with suppress(FileNotFoundError):
            status = folder.stat()
            with acting_as(status.st_uid, status.st_gid):
                return usage.measure_folder(folder)
        return 0

    def _take_back_stewardship(self, uid: int) -> None:
        """Takes a former steward's files in /stewardship from it, since it could still change those that it owns."""
        if any(entry.status.st_uid == uid for entry in walk(self.folders.stewardship.resolve())):
            hand_over(self.folders.stewardship, os.geteuid(), STEWARDS_GID, shared=True)

    def _register(self, command: Command) -> None:
        """Writes the resident's account to `passwd` and `group`, which the images read beside their own."""
        passwd = self.folders.etc / "passwd"
        name = resident_name(command.resident)
        uid = command.uid
        lines = passwd.read_text(encoding="ascii").splitlines() if passwd.exists() else []
        accounts = [line for line in lines if line.split(":")[2] != str(uid)]
        accounts.insert(0, f"{name}:x:{uid}:{uid}::{home_in_sandbox(command.key)}:/bin/bash")
        groups = [":".join(line.split(":")[:3]) + ":" for line in accounts]
        groups += [f"commons:x:{COMMONS_GID}:", f"stewards:x:{STEWARDS_GID}:"]
        for path, entries in ((passwd, accounts), (passwd.with_name("group"), groups)):
            write_if_changed(path, "".join(f"{entry}\n" for entry in entries), 0o644)
        self._registered = {account for account in self._registered if account[1] != uid} | {(command.resident, uid)}
