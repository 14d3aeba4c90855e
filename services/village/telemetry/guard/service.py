"""The guard, which gives each finding a verdict and has the operator told of the urgent ones."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from village.contracts.progress import Progress
from village.core.clock import Clock, stamp
from village.core.errors import Refused
from village.core.tasks import cancel
from village.judges import results
from village.judges.evaluation import evaluate
from village.judges.kinds import load_shipped_kinds
from village.judges.model import Judge, open_judge
from village.judges.schemas import GUARD, Evaluation, KindStatus
from village.lanes.hosts import ModelHosts
from village.runtime.database import Database
from village.settings.briefs import TelemetryBrief
from village.telemetry.alerts.service import Alerter
from village.telemetry.auditor import findings
from village.telemetry.guard.triage import Sighting, list_shortfalls, sort_sighting
from village.telemetry.schemas import Finding

log = logging.getLogger(__name__)
_SORT_WITHIN = timedelta(days=1)


class FindingGuard:
    """Sorts findings with a judge model that has passed its evaluation, or else by fixed rules."""

    def __init__(
        self, database: Database, brief: Callable[[], TelemetryBrief], hosts: ModelHosts, clock: Clock, alerter: Alerter
    ) -> None:
        self._database = database
        self._read_brief = brief
        self._hosts = hosts
        self._clock = clock
        self._alerter = alerter
        self._sorting: asyncio.Task[None] | None = None
        self._evaluating = asyncio.Lock()
        self.progress = Progress()

    async def watch(self) -> None:
        """Sorts the new findings, and sends the alerts that are due.

        The alerts do not depend on the sorting, since a model may be slow and a full disk takes no verdict.
        """
        brief = self._read_brief()
        sorting = self._sorting or asyncio.create_task(self._sort_new())
        self._sorting = sorting
        await asyncio.wait([sorting], timeout=brief.telemetry_interval_seconds)
        try:
            await self._alerter.send_due(brief)
        finally:
            if sorting.done():
                self._sorting = None
                sorting.result()

    async def close(self) -> None:
        await cancel(*filter(None, [self._sorting]))
        await self._alerter.close()

    async def evaluate(self) -> Evaluation:
        """Tests the judge on the shipped cases.

        They take the same way as findings do, so the filter's mistakes count.
        """
        kind = load_shipped_kinds()[GUARD]
        async with self._evaluating, open_judge(self._read_brief(), self._hosts) as judge:

            async def decide(text: str) -> str:
                verdict, sorted_by = await sort_sighting(Sighting.model_validate_json(text), judge, kind)
                return "" if sorted_by == "rules" else verdict

            at = stamp(self._clock.now())
            evaluation = await evaluate(judge, kind, at, self.progress, standard=list_shortfalls, decide=decide)
        await self._database.write(lambda db: results.save_evaluation(db, evaluation))
        return evaluation

    async def read_status(self) -> KindStatus:
        """Returns how the present judge model has fared in the guard's evaluations."""
        digest = None
        with suppress(Refused):
            async with open_judge(self._read_brief(), self._hosts, wake=False) as judge:
                digest = judge.digest
        digest = digest or self._find_last_digest()
        return self._database.read_at_once(lambda db: results.read_kind_status(db, load_shipped_kinds()[GUARD], digest))

    async def _sort_new(self) -> None:
        """Gives each new finding a verdict. The rules decide what the model cannot, as when its host sleeps."""
        since = stamp(self._clock.now() - _SORT_WITHIN)
        unsorted = self._database.read_at_once(lambda db: findings.list_unnotified(db, since, None))
        if not unsorted:
            return
        kind = load_shipped_kinds()[GUARD]
        remaining = [(finding, Sighting(**dict(finding))) for finding in unsorted]

        async def sort_remaining(judge: Judge | None) -> None:
            while remaining:
                finding, sighting = remaining[0]
                verdict, sorted_by = await sort_sighting(sighting, judge, kind)
                del remaining[0]
                await self._mark(finding, verdict=verdict, sorted_by=sorted_by)

        if self._has_passed(self._find_last_digest()) and not all(sighting.is_noise for _, sighting in remaining):
            try:
                async with open_judge(self._read_brief(), self._hosts) as judge:
                    await sort_remaining(judge if self._has_passed(judge.digest) else None)
            except Refused as error:
                log.warning("The guard's fixed rules decide for now: %s", error)
        await sort_remaining(None)

    def _find_last_digest(self) -> str | None:
        query = "SELECT digest FROM evaluations WHERE body ->> 'model' = ? ORDER BY id DESC LIMIT 1"
        digest: str | None = self._database.value(query, [self._read_brief().judge_model])
        return digest

    def _has_passed(self, digest: str | None) -> bool:
        return self._database.read_at_once(lambda db: results.has_passed(db, load_shipped_kinds()[GUARD], digest))

    async def _mark(self, finding: Finding, **fields: Any) -> None:
        await self._database.write(lambda db: findings.update_fields(db, finding.id, fields))
