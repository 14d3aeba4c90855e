"""The actions, items and events of teams, and of their motions on roles."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from village.commons.schemas.items import Item, ItemChange, ItemId, Who
from village.commons.schemas.tasks import Criterion, Evidence, Title
from village.contracts.actions import Action, Words, words

MAX_ROLE_CHARS = 40
Choice = Literal["yes", "no"]
Outcome = Literal["passed", "failed", "lapsed"]


class TeamOperation(Action):
    """The base of the actions on teams."""

    action: Literal["team_operation"] = "team_operation"


class CreateTeam(TeamOperation):
    """Start a team that others may join."""

    operation: Literal["create"] = "create"
    project: Words = words(80, "a name")
    goal: Words = words(300, "what it is for")
    coordination: Words = words(200, "how members work together")
    expires_in_hours: int = Field(0, ge=0, le=8760, description="0 for never")


class JoinTeam(TeamOperation):
    """Join a team, in a role that you name."""

    operation: Literal["join"] = "join"
    team: ItemId
    role: Words = Field("member", min_length=1, max_length=MAX_ROLE_CHARS)

    may_repeat: ClassVar[bool] = True


class LeaveTeam(TeamOperation):
    """Leave a team."""

    operation: Literal["leave"] = "leave"
    team: ItemId

    may_repeat: ClassVar[bool] = True


class CreateSubtask(TeamOperation):
    """Post a task for your team."""

    operation: Literal["create_subtask"] = "create_subtask"
    team: ItemId
    title: Title
    criterion: Criterion

    may_repeat: ClassVar[bool] = True


class ClaimSubtask(TeamOperation):
    """Take an open task of your team."""

    operation: Literal["claim_subtask"] = "claim_subtask"
    task: ItemId

    may_repeat: ClassVar[bool] = True


class CompleteSubtask(TeamOperation):
    """Say that your team's task is done, with evidence."""

    operation: Literal["complete_subtask"] = "complete_subtask"
    task: ItemId
    evidence: Evidence


class ProposeRole(TeamOperation):
    """Ask your team to vote on a new role for a member."""

    operation: Literal["propose_role"] = "propose_role"
    team: ItemId
    resident: Words = words(100, "who")
    role: Words = words(MAX_ROLE_CHARS, "the new role")
    reason: Words = words(300, "why")


class Vote(TeamOperation):
    """Vote yes or no on a change of role."""

    operation: Literal["vote"] = "vote"
    motion: ItemId
    choice: Choice


AnySubtaskOperation = CreateSubtask | ClaimSubtask | CompleteSubtask
AnyTeamOperation = CreateTeam | JoinTeam | LeaveTeam | ProposeRole | Vote


class Seat(BaseModel):
    """A resident's place in a team. It is kept, inactive, after the resident has left."""

    first_role: str
    role: str
    active: bool = True


class Team(Item):
    """Residents who work on one project, each in a role."""

    noun: ClassVar[str] = "team"
    prefix: ClassVar[str] = "G"

    state: Literal["active", "ended"] = "active"
    project: str
    goal: str
    coordination: str
    expires_at: str | None
    seats: dict[Who, Seat]

    @property
    def members(self) -> list[str]:
        return [resident for resident, seat in self.seats.items() if seat.active]

    def build_seat_update(self, resident: str, **changes: Any) -> dict[str, Any]:
        """Returns the update that changes a resident's seat, or gives it one."""
        seat = self.seats.get(resident) or Seat(first_role=changes["role"], role=changes["role"])
        return {"seats": self.seats | {resident: seat.model_copy(update=changes)}}


class Motion(Item):
    """A proposal to change a member's role, on which its team votes."""

    noun: ClassVar[str] = "motion"
    prefix: ClassVar[str] = "V"

    state: Literal["open"] | Outcome = "open"
    team: str
    resident: Who
    role: str
    reason: str
    votes: dict[Who, Choice] = {}


class TeamAnswer(BaseModel):
    """A team as it stands after an operation, with the motion that was made or voted on."""

    team: Team
    motion: Motion | None = None


class TeamChange(ItemChange):
    """The base of the events that change a team."""

    about: ClassVar[type[Item]] = Team

    team: str
    """The team's id."""


class TeamCreated(TeamChange):
    """A resident started a team, and is its first member."""

    kind: ClassVar[str] = "team.created"

    project: str
    """The name of the team's project."""
    goal: str
    """What the team is for."""
    coordination: str
    """How its members are to work together."""
    expires_at: str | None
    """When the team ends, or null if it has no end."""

    def build_updates(self, item: None, actor: str) -> dict[str, Any]:
        return dict(self) | {"seats": {actor: Seat(first_role="member", role="member")}}


class TeamJoined(TeamChange):
    """A resident joined a team."""

    kind: ClassVar[str] = "team.joined"

    role: str
    """The resident's role in the team, which is only a label."""

    def build_updates(self, item: Team, actor: str) -> dict[str, Any]:
        return item.build_seat_update(actor, role=self.role, active=True)


class TeamLeft(TeamChange):
    """A resident left a team, by choice or because the resident was retired."""

    kind: ClassVar[str] = "team.left"

    resident: Who
    """The resident's id."""

    def build_updates(self, item: Team, actor: str) -> dict[str, Any]:
        return item.build_seat_update(self.resident, active=False)


class RoleChanged(TeamChange):
    """A motion passed, and gave a member a new role."""

    kind: ClassVar[str] = "team.role_changed"

    resident: Who
    """The member's id."""
    role: str
    """The new role."""
    motion: str
    """The id of the motion."""

    def build_updates(self, item: Team, actor: str) -> dict[str, Any]:
        return item.build_seat_update(self.resident, role=self.role)


class TeamEnded(TeamChange):
    """A team expired, or lost its last member."""

    kind: ClassVar[str] = "team.ended"

    reason: Literal["expired", "empty"]
    """Why the team ended."""

    def build_updates(self, item: Team, actor: str) -> dict[str, Any]:
        return {"state": "ended"}


class MotionChange(ItemChange):
    """The base of the events that change a motion."""

    about: ClassVar[type[Item]] = Motion

    motion: str
    """The id of the motion, which is a proposal to change a team member's role."""


class MotionMade(MotionChange):
    """A team member asked the team to vote on a change of role."""

    kind: ClassVar[str] = "motion.made"

    team: str
    """The team's id."""
    resident: Who
    """The member whose role would change."""
    role: str
    """The proposed role."""
    reason: str
    """The reason that was given."""


class Voted(MotionChange):
    """A member voted on a motion."""

    kind: ClassVar[str] = "motion.voted"

    choice: Choice
    """The vote."""

    def build_updates(self, item: Motion, actor: str) -> dict[str, Any]:
        return {"votes": item.votes | {actor: self.choice}}


class MotionDecided(MotionChange):
    """A motion passed or failed, or it lapsed without a decision."""

    kind: ClassVar[str] = "motion.decided"

    outcome: Outcome
    """How the motion ended."""

    def build_updates(self, item: Motion, actor: str) -> dict[str, Any]:
        return {"state": self.outcome}
