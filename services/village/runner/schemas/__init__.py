from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from village.core.actions import Action, Words, words
from village.core.events import EventData
from village.core.settings import MemorySettings, ResidentSettings, RunnerSettings, SandboxSettings, WakeSettings
from village.core.tokens import Member
from village.lanes.errors import Failure
from village.memory.schemas import Standing
from village.runner.policy import Policy

Outcome = Literal["ok", "refused", "invalid", "lane_error", "interrupted"]
Phase = Literal[
    "stopped",
    "paused",
    "asleep",
    "disk_full",
    "retired",
    "resting",
    "backing_off",
    "pulling",
    "observing",
    "queued",
    "deciding",
    "acting",
]


class PrivateNote(Action):
    """Replace your private note, which you keep when the rest of this is forgotten."""

    action: Literal["private_note"] = "private_note"
    content: Words = words(600, "your plan and next step")


class Idle(Action):
    """Wait."""

    action: Literal["idle"] = "idle"

    may_repeat: ClassVar[bool] = True


class MemoryConsolidate(Action):
    """Add what you want to keep of this episode to your digest."""

    action: Literal["memory_consolidate"] = "memory_consolidate"


def _day(description: str) -> Any:
    return Field("", description=description, json_schema_extra={"pattern": "^20[0-9]{2}-[01][0-9]-[0-3][0-9]$"})


class HistorySearch(Action):
    """Ask a question about what was said on the Board, between two dates if you like."""

    action: Literal["history_search"] = "history_search"
    question: Words = words(300, "your question")
    since: str = _day("the first day, as YYYY-MM-DD")
    until: str = _day("the last day")

    refreshed_by: ClassVar[tuple[str, ...]] = ("board_message",)


class DigestLine(BaseModel):
    text: str
    standing: Standing
    turns: list[int]
    sources: list[str] = []
    """Whose words it reports."""


class Digest(BaseModel):
    """One version of a resident's digest."""

    cause: Literal["appended", "rewritten", "trimmed"]
    lines: list[DigestLine]
    removed: list[DigestLine] = []
    rejected: str | None = None
    """Why the rewrite was not taken, so that it was trimmed."""


class StoredDigest(Digest):
    id: int
    resident: str
    at: str


class DigestPage(BaseModel):
    items: list[StoredDigest]


Purpose = Literal["decision", "consolidation", "rewrite", "history"]


class Call(BaseModel):
    """One call to a lane."""

    purpose: Purpose
    at: str
    model: str
    waited_seconds: float = 0
    seconds: float = 0
    reading_seconds: float | None = None
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    error: str | None = None
    rejected: str | None = None
    """The start of a reply that could not be used. Only onlookers ever see it."""
    prose: bool = False
    """The reply had no action, and was taken as a post."""


class Turn(BaseModel):
    id: int
    resident: str
    at: str
    episode: int
    round: int | None
    observation: str
    action: dict[str, Any] | None
    outcome: Outcome
    failure: Failure | None
    result: str
    screenshot: str | None = None
    """The SHA-256 of what its browser showed afterwards."""
    call: Call


class Aside(BaseModel):
    """A call that is no decision."""

    call: Call
    follows: int | None
    """The turn whose prompt and reply came before the question, if it was asked within an episode."""
    question: str
    offered: dict[str, Any]
    reply: str | None = None
    request_key: str | None = None


class StoredAside(Aside):
    id: int
    resident: str


class AsidePage(BaseModel):
    items: list[StoredAside]


class TurnPage(BaseModel):
    items: list[Turn]


class PastPrompt(BaseModel):
    messages: list[dict[str, str]]
    offered: dict[str, Any]
    """The turn's JSON schema."""
    screenshots: dict[int, str] = {}
    """The SHA-256 of each that was sent, by the place of its message."""


class ResidentStatus(BaseModel):
    id: str
    role: str
    model: str
    phase: Phase
    paused: bool
    turns: int
    last_turn: Turn | None
    last_error: str | None
    last_error_at: str | None
    last_failure: Failure | None


class Status(BaseModel):
    village: str | None = None
    """Its id."""
    parent: str | None = None
    """The id of the village that it was forked from."""
    scenario: str | None = None
    running: bool
    paused: bool
    disk_full_since: str | None = None
    residents: list[ResidentStatus]


class LaneTokens(BaseModel):
    tokens: dict[str, str]
    """By a lane's label."""


class Control(BaseModel):
    resident: str | None = None


class Hold(BaseModel):
    seconds: float = Field(ge=0, le=60)


class Held(BaseModel):
    still_acting: int


