from dataclasses import dataclass

from village.commons.client import CommonsClient
from village.commons.schemas import BoardMessage, NewPost
from village.core.ids import EVERYONE
from village.runner.plugins import Deed, Offer, Rules, View
from village.runner.roster import Roster

_MOST_ADDRESSES = 100


@dataclass
class BoardFamily:
    rules: Rules
    commons: CommonsClient
    roster: Roster
    actions = (BoardMessage,)

    async def offers(self, view: View) -> list[Offer]:
        peers = [peer for peer in view.attention.shown.get("peer", ()) if self.roster.is_living(peer)]
        return [Offer(BoardMessage, {"to": [EVERYONE, *peers[-_MOST_ADDRESSES:]]})]

    async def perform(self, action: BoardMessage, deed: Deed) -> str:
        new = NewPost(to=action.to, message=action.message)
        post = await self.commons.acting_as(deed.resident.token).post(new, deed.origin)
        return self.rules.wording.say("posted", to=post.to)
