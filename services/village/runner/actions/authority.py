"""The King's actions: granting and revoking capabilities."""

from dataclasses import dataclass

from village.authority.client import AuthorityClient
from village.authority.schemas import Grant, NewRuling, Revoke, Rule, ShowCapabilities
from village.runner.actions.base import ActionContext, Offer, offer_if_possible
from village.runner.config import RunnerConfig
from village.runner.prompt.view import VillageView


@dataclass
class AuthorityHandler:
    """Passes the King's rulings to the authority, and shows who has which capability."""

    config: RunnerConfig
    authority: AuthorityClient
    actions = (Grant, Revoke, ShowCapabilities)

    async def list_offers(self, view: VillageView) -> list[Offer]:
        """Offers each capability that has a use here, with just the peers for whom it would be a change."""
        if view.resident.settings.role != "king":
            return []
        shown = view.seen.shown
        peers = [held for held in await self.authority.held_capabilities() if held.resident in shown.peers]
        offers = []
        for action in (Grant, Revoke):
            for capability in shown.useful_capabilities:
                ids = [peer.resident for peer in peers if (capability in peer.capabilities) == (action is Revoke)]
                offers += offer_if_possible(action, resident=ids, capability=[capability])
        return offers

    async def perform(self, action: Rule | ShowCapabilities, context: ActionContext) -> str:
        authority = self.authority.acting_as(context.resident.token)
        say = self.config.wording.say
        if isinstance(action, ShowCapabilities):
            return "\n".join(say("standing", standing=held) for held in await authority.held_capabilities())
        ruling = NewRuling(
            resident=action.resident,
            capability=action.capability,
            granted=isinstance(action, Grant),
            reason=action.reason,
        )
        is_useless = ruling.granted and ruling.capability not in context.seen.shown.useful_capabilities
        return say("ruled", ruling=await authority.rule(ruling, context.origin), is_useless=is_useless)
