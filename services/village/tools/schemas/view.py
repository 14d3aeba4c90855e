"""The village as a client may see it. Fields that are not named here are left out."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from village.memory.schemas import Hit
from village.tools.schemas.base import DeferredModel


class NoArguments(DeferredModel):
    """The request of a tool that takes no arguments."""


class ResidentView(DeferredModel):
    """One resident, and what it is doing."""

    id: str
    role: str
    model: str
    phase: str
    turns: int


class StatusView(DeferredModel):
    """Whether the village runs, and who lives in it."""

    running: bool
    paused: bool
    residents: list[ResidentView]


class EventQuery(DeferredModel):
    """A request for a page of public events."""

    kind: str = Field("", max_length=60, description="a kind or its first part, such as board or task.created")
    actor: str = Field("", max_length=60, description="a resident's id")
    words: str = Field("", max_length=200)
    before: int | None = Field(None, ge=1, lt=2**53, description="the last seq of the previous page")
    limit: int = Field(30, ge=1, le=200)


class EventView(DeferredModel):
    """One public event."""

    seq: int
    at: str
    kind: str
    actor: str
    data: dict[str, Any]


class EventsView(DeferredModel):
    """A page of public events."""

    items: list[EventView]


class WorkQuery(DeferredModel):
    """A request for one kind of the residents' work."""

    kind: Literal["tasks", "artifacts", "teams", "proposals", "signals"]
    state: str | None = Field(None, max_length=40, description="such as open or verified")
    limit: int = Field(30, ge=1, le=200)


class _OpenModel(DeferredModel):
    model_config = ConfigDict(extra="allow")


class ItemView(_OpenModel):
    """One task, artifact, team, proposal or signal."""

    id: str
    author: str
    at: str
    state: str


class WorkView(DeferredModel):
    """A list of the residents' work of one kind."""

    items: list[ItemView]


class MetricsViewQuery(DeferredModel):
    """A request for the metrics, grouped by subject and period."""

    by: Literal["resident", "model", "village"] = "resident"
    period: Literal["all", "day", "week", "month"] = "all"


class MetricsRow(_OpenModel):
    """The metrics of one resident, one model or the village, in one period."""

    resident: str | None
    model: str | None
    period: str | None
    turns: int
    valid: int
    refused: int
    verified_results: int


class MetricsView(DeferredModel):
    """A table of metrics."""

    items: list[MetricsRow]


class FindingsQuery(DeferredModel):
    """A request for the auditor's findings."""

    lasting: bool = Field(False, description="only those that still hold")
    limit: int = Field(30, ge=1, le=200)


class FindingView(_OpenModel):
    """One finding of the auditor."""

    id: int
    kind: str
    resident: str | None
    summary: str
    events: list[int]


class FindingsView(DeferredModel):
    """A list of the auditor's findings."""

    items: list[FindingView]


class MemoryHits(DeferredModel):
    """The memories that a search found."""

    items: list[Hit]
