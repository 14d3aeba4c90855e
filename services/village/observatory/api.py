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
    """Lists events, newest first. For the next page, send the answer's `older` as `before`."""
    wanted.resident = await update_name(visit, wanted.resident)
    page = await fetch_activity(visit, wanted)
    return _respond(visit, {"items": list(map(_dump_entry, page.entries)), "older": page.older})


@routes.get("/api/scenario")
async def scenario(visit: AVisit) -> Response:
    """Returns the current state of the village's scenario."""
    return _respond(visit, (await visit.runner.scenario()).model_dump(mode="json"))


@routes.get("/api/telemetry")
async def latest_sample(visit: AVisit) -> Response:
    """Returns the newest sample of the lanes, the GPUs, the host and the services."""
    return _respond(visit, (await visit.telemetry.latest()).model_dump())


@routes.get("/api/telemetry/history")
async def history(visit: AVisit, span: Span = "hour") -> Response:
    """Returns the mean values of the samples over the last hour, day, week, month or year."""
    return Response((await visit.telemetry.history(span)).model_dump_json(), media_type="application/json")


@routes.get("/api/findings")
async def findings(visit: TheOperator, query: Annotated[FindingQuery, Query()]) -> Response:
    """Lists the problems that the auditor has found. It needs a token."""
    return JSONResponse({"items": [finding.model_dump() for finding in await visit.telemetry.findings(query)]})


@routes.get("/metrics")
async def prometheus(visit: TheOperator) -> Response:
    """Returns the current measurements in Prometheus's text format. It needs a token."""
    return Response(await visit.telemetry.prometheus(), media_type=PROMETHEUS_TYPE)
