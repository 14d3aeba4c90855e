"""The pages about the residents, and what they say and do."""

import asyncio
from typing import Annotated, Literal

from fastapi import Query, Response

from village.contracts.ids import OPERATOR
from village.core.errors import NotFound
from village.observatory.activity import FILTERS, ActivityQuery, fetch_activity, fetch_entry
from village.observatory.doings import fetch_doings
from village.observatory.family import fetch_family
from village.observatory.former_names import update_name
from village.observatory.pages import scenario
from village.observatory.pages.findings import fetch_recent_findings
from village.observatory.pictures.talk import draw_talk
from village.observatory.site import DAY, AVisit, Number, unless_unavailable
from village.runtime.app import create_router
from village.runtime.database import MAX_ROW_ID
from village.telemetry.schemas import MetricsQuery

routes = create_router(include_in_schema=False)


@routes.get("/residents/{name}")
async def resident(visit: AVisit, name: str) -> Response:
    member = visit.site.directory.find(await update_name(visit, name))
    if member and member.id == OPERATOR:
        raise NotFound("The operator is no resident. A resident of that name goes by its id, such as 05-operator.")
    if member is None or member.kind != "resident":
        raise NotFound("No resident has that name.")
    status = await visit.runner.status(member.id)
    if status.scenario:
        return await scenario.render_character(visit, status)
    totals, pulse, findings, lately, built = await asyncio.gather(
        unless_unavailable(visit.telemetry.metrics(MetricsQuery(topics=False))),
        unless_unavailable(visit.telemetry.pulse(visit.now(status))),
        fetch_recent_findings(visit, status),
        fetch_activity(visit, ActivityQuery(resident=member.id, limit=15)),
        fetch_activity(visit, ActivityQuery(resident=member.id, kind="artifact.registered", limit=5)),
    )
    return visit.render(
        "resident",
        resident=status.residents[0],
        totals=[row for row in totals.items if row.resident == member.id] if totals else [],
        pulse=pulse.turns if pulse else {},
        findings=[finding for finding in findings if finding.is_about(member.id)],
        lately=lately,
        built=built,
        doings=await fetch_doings(visit, status.residents, await visit.commons.hidden()),
        family=await fetch_family(visit, await visit.runner.status()) if status.residents[0].parentage else [],
        turns=await visit.runner.turns(resident=member.id, newest=True, limit=8) if visit.sees_all else [],
    )


@routes.get("/activity")
async def activity(visit: AVisit, wanted: Annotated[ActivityQuery, Query()]) -> Response:
    residents = [member.id for member in visit.site.directory.residents()]
    wanted.resident = await update_name(visit, wanted.resident)
    page = await fetch_activity(visit, wanted)
    is_newest = wanted.before == MAX_ROW_ID
    return visit.render("activity", feed=page, wanted=wanted, is_newest=is_newest, filters=FILTERS, residents=residents)


@routes.get("/events/{seq}")
async def event(visit: AVisit, seq: Number) -> Response:
    return visit.render("event", entry=await fetch_entry(visit, seq))


@routes.get("/talk")
async def who_talks(visit: AVisit, span: Literal["day", "week", "all"] = "all") -> Response:
    since = (
        None
        if span == "all"
        else visit.now(await unless_unavailable(visit.runner.status())) - DAY * {"day": 1, "week": 7}[span]
    )
    counted = await visit.telemetry.metrics(MetricsQuery(since=since, topics=False))
    return visit.render("talk", talk=draw_talk(counted.items), span=span)
