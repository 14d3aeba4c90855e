from dataclasses import dataclass

from village.commons.client import CommonsClient
from village.commons.schemas.board import BoardMessage, BoardRead, NewPost
from village.core.ids import EVERYONE
from village.runner.plugins import Deed, Offer, Rules, View
from village.runner.roster import Roster

_MOST_ADDRESSES = 100


@dataclass
class BoardFamily:
    rules: Rules
    commons: CommonsClient
    roster: Roster
    actions = (BoardMessage, BoardRead)

    async def offers(self, view: View) -> list[Offer]:
        peers = [peer for peer in view.attention.shown.get("peer", ()) if self.roster.is_living(peer)]
        return [Offer(BoardMessage, {"to": [EVERYONE, *peers[-_MOST_ADDRESSES:]]})]

    async def perform(self, action: BoardMessage | BoardRead, deed: Deed) -> str:
        commons, say = self.commons.acting_as(deed.resident.token), self.rules.wording.say
        if isinstance(action, BoardRead):
            posts = (await commons.board(limit=action.limit)).posts
            return "\n".join(say("post", **dict(post)) for post in posts) or say("board_empty")
        new = NewPost(to=action.to, message=action.message)
        post = await commons.post(new, deed.origin)
        return say("posted", to=post.to)