class Controlled(BaseModel):
    residents: list[str]


class Setup(BaseModel):
    """Everything about a village that its operator chooses."""

    residents: list[ResidentSettings]
    runner: RunnerSettings
    policy: Policy
    sandbox: SandboxSettings
    memory: MemorySettings
    """The runner passes these two on, so that no change reaches a service unrecorded."""
    wake: WakeSettings = Field(default_factory=WakeSettings)
    tools: dict[str, Any] = {}
    """What the tools offer to residents, in a form for the record."""
    at_start: dict[str, Any] = {}
    """Settings of the host. They are read at the start, and do not enter the record."""
    habitat: dict[str, Any] = {}
    """What of those makes a difference to residents, in a form for the record."""


class Change(BaseModel):
    change: Literal["joined", "returned", "retired", "set"]
    resident: str | None = None
    setting: str | None = None
    old: Any = None
    new: Any = None


class Plan(BaseModel):
    changes: list[Change]
    next_start: list[str]
    """Keys that differ, and that a running village cannot take up."""
    members: list[Member]


class Code(BaseModel):
    version: str
    commit: str | None
    source: str
    """A digest of the package's files, which also shows changes that are in no commit."""
    python: str
    sqlite: str


class Hardware(BaseModel):
    system: str
    cpu: str | None
    cores: int | None
    memory_gib: int
    gpus: list[str]


class Manifest(BaseModel):
    """It has no time and no id, so that the same set-up has the same hash."""

    format: int = 1
    code: Code
    images: dict[str, str]
    hardware: Hardware
    seed: int | None
    residents: dict[str, dict[str, Any]]
    settings: dict[str, Any]
    prompts: dict[str, str]


Occasion = Literal["start", "intervention", "lane"]


class ManifestWritten(EventData):
    kind: ClassVar[str] = "manifest.written"

    manifest: str
    occasion: Occasion


class ModelChanged(EventData):
    kind: ClassVar[str] = "environment.model_changed"

    lane: str
    model: str
    old: str
    new: str


class Forked(EventData):
    kind: ClassVar[str] = "intervention.forked"

    parent: str
    events: int
    hash: str
    """The end of the parent's journal, as the snapshot had it."""


class VillageFounded(EventData):
    kind: ClassVar[str] = "village.founded"

    residents: dict[str, dict[str, Any]]
    settings: dict[str, Any]


class VillageStarted(EventData):
    kind: ClassVar[str] = "village.started"

    way: Literal["embedded", "stack"]


class VillageStopped(EventData):
    kind: ClassVar[str] = "village.stopped"


class Applied(EventData):
    kind: ClassVar[str] = "intervention.applied"

    changes: list[Change]


class Intervened(EventData):
    resident: str | None
    """None for the whole village."""


class Paused(Intervened):
    kind: ClassVar[str] = "intervention.paused"


class Resumed(Intervened):
    kind: ClassVar[str] = "intervention.resumed"


class Restarted(Intervened):
    kind: ClassVar[str] = "intervention.restarted"


class Slept(EventData):
    kind: ClassVar[str] = "intervention.slept"

    until: str


class Woke(EventData):
    kind: ClassVar[str] = "intervention.woke"


class LaneDown(EventData):
    kind: ClassVar[str] = "environment.lane_down"

    lane: str
    failure: Failure


class LaneUp(EventData):
    kind: ClassVar[str] = "environment.lane_up"

    lane: str


class DiskFreed(EventData):
    kind: ClassVar[str] = "environment.disk_freed"

    since: str
    """When the full disk paused the village."""


class Restored(EventData):
    kind: ClassVar[str] = "intervention.restored"

    taken_at: str
    events: int
    """How many the backup had."""


class Rebooted(EventData):
    kind: ClassVar[str] = "environment.rebooted"


class Updated(EventData):
    """The host's packages."""

    kind: ClassVar[str] = "environment.updated"

    packages: int = Field(ge=0)
    succeeded: bool
    rebooting: bool


class TurnDecided(EventData):
    kind: ClassVar[str] = "turn.decided"

    turn: int
    episode: int
    action: str | None
    seal: str


class TurnEnded(EventData):
    kind: ClassVar[str] = "turn.ended"

    turn: int
    outcome: Outcome
    failure: Failure | None
    seal: str


class DigestWritten(EventData):
    kind: ClassVar[str] = "digest.written"

    digest: int
    cause: str
    lines: int
    removed: int
    seal: str


class NoteWritten(EventData):
    kind: ClassVar[str] = "note.written"

    note: int
    seal: str
