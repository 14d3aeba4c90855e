"""Bounds a resident's total memory and disk. The kernel's limits hold only per process and per file."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from village.core.tasks import cancel, spawn
from village.sandbox.confinement import CommandLimits, Habitat
from village.sandbox.running_command import RunningJob
from village.settings.groups import SandboxSettings

MIB = 2**20
MEMORY_SECONDS = 0.25
WRITES_SECONDS = 0.1
_LEAST_REST_SECONDS = 0.5
_REST_PER_SECOND_OF_WALKING = 9
_CLEARING_COMMANDS = ("rm", "mv")
COMMONS = ""
"""Stands for the shared folders wherever the key of a home's owner is expected."""


@dataclass
class _Area:
    """A home, or the shared folders. Each is measured on its own, so a large one does not delay the others."""

    folders: tuple[Path, ...]
    used: int | None = None
    is_touched: bool = False
    rests_until: float = 0
    written: dict[int, int] = field(default_factory=dict)
    """What each job had written, to any place, when the last measurement began."""
    measuring: asyncio.Task[None] | None = None


class Watchdog:
    """Watches what running jobs use, and ends those that take their resident or the commons over a limit."""

    def __init__(self, settings: SandboxSettings, habitat: Habitat, jobs: Callable[[], Iterable[RunningJob]]) -> None:
        self.settings = settings
        self._habitat = habitat
        self._jobs = jobs
        self._areas = {COMMONS: _Area((habitat.folders.commons, habitat.folders.stewardship))}
        self._busy = asyncio.Event()

    def touch(self, owner: str) -> None:
        """Notes that a command of this resident's has started or ended, so that its home is measured."""
        self._areas.setdefault(owner, _Area((self._habitat.folders.home(owner),))).is_touched = True
        self._areas[COMMONS].is_touched = True
        self._busy.set()

    def is_full(self, owner: str) -> bool:
        """Returns whether a resident's home, or the commons, had reached its limit when it was last measured."""
        return owner in self._areas and 0 < self._get_limit(owner) <= (self._areas[owner].used or 0)

    async def has_room(self, owner: str, size: int) -> bool:
        """Measures a resident's home, or the commons, and returns whether so many more bytes fit into it."""
        folders = self._areas[COMMONS].folders if owner == COMMONS else (self._habitat.folders.home(owner),)
        used = await asyncio.to_thread(lambda: sum(map(self._habitat.disk_use, folders)))
        return not 0 < self._get_limit(owner) < used + size

    def list_measured(self) -> list[str]:
        """Returns the owners of the areas whose size is known."""
        return [owner for owner, area in self._areas.items() if area.used is not None]

    def choose_limits(self, owner: str, command: str) -> CommandLimits:
        """Returns the limits for a resident's next command.

        A folder that is full can still be cleared, and costs nobody the use of the others.
        """
        is_clearing = next(iter(command.split()), "") in _CLEARING_COMMANDS
        frozen = ["/home"] if self.is_full(owner) else []
        if self.is_full(COMMONS) and is_clearing:
            frozen += ["/commons", "/stewardship"]
        bounds = self._get_limit(owner), self._get_limit(COMMONS)
        return CommandLimits(
            processes=self.settings.max_processes or None,
            memory_bytes=self.settings.max_memory_mib * MIB or None,
            # The kernel's bound on a file is the same in every folder, so it is that of the roomiest.
            file_bytes=max(bounds) if all(bounds) and not self._habitat.folders.disks else None,
            frozen=tuple(frozen),
            may_write_commons=is_clearing or not self.is_full(COMMONS),
        )

    async def watch_memory(self) -> None:
        """Keeps ending the largest job of any resident whose jobs together hold too much memory."""
        while await self._busy.wait():
            await asyncio.sleep(MEMORY_SECONDS)
            if not self.settings.max_memory_mib:
                continue
            for jobs in self._group_jobs_by_owner().values():
                held_bytes = [(await job.measure_usage()).memory_bytes for job in jobs]
                if sum(held_bytes) > self.settings.max_memory_mib * MIB:
                    jobs[held_bytes.index(max(held_bytes))].end("out_of_memory")

    async def watch_disk(self) -> None:
        try:
            while await self._busy.wait():
                await self._look_at_writes()
                await asyncio.sleep(WRITES_SECONDS)
        finally:
            await cancel(*(area.measuring for area in self._areas.values() if area.measuring))

    async def _look_at_writes(self) -> None:
        """Starts measuring each area that is due, or that may have filled up.

        Counting what commands write is cheap and walking a folder is not, so the first decides on the second.
        """
        written = {job.number: await _count_written(job) for job in list(self._jobs())}
        for owner, area in self._areas.items():
            jobs = self._list_jobs_in(owner)
            if (area.measuring and not area.measuring.done()) or not (jobs or area.is_touched):
                continue
            newly_written = sum(written.get(job.number, 0) - area.written.get(job.number, 0) for job in jobs)
            may_have_filled = newly_written > 0 and (area.used or 0) + newly_written > self._get_limit(owner)
            if not self._get_limit(owner):
                area.is_touched = False
            elif may_have_filled or time.monotonic() >= area.rests_until:
                area.is_touched = False
                area.measuring = spawn(self._measure(owner, area, written))
        if not list(self._jobs()) and not any(area.is_touched for area in self._areas.values()):
            self._busy.clear()

    async def _measure(self, owner: str, area: _Area, written: dict[int, int]) -> None:
        """Measures an area, and ends the jobs that have made it grow beyond its limit."""
        started = time.monotonic()
        used = await asyncio.to_thread(lambda: sum(map(self._habitat.disk_use, area.folders)))
        grown = 0 if area.used is None else used - area.used
        if grown > 0 and used > self._get_limit(owner) > 0:
            for job in self._list_jobs_in(owner):
                # A home grows only by its owner's commands. The commons may have grown by one that has since ended.
                fills_home = owner != COMMONS and job.number in area.written
                if fills_home or grown <= 2 * (await _count_written(job) - area.written.get(job.number, 0)):
                    job.end("out_of_disk")
        area.used = used
        area.written = written
        now = time.monotonic()
        area.rests_until = now + max(_LEAST_REST_SECONDS, _REST_PER_SECOND_OF_WALKING * (now - started))

    def _get_limit(self, owner: str) -> int:
        return MIB * (self.settings.max_commons_mib if owner == COMMONS else self.settings.max_home_mib)

    def _list_jobs_in(self, owner: str) -> list[RunningJob]:
        return [job for job in self._jobs() if owner in (COMMONS, job.owner)]

    def _group_jobs_by_owner(self) -> dict[str, list[RunningJob]]:
        jobs = defaultdict(list)
        for job in self._jobs():
            jobs[job.owner].append(job)
        return jobs


async def _count_written(job: RunningJob) -> int:
    """Returns the bytes that a job has written, its output aside."""
    return (await job.measure_usage()).written_bytes - job.printed
