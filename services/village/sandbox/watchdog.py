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

    def limits(self, owner: str) -> Limits:
        """With a full home, commands still run, so that it can be cleared. They cannot write to files."""
        return Limits(
            processes=self.settings.max_processes or None,
            memory_bytes=self.settings.max_memory_mib * MIB or None,
            file_bytes=0 if self.home_is_full(owner) else self.settings.max_home_mib * MIB or None,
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
            started, by_owner = time.monotonic(), self._by_owner()
            owners, self._touched = self._touched | set(by_owner), set()
            for owner in owners:
                await self._check(self._confinement.home(owner), self.settings.max_home_mib, by_owner.get(owner, []))
            await self._check(self._confinement.commons, self.settings.max_commons_mib, list(self._jobs()))
            if not self._touched and not self._by_owner():
                self._busy.clear()
            # Walking large folders takes at most a tenth of the time.
            await asyncio.sleep(max(DISK_SECONDS, 9 * (time.monotonic() - started)))

    async def _check(self, folder: Path, limit_mib: int, suspects: list[Running]) -> None:
        """If the folder is over its limit and still growing, end the command that has written most."""
        if not limit_mib:
            return
        used = await asyncio.to_thread(_disk_use, folder)
        grew, self._used[folder] = used > self._used.get(folder, used), used
        if suspects and grew and used > limit_mib * MIB:
            written = [await asyncio.to_thread(_tree_total, job, _bytes_written) for job in suspects]
            if max(written):
                suspects[written.index(max(written))].end("out_of_disk")

    def _by_owner(self) -> dict[str, list[Running]]:
        jobs = defaultdict(list)
        for job in self._jobs():
            jobs[job.owner].append(job)
        return jobs


def _bytes_written(process: psutil.Process) -> int:
    counters = process.io_counters()
    return max(counters.write_bytes, counters.write_chars)
