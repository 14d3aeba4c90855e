"""The routes that give programs the same facts as the pages. Without a token they give the public view."""

from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import JSONResponse

from village.observatory.activity import ActivityEntry, ActivityQuery, fetch_activity
from village.observatory.former_names import update_name
from village.observatory.redaction import redact_json
from village.observatory.site import AVisit, SiteVisit, TheOperator
from village.runtime.app import create_router
from village.telemetry.schemas import PROMETHEUS_TYPE, FindingQuery, Span

routes = create_router()


def _respond(visit: SiteVisit, value: Any) -> Response:
    """Answers with JSON, which is redacted for the public."""
    return JSONResponse(value if visit.sees_all else redact_json(value))


def _dump_entry(entry: ActivityEntry) -> dict[str, Any]:
    mark = {"hidden": True} if entry.is_hidden else {}
    return (
        entry.event.model_dump(exclude={"prev", "hash"}) | {"subject": entry.subject, "summary": entry.summary} | mark
    )


@routes.get("/api/activity")
async def activity(visit: AVisit, wanted: Annotated[ActivityQuery, Query()]) -> Response:
    """Events, newest first. `older` is the `before` of the next page."""
    wanted.resident = await update_name(visit, wanted.resident)
    page = await fetch_activity(visit, wanted)
    return _respond(visit, {"items": list(map(_dump_entry, page.entries)), "older": page.older})


@routes.get("/api/scenario")
async def scenario(visit: AVisit) -> Response:
    return _respond(visit, (await visit.runner.scenario()).model_dump(mode="json"))


@routes.get("/api/telemetry")
async def latest_sample(visit: AVisit) -> Response:
    return _respond(visit, (await visit.telemetry.latest()).model_dump())


@routes.get("/api/telemetry/history")
async def history(visit: AVisit, span: Span = "hour") -> Response:
    """It holds only labels and numbers."""
    return Response((await visit.telemetry.history(span)).model_dump_json(), media_type="application/json")


@routes.get("/api/findings")
async def findings(visit: TheOperator, query: Annotated[FindingQuery, Query()]) -> Response:
    return JSONResponse({"items": [finding.model_dump() for finding in await visit.telemetry.findings(query)]})


@routes.get("/metrics")
async def prometheus(visit: TheOperator) -> Response:
    return Response(await visit.telemetry.prometheus(), media_type=PROMETHEUS_TYPE)
