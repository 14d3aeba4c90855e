"""The memory gateway's actions, request and response bodies, and events."""

import json
import re
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, StrictInt

from village.contracts.actions import Action, Words, words
from village.contracts.events import EventData
from village.contracts.results import Result
from village.runtime.database import MAX_ROW_ID
from village.text.plain import Text, encodable, to_json

Scope = Literal["private", "shared"]
Standing = Literal["observed", "interpreted", "reported", "supposed", "imported"]
WITH_A_RESULT = ("observed", "interpreted")
State = Literal["current", "disputed", "undermined", "refuted", "corrected", "withdrawn"]
Label = Annotated[str, Field(min_length=1, max_length=200)]
MAX_QUERY_CHARS = 2000
MAX_METADATA_CHARS = 4000
MOST_IMPORTED_AT_ONCE = 200
_AUTHOR_NAMES = ("author", "agent", "resident")
_DATE_NAMES = ("created_at", "date", "at", "timestamp")


class _MemoryAction(Action):
    """The base class of the memory's actions, all of which a `village-*` command may ask for."""

    from_shell: ClassVar[bool] = True


class MemoryRemember(_MemoryAction):
    """Save one thing that you found out. The scope is private or shared."""

    action: Literal["memory_remember"] = "memory_remember"
    content: Words = words(12000, "a fact and where you saw it")
    scope: Scope = "private"


class MemorySearch(_MemoryAction):
    """Search your memories and the shared ones."""

    action: Literal["memory_search"] = "memory_search"
    query: Words = words(200, "a few words")

    refreshed_by: ClassVar[tuple[str, ...]] = ("memory_remember",)


class MemoryRelated(_MemoryAction):
    """Show where a memory came from and who repeated it, or what is known of a task or an artifact."""

    action: Literal["memory_related"] = "memory_related"
    subject: Words = words(20, "an id")

    refreshed_by: ClassVar[tuple[str, ...]] = ("memory_remember", "memory_dispute", "memory_correct")


class MemoryCorrect(_MemoryAction):
    """Replace a memory of yours that was wrong."""

    action: Literal["memory_correct"] = "memory_correct"
    memory: Words = words(20, "its id")
    content: Words = words(12000, "what is true")


class MemoryWithdraw(_MemoryAction):
    """Take back a memory of yours that was wrong."""

    action: Literal["memory_withdraw"] = "memory_withdraw"
    memory: Words = words(20, "its id")


class MemoryDispute(_MemoryAction):
    """Say why a peer's memory is wrong. To refute it, give only a line that a command of yours printed."""

    action: Literal["memory_dispute"] = "memory_dispute"
    memory: Words = words(20, "its id")
    reason: Words = words(600, "what you ran, and what it printed")


def weaken(standing: Standing, *, has_output: bool) -> Standing:
    """Lowers `observed` to `interpreted` if no output was kept, as release 0.1.0 judged a text by its words alone."""
    return "interpreted" if standing == "observed" and not has_output else standing


def parse_memory_number(memory_id: str) -> int | None:
    """Returns the number in an id such as `M12`, or None if the text is no memory's id."""
    match = re.fullmatch(r"\s*[Mm]([0-9]{1,18})\s*", memory_id)
    return int(match[1]) if match else None


def _to_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("that time is out of range") from None


def _check_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    text = encodable(to_json(metadata))
    if len(text) > MAX_METADATA_CHARS or text.count("[") + text.count("{") > 100:
        raise ValueError(f"keep it to {MAX_METADATA_CHARS} characters of JSON, with at most 100 lists and objects")
    stored: dict[str, Any] = json.loads(text)
    return stored


