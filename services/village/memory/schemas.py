import json
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt

from village.core.actions import Action, Words, words
from village.core.database import MAX_ROW_ID
from village.core.events import EventData
from village.core.text import Text, encodable, to_json

Scope = Literal["private", "shared"]
Label = Annotated[str, Field(min_length=1, max_length=200)]
MAX_QUERY_CHARS = 2000
MAX_METADATA_CHARS = 4000


class MemoryRemember(Action):
    """Save one thing that you found out. The scope is private or shared."""

    action: Literal["memory_remember"] = "memory_remember"
    content: Words = words(12000, "a fact and where you saw it")
    scope: Scope = "private"

    from_shell: ClassVar[bool] = True


class MemorySearch(Action):
    """Search your memories and the shared ones."""

    action: Literal["memory_search"] = "memory_search"
    query: Words = words(200, "a few words")

    from_shell: ClassVar[bool] = True
    refreshed_by: ClassVar[tuple[str, ...]] = ("memory_remember",)


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("that time is out of range") from None


def _storable(metadata: dict[str, Any]) -> dict[str, Any]:
    text = encodable(to_json(metadata))
    if len(text) > MAX_METADATA_CHARS or text.count("[") + text.count("{") > 100:
        raise ValueError(f"keep it to {MAX_METADATA_CHARS} characters of JSON, with at most 100 lists and objects")
    stored: dict[str, Any] = json.loads(text)
    return stored


class NewMemory(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    content: Annotated[Words, AfterValidator(encodable)]
    scope: Scope = "private"
    kind: Label = "note"
    source_event: Label | Annotated[StrictInt, Field(ge=0, le=MAX_ROW_ID)] | None = None
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    expires_at: Annotated[datetime, AfterValidator(_in_utc)] | None = None
    thread: Label | None = None
    metadata: Annotated[dict[str, Any], AfterValidator(_storable)] = {}
    agent: Label | None = None


class Memory(BaseModel):
    id: str
    agent: str
    scope: Scope
    kind: str
    content: str
    source_event: str | int | None
    confidence: float | None
    thread: str | None
    metadata: dict[str, Any]
    created_at: str
    expires_at: str | None


class Filter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    scope: Scope | None = None
    agent: Label | None = None
    kind: Label | None = None


class Listing(Filter):
    limit: int = Field(100, ge=1, description="More than 1,000 counts as 1,000.")
    before: str | None = Field(None, pattern=r"^M[0-9]{1,18}$", description="The last id of the previous page.")


class Search(Filter):
    query: Text = Field(max_length=MAX_QUERY_CHARS)
    limit: int | None = Field(None, ge=1, description="MEMORY_MAX_RESULTS is the default and the most.")


class Hit(Memory):
    score: float


class Hits(BaseModel):
    items: list[Hit]
    backend: str


class MemoryPage(BaseModel):
    items: list[Memory]


class Stats(BaseModel):
    """Counts of what the caller may read."""

    records: int
    shared: int
    private: int
    projections: dict[str, dict[str, int]]


class MemorySaved(EventData):
    kind: ClassVar[str] = "memory.saved"

    memory: str
    scope: Scope
    content: str | None
    """Only a shared record's."""
    seal: str
