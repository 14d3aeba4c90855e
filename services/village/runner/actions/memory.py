from dataclasses import dataclass

from village.core.errors import Refused
from village.core.text import one_line, shorten
from village.memory.client import MemoryClient
from village.memory.schemas import Memory, MemoryRemember, MemorySearch, NewMemory, Search
from village.runner.factors import runner_notes
from village.runner.plugins import Deed, Offer, Rules, View
from village.runner.resident import Resident


def describe_memory(memory: Memory, limit: int, rules: Rules, reader: Resident) -> str:
    author = "you" if memory.agent == reader.id else memory.agent
    author = f"the runner for {author}" if memory.kind == runner_notes.KIND else author
    return rules.wording.say("memory", memory=memory, author=author, text=shorten(one_line(memory.content), limit))


@dataclass
class MemoryFamily:
    rules: Rules
    memory: MemoryClient
    actions = (MemoryRemember, MemorySearch)

    async def offers(self, view: View) -> list[Offer]:
        return [Offer(action) for action in self.actions] if self.rules.settings.memory_gateway_enabled else []

    async def perform(self, action: MemoryRemember | MemorySearch, deed: Deed) -> str:
        if not self.rules.settings.memory_gateway_enabled:
            raise Refused(self.rules.wording.say("not_offered", action=action.label()))
        gateway = self.memory.acting_as(deed.resident.token)
        if isinstance(action, MemorySearch):
            return self._best_first(list(await gateway.search(Search(query=action.query))), deed)
        source, thread = deed.origin.cause, f"episode:{deed.episode}"
        new = NewMemory(content=action.content, scope=action.scope, source_event=source, thread=thread)
        saved = await gateway.remember(new, deed.origin)
        deed.attention.show("memory", saved.id)
        return self.rules.wording.say("remembered", memory=saved)

    def _best_first(self, hits: list[Memory], deed: Deed) -> str:
        """When they do not all fit, the worst are dropped."""
        room = self.rules.room(deed.resident) // 2
        lines: list[str] = []
        for hit in hits:
            if lines and room < self.rules.policy.snippet_chars:
                lines.append(self.rules.wording.say("found_more", count=len(hits) - len(lines)))
                break
            lines.append(describe_memory(hit, room, self.rules, deed.resident))
            deed.attention.show("memory", hit.id)
            room -= len(lines[-1])
        return "\n".join(lines) or self.rules.wording.say("found_nothing")
