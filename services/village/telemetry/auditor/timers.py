"""Measures for how long something has been so, in the time for which samples have been taken."""

from collections.abc import Collection, Hashable
from datetime import datetime
from typing import TypeVar

State = TypeVar("State", bound=Hashable)
_INTERVALS_IN_A_GAP = 4


class StateTimer:
    """Times how long states last.

    It counts from when it first saw one, so a stopped village or observer adds no time.
    """

    def __init__(self) -> None:
        self._first_seen: dict[Hashable, float] = {}

    def find_overdue(self, states: Collection[State], now: float, least_seconds: float) -> dict[State, float]:
        """Notes the states that hold now, and returns the age of each that has held for `least_seconds` or more."""
        self._first_seen = {state: self._first_seen.get(state, now) for state in states}
        seconds = {state: now - self._first_seen[state] for state in states}
        return {state: waited for state, waited in seconds.items() if waited >= least_seconds}


class WatchedTime:
    """Counts the seconds for which samples have been taken. A sleeping machine or a reset clock adds next to none."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._last_sample: datetime | None = None

    def advance(self, at: datetime, interval_seconds: float) -> float:
        gap = (at - (self._last_sample or at)).total_seconds()
        self._seconds += gap if 0 <= gap <= interval_seconds * _INTERVALS_IN_A_GAP else interval_seconds
        self._last_sample = at
        return self._seconds
