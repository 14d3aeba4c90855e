"""The routes for items: tasks, teams, rooms, artifacts, proposals, signals, letters and goals."""

from typing import Annotated

from fastapi import Body, Depends, Query

from village.commons import artifacts, commissions, goals, rooms, tasks, teams
from village.commons.item_store import ItemWriter
from village.commons.item_views import View
from village.commons.proposal_filter import screen
from village.commons.schemas.agenda import KINDS, Agenda, Interest, ItemPage
from village.commons.schemas.artifacts import (
    Artifact,
    ArtifactAnswer,
    NewAdoption,
    NewArtifact,
    Retire,
)
from village.commons.schemas.federation import Parcel, Peer
from village.commons.schemas.items import Item
from village.commons.schemas.notices import (
    Goal,
    Letter,
    LetterReceived,
    NewGoal,
    NewMessage,
    NewWhisper,
    Plan,
    Proposal,
    ProposalMade,
    Signal,
    SignalTransmitted,
    Transmit,
    Whispered,
)
from village.commons.schemas.rooms import JoinRoom, LeaveRoom, Placement, Room
from village.commons.schemas.tasks import AnyTaskOperation, TaskAnswer
from village.commons.schemas.teams import AnySubtaskOperation, AnyTeamOperation, TeamAnswer
from village.commons.service import Commons
from village.contracts.bundles import MAX_BUNDLE_BODY_BYTES, Bundle
from village.core.errors import Conflict, NotFound
from village.runtime.app import (
    ONLOOKERS,
    THE_SERVICE,
    AReader,
    AResident,
    AWriter,
    PageSize,
    Position,
    RequestOrigin,
    allow_only,
    create_router,
    limit_body,
)
from village.runtime.tokens import Caller

TheCommons = Annotated[Commons, THE_SERVICE]
TheOperator = Annotated[Caller, allow_only("operator")]
ByOperation = Body(discriminator="operation")
LeaseSeconds = Annotated[float, Query(gt=0, le=30 * 86400)]
_READERS = allow_only("resident", "operator", "observer")


async def _choose_view(
    caller: AReader, public: Annotated[bool, Query(description="Leave out what the operator has hidden.")] = False
) -> View:
    if caller.kind == "resident":
        return "village"
    return "public" if public else "operator"


AView = Annotated[View, Depends(_choose_view)]
work_routes = create_router(prefix="/v1")


@work_routes.post("/agenda")
async def agenda(commons: TheCommons, resident: AResident, interest: Interest) -> Agenda:
    """Returns the tasks, teams, artifacts and other items that concern the calling resident now."""
    return await commons.items.read_agenda(resident, interest)


@work_routes.post("/tasks")
async def task_operation(
    commons: TheCommons,
    resident: AResident,
    operation: Annotated[AnyTaskOperation | AnySubtaskOperation, ByOperation],
    origin: RequestOrigin,
    lease_seconds: LeaseSeconds = 3600,
) -> TaskAnswer:
    """Carries out a resident's action on a task or a team's subtask, such as creating or claiming it."""
    return await commons.items.change(
        resident, origin, repr(operation), TaskAnswer, lambda writer: tasks.carry_out(writer, operation, lease_seconds)
    )


@work_routes.post("/teams")
async def team_operation(
    commons: TheCommons, resident: AResident, operation: Annotated[AnyTeamOperation, ByOperation], origin: RequestOrigin
) -> TeamAnswer:
    """Carries out a resident's action on a team, such as joining it or voting."""
    return await commons.items.change(
        resident, origin, repr(operation), TeamAnswer, lambda writer: teams.carry_out(writer, operation)
    )


@work_routes.post("/rooms")
async def room_operation(
    commons: TheCommons,
    resident: AResident,
    operation: Annotated[JoinRoom | LeaveRoom, ByOperation],
    origin: RequestOrigin,
) -> Room:
    """Lets the calling resident join or leave a room."""
    return await commons.items.change(
        resident, origin, repr(operation), Room, lambda writer: rooms.carry_out(writer, operation)
    )


@work_routes.post("/placements")
async def place_in_room(commons: TheCommons, operator: TheOperator, new: Placement, origin: RequestOrigin) -> Room:
    """Puts a resident into a room, or takes the resident out of it."""
    return await commons.items.change(operator, origin, repr(new), Room, lambda writer: rooms.place(writer, new))


def _add_listing(kind: type[Item]) -> None:
    """Adds the route that lists the items of one kind."""

    @work_routes.get(
        f"/{kind.noun}s",
        name=f"list_{kind.noun}s",
        description=f"Lists the newest {kind.noun}s, or those before the number `before`, oldest first.",
        response_model=ItemPage[kind],  # type: ignore[valid-type]
        dependencies=[ONLOOKERS] if kind in (Letter, Goal, Peer, Parcel) else [],
    )
    async def listing(
        commons: TheCommons,
        view: AView,
        before: Position = 0,
        limit: PageSize = 100,
        state: Annotated[str | None, Query(max_length=40)] = None,
    ) -> dict[str, list[Item]]:
        where = f"number < {before}" if before else "true"
        condition = (f"{where} AND state = ?", state) if state else (where,)
        return {"items": await commons.items.read(lambda reader: reader.select(kind, *condition, limit=limit), view)}


for _kind in KINDS:
    _add_listing(_kind)

artifact_routes = create_router(prefix="/v1/artifacts")