class NewMemory(BaseModel):
    """A memory that is to be saved."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    content: Annotated[Words, AfterValidator(encodable)]
    scope: Scope = "private"
    kind: Label = "note"
    source_event: Label | Annotated[StrictInt, Field(ge=0, le=MAX_ROW_ID)] | None = None
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    expires_at: Annotated[datetime, AfterValidator(_to_utc)] | None = None
    thread: Label | None = None
    metadata: Annotated[dict[str, Any], AfterValidator(_check_metadata)] = {}
    agent: Label | None = None


def _parse_date(value: Any) -> Any:
    """Reads a text as ISO 8601 alone, since pydantic would take `20260930` for seconds since 1970."""
    try:
        return datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        raise ValueError('write it year first, as in "2026-09-30" or "2026-09-30T10:00:00+02:00"') from None


def _check_year(moment: datetime) -> datetime:
    if moment.year <= 1970:
        raise ValueError('it must be after 1970, and a number counts seconds since then; write it as "2026-09-30"')
    return moment


def _check_current(state: str) -> str:
    if state != "current":
        raise ValueError("only a current memory is imported, so leave out those that were disputed or taken back")
    return state


_ImportedDate = Annotated[datetime, BeforeValidator(_parse_date), AfterValidator(_to_utc), AfterValidator(_check_year)]


class ImportedMemory(BaseModel):
    """A memory from elsewhere, with its author and its first date. Any other field, such as a standing, is ignored."""

    model_config = ConfigDict(allow_inf_nan=False)

    author: Label = Field(validation_alias=AliasChoices(*_AUTHOR_NAMES))
    created_at: _ImportedDate = Field(validation_alias=AliasChoices(*_DATE_NAMES))
    content: Annotated[Words, AfterValidator(encodable)]
    scope: Scope = "private"
    kind: Label = "note"
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    expires_at: _ImportedDate | None = None
    metadata: Annotated[dict[str, Any], AfterValidator(_check_metadata)] = {}
    state: Annotated[Label, AfterValidator(_check_current)] = "current"

    def to_draft(self) -> NewMemory:
        return NewMemory(**self.model_dump(exclude={"author", "created_at", "state"}))


IMPORT_FIELD_NAMES = frozenset({*ImportedMemory.model_fields, *_AUTHOR_NAMES, *_DATE_NAMES})


class MemoryImport(BaseModel):
    """The operator's request to store some memories from elsewhere."""

    model_config = ConfigDict(extra="forbid")

    memories: list[ImportedMemory] = Field(max_length=MOST_IMPORTED_AT_ONCE)


class ImportResult(BaseModel):
    """What became of one memory in an import. It is `known` if an import has stored it before."""

    outcome: Literal["stored", "known", "refused"]
    memory: str | None = None
    reason: str | None = Field(None, description="Why it was refused, with the remedy.")


class ImportResults(BaseModel):
    """The results of an import, in the order of its memories."""

    items: list[ImportResult]


class HeardPost(BaseModel):
    """A post or a direct message that a resident was shown."""

    ref: str
    author: str
    text: str
    is_direct: bool = False


class Evidence(BaseModel):
    """What the runner knows that a resident has lately been shown."""

    results: list[Result] = []
    """The results of its own actions, newest first."""
    posts: list[HeardPost] = []
    """The posts that it was shown, oldest first."""
    memories: list[str] = []


class RevisionText(BaseModel):
    """A correction's new text, or a dispute's reason."""

    model_config = ConfigDict(extra="forbid")

    content: Annotated[Words, AfterValidator(encodable)]


class WitnessedWrite(BaseModel):
    """A write that the runner makes for a resident. With `corrects` or `disputes`, only the content counts."""

    resident: str
    memory: NewMemory
    evidence: Evidence
    corrects: str | None = None
    disputes: str | None = None


class Memory(BaseModel):
    """A saved memory, with what it rests on and whether it still stands."""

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
    standing: Standing
    hedged: bool = Field(description="It, or what it repeats, was said with doubt or was only supposed.")
    cites: str | None = Field(description="What its standing rests on: `turn:5`, `post:9` or `M12`.")
    cited_author: str | None
    command: str | None = Field(description="The command or expression of the result that it rests on.")
    output: str | None = Field(description="The lines of that result which it quotes or interprets.")
    repeats: str | None = Field(description="An earlier memory that says the same.")
    answers: str | None = Field(description="The memory that it corrects or disputes.")
    state: State


class Filter(BaseModel):
    """Narrows a read to one scope, author or kind."""

    model_config = ConfigDict(extra="forbid")

    scope: Scope | None = None
    agent: Label | None = None
    kind: Label | None = None


class Listing(Filter):
    """A request for a page of the newest memories."""

    limit: int = Field(100, ge=1, description="More than 1,000 counts as 1,000.")
    before: str | None = Field(None, pattern=r"^M[0-9]{1,18}$", description="The last id of the previous page.")


