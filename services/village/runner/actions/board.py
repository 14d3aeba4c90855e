"""The actions on the Board: posting, reading, and joining or leaving a room."""

from dataclasses import dataclass

from village.commons.client import CommonsClient
from village.commons.schemas.board import BoardMessage, BoardRead, NewPost
from village.commons.schemas.rooms import ROOM_MARK, JoinRoom, LeaveRoom
from village.contracts.ids import EVERYONE, OPERATOR
from village.core.errors import Refused
from village.runner.actions.base import ActionContext, Offer, offer_if_possible
from village.runner.admin.roster import Roster
from village.runner.config import RunnerConfig
from village.runner.prompt.view import VillageView

_MOST_ADDRESSES = 100


@dataclass
class BoardHandler:
    """Posts and reads for a resident, within the rooms and the direct messages that the policy allows."""

    config: RunnerConfig
    commons: CommonsClient
    roster: Roster
    actions = (BoardMessage, BoardRead, JoinRoom, LeaveRoom)

    async def list_offers(self, view: VillageView) -> list[Offer]:
        joined = [room for room in self.config.rooms if room in view.agenda.rooms]
        if self.config.policy.direct_messages:
            peers = [peer for peer in view.seen.shown.peers if self.roster.is_living(peer)]
            posting = Offer(BoardMessage, {"to": [EVERYONE, *joined, *peers[-_MOST_ADDRESSES:], OPERATOR]})
        else:
            posting = Offer(
                BoardMessage, {"to": [EVERYONE, *joined, OPERATOR]}, about=self.config.wording.say("post_to_all")
            )
        others = [room for room in self.config.rooms if room not in joined]
        return [posting, *offer_if_possible(JoinRoom, room=others), *offer_if_possible(LeaveRoom, room=joined)]

    async def perform(self, action: BoardMessage | BoardRead | JoinRoom | LeaveRoom, context: ActionContext) -> str:
        commons = self.commons.acting_as(context.resident.token)
        say = self.config.wording.say
        match action:
            case BoardRead():
                posts = (await commons.board(limit=action.limit)).posts
                context.seen.shown.posts = [str(post.id) for post in posts]
                return "\n".join(
                    say("operators_post" if post.author == OPERATOR else "post", **dict(post), is_old=False)
                    for post in posts
                ) or say("board_empty")
            case BoardMessage():
                post = await commons.post(
                    NewPost(to=self._check_address(action.to), message=action.message), context.origin
                )
                return say("posted_to_operator") if post.to == OPERATOR else say("posted", to=post.to)
        room = await commons.change_room(
            action.model_copy(update={"room": self._check_room(action.room)}), context.origin
        )
        others = [name for name in context.seen.shown.rooms if name != room.name]
        context.seen.shown.rooms = [*others, room.name] if isinstance(action, JoinRoom) else others
        return say(f"room_{action.operation}", room=room.name)

    def _check_address(self, typed: str) -> str:
        if typed.strip().startswith(ROOM_MARK):
            return self._check_room(typed)
        if typed.strip().lower() not in (EVERYONE, OPERATOR) and not self.config.policy.direct_messages:
            raise Refused(self.config.wording.say("no_direct_messages"))
        return typed

    def _check_room(self, typed: str) -> str:
        room = ROOM_MARK + typed.strip().lower().removeprefix(ROOM_MARK)
        if room not in self.config.rooms:
            raise Refused(self.config.wording.say("no_such_room", rooms=self.config.rooms))
        return room
