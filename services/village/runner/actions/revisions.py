from dataclasses import dataclass

from village.core.errors import Refused
from village.memory.client import MemoryClient
from village.memory.schemas import MemoryCorrect, MemoryDispute, MemoryWithdraw, NewMemory, Witnessed
from village.runner.actions.memory import MOST_CHOICES
from village.runner.plugins import Deed, Offer, Rules, View, offer
from village.runner.remembering.cards import MemoryCards, note_memory
from village.runner.remembering.witness import Witness


@dataclass
class RevisionFamily:
    rules: Rules
    memory: MemoryClient
    witness: Witness
    cards: MemoryCards
    actions = (MemoryCorrect, MemoryWithdraw, MemoryDispute)

    async def offers(self, view: View) -> list[Offer]:
        own, others = (view.attention.shown.get(kind, [])[-MOST_CHOICES:] for kind in ("own memory", "peer's memory"))
        offers = [*offer(MemoryCorrect, memory=own), *offer(MemoryWithdraw, memory=own)]
        return offers + offer(MemoryDispute, memory=others) if self.rules.settings.memory_gateway_enabled else []

    async def perform(self, action: MemoryCorrect | MemoryWithdraw | MemoryDispute, deed: Deed) -> str:
        say, resident = self.rules.wording.say, deed.resident
        if not self.rules.settings.memory_gateway_enabled:
            raise Refused(say("not_offered", action=action.label()))
        gateway, new = self.memory.acting_as(resident.token), None
        if isinstance(action, MemoryWithdraw):
            await gateway.withdraw(action.memory, deed.origin)
        else:
            verb, text = (
                ("corrects", action.content) if isinstance(action, MemoryCorrect) else ("disputes", action.reason)
            )
            evidence = await self.witness.evidence(resident)
            seen = Witnessed(
                resident=resident.id, memory=NewMemory(content=text), evidence=evidence, **{verb: action.memory}
            )
            note_memory(new := await self.memory.write_witnessed(seen, deed.origin), resident, deed.attention)
        note_memory(old := await gateway.get(action.memory), resident, deed.attention)
        return say("revised", old=old, new=new, standing=new and self.cards.standing(new, resident))
