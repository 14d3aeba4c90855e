"""The routes of the telemetry service."""

from typing import Annotated

from fastapi import FastAPI, Query, Response

from village.contracts.progress import Progress
from village.core.errors import Unavailable
from village.judges.schemas import Evaluation, KindStatus
from village.runtime.app import ONLOOKERS, OPERATOR_ONLY, THE_SERVICE, create_router, create_service_app
from village.telemetry.schemas import (
    PROMETHEUS_TYPE,
    FindingPage,
    FindingQuery,
    History,
    MetricsPage,
    MetricsQuery,
    Moment,
    Pulse,
    Reached,
    Sample,
    Span,
)
from village.telemetry.service import Telemetry

TheTelemetry = Annotated[Telemetry, THE_SERVICE]
routes = create_router(dependencies=[ONLOOKERS])


@routes.get("/v1/latest")
async def latest(telemetry: TheTelemetry) -> Sample:
    """Returns the newest sample of the lanes, the GPUs, the host and the services."""
    if telemetry.latest is None:
        raise Unavailable("Telemetry has not taken its first sample yet.")
    return telemetry.latest


@routes.get("/v1/history")
async def history(telemetry: TheTelemetry, span: Span = "day") -> History:
    """Returns the mean values of the samples over the last hour, day, week, month or year."""
    return await telemetry.history(span)


@routes.get("/v1/findings")
async def findings(telemetry: TheTelemetry, query: Annotated[FindingQuery, Query()]) -> FindingPage:
    """Lists the problems that the auditor has found."""
    return FindingPage(items=await telemetry.findings(query))


@routes.get("/v1/metrics")
async def metrics(telemetry: TheTelemetry, query: Annotated[MetricsQuery, Query()]) -> MetricsPage:
    """Returns the figures that `village metrics` prints."""
    return await telemetry.metrics(query)


@routes.get("/v1/pulse")
async def pulse(telemetry: TheTelemetry, until: Annotated[Moment, Query()]) -> Pulse:
    """Returns how many turns each resident took in each of the 24 hours before `until`."""
    return await telemetry.pulse(until)


@routes.get("/v1/reached")
async def reached(telemetry: TheTelemetry) -> Reached:
    """Makes telemetry read one more page of the journal, and returns the number of the last event that it has read."""
    return Reached(seq=await telemetry.reader.read_next_page())


@routes.get("/v1/guard")
async def guard(telemetry: TheTelemetry) -> KindStatus:
    """Says whether the judge's model has passed its test as the guard, which decides what findings raise an alert."""
    return await telemetry.guard.read_status()


@routes.get("/v1/guard/progress")
async def guard_progress(telemetry: TheTelemetry) -> Progress:
    """Returns the progress of a running test of the guard."""
    return telemetry.guard.progress


@routes.post("/v1/guard/evaluations", dependencies=[OPERATOR_ONLY])
async def evaluate_guard(telemetry: TheTelemetry) -> Evaluation:
    """Tests the judge's model as the guard, and returns the result."""
    return await telemetry.guard.evaluate()


@routes.get("/metrics")
async def prometheus(telemetry: TheTelemetry) -> Response:
    """Returns the current measurements in Prometheus's text format."""
    return Response(await telemetry.scrape(), media_type=PROMETHEUS_TYPE)


def create_app(telemetry: Telemetry) -> FastAPI:
    return create_service_app("telemetry", telemetry.context.directory, [routes], telemetry)
