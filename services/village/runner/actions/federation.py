from dataclasses import dataclass

from village.commons.client import CommonsClient
from village.commons.schemas.federation import AcceptOffer, Decision, DeclineOffer, OfferArtifact, SendMessage
from village.runner.plugins import Deed, Offer, Rules, View, offer


@dataclass
class FederationFamily:
    rules: Rules
    commons: CommonsClient
    actions = (SendMessage, OfferArtifact, AcceptOffer, DeclineOffer)

    async def offers(self, view: View) -> list[Offer]:
        agenda, attention = view.known_agenda, view.attention
        if not (villages := attention.shown.get("village", [])):
            return []
        artifacts = [one.id for one in attention.seen(agenda.artifacts) if one.state != "retired"]
        letters = [one.id for one in agenda.quarantined if not attention.is_new("offer", one.id)]
        return [
            *offer(SendMessage, village=villages),
            *offer(OfferArtifact, village=villages, artifact=artifacts),
            *offer(AcceptOffer, letter=letters),
            *offer(DeclineOffer, letter=letters),
        ]

    async def perform(self, action: SendMessage | OfferArtifact | AcceptOffer | DeclineOffer, deed: Deed) -> str:
        commons, say = self.commons.acting_as(deed.resident.token), self.rules.wording.say
        if isinstance(action, AcceptOffer | DeclineOffer):
            decision = Decision(letter=action.letter, accepted=isinstance(action, AcceptOffer))
            letter = await commons.decide_on_offer(decision, deed.origin)
            return say("offer_decided", letter=letter)
        return say("parcel_posted", parcel=await commons.post_parcel(action, deed.origin))
