"""Takes alerts to the channels. Each has a queue and a task of its own, so a dead one blocks and repeats no other."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta

from village.contracts.events import digest
from village.core.clock import Clock
from village.core.errors import OutOfReach
from village.core.tasks import cancel, spawn
from village.telemetry.alerts.channels import Channel
from village.telemetry.alerts.ledger import Alert, LedgerStore

KEPT_FOR = timedelta(days=1)
_MOST_WAITING = 100


@dataclass(frozen=True)
class _Failure:
    at: datetime
    reason: str


class Delivery:
    """Keeps the channels' queues, and empties each in order."""

    def __init__(self, store: LedgerStore, clock: Clock) -> None:
        self._store = store
        self._ledger = store.ledger
        self._clock = clock
        self._channels: dict[str, Channel] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._failures: dict[str, _Failure] = {}

    def use(self, channels: list[Channel]) -> None:
        """Sets the channels. A new one is first told of the troubles that still last."""
        self._channels = {digest(f"{type(channel).__name__} {channel.url}"): channel for channel in channels}
        lasting = [trouble.alert for trouble in self._ledger.causes.values()]
        self._ledger.queues = {key: self._ledger.queues.get(key, list(lasting)) for key in self._channels}

    def add(self, alerts: list[Alert]) -> None:
        """Queues alerts for every channel, and drops those that have waited too long."""
        for queue in self._ledger.queues.values():
            queue[:] = [*filter(self._is_worth_sending, queue), *alerts][-_MOST_WAITING:]

    async def send(self, seconds: float) -> None:
        """Starts sending what waits. A channel that takes longer than `seconds` goes on in the background."""
        self._tasks = {key: task for key, task in self._tasks.items() if not task.done()}
        started = {
            key: spawn(self._empty_queue(key, channel))
            for key, channel in self._channels.items()
            if self._ledger.queues[key] and key not in self._tasks and not self._is_resting(key)
        }
        self._tasks |= started
        if started:
            await asyncio.wait(started.values(), timeout=seconds)

    def check(self) -> None:
        """Raises OutOfReach if the last try of any channel has failed."""
        if reasons := [self._failures[key].reason for key in self._channels if key in self._failures]:
            raise OutOfReach(" ".join(reasons))

    async def close(self) -> None:
        await cancel(*self._tasks.values())

    def _is_worth_sending(self, alert: Alert) -> bool:
        if alert.cause in self._ledger.causes:
            return True
        ended = self._ledger.cleared.get(alert.cause or "", alert.at)
        return self._clock.now() - ended < KEPT_FOR

    def _is_resting(self, key: str) -> bool:
        failure = self._failures.get(key)
        return bool(failure and timedelta(0) <= self._clock.now() - failure.at < self._channels[key].retry_after)

    async def _empty_queue(self, key: str, channel: Channel) -> None:
        while queue := self._ledger.queues.get(key):
            alert = queue[0]
            try:
                await channel.send(alert)
            except OutOfReach as error:
                self._failures[key] = _Failure(self._clock.now(), str(error))
                return
            self._failures.pop(key, None)
            queue[:] = [waiting for waiting in queue if waiting is not alert]
            await self._store.save()
