"""Bounds a resident's total memory and disk. The kernel's limits hold only per process and per file."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from village.core.settings import SandboxSettings
from village.sandbox.confinement import Confinement, Limits
from village.sandbox.running import Running

MIB = 2**20
MEMORY_SECONDS = 0.25
DISK_SECONDS = 0.5
SMALL_FILE_BYTES = 4096


def _disk_use(folder: Path) -> int:
    used, folders = 0, [str(folder)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    used += max(entry.stat(follow_symlinks=False).st_blocks * 512, SMALL_FILE_BYTES)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
    return used


def _tree_total(job: Running, measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in psutil.Process(job.process.pid).children(recursive=True) if job.process else ():
            with suppress(psutil.Error):
                total += measure(process)
    return total


def _own_memory(process: psutil.Process) -> int:
    """Libraries are mapped into every process, so only memory that no file backs is counted."""
    try:
        status = Path(f"/proc/{process.pid}/status").read_bytes().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) * 1024 for line in status if line.startswith((b"RssAnon", b"RssShmem", b"VmSwap")))


class Watchdog:
    def __init__(
        self, settings: SandboxSettings, confinement: Confinement, jobs: Callable[[], Iterable[Running]]
    ) -> None:
        self.settings = settings
        self._confinement = confinement
        self._jobs = jobs
        self._used: dict[Path, int] = {}
        self._touched: set[str] = set()
        self._busy = asyncio.Event()

    def touch(self, owner: str) -> None:
        """A command of this resident's has started or ended, so its home needs measuring."""
        self._touched.add(owner)
        self._busy.set()

    def home_is_full(self, owner: str) -> bool:
        return 0 < self.settings.max_home_mib * MIB <= self._used.get(self._confinement.home(owner), 0)

    def commons_is_full(self) -> bool:
        return 0 < self.settings.max_commons_mib * MIB <= self._used.get(self._confinement.commons, 0)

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
                held = [await asyncio.to_thread(_tree_total, job, _own_memory) for job in jobs]
                if sum(held) > self.settings.max_memory_mib * MIB:
                    jobs[held.index(max(held))].end("out_of_memory")

    async def watch_disk(self) -> None:
        while await self._busy.wait():
            started, jobs = time.monotonic(), list(self._jobs())
            owners, self._touched = self._touched | {job.owner for job in jobs}, set()
            homes = {
                owner: await self._overflow(self._confinement.home(owner), self.settings.max_home_mib)
                for owner in owners
            }
            commons = await self._overflow(self._confinement.commons, self.settings.max_commons_mib)
            for job in jobs:
                before, job.written = (
                    job.written,
                    await asyncio.to_thread(_tree_total, job, _bytes_written) - job.printed,
                )
                # A home grows only by its owner's commands. The commons may have grown by one that has since ended.
                fills_home = homes[job.owner] and before is not None
                if fills_home or 0 < commons <= 2 * (job.written - (before or 0)):
                    job.end("out_of_disk")
            if not self._touched and not list(self._jobs()):
                self._busy.clear()
            # Walking large folders takes at most a tenth of the time.
            await asyncio.sleep(max(DISK_SECONDS, 9 * (time.monotonic() - started)))

    async def _overflow(self, folder: Path, limit_mib: int) -> int:
        """How much the folder has grown since it was last measured, if it is now over its limit."""
        if not limit_mib:
            return 0
        used = await asyncio.to_thread(_disk_use, folder)
        grown, self._used[folder] = used - self._used.get(folder, used), used
        return max(grown, 0) if used > limit_mib * MIB else 0

    def _by_owner(self) -> dict[str, list[Running]]:
        jobs = defaultdict(list)
        for job in self._jobs():
            jobs[job.owner].append(job)
        return jobs


def _bytes_written(process: psutil.Process) -> int:
    return process.io_counters().write_chars
