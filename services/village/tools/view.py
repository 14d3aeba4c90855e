"""Reads the village with the observer's token. The tools import nothing of the runner's or of an observer's."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from village.commons.schemas.journal import EventPage
from village.core.errors import Unavailable
from village.runtime.client import ServiceClient
from village.tools.schemas import view as schemas

Shape = TypeVar("Shape", bound=BaseModel)


class _Hidden(BaseModel):
    """The seqs of the events that the operator has hidden from the public, and the turns that caused them."""

    events: set[int]
    causes: set[str]


class ViewClient(ServiceClient):
    """A client that reads any service's answer into a model of this package."""

    async def read(self, shape: type[Shape], path: str, query: Mapping[str, Any]) -> Shape:
        return shape.model_validate_json(await self._call("GET", path, query=query))


class VillageReader:
    """Reads the village's status, events, work, metrics and findings for an outside client."""

    def __init__(self, open_client: Callable[[str], ViewClient]) -> None:
        self._commons = open_client("commons")
        self._runner = open_client("runner")
        self._telemetry = open_client("telemetry")

    async def read_status(self, request: schemas.NoArguments) -> schemas.StatusView:
        return await self._runner.read(schemas.StatusView, "/v1/status", {})

    async def read_events(self, request: schemas.EventQuery) -> schemas.EventsView:
        query = request.model_dump() | {"kind": request.kind or None, "public": True, "notable": not request.kind}
        return await self._commons.read(schemas.EventsView, "/v1/activity", query)

    async def read_work(self, request: schemas.WorkQuery) -> schemas.WorkView:
        query = request.model_dump(exclude={"kind"}) | {"public": True}
        return await self._commons.read(schemas.WorkView, f"/v1/{request.kind}", query)

    async def read_metrics(self, request: schemas.MetricsViewQuery) -> schemas.MetricsView:
        return await self._read_telemetry(schemas.MetricsView, "metrics", request)

    async def read_findings(self, request: schemas.FindingsQuery) -> schemas.FindingsView:
        """Reads the findings, without those that may quote what the operator has hidden."""
        findings = await self._read_telemetry(schemas.FindingsView, "findings", request)
        hidden = await self._commons.read(_Hidden, "/v1/hidden", {})
        shown = [finding for finding in findings.items if not await self._may_quote(finding, hidden)]
        return schemas.FindingsView(items=shown)

    async def _may_quote(self, finding: schemas.FindingView, hidden: _Hidden) -> bool:
        """Returns whether a finding cites a hidden event, or has a number from the turn that caused one."""
        if not hidden.events.isdisjoint(finding.events):
            return True
        if hidden.causes and finding.kind == "unsourced_number":
            for seq in finding.events:
                page = await self._commons.read(EventPage, "/v1/events", {"after": seq - 1, "limit": 1})
                if any(event.cause in hidden.causes for event in page.items):
                    return True
        return False

    async def _read_telemetry(self, shape: type[Shape], name: str, request: BaseModel) -> Shape:
        try:
            return await self._telemetry.read(shape, f"/v1/{name}", request.model_dump())
        except Unavailable:
            raise Unavailable(f"Telemetry is not running. Start the village, or run `village {name}`.") from None
