"""Bounds a resident's total memory and disk. The kernel's limits hold only per process and per file."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from village.core.settings import SandboxSettings
from village.sandbox.confinement import Habitat, Limits
from village.sandbox.running import Running

MIB = 2**20
MEMORY_SECONDS = 0.25
DISK_SECONDS = 0.5


class Watchdog:
    def __init__(self, settings: SandboxSettings, habitat: Habitat, jobs: Callable[[], Iterable[Running]]) -> None:
        self.settings = settings
        self._habitat = habitat
        self._folders = habitat.folders
        self._jobs = jobs
        self._shared = (habitat.folders.commons, habitat.folders.stewardship)
        self._used: dict[tuple[Path, ...], int] = {}
        self._touched: set[str] = set()
        self._busy = asyncio.Event()

    def touch(self, owner: str) -> None:
        """A command of this resident's has started or ended, so its home needs measuring."""
        self._touched.add(owner)
        self._busy.set()

    def home_is_full(self, owner: str) -> bool:
        return 0 < self.settings.max_home_mib * MIB <= self._used.get((self._folders.home(owner),), 0)

    def commons_is_full(self) -> bool:
        return 0 < self.settings.max_commons_mib * MIB <= self._used.get(self._shared, 0)

    def limits(self, owner: str, command: str) -> Limits:
        """A folder that is full can still be cleared."""
        return Limits(
            processes=self.settings.max_processes or None,
            memory_bytes=self.settings.max_memory_mib * MIB or None,
            file_bytes=0 if self.home_is_full(owner) else self.settings.max_home_mib * MIB or None,
            may_write_commons=not self.commons_is_full() or command.split()[:1] == ["rm"],
        )

    async def watch_memory(self) -> None:
        while await self._busy.wait():
            await asyncio.sleep(MEMORY_SECONDS)
            for jobs in self._by_owner().values() if self.settings.max_memory_mib else ():
                held = [(await job.usage()).memory_bytes for job in jobs]
                if sum(held) > self.settings.max_memory_mib * MIB:
                    jobs[held.index(max(held))].end("out_of_memory")

    async def watch_disk(self) -> None:
        while await self._busy.wait():
            started, jobs = time.monotonic(), list(self._jobs())
            owners, self._touched = self._touched | {job.owner for job in jobs}, set()
            homes = {
                owner: await self._overflow((self._folders.home(owner),), self.settings.max_home_mib)
                for owner in owners
            }
            commons = await self._overflow(self._shared, self.settings.max_commons_mib)
            for job in jobs:
                before, job.written = (job.written, (await job.usage()).written_bytes - job.printed)
                # A home grows only by its owner's commands. The commons may have grown by one that has since ended.
                fills_home = homes[job.owner] and before is not None
                if fills_home or 0 < commons <= 2 * (job.written - (before or 0)):
                    job.end("out_of_disk")
            if not self._touched and not list(self._jobs()):
                self._busy.clear()
            # Walking large folders takes at most a tenth of the time.
            await asyncio.sleep(max(DISK_SECONDS, 9 * (time.monotonic() - started)))

    async def _overflow(self, folders: tuple[Path, ...], limit_mib: int) -> int:
        """How much the folders have grown since they were last measured, if they are now over their limit."""
        if not limit_mib:
            return 0
        used = await asyncio.to_thread(lambda: sum(map(self._habitat.disk_use, folders)))
        grown, self._used[folders] = used - self._used.get(folders, used), used
        return max(grown, 0) if used > limit_mib * MIB else 0

    def _by_owner(self) -> dict[str, list[Running]]:
        jobs = defaultdict(list)
        for job in self._jobs():
            jobs[job.owner].append(job)
        return jobs
