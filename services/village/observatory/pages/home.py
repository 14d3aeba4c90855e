"""The first page: what the village has made, and what its residents are doing."""

import asyncio
from datetime import UTC, datetime, timedelta

from fastapi import Response

from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.notices import Goal
from village.observatory.activity import ActivityQuery, fetch_activity
from village.observatory.doings import fetch_doings
from village.observatory.family import fetch_family
from village.observatory.pages import scenario
from village.observatory.pages.findings import fetch_recent_findings
from village.observatory.pictures.lineage import draw_lineage
from village.observatory.site import DAY, AVisit, SiteVisit, unless_unavailable
from village.runtime.app import create_router
from village.telemetry.schemas import MetricsPage, MetricsQuery

routes = create_router(include_in_schema=False)
_SHOWN_WORKS = 6
_NEWEST_LINKED = 6
_SHOWN_POSTS = 6
_MOST_GOALS = 100


@routes.get("/")
async def home(visit: AVisit) -> Response:
    status = await unless_unavailable(visit.runner.status())
    if status and status.scenario:
        return await scenario.render_world(visit, status)
    now = visit.now(status)
    day, pulse, findings, board, hidden = await asyncio.gather(
        _fetch_figures(visit, now),
        unless_unavailable(visit.telemetry.pulse(now)),
        fetch_recent_findings(visit, status),
        fetch_activity(visit, ActivityQuery(kind="board", limit=_SHOWN_POSTS)),
        visit.commons.hidden(),
    )
    works, linked, family, doings, goals = await asyncio.gather(
        # Under `rounds`, the operator may have acted since the last turn, which gives the time.
        visit.commons.works(now - DAY, now + DAY, _SHOWN_WORKS),
        visit.commons.newest_lines(_NEWEST_LINKED),
        fetch_family(visit, status),
        fetch_doings(visit, status.residents if status else [], hidden),
        visit.commons.newest(Goal, _MOST_GOALS, state="current"),
    )
    is_quiet = not works.artifacts and not works.tasks
    earlier = await visit.commons.newest(Artifact, _SHOWN_WORKS, state="verified") if is_quiet else []
    return visit.render(
        "home",
        status=status,
        today=now.astimezone(UTC).date(),
        day=day,
        pulse=pulse.turns if pulse else {},
        findings=findings,
        board=board,
        built=works,
        earlier=earlier[::-1],
        trees=draw_lineage(linked),
        family=family,
        doings=doings,
        goals=sorted(goals, key=lambda goal: goal.room or ""),
    )


async def _fetch_figures(visit: SiteVisit, now: datetime) -> MetricsPage | None:
    query = MetricsQuery(by="village", since=now - timedelta(hours=23), topics=False)
    return await unless_unavailable(visit.telemetry.metrics(query))
