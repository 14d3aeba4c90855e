"""The bodies of the runner's requests and responses."""

from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, model_validator

from village.contracts.models import Parentage
from village.lanes.errors import Failure
from village.memory.schemas import Standing, weaken
from village.runner.schemas.policy import Policy
from village.runtime.tokens import RosterMember
from village.settings.groups import MemorySettings, RunnerSettings, SandboxSettings, WakeSettings
from village.settings.residents import ResidentSettings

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


class DigestLine(BaseModel):
    """One statement in a resident's digest, with the turns that it rests on."""

    text: str
    standing: Standing
    turns: list[int]
    sources: list[str] = []
    """The authors whose words it reports."""
    output: str = ""
    """The lines of the result that it quotes or interprets."""

    @model_validator(mode="after")
    def _weaken_old_standing(self) -> Self:
        self.standing = weaken(self.standing, has_output=bool(self.output))
        return self


class Digest(BaseModel):
    """One version of a resident's digest."""

    how: Literal["appended", "rewritten", "trimmed"]
    lines: list[DigestLine]
    removed: list[DigestLine] = []
    rejected: str | None = None
    """Why the rewrite was not taken, so that it was trimmed."""


class StoredDigest(Digest):
    """A version of a digest as it is on record."""

    id: int
    resident: str
    at: str


class DigestPage(BaseModel):
    """One page of versions of digests."""

    items: list[StoredDigest]


WorkPurpose = Literal["build", "twin", "inputs", "idea"]
Purpose = Literal["decision", "consolidation", "rewrite", "history", WorkPurpose]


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

    @property
    def is_work(self) -> bool:
        """Whether it wrote a file, or chose inputs or an idea. Such a call gets a short prompt of its own."""
        return self.purpose in get_args(WorkPurpose)


class Turn(BaseModel):
    """A finished turn: what the resident was shown, what it chose, and what came of that."""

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

    @property
    def performed_action(self) -> dict[str, Any]:
        """The fields of its action if that was carried out, and otherwise none."""
        return self.action if self.action and self.outcome == "ok" else {}


class Aside(BaseModel):
    """A call to a lane that is not a decision, such as a request to update the digest."""

    call: Call
    follows: int | None
    """The turn whose prompt and reply came before the question, if it was asked within an episode."""
    question: str
    offered: dict[str, Any]
    """Its JSON schema, which is empty if it had none."""
    reply: str | None = None
    request_key: str | None = None


class StoredAside(Aside):
    """An aside as it is on record."""

    id: int
    resident: str


class AsidePage(BaseModel):
    """One page of asides."""

    items: list[StoredAside]


class TurnPage(BaseModel):
    """One page of turns."""

    items: list[Turn]


class PastPrompt(BaseModel):
    """The prompt that an earlier turn sent to its lane."""

    messages: list[dict[str, str]]
    offered: dict[str, Any]
    """The turn's JSON schema."""
    screenshots: dict[int, str] = {}
    """The SHA-256 of each screenshot that was sent, by the index of its message."""


class ResidentStatus(BaseModel):
    """What a resident is doing now, with its latest turn and its latest error."""

    id: str
    role: str
    model: str
    lane: str
    """The label of its lane, such as `lane 1`."""
    block: int
    """The number of the block of settings that it runs on. Only in a scenario is that not its own."""
    phase: Phase
    paused: bool
    turns: int
    last_turn: Turn | None
    last_error: str | None
    last_error_at: str | None
    last_failure: Failure | None
    message_chars: int
    """The longest message of the operator's that it can be shown whole."""
    model_digest: str | None = None
    parentage: Parentage | None = None
    action_under_way: dict[str, Any] | None = None
    """What it has decided on and not yet finished."""


class Status(BaseModel):
    """The state of the village and of its residents."""

    village: str | None = None
    """The village's id."""
    parent: str | None = None
    """The id of the village that it was forked from."""
    scenario: str | None = None
    running: bool
    paused: bool
    disk_full_since: str | None = None
    residents: list[ResidentStatus]


class LaneTokens(BaseModel):
    """The API tokens of the lanes."""

    tokens: dict[str, str]
    """Each token, by its lane's label."""


class ControlRequest(BaseModel):
    """A request to pause, resume or restart one resident, or everyone if it names none."""

    resident: str | None = None


class HoldRequest(BaseModel):
    """A request to keep the village between turns for some seconds."""

    seconds: float = Field(ge=0, le=60)


class HoldStatus(BaseModel):
    """The answer to a hold: how many actions are still under way."""

    still_acting: int


class ControlledResidents(BaseModel):
    """The ids of the residents that were paused, resumed or restarted."""

    residents: list[str]


class Setup(BaseModel):
    """Everything about a village that its operator chooses."""

    residents: list[ResidentSettings]
    runner: RunnerSettings
    policy: Policy
    sandbox: SandboxSettings
    memory: MemorySettings
    """The runner passes this and `sandbox` on, so that no change reaches a service unrecorded."""
    wake: WakeSettings = Field(default_factory=WakeSettings)
    own_wording: dict[str, str] | None = None
    """The operator's constitution and prompt files, by their paths. With None, those in force stay."""
    tools: dict[str, Any] = {}
    """What the tools offer to residents, in a form for the record."""
    at_start: dict[str, Any] = {}
    """Settings of the host. They are read at the start, and do not enter the record."""
    habitat: dict[str, Any] = {}
    """Those settings of the host that make a difference to residents, in a form for the record."""


class SetupChange(BaseModel):
    """One difference between two set-ups: a resident who joins, returns or retires, or a setting's new value."""

    change: Literal["joined", "returned", "retired", "set"]
    resident: str | None = None
    setting: str | None = None
    old: Any = None
    new: Any = None


class SetupPlan(BaseModel):
    """What applying a set-up or a policy changes."""

    changes: list[SetupChange]
    next_start: list[str]
    """The keys that differ but take effect only at the next start."""
    members: list[RosterMember]
