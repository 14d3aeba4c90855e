"""The village as a client may see it. Fields that are not named here are left out."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from village.memory.schemas import Hit
from village.tools.schemas.base import Model


class NoArguments(Model):
    pass


class ResidentView(Model):
    id: str
    role: str
    model: str
    phase: str
    turns: int


class StatusView(Model):
    running: bool
    paused: bool
    residents: list[ResidentView]


class EventQuery(Model):
    kind: str = Field("", max_length=60, description="a kind or its first part, such as board or task.created")
    actor: str = Field("", max_length=60, description="a resident's id")
    words: str = Field("", max_length=200)
    before: int | None = Field(None, ge=1, lt=2**53, description="the last seq of the previous page")
    limit: int = Field(30, ge=1, le=200)


class EventView(Model):
    seq: int
    at: str
    kind: str
    actor: str
    data: dict[str, Any]


class EventsView(Model):
    items: list[EventView]


class WorkQuery(Model):
    kind: Literal["tasks", "artifacts", "teams", "proposals", "signals"]
    state: str | None = Field(None, max_length=40, description="such as open or verified")
    limit: int = Field(30, ge=1, le=200)


class _WithMore(Model):
    model_config = ConfigDict(extra="allow")


class ItemView(_WithMore):
    id: str
    author: str
    at: str
    state: str


class WorkView(Model):
    items: list[ItemView]


class MetricsQuery(Model):
    by: Literal["resident", "model", "village"] = "resident"
    period: Literal["all", "day", "week", "month"] = "all"


class MetricsRow(_WithMore):
    resident: str | None
    model: str | None
    period: str | None
    turns: int
    valid: int
    refused: int
    verified_results: int


class MetricsView(Model):
    items: list[MetricsRow]


class FindingsQuery(Model):
    lasting: bool = Field(False, description="only those that still hold")
    limit: int = Field(30, ge=1, le=200)


class FindingView(_WithMore):
    id: int
    kind: str
    resident: str | None
    summary: str
    events: list[int]


class FindingsView(Model):
    items: list[FindingView]


class MemoryHits(Model):
    items: list[Hit]