@artifact_routes.post("", **limit_body(MAX_BUNDLE_BODY_BYTES))
async def register(commons: TheCommons, author: AResident, new: NewArtifact, origin: RequestOrigin) -> ArtifactAnswer:
    """Stores a resident's files as an artifact, with the command that checks them."""
    request = f"register {new.bundle.path} {new.check}"  # a retry may find the files changed
    return await commons.items.change(
        author, origin, request, ArtifactAnswer, lambda writer: artifacts.register(writer, new)
    )


@artifact_routes.get("/search", dependencies=[_READERS])
async def search(
    commons: TheCommons, query: Annotated[str, Query(max_length=200)] = "", limit: PageSize = 10
) -> ItemPage[Artifact]:
    """Finds artifacts that are not retired, best first. With no query, the newest come first."""
    return ItemPage(items=await commons.items.read(lambda reader: artifacts.search(reader, query, limit)))


@artifact_routes.get("/{artifact}")
async def read(commons: TheCommons, view: AView, artifact: str) -> Artifact:
    """Returns one artifact, with its verdicts and its adopters."""
    return await commons.items.read(lambda reader: reader.get(Artifact, artifact), view)


@artifact_routes.get("/{artifact}/files")
async def files(commons: TheCommons, view: AView, artifact: str) -> Bundle:
    """Returns an artifact's files."""
    return await commons.items.read(lambda reader: artifacts.load_bundle(reader, reader.get(Artifact, artifact)), view)


@artifact_routes.post("/{artifact}/adoptions")
async def record_adoption(
    commons: TheCommons, adopter: AResident, artifact: str, new: NewAdoption, origin: RequestOrigin
) -> Artifact:
    """Records that the calling resident has copied an artifact into its home."""
    return await commons.items.change(
        adopter,
        origin,
        f"adopt {artifact}",
        Artifact,
        lambda writer: artifacts.record_adoption(writer, artifact, new.path),
    )


@artifact_routes.post("/retirements")
async def retire(commons: TheCommons, author: AWriter, new: Retire, origin: RequestOrigin) -> Artifact:
    """Retires an artifact. A resident may retire only its own."""

    def store(writer: ItemWriter) -> Artifact:
        artifact = artifacts.retire(writer, new.artifact, new.reason)
        commissions.follow_program(writer, artifact)
        return artifact

    return await commons.items.change(author, origin, repr(new), Artifact, store)


notice_routes = create_router(prefix="/v1")


@notice_routes.post("/proposals", status_code=201)
async def propose(commons: TheCommons, author: AResident, plan: Plan, origin: RequestOrigin) -> Proposal:
    """Records a resident's proposal to bring in something large."""

    def store(writer: ItemWriter) -> Proposal:
        return writer.record(Proposal, ProposalMade(proposal=writer.next_id(Proposal), **dict(plan)))

    screen(plan)
    return await commons.items.change(author, origin, repr(plan), Proposal, store)


@notice_routes.post("/signals", status_code=201)
async def transmit(commons: TheCommons, author: AResident, new: Transmit, origin: RequestOrigin) -> Signal:
    """Publishes a resident's signal, which is a text for people outside the village."""

    def store(writer: ItemWriter) -> Signal:
        return writer.record(Signal, SignalTransmitted(signal=writer.next_id(Signal), title=new.title, text=new.text))

    signal = await commons.items.change(author, origin, repr(new), Signal, store)
    await commons.write_signals([signal])
    return signal


@notice_routes.post("/letters", status_code=201)
async def receive_letter(
    commons: TheCommons,
    carrier: Annotated[Caller, allow_only("operator", "visitor")],
    new: NewMessage,
    origin: RequestOrigin,
) -> Letter:
    """Puts a visitor's letter into the village's inbox."""

    def store(writer: ItemWriter) -> Letter:
        letter = writer.next_id(Letter)
        salt = commons.context.entropy.salt(letter)
        return writer.record(Letter, LetterReceived(letter=letter, salt=salt, **dict(new)), "private")

    return await commons.items.change(carrier, origin, repr(new), Letter, store)


@notice_routes.post("/whispers", status_code=201)
async def receive_whisper(
    commons: TheCommons,
    carrier: Annotated[Caller, allow_only("operator", "visitor")],
    new: NewWhisper,
    origin: RequestOrigin,
) -> Letter:
    """Passes a viewer's private message to one resident of a scenario. Each viewer may send one a day."""

    def store(writer: ItemWriter) -> Letter:
        recipient = writer.directory.find(new.to)
        if not recipient or recipient.kind != "resident":
            raise NotFound("No resident has that name.")
        if writer.select(Letter, "json_extract(body, '$.viewer') = ?", new.viewer, limit=1):
            raise Conflict("You have had your whisper for today. The next is yours after midnight, UTC.")
        letter = writer.next_id(Letter)
        salt = commons.context.entropy.salt(letter)
        return writer.record(Letter, Whispered(letter=letter, salt=salt, **dict(new) | {"to": recipient.id}), "private")

    return await commons.items.change(carrier, origin, repr(new), Letter, store)


@notice_routes.post("/goals", status_code=201)
async def set_goal(commons: TheCommons, operator: TheOperator, new: NewGoal, origin: RequestOrigin) -> Goal:
    """Sets a goal for the village or for a room, to start now or later."""
    return await commons.items.change(operator, origin, repr(new), Goal, lambda writer: goals.set_goal(writer, new))


@notice_routes.delete("/goals")
async def clear_goal(
    commons: TheCommons, operator: TheOperator, origin: RequestOrigin, goal: str | None = None
) -> Goal:
    """Ends the goal with the id `goal`, or else the current goal."""
    return await commons.items.change(operator, origin, f"clear {goal}", Goal, lambda writer: goals.clear(writer, goal))
