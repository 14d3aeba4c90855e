"""The client of the commons service."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel

from village.commons.journal_client import PAGE, JournalClient
from village.commons.schemas.agenda import Agenda, AnItem, Interest, ItemPage
from village.commons.schemas.artifacts import (
    Artifact,
    ArtifactAnswer,
    ModelImport,
    NewAdoption,
    NewArtifact,
    NewVerification,
    Retire,
)
from village.commons.schemas.board import BoardView, NewPost, Post
from village.commons.schemas.federation import NewPeer, OfferArtifact, OfferDecision, Parcel, Peer, SendMessage
from village.commons.schemas.hiding import Hidden, HidingAnswer, HidingRequest
from village.commons.schemas.notices import (
    Goal,
    Letter,
    NewGoal,
    NewMessage,
    NewWhisper,
    Plan,
    Proposal,
    Signal,
    Transmit,
)
from village.commons.schemas.rooms import JoinRoom, LeaveRoom, Placement, Room
from village.commons.schemas.showing import Day, DayPage, FileListing, ListedFile, Occupations, Works
from village.commons.schemas.tasks import AnyTaskOperation, NewCommission, Task, TaskAnswer
from village.commons.schemas.teams import AnySubtaskOperation, AnyTeamOperation, TeamAnswer
from village.commons.schemas.workshop import (
    Brief,
    BuildRequest,
    HiddenInputs,
    KnownProgram,
    KnownPrograms,
    NewProgram,
    NewTwin,
    SimilarRequest,
    TwinRequest,
)
from village.contracts.bundles import Bundle
from village.runtime.client import Origin


class CommonsClient(JournalClient):
    """Calls the routes for the Board and for items, as well as those for the journal."""

    async def post(self, post: NewPost, origin: Origin | None = None) -> Post:
        return Post.model_validate_json(await self._call("POST", "/v1/board", post, origin=origin))

    async def board(self, **query: Any) -> BoardView:
        """Reads the Board. The arguments are the fields of `BoardQuery`."""
        return BoardView.model_validate_json(await self._call("GET", "/v1/board", query=query))

    async def agenda(self, interest: Interest) -> Agenda:
        return Agenda.model_validate_json(await self._call("POST", "/v1/agenda", interest))

    async def list_all(self, kind: type[AnItem]) -> list[AnItem]:
        """Lists every item of a kind, oldest first."""
        items: list[AnItem] = []
        while True:
            page = await self.newest(kind, PAGE, before=items[0].number if items else 0)
            items = page + items
            if len(page) < PAGE:
                return items

    async def newest(
        self, kind: type[AnItem], limit: int, *, before: int = 0, state: str | None = None
    ) -> list[AnItem]:
        """Lists the newest items of a kind, or those before the number `before`, oldest first."""
        query = {"before": before, "limit": limit, "state": state}
        return ItemPage[kind].model_validate_json(await self._call("GET", f"/v1/{kind.noun}s", query=query)).items  # type: ignore[valid-type]

    async def item(self, kind: type[AnItem], typed: str) -> AnItem:
        """Returns the item with the id that someone typed, or raises `NotFound`."""
        match = re.fullmatch(f"{kind.prefix}([0-9]{{1,15}})", typed.strip().upper())
        if match:
            for item in await self.newest(kind, 1, before=int(match[1]) + 1):
                if item.number == int(match[1]):
                    return item
        raise kind.make_not_found(typed)

    async def lineage(self, artifact: Artifact, limit: int, *, with_calls: bool = False) -> list[Artifact]:
        query = {"limit": limit, "with_calls": with_calls}
        answer = await self._call("GET", f"/v1/artifacts/{artifact.id}/lineage", query=query)
        return ItemPage[Artifact].model_validate_json(answer).items

    async def newest_lines(self, limit: int) -> list[Artifact]:
        """Lists the newest artifacts that are built on others, with what they are built on, oldest first."""
        answer = await self._call("GET", "/v1/lineage", query={"limit": limit})
        return ItemPage[Artifact].model_validate_json(answer).items

    async def works(self, since: datetime, until: datetime, limit: int) -> Works:
        query = {"since": since.isoformat(), "until": until.isoformat(), "limit": limit}
        return Works.model_validate_json(await self._call("GET", "/v1/works", query=query))

    async def day(self, day: date, limit: int) -> Day:
        return Day.model_validate_json(await self._call("GET", f"/v1/days/{day}", query={"limit": limit}))

    async def days(self, before: date, count: int, limit: int) -> list[Day]:
        """Lists the last days before a date on which something happened, each with up to `limit` of its works."""
        query = {"before": before.isoformat(), "count": count, "limit": limit}
        return DayPage.model_validate_json(await self._call("GET", "/v1/days", query=query)).items

    async def occupations(self, named: list[str]) -> Occupations:
        return Occupations.model_validate_json(await self._call("GET", "/v1/occupations", query={"named": named}))

    async def change_task(
        self, operation: AnyTaskOperation | AnySubtaskOperation, lease_seconds: float, origin: Origin | None = None
    ) -> TaskAnswer:
        answer = await self._call("POST", "/v1/tasks", operation, query={"lease_seconds": lease_seconds}, origin=origin)
        return TaskAnswer.model_validate_json(answer)

    async def change_team(self, operation: AnyTeamOperation, origin: Origin | None = None) -> TeamAnswer:
        return TeamAnswer.model_validate_json(await self._call("POST", "/v1/teams", operation, origin=origin))

    async def change_room(self, operation: JoinRoom | LeaveRoom, origin: Origin | None = None) -> Room:
        return Room.model_validate_json(await self._call("POST", "/v1/rooms", operation, origin=origin))

    async def place_in_room(self, placement: Placement) -> Room:
        return Room.model_validate_json(await self._call("POST", "/v1/placements", placement))

    async def register(self, artifact: NewArtifact, origin: Origin | None = None) -> ArtifactAnswer:
        return ArtifactAnswer.model_validate_json(await self._call("POST", "/v1/artifacts", artifact, origin=origin))

    async def artifact(self, typed: str) -> Artifact:
        name = typed.strip().upper()
        if not re.fullmatch("A[0-9]+", name):  # anything else could change the route
            raise Artifact.make_not_found(typed)
        return Artifact.model_validate_json(await self._call("GET", f"/v1/artifacts/{name}"))

    async def files(self, artifact: Artifact) -> Bundle:
        return Bundle.model_validate_json(await self._call("GET", f"/v1/artifacts/{artifact.id}/files"))

    async def list_files(self, artifact: Artifact, places: range, room: int) -> list[ListedFile]:
        """Lists an artifact's files. Those at these places have their content, while it fits into `room` bytes."""
        query = {"first": places.start, "count": len(places), "room": room}
        answer = await self._call("GET", f"/v1/artifacts/{artifact.id}/listing", query=query)
        return FileListing.model_validate_json(answer).items

    async def search_artifacts(self, query: str, limit: int) -> list[Artifact]:
        answer = await self._call("GET", "/v1/artifacts/search", query={"query": query, "limit": limit})
        return ItemPage[Artifact].model_validate_json(answer).items

    async def record_verification(
        self, artifact: Artifact, verification: NewVerification, origin: Origin | None = None
    ) -> Artifact:
        answer = await self._call("POST", f"/v1/artifacts/{artifact.id}/verifications", verification, origin=origin)
        return Artifact.model_validate_json(answer)

    async def begin_build(self, request: BuildRequest, origin: Origin) -> Brief:
        return Brief.model_validate_json(await self._call("POST", "/v1/builds", request, origin=origin))

    async def list_similar(self, request: SimilarRequest, origin: Origin) -> list[KnownProgram]:
        answer = await self._call("POST", "/v1/builds/similar", request, origin=origin)
        return KnownPrograms.model_validate_json(answer).items

    async def register_program(self, program: NewProgram, origin: Origin) -> Artifact:
        return Artifact.model_validate_json(await self._call("POST", "/v1/programs", program, origin=origin))

    async def list_verified_programs(self, query: str, limit: int) -> list[Artifact]:
        answer = await self._call("GET", "/v1/programs", query={"query": query, "limit": limit})
        return ItemPage[Artifact].model_validate_json(answer).items

    async def begin_twin(self, request: TwinRequest, origin: Origin) -> Brief:
        return Brief.model_validate_json(await self._call("POST", "/v1/twins/briefs", request, origin=origin))

    async def record_twin(self, twin: NewTwin, origin: Origin) -> Artifact:
        return Artifact.model_validate_json(await self._call("POST", "/v1/twins", twin, origin=origin))

    async def add_commission(self, commission: NewCommission) -> Task:
        return Task.model_validate_json(await self._call("POST", "/v1/commissions", commission))

    async def drop_task(self, task: Task) -> Task:
        return Task.model_validate_json(await self._call("DELETE", f"/v1/tasks/{task.id}"))

    async def list_hidden_inputs(self, task: Task) -> HiddenInputs:
        return HiddenInputs.model_validate_json(await self._call("GET", f"/v1/tasks/{task.id}/inputs"))

    async def record_adoption(self, artifact: Artifact, path: str, origin: Origin | None = None) -> Artifact:
        answer = await self._call(
            "POST", f"/v1/artifacts/{artifact.id}/adoptions", NewAdoption(path=path), origin=origin
        )
        return Artifact.model_validate_json(answer)

    async def record_import(self, artifact: Artifact, model_import: ModelImport) -> Artifact:
        return Artifact.model_validate_json(await self._call("POST", f"/v1/models/{artifact.id}/imports", model_import))

    async def retire(self, operation: Retire, origin: Origin | None = None) -> Artifact:
        return Artifact.model_validate_json(
            await self._call("POST", "/v1/artifacts/retirements", operation, origin=origin)
        )

    async def propose(self, plan: Plan, origin: Origin | None = None) -> Proposal:
        return Proposal.model_validate_json(await self._call("POST", "/v1/proposals", plan, origin=origin))

    async def transmit(self, signal: Transmit, origin: Origin | None = None) -> Signal:
        return Signal.model_validate_json(await self._call("POST", "/v1/signals", signal, origin=origin))

    async def whisper(self, whisper: NewWhisper, origin: Origin | None = None) -> Letter:
        return Letter.model_validate_json(await self._call("POST", "/v1/whispers", whisper, origin=origin))

    async def send_letter(self, message: NewMessage, origin: Origin | None = None) -> Letter:
        return Letter.model_validate_json(await self._call("POST", "/v1/letters", message, origin=origin))

    async def hide(self, request: HidingRequest) -> HidingAnswer:
        return HidingAnswer.model_validate_json(await self._call("POST", "/v1/hidden", request))

    async def hidden(self) -> Hidden:
        return Hidden.model_validate_json(await self._call("GET", "/v1/hidden"))

    async def add_peer(self, peer: NewPeer) -> Peer:
        return Peer.model_validate_json(await self._call("POST", "/v1/peers", peer))

    async def remove_peer(self, name: str) -> Peer:
        return Peer.model_validate_json(await self._call("DELETE", "/v1/peers", query={"name": name}))

    async def post_parcel(self, operation: SendMessage | OfferArtifact, origin: Origin | None = None) -> Parcel:
        return Parcel.model_validate_json(await self._call("POST", "/v1/parcels", operation, origin=origin))

    async def decide_on_offer(self, decision: OfferDecision, origin: Origin | None = None) -> Letter:
        return Letter.model_validate_json(await self._call("POST", "/v1/letters/decisions", decision, origin=origin))

    async def set_goal(self, goal: NewGoal) -> Goal:
        return Goal.model_validate_json(await self._call("POST", "/v1/goals", goal))

    async def clear_goal(self, goal: str | None = None) -> Goal:
        """Ends the goal with this id, or else the current goal."""
        return Goal.model_validate_json(await self._call("DELETE", "/v1/goals", query={"goal": goal}))


class PublicCommonsClient(CommonsClient):
    """Asks for the public view in every call, so that items and selected events come without what is hidden."""

    async def _call(
        self,
        method: str,
        path: str,
        body: BaseModel | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        origin: Origin | None = None,
    ) -> bytes:
        return await super()._call(method, path, body, query={**(query or {}), "public": True}, origin=origin)
