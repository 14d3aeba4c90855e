"""Decides what the operator is told in each round, and has it sent."""

import asyncio
from contextlib import suppress
from datetime import datetime

from village.core.clock import Clock, stamp
from village.core.errors import Unavailable, VillageError
from village.runtime.database import Connection, Database
from village.settings.briefs import TelemetryBrief
from village.telemetry.alerts.causes import follow_causes
from village.telemetry.alerts.channels import list_channels
from village.telemetry.alerts.delivery import KEPT_FOR, Delivery
from village.telemetry.alerts.ledger import Alert, LedgerStore
from village.telemetry.alerts.news import gather_news, release_news
from village.telemetry.auditor import findings
from village.telemetry.auditor.outages import OutageDetector, is_outage
from village.telemetry.samples.sampler import ANSWER_SECONDS, Targets
from village.telemetry.schemas import Finding


class Alerter:
    """Turns outages, the findings that the guard has chosen, and residents' news into alerts."""

    def __init__(
        self, database: Database, store: LedgerStore, outages: OutageDetector, targets: Targets, clock: Clock
    ) -> None:
        self._database = database
        self._store = store
        self._ledger = store.ledger
        self._outages = outages
        self._journal = targets.journal
        self._relay = targets.relay
        self._clock = clock
        self._delivery = Delivery(store, clock)

    async def send_due(self, brief: TelemetryBrief) -> None:
        """Queues what is new and sends what waits. Raises OutOfReach, at the end, if a channel is failing."""
        channels = list_channels(brief, self._relay)
        self._delivery.use(channels)
        outages = self._outages.take_recent()
        if channels:
            self._delivery.add(self._list_troubles(outages, brief, self._clock.now()))
            with suppress(VillageError, TimeoutError):  # the commons may be the very thing that is down
                async with asyncio.timeout(ANSWER_SECONDS):
                    await gather_news(self._ledger, self._journal)
            self._delivery.add(release_news(self._ledger, self._clock.now()))
        else:
            self._ledger.seq = None
            self._ledger.causes = {}
            self._ledger.news = {}
        await self._store.save()
        await self._delivery.send(brief.telemetry_interval_seconds)
        await self._mark_notified()
        self._delivery.check()

    async def close(self) -> None:
        await self._delivery.close()

    def _list_troubles(self, outages: list[Finding], brief: TelemetryBrief, now: datetime) -> list[Alert]:
        """Returns the alerts for findings. Outages come from memory, since a full disk keeps them from being stored."""
        since = stamp(now - KEPT_FOR)
        unnotified = self._database.read_at_once(lambda db: findings.list_unnotified(db, since, "notify"))
        stored = self._database.read_at_once(findings.list_lasting)
        ids = {(finding.kind, finding.subject): finding.id for finding in (*unnotified, *stored)}
        lasting = [outage.model_copy(update={"id": ids.get((outage.kind, outage.subject), 0)}) for outage in outages]
        lasting += [finding for finding in stored if finding.verdict == "notify" and not is_outage(finding)]
        past = [
            Alert(finding=finding, at=now)
            for finding in unnotified
            if not finding.lasts and not is_outage(finding) and finding.id not in self._ledger.announced
        ]
        covered = {finding.id for finding in (*lasting, *(alert.finding for alert in past))} | self._ledger.announced
        self._ledger.announced = covered & {finding.id for finding in unnotified}
        return [*past, *follow_causes(self._ledger, lasting, brief, now)]

    async def _mark_notified(self) -> None:
        """Marks the announced findings as notified, once any channel has taken all that was meant for it."""

        def mark(db: Connection) -> None:
            for number in self._ledger.announced:
                findings.update_fields(db, number, {"notified_at": stamp(self._clock.now())})

        if self._ledger.announced and not all(self._ledger.queues.values()):
            with suppress(Unavailable):  # the next round tries again
                await self._database.write(mark)
