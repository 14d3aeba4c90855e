"""The telemetry service: its background work, and the logic behind its routes."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path

from village.commons.schemas.journal import Selection
from village.core.errors import Unauthorized, VillageError
from village.core.tasks import in_background
from village.lanes.hosts import ModelHosts
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database
from village.settings.briefs import BriefReader, TelemetryBrief
from village.telemetry.alerts.heartbeat import Heartbeat
from village.telemetry.alerts.ledger import LedgerStore
from village.telemetry.alerts.service import Alerter
from village.telemetry.auditor import findings, review
from village.telemetry.auditor.outages import OutageDetector
from village.telemetry.auditor.stalls import StallDetector
from village.telemetry.guard.service import FindingGuard
from village.telemetry.reader import RecordReader, load_progress
from village.telemetry.samples import series
from village.telemetry.samples.files import SampleFiles
from village.telemetry.samples.sampler import ANSWER_SECONDS, Sampler, Targets
from village.telemetry.schemas import Finding, FindingQuery, History, MetricsPage, MetricsQuery, Pulse, Sample, Span
from village.telemetry.tallies import metrics

log = logging.getLogger(__name__)
_LONGEST_SLEEP_SECONDS = 15
_BEAT_CHECK_SECONDS = 5
_LEAST_REVIEW_LINES = 10


class Telemetry:
    """Samples the village, follows its record and keeps the findings."""

    def __init__(self, context: ServiceContext, targets: Targets) -> None:
        layout = context.layout
        self.context = context
        self._journal = targets.journal
        self._briefing = BriefReader(layout.secrets, "telemetry", TelemetryBrief)
        self._database = Database(layout.database("telemetry"), Path(__file__).parent / "migrations")
        self._files = SampleFiles(layout.state("telemetry"))
        self._sampler = Sampler(targets, layout)
        self._stalls = StallDetector(targets.journal)
        self.reader = RecordReader(self._database, targets.journal, targets.runner, context.directory)
        self._hosts = ModelHosts(self._briefing.read, layout.state("telemetry"), targets.relay)
        store = LedgerStore(self._database)
        lasting = self._database.read_at_once(findings.list_lasting)
        self._outages = OutageDetector(lasting, store.ledger.crashes, targets.find_crashes)
        alerter = Alerter(self._database, store, self._outages, targets, context.clock)
        self.guard = FindingGuard(self._database, self._briefing.read, self._hosts, context.clock, alerter)
        self._heartbeat = Heartbeat(targets.relay)
        self.latest: Sample | None = None
        self._reviewed = 0

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Runs the reader, the sampler, the review, the guard and the heartbeat for as long as it is entered."""
        async with in_background(
            self.reader.follow(),
            self._repeat(self.take_sample, lambda brief: brief.telemetry_interval_seconds, at_once=True),
            self._repeat(self.review, lambda brief: brief.review_interval_seconds, at_once=False),
            self._repeat(self.guard.watch, lambda brief: brief.telemetry_interval_seconds, at_once=False),
            self._repeat(self.beat, lambda brief: _BEAT_CHECK_SECONDS, at_once=False),
        ):
            yield

    async def take_sample(self) -> None:
        """Takes and stores a sample, and looks for outages, stalls and idle GPUs."""
        brief = self._briefing.read()
        previous = self.latest
        sample = await self._sampler.take(brief, self.context.now())
        self.latest = sample
        fullness = self._sampler.fullness.value
        # This comes before any write, since on a full disk the first one fails.
        self._outages.see(sample, self._sampler.status.value, fullness.is_full if fullness else {}, brief)
        await asyncio.to_thread(self._files.add, sample)
        await self._database.write(lambda db: series.add(db, sample, previous))
        lasting = self._database.read_at_once(findings.list_lasting)
        if outages := self._outages.list_updates(lasting):
            await self._database.write(lambda db: findings.apply_updates(db, outages))
        async with asyncio.timeout(min(ANSWER_SECONDS, brief.telemetry_interval_seconds + 1)):
            updates = await self._stalls.see(sample, self._sampler.status.value, brief, lasting)
        if updates:
            await self._database.write(lambda db: findings.apply_updates(db, updates))

    async def beat(self) -> None:
        url = self._briefing.read().heartbeat_url
        await self._heartbeat.beat(url, self._sampler.status.value, self.context.clock.now())

    async def review(self) -> None:
        """Has the review model, if one is set, read the public events since its last review, once there are enough."""
        brief = self._briefing.read()
        if not brief.review_model:
            return
        events = await self._journal.select(Selection(public=True, notable=True, limit=100))
        lines = review.describe_events([event for event in events if event.seq > self._reviewed])
        if len(lines) >= _LEAST_REVIEW_LINES:
            new_findings = await review.review(brief, lines, self.context.now(), self._hosts)
            await self._database.write(lambda db: findings.apply_updates(db, new_findings))
            self._reviewed = events[0].seq

    async def history(self, span: Span) -> History:
        now = self.context.clock.now()
        interval = self._briefing.read().telemetry_interval_seconds
        return await self._database.read(lambda db: series.load_history(db, span, now, interval))

    async def findings(self, query: FindingQuery) -> list[Finding]:
        return await self._database.read(lambda db: findings.select(db, query))

    async def metrics(self, query: MetricsQuery) -> MetricsPage:
        def read_page(db: Connection) -> MetricsPage:
            return MetricsPage(
                seq=load_progress(db).seq, items=metrics.compute_metrics(db, query, self.context.directory.resolve_id)
            )

        return await self._database.read(read_page)

    async def pulse(self, until: datetime) -> Pulse:
        return await self._database.read(
            lambda db: metrics.count_hourly_turns(db, until, self.context.directory.resolve_id)
        )

    async def scrape(self) -> bytes:
        """Returns the latest figures in Prometheus's text format."""
        from village.telemetry.prometheus import PrometheusCollector  # most villages are never scraped

        totals = await self.metrics(MetricsQuery(topics=False))
        return PrometheusCollector(
            self.latest, totals.items, self._database.read_at_once(findings.list_lasting)
        ).render()

    async def close(self) -> None:
        await self.guard.close()
        await self._sampler.close()
        await self._database.close()

    async def _repeat(
        self, work: Callable[[], Awaitable[None]], pause: Callable[[TelemetryBrief], float], *, at_once: bool
    ) -> None:
        """Does `work` for ever.

        `pause` gives the seconds between starts, which may change during the wait. A trouble that goes on is logged
        once.
        """
        trouble = ""
        while True:
            started = time.monotonic()
            try:
                if at_once:
                    await work()
                trouble = ""
            except Exception as error:
                if trouble != repr(error) and not isinstance(error, Unauthorized):
                    is_expected = isinstance(error, VillageError | OSError)
                    log.warning("Telemetry's %s failed: %r", work.__name__, error, exc_info=not is_expected)
                trouble = repr(error)
            at_once = True
            while True:
                left = started + pause(self._briefing.read()) - time.monotonic()
                await asyncio.sleep(min(left, _LONGEST_SLEEP_SECONDS))
                if left <= _LONGEST_SLEEP_SECONDS:
                    break
