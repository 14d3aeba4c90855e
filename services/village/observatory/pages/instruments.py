"""The dashboard, and the pages that only the operator sees: whole turns."""

import asyncio
from typing import Annotated

from fastapi import Query, Response

from village.contracts.ids import OPERATOR
from village.core.errors import NotFound
from village.observatory.activity import ActivityQuery, fetch_activity
from village.observatory.former_names import update_name
from village.observatory.pictures.charts import Charts
from village.observatory.site import AVisit, Number, TheOperator, unless_unavailable
from village.runtime.app import Position, create_router
from village.runtime.database import MAX_ROW_ID
from village.telemetry.schemas import MetricsQuery, Span

routes = create_router(include_in_schema=False)
_PAGE = 40


@routes.get("/dashboard")
async def dashboard(visit: AVisit, span: Span = "hour") -> Response:
    status, sample, history, totals, interventions = await asyncio.gather(
        unless_unavailable(visit.runner.status()),
        unless_unavailable(visit.telemetry.latest()),
        visit.telemetry.history(span),
        visit.telemetry.metrics(MetricsQuery(topics=False)),
        unless_unavailable(fetch_activity(visit, ActivityQuery(resident=OPERATOR, limit=200))),
    )
    charts = Charts(history, interventions.entries if interventions else [])
    # A sample names the blocks of settings on a lane, and in a scenario those are no residents.
    residents = [resident for resident in status.residents if resident.phase != "retired"] if status else []
    return visit.render("dashboard", sample=sample, charts=charts, span=span, totals=totals.items, residents=residents)


@routes.get("/turns")
async def turns(
    visit: TheOperator, before: Position = MAX_ROW_ID, resident: Annotated[str, Query(max_length=60)] = ""
) -> Response:
    resident = await update_name(visit, resident)
    newest = await visit.runner.turns(resident=resident or None, before=before, newest=True, limit=_PAGE + 1)
    older = newest[1].id if len(newest) > _PAGE else None
    return visit.render("turns", turns=newest[-_PAGE:], older=older, resident=resident)


@routes.get("/turns/{number}")
async def turn(visit: TheOperator, number: Number) -> Response:
    if not (matches := await visit.runner.turns(ids=[number])):
        raise NotFound("No turn with that number has ended yet.")
    resident = matches[0].resident
    prompt, before, after = await asyncio.gather(
        visit.runner.prompt(number),
        visit.runner.turns(resident=resident, before=number, newest=True, limit=1),
        visit.runner.turns(resident=resident, after=number, limit=1),
    )
    return visit.render("turn", turn=matches[0], prompt=prompt, before=before, after=after)


@routes.get("/screenshots/{digest}", response_class=Response)
async def screenshot(visit: TheOperator, digest: str) -> Response:
    return Response(await visit.runner.screenshot(digest), media_type="image/jpeg")
