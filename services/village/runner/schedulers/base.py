"""What every scheduler needs: a count of turns left, back-off, and a way to stop."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Protocol

from village.core.clock import stamp
from village.core.errors import Unavailable, VillageError, describe_error
from village.runner.admin.roster import Roster
from village.runner.config import RunnerConfig
from village.runner.decisions.model_caller import ModelCaller
from village.runner.resident import Resident
from village.runner.schedulers.hours import find_next_opening
from village.runner.turn import TurnLoop
from village.runtime.context import ServiceContext

log = logging.getLogger(__name__)
_FIRST_BACK_OFF_SECONDS = 0.5
_FAULTS_BEFORE_GIVING_UP = 8
_ROOM_SECONDS = 0.5


class SchedulerDependencies(Protocol):
    """The parts of the runner that a scheduler uses."""

    config: RunnerConfig
    context: ServiceContext
    roster: Roster
    caller: ModelCaller
    turn_loop: TurnLoop


class Scheduler(ABC):
    """Decides whose turn it is, until `limit` turns each have been taken or it is stopped."""

    def __init__(self, runner: SchedulerDependencies, limit: int | None) -> None:
        self.config = runner.config
        self.context = runner.context
        self.roster = runner.roster
        self.caller = runner.caller
        self.turn_loop = runner.turn_loop
        self.limit = limit
        self.stopping = False
        self._turns_before = {resident: resident.state.turns for resident in self.roster.everyone.values()}
        # A run of N turns does not wait for someone who was paused before it began.
        self._excused = {resident for resident in self.roster.living if resident.paused}

    @abstractmethod
    async def run(self) -> None:
        """Gives out turns until everyone has had theirs, or until `stop` is called."""

    def stop(self) -> None:
        self.stopping = True
        for resident in self.roster.everyone.values():
            resident.interrupt()
        self.roster.changed.set()

    def has_turns_left(self, resident: Resident) -> bool:
        if self.stopping:
            return False
        if resident.unfinished:
            return True
        taken = resident.state.turns - self._turns_before.get(resident, 0)
        return not resident.retired and (self.limit is None or taken < self.limit)

    async def note_opening_hours(self) -> datetime | None:
        """Records whether the village is asleep. Returns when it opens, or None if it is open."""
        opening = find_next_opening(self.config.policy.hours, self.context.clock.now())
        await self.roster.set_asleep(stamp(opening) if opening else None)
        return opening

    async def wait_for_room(self) -> bool:
        """Waits until the disk has room. Returns whether it was full."""
        was_full = False
        while not self.stopping and not await self.turn_loop.gate.has_room():
            was_full = True
            await asyncio.sleep(_ROOM_SECONDS)
        return was_full

    async def retry_while_disk_is_full(self, write: Callable[[], Awaitable[None]]) -> None:
        """Calls `write` until it succeeds, or fails twice in a row with room on the disk.

        One failure with room to spare may come of a disk that was full a moment ago.
        """
        had_room = False
        while True:
            try:
                return await write()
            except Unavailable:
                has_room = not await self.wait_for_room()
                if has_room and had_room:
                    raise
                had_room = has_room

    def is_over(self) -> bool:
        waited_for = (
            resident
            for resident in self.roster.everyone.values()
            if resident.unfinished or not (resident.paused and resident in self._excused)
        )
        return self.stopping or (self.limit is not None and not any(map(self.has_turns_left, waited_for)))

    def back_off(self, failures: int, label: str) -> float:
        """Returns how many seconds to wait after so many failures.

        It doubles, with jitter so that residents on one dead lane do not come back in step.
        """
        longest = min(_FIRST_BACK_OFF_SECONDS * 2 ** min(failures - 1, 30), self.config.settings.offline_retry_seconds)
        return float(longest * self.context.entropy.random(f"back-off:{label}:{failures}").uniform(0.5, 1))

    def note_fault(self, resident: Resident, error: Exception) -> None:
        """Notes and logs trouble inside the village, which is retried for ever except in a run that is meant to end."""
        resident.faults += 1
        resident.fault = self.context.now(), describe_error(error)
        trace = None if isinstance(error, VillageError) else error
        log.log(logging.INFO if self.stopping else logging.WARNING, "%s: %s", resident.id, error, exc_info=trace)
        if self.limit is not None and resident.faults >= _FAULTS_BEFORE_GIVING_UP:
            raise error