class Search(Filter):
    """A request for the memories that best match a query."""

    query: Text = Field(max_length=MAX_QUERY_CHARS)
    limit: int | None = Field(None, ge=1, description="MEMORY_MAX_RESULTS is the default and the most.")
    semantic: bool = Field(True, description="False leaves Chroma out.")
    rerank: bool = Field(True, description="False leaves the reranker out.")
    shortlist: int = Field(150, ge=1, le=1000, description="How many records are scored by their words.")
    snippet_chars: int = Field(160, ge=20, le=50_000)


class Hit(Memory):
    """A memory that a search found."""

    score: float
    snippet: str
    copies: list[str] = Field(description="Near copies that were left out.")


class Hits(BaseModel):
    """The results of a search, best first, and the back ends that took part in it."""

    items: list[Hit]
    backend: str


class MemoryPage(BaseModel):
    """A page of memories, newest first."""

    items: list[Memory]


class Related(BaseModel):
    """The records that are related to a memory, a task or an artifact.

    Each list is oldest first. A record that was taken back is only ever in `record` or `origin`, with no text.
    """

    subject: str
    record: Memory | None
    origin: list[Memory] = Field(description="The chain that it came down.")
    repeats: list[Memory] = Field(description="Other records of the same claim.")
    resting: list[Memory] = Field(description="Those that repeat or name it, directly or through others.")
    answers: list[Memory] = Field(description="Disputes and corrections of the claim.")
    about: list[Memory] = Field(description="Others that name the same task or artifact.")
    backend: str


class Revision(BaseModel):
    """A withdrawal, correction, dispute or refutation of a memory."""

    id: int
    state: State
    agent: str
    at: str
    memory: Memory
    reason: Memory | None
    affected: list[str] = Field(description="That memory, and those which fall with it.")
    has_own: bool = Field(description="Whether one of those is the caller's.")


class RevisionPage(BaseModel):
    """A page of revisions, oldest first."""

    items: list[Revision]


class ProjectionStats(BaseModel):
    """The health of one projection."""

    state: Literal["up", "down"]
    lag: int = Field(description="Changes that it does not have yet.")
    set_aside: int = Field(description="Memories that it could not take. A search still finds them by their words.")
    served: int = Field(description="Searches, or questions to the graph, that it really answered.")
    error: str | None = Field(description="Why it is down; only for the operator and the observer.")


class Rebuild(BaseModel):
    """The answer to a request to rebuild the index and the projections."""

    changes: int = Field(description="How many each projection now has to take in.")


class Stats(BaseModel):
    """Counts of what the caller may read."""

    records: int
    shared: int
    private: int
    projections: dict[str, ProjectionStats]


class MemorySaved(EventData):
    """A memory was saved."""

    kind: ClassVar[str] = "memory.saved"

    memory: str
    """The memory's id, such as M12."""
    scope: Scope
    """Who may read the memory."""
    content: str | None
    """The memory's text. It is null for a private memory."""
    standing: Standing
    """What kind of evidence the memory rests on."""
    cites: str | None
    """The turn, post or memory that it rests on. It is null for a private memory."""
    repeats: str | None
    """The memory that it restates. It is null for a private memory."""
    answers: str | None
    """The memory that it corrects or disputes. It is null for a private memory."""
    has_output: bool = Field(False, exclude_if=lambda has_output: not has_output)
    """Whether the output that it rests on is stored with it. It is left out if it is false."""
    seal: str
    """A salted hash that commits the journal to the stored memory."""

    @property
    def shown_standing(self) -> Standing:
        return weaken(self.standing, has_output=self.has_output)


class MemoriesImported(EventData):
    """The operator imported memories. A large import has one such event for each batch."""

    kind: ClassVar[str] = "intervention.memories_imported"

    count: int
    """How many memories were imported."""
    first: str
    """The id of the first of them."""
    last: str
    """The id of the last of them."""


class MemoryRevised(EventData):
    """A memory's state changed, because it was withdrawn, corrected, disputed or refuted, for example."""

    kind: ClassVar[str] = "memory.revised"

    revision: int
    """The number of this revision."""
    memory: str
    """The memory's id."""
    state: State
    """The memory's new state."""
    reason: str | None
    """The id of the memory that caused the change, if there is one."""
