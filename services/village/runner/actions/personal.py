from dataclasses import dataclass

from village.runner.notes import Notes
from village.runner.plugins import Deed, Offer, Rules, View
from village.runner.schemas import Idle, PrivateNote


@dataclass
class PersonalFamily:
    rules: Rules
    notes: Notes
    actions = (PrivateNote, Idle)

    async def offers(self, view: View) -> list[Offer]:
        return [Offer(action) for action in self.actions]

    async def perform(self, action: PrivateNote | Idle, deed: Deed) -> str:
        if isinstance(action, Idle):
            return self.rules.wording.say("idled")
        await self.notes.write(deed.resident, action.content, deed.origin)
        return self.rules.wording.say("noted")
