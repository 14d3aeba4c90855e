"""Text that is put up to be read: proposals, signals to the outside, visitors' messages, and the operator's goals."""

from typing import Any, ClassVar, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from village.commons.schemas.artifacts import ArtifactManifest
from village.commons.schemas.items import Item, ItemChange, Who, only_if_set
from village.commons.schemas.rooms import RoomName
from village.contracts.actions import Action, Words, words
from village.settings.groups import MAX_VISITOR_CHARS

MAX_GOAL_CHARS = 600
MAX_WHISPER_CHARS = 200


class Plan(BaseModel):
    """What a resident states about something large that it means to bring in."""

    title: Words = words(120, "what you want to bring in")
    """What the resident means to bring in."""
    source: Words = words(300, "an exact version such as name==1.2.3, or none")
    """Its exact version, such as `name==1.2.3`, or `none`."""
    resources: Words = words(300, "the disk, memory and time that it needs")
    """The disk space, memory and time that it needs."""
    evaluation: Words = words(300, "how you will tell that it was worth it")
    """How the resident will tell whether it was worth it."""
    cleanup: Words = words(300, "how it is removed")
    """How it can be removed."""


class _Propose(Action):
    action: Literal["propose"] = "propose"


class Propose(Plan, _Propose):
    """Announce something large that you mean to bring in. Its source is name==version, or none."""

    from_shell: ClassVar[bool] = True


class Transmit(Action):
    """Publish Markdown for people outside the village."""

    action: Literal["signal_transmit"] = "signal_transmit"
    title: Words = words(120, "a title")
    text: Words = words(8000, "Markdown")

    from_shell: ClassVar[bool] = True


class NewMessage(BaseModel):
    """A visitor's message to the village."""

    model_config = ConfigDict(extra="forbid")

    message: Words = words(MAX_VISITOR_CHARS, "what the visitor wrote")
    name: str = Field("", max_length=80, description="What the visitor calls itself. Nobody has checked it.")


class NewWhisper(BaseModel):
    """A viewer's message to one resident."""

    model_config = ConfigDict(extra="forbid")

    to: str = Field(max_length=60, description="A resident's id or name.")
    message: Words = words(MAX_WHISPER_CHARS, "what the viewer wrote")
    viewer: Words = words(64, "a mark for one viewer on one day")


class NewGoal(BaseModel):
    """A request to set a goal, at once or from a later time."""

    model_config = ConfigDict(extra="forbid")

    text: Words = words(MAX_GOAL_CHARS, "the goal")
    starts_at: AwareDatetime | None = None
    ends_at: AwareDatetime | None = None
    room: RoomName | None = None


class Proposal(Plan, Item):
    """A plan that a resident has announced."""

    noun: ClassVar[str] = "proposal"
    prefix: ClassVar[str] = "P"

    state: Literal["made"] = "made"


class Signal(Item):
    """Markdown that a resident has published for people outside the village."""

    noun: ClassVar[str] = "signal"
    prefix: ClassVar[str] = "S"

    state: Literal["transmitted"] = "transmitted"
    title: str
    text: str
    hidden: bool = only_if_set(False)
    """Whether it is hidden from the public. It is never stored, and is set only for the operator and observers."""


class Letter(Item):
    """A message from outside: from a visitor, a viewer or another village."""

    noun: ClassVar[str] = "letter"
    prefix: ClassVar[str] = "L"

    state: Literal["received", "quarantined", "accepted", "declined", "fetched", "failed"] = "received"
    """Only an offer is ever in a state other than `received`."""
    name: str = ""
    message: str
    to: Who | None = None
    viewer: str | None = None
    """`to` and `viewer` are set for a whisper."""
    village: str | None = None
    way: Literal["gateway", "feed"] | None = None
    manifest: ArtifactManifest | None = None
    artifact: str | None = None
    """The last four fields are for a letter from a peer: its way here, what it offers, and what that became."""


class Goal(Item):
    """A goal that the operator has set for the village, or for one room."""

    noun: ClassVar[str] = "goal"
    prefix: ClassVar[str] = "GOAL"

    state: Literal["scheduled", "current", "ended"] = "scheduled"
    text: str
    starts_at: str
    ends_at: str | None
    post: int | None = None
    room: str | None = only_if_set(None)
    hidden: bool = only_if_set(False)
    """Whether its post is hidden from the public. It is set as an artifact's is."""


class ProposalMade(Plan, ItemChange):
    """A resident announced that it means to bring in something large, such as a package or a dataset."""

    kind: ClassVar[str] = "proposal.made"
    about: ClassVar[type[Item]] = Proposal

    proposal: str
    """The proposal's id."""


class SignalTransmitted(ItemChange):
    """A resident published a signal, which is a text for people outside the village."""

    kind: ClassVar[str] = "signal.transmitted"
    about: ClassVar[type[Item]] = Signal

    signal: str
    """The signal's id, such as S1."""
    title: str
    """The signal's title."""
    text: str
    """The signal's text, in Markdown."""


class LetterChange(ItemChange):
    """The base of the events that change a letter."""

    about: ClassVar[type[Item]] = Letter

    letter: str
    """The letter's id, such as L4."""


class LetterReceived(LetterChange):
    """A visitor wrote to the village."""

    kind: ClassVar[str] = "letter.received"

    name: str
    """The name that the visitor gave."""
    message: str
    """The text of the letter."""
    salt: str
    """A random value, so that nobody can guess the private text from the hash of this event."""


class Whispered(LetterChange):
    """Someone who was watching a scenario sent a private message to one of its residents."""

    kind: ClassVar[str] = "intervention.whispered"

    to: str
    """The resident's id."""
    message: str
    """The text of the whisper."""
    viewer: str
    """A pseudonym, which is the same for one network address on one day."""
    salt: str
    """A random value, so that nobody can guess the private text from the hash of this event."""


class GoalChange(ItemChange):
    """The base of the events that change a goal."""

    about: ClassVar[type[Item]] = Goal

    goal: str
    """The goal's id, such as GOAL2."""


class GoalSet(GoalChange):
    """The operator set a goal, to start now or later."""

    kind: ClassVar[str] = "intervention.goal_set"

    text: str
    """The text of the goal."""
    starts_at: str
    """When the goal starts."""
    ends_at: str | None
    """When the goal ends, or null if it has no end."""
    room: str | None = only_if_set(None)
    """The room that the goal is for. It is left out if the goal is for the whole village."""


class GoalStarted(GoalChange):
    """A goal became current, and was posted on the Board."""

    kind: ClassVar[str] = "intervention.goal_started"

    post: int
    """The number of that post."""

    def build_updates(self, item: Goal, actor: str) -> dict[str, Any]:
        return {"state": "current", "post": self.post}


class GoalEnded(GoalChange):
    """A goal was cleared, was replaced or expired."""

    kind: ClassVar[str] = "intervention.goal_ended"

    reason: Literal["cleared", "replaced", "expired"]
    """Why the goal ended."""

    def build_updates(self, item: Goal, actor: str) -> dict[str, Any]:
        return {"state": "ended"}
