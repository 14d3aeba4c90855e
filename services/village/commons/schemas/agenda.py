"""The agenda: all that one resident's turn needs from the commons, apart from the Board."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.federation import Parcel, Peer
from village.commons.schemas.items import Item, ItemId
from village.commons.schemas.notices import Goal, Letter, Proposal, Signal
from village.commons.schemas.rooms import Room
from village.commons.schemas.tasks import Task
from village.commons.schemas.teams import Motion, Team
from village.contracts.ids import OPERATOR
from village.runtime.database import MAX_ROW_ID

MOST_WATCHED = 60
MOST_OWN = 6
"""The most claims, and the most teams, that a resident is offered at a time."""
KINDS: tuple[type[Item], ...] = (Task, Artifact, Team, Motion, Proposal, Signal, Letter, Goal, Room, Peer, Parcel)
AnItem = TypeVar("AnItem", bound=Item)


class ItemPage(BaseModel, Generic[AnItem]):
    """One page of a listing of items."""

    items: list[AnItem]


class Interest(BaseModel):
    """What a resident's agenda is to include besides its own items."""

    model_config = ConfigDict(extra="forbid")

    watched: list[ItemId] = Field([], max_length=MOST_WATCHED)
    after: int | None = Field(None, ge=0, le=MAX_ROW_ID, description="Also what has changed since this seq.")
    newest: int = Field(3, ge=0, le=50, description="How many of each kind of thing that is waiting for someone.")
    letters_after: int = Field(0, ge=0, lt=MAX_ROW_ID, description="The number of the last letter read.")


class Agenda(BaseModel):
    """The items that concern one resident now. Each list is oldest first."""

    seq: int
    last_post: int
    """The id of the newest post, whoever may read it. While it stays the same, the Board need not be read."""
    tasks: list[Task]
    artifacts: list[Artifact]
    has_artifacts: bool
    has_verified_artifacts: bool
    teams: list[Team]
    motions: list[Motion]
    proposals: list[Proposal]
    letter: Letter | None
    villages: list[str]
    """The other villages that can be written to."""
    quarantined: list[Letter]
    """The newest offers from other villages. Only the King gets them."""
    goal: Goal | None
    room_goals: list[Goal]
    """The current goals of the resident's rooms."""
    rooms: list[str]
    """The rooms that the resident is in."""

    @property
    def goals(self) -> list[Goal]:
        return [self.goal, *self.room_goals] if self.goal else self.room_goals

    def list_commissions(self, resident: str) -> list[Task]:
        """Lists the operator's tasks that a resident can build for, with those that have waited longest first."""
        commissions = [task for task in self.tasks if task.author == OPERATOR and task.can_be_built_by(resident)]
        return sorted(commissions, key=lambda task: task.changed)

    def list_teams(self, resident: str) -> list[str]:
        """Lists the ids of the active teams that a resident is in."""
        return [team.id for team in self.teams if team.state == "active" and resident in team.members]
