"""The runner's events."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from village.contracts.events import EventData
from village.lanes.errors import Failure
from village.runner.schemas import Outcome, SetupChange

Occasion = Literal["start", "intervention", "lane"]


class ManifestWritten(EventData):
    """A manifest was stored, which records the code, models and settings that the village is running with."""

    kind: ClassVar[str] = "manifest.written"

    manifest: str
    """The manifest's SHA-256."""
    occasion: Occasion
    """What led to it: a start, an intervention, or a change on a lane."""


class ModelChanged(EventData):
    """A lane now serves another model under the same name."""

    kind: ClassVar[str] = "environment.model_changed"

    lane: str
    """The lane's label, such as `lane 1`."""
    model: str
    """The model's name."""
    old: str
    """The model's digest before."""
    new: str
    """The model's digest now."""


class Forked(EventData):
    """This village was forked from a snapshot of another."""

    kind: ClassVar[str] = "intervention.forked"

    parent: str
    """The id of the other village."""
    events: int
    """How many events the snapshot had."""
    hash: str
    """The hash of the last event in the snapshot."""


class VillageFounded(EventData):
    """The village was given its first residents and settings."""

    kind: ClassVar[str] = "village.founded"

    residents: dict[str, dict[str, Any]]
    """Each resident's settings, without its lane's address and token."""
    settings: dict[str, Any]
    """The settings and the policy."""


class VillageStarted(EventData):
    """The village started. If no stop was recorded since the previous start, the village had crashed."""

    kind: ClassVar[str] = "village.started"

    way: Literal["embedded", "stack"]
    """Whether it runs in one process or in containers."""


class VillageStopped(EventData):
    """The village stopped in an orderly way."""

    kind: ClassVar[str] = "village.stopped"


class Applied(EventData):
    """The operator changed the residents, the settings or the policy."""

    kind: ClassVar[str] = "intervention.applied"

    changes: list[SetupChange]
    """Each change, with the keys `change`, `resident`, `setting`, `old` and `new`."""


class Intervened(EventData):
    """The base of the interventions that bear on one resident or on everyone."""

    resident: str | None
    """The resident's id, or null for the whole village."""


class Paused(Intervened):
    """The operator paused one resident or everyone."""

    kind: ClassVar[str] = "intervention.paused"


class Resumed(Intervened):
    """The operator ended a pause."""

    kind: ClassVar[str] = "intervention.resumed"


class Restarted(Intervened):
    """The operator restarted one resident or everyone."""

    kind: ClassVar[str] = "intervention.restarted"


class Slept(EventData):
    """The village closed, as its opening hours require."""

    kind: ClassVar[str] = "intervention.slept"

    until: str
    """When the village opens again."""


class Woke(EventData):
    """The village opened again, as its opening hours require."""

    kind: ClassVar[str] = "intervention.woke"


class LaneDown(EventData):
    """A lane stopped answering. This is recorded once for each outage."""

    kind: ClassVar[str] = "environment.lane_down"

    lane: str
    """The lane's label, such as `lane 1`."""
    failure: Failure
    """How the call failed."""


class LaneUp(EventData):
    """A lane that was down answered again."""

    kind: ClassVar[str] = "environment.lane_up"

    lane: str
    """The lane's label, such as `lane 1`."""


class DiskFreed(EventData):
    """The village resumed after a full disk had paused it."""

    kind: ClassVar[str] = "environment.disk_freed"

    since: str
    """When the full disk paused the village."""


class Restored(EventData):
    """The village was restored from a backup. This is recorded at the first start afterwards."""

    kind: ClassVar[str] = "intervention.restored"

    taken_at: str
    """When the backup was made."""
    events: int
    """How many events the backup had."""


class FilesSeeded(EventData):
    """A study put files into homes or into /commons."""

    kind: ClassVar[str] = "intervention.files_seeded"

    digests: dict[str, str]
    """The hash of each file or folder, by the place where it was put."""


class Rebooted(EventData):
    """The host has rebooted since the runner last started."""

    kind: ClassVar[str] = "environment.rebooted"


class Updated(EventData):
    """The host's packages were updated."""

    kind: ClassVar[str] = "environment.updated"

    packages: int = Field(ge=0)
    """How many packages were updated."""
    succeeded: bool
    """Whether the update succeeded."""
    rebooting: bool
    """Whether the host was about to reboot."""


class TurnDecided(EventData):
    """A resident's decision was recorded, before its action was carried out."""

    kind: ClassVar[str] = "turn.decided"

    turn: int
    """The turn's id."""
    episode: int
    """The id of the episode that the turn belongs to."""
    action: str | None
    """The action's name, or null if there was no usable reply."""
    seal: str
    """A salted hash that commits the journal to what the turn added to the prompt, and to the reply."""


class TurnEnded(EventData):
    """A turn's result was recorded."""

    kind: ClassVar[str] = "turn.ended"

    turn: int
    """The turn's id."""
    outcome: Outcome
    """How the turn ended. `ok` means that the action was carried out, whatever a command's exit code."""
    failure: Failure | None
    """Why there was no usable reply, if there was none."""
    seal: str
    """A salted hash that commits the journal to the result."""


class DigestWritten(EventData):
    """A new version of a resident's digest was stored. A digest sums up the resident's earlier episodes."""

    kind: ClassVar[str] = "digest.written"

    digest: int
    """The number of this version."""
    how: str
    """`appended`, `rewritten` or `trimmed`."""
    lines: int
    """How many lines the digest now has."""
    removed: int
    """How many lines this version removed."""
    seal: str
    """A salted hash that commits the journal to the digest's text."""


class NoteWritten(EventData):
    """A resident replaced its private note."""

    kind: ClassVar[str] = "note.written"

    note: int
    """The number of this version of the note."""
    seal: str
    """A salted hash that commits the journal to the note's text."""
