from dataclasses import dataclass

from village.commons.client import CommonsClient
from village.commons.schemas.notices import Propose, Transmit
from village.runner.plugins import Deed, Offer, Rules, View


@dataclass
class NoticeFamily:
    rules: Rules
    commons: CommonsClient
    actions = (Propose, Transmit)

    async def offers(self, view: View) -> list[Offer]:
        return [Offer(action) for action in self.actions]

    async def perform(self, action: Propose | Transmit, deed: Deed) -> str:
        commons, say = self.commons.acting_as(deed.resident.token), self.rules.wording.say
        if isinstance(action, Propose):
            return say("proposed", proposal=await commons.propose(action, deed.origin))
        return say("transmitted", signal=await commons.transmit(action, deed.origin))
