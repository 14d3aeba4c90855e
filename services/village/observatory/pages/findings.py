"""The auditor's findings, which only the operator sees."""

import asyncio

from fastapi import Response

from village.core.clock import stamp
from village.core.errors import NotFound
from village.observatory.activity import fetch_entry
from village.observatory.site import DAY, Number, SiteVisit, TheOperator, unless_unavailable
from village.runner.schemas import Status
from village.runner.schemas.events import TurnDecided, TurnEnded
from village.runtime.app import Position, create_router
from village.runtime.database import MAX_ROW_ID
from village.telemetry.schemas import Finding, FindingQuery

routes = create_router(include_in_schema=False)
_PAGE = 40


async def fetch_recent_findings(visit: SiteVisit, status: Status | None) -> list[Finding]:
    """Fetches the last day's findings for the operator, with those that still hold first, and one for each lane.

    Under `rounds`, the findings of stalls and reviews have real times.
    """
    if not visit.sees_all:
        return []
    now = visit.now(status)
    real_day_ago = stamp(visit.site.clock.now() - DAY)
    findings = await unless_unavailable(visit.telemetry.findings(FindingQuery(since=now - DAY))) or []
    recent = [finding for finding in findings if finding.lasts or not stamp(now + DAY) < finding.last_at < real_day_ago]
    by_cause: dict[str | int, Finding] = {}
    for finding in sorted(recent, key=lambda finding: not finding.lasts):
        by_cause.setdefault(finding.lane or finding.id, finding)
    return list(by_cause.values())


@routes.get("/findings")
async def findings(visit: TheOperator, before: Position = MAX_ROW_ID) -> Response:
    page, lasting = await asyncio.gather(
        visit.telemetry.findings(FindingQuery(before=before, limit=_PAGE + 1)),
        visit.telemetry.findings(FindingQuery(lasting=True)),
    )
    past = [finding for finding in page[:_PAGE] if not finding.lasts]
    older = page[_PAGE - 1].id if len(page) > _PAGE else None
    return visit.render("findings", lasting=lasting, past=past, older=older)


@routes.get("/findings/{number}")
async def finding(visit: TheOperator, number: Number) -> Response:
    """A turn's own event says little, so the turn is shown in its place."""
    found = await visit.telemetry.findings(FindingQuery(before=number + 1, limit=1))
    if not found or found[0].id != number:
        raise NotFound("There is no finding with that number.")
    cited = [await fetch_entry(visit, seq) for seq in reversed(found[0].events)]
    of_turns = [entry for entry in cited if entry.event.kind in (TurnDecided.kind, TurnEnded.kind)]
    turns = await visit.runner.turns(ids=[entry.event.data["turn"] for entry in of_turns]) if of_turns else []
    ended = {turn.id for turn in turns}
    entries = [entry for entry in cited if entry not in of_turns or entry.turn not in ended]
    return visit.render("finding", finding=found[0], turns=turns, entries=entries)
