from dataclasses import dataclass

from village.runner.notes import Notes
from village.runner.plugins import Deed, Offer, Rules, View
from village.runner.remembering.asides import may_ask
from village.runner.schemas import Idle, MemoryConsolidate, PrivateNote


@dataclass
class PersonalFamily:
    rules: Rules
    notes: Notes
    actions = (PrivateNote, MemoryConsolidate, Idle)

    async def offers(self, view: View) -> list[Offer]:
        can_consolidate = self.rules.policy.consolidation == "episode_end" and may_ask(view.resident)
        return [Offer(action) for action in self.actions if can_consolidate or action is not MemoryConsolidate]

    async def perform(self, action: PrivateNote | MemoryConsolidate | Idle, deed: Deed) -> str:
        if isinstance(action, Idle):
            return self.rules.wording.say("idled")
        if isinstance(action, MemoryConsolidate):  # the next turn begins with it
            return self.rules.wording.say("will_consolidate")
        await self.notes.write(deed.resident, action.content, deed.origin)
        return self.rules.wording.say("noted")
