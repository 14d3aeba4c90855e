"""Builds a turn's prompt. Within an episode it only adds to the end, so the lane's cache holds all the rest."""

from dataclasses import dataclass, replace
from typing import Any

from village.commons.schemas.board import BoardMessage
from village.contracts.actions import Action
from village.lanes.errors import LaneError
from village.lanes.types import Message
from village.runner.config import RunnerConfig
from village.runner.factors.hints import Hints
from village.runner.prompt.action_schema import ActionSchema
from village.runner.prompt.catalogue import write_catalogue
from village.runner.prompt.messages import count_message_tokens, format_action
from village.runner.prompt.view import ViewFetcher, VillageView
from village.runner.repetition import RepetitionGuard
from village.runner.resident import Resident
from village.runner.store.state import SeenState
from village.runner.store.turns import TurnStore
from village.runner.world import World
from village.text.plain import defuse, shorten

_LAST_ACTION_CHARS = 400
_ROOM_FOR_GUIDE = 3000
_ROOM_TO_CONSOLIDATE = 300
_TOKENS_OF_A_SCREENSHOT = 1000


@dataclass(frozen=True)
class Prompt:
    """What a resident's lane is sent in one turn."""

    earlier: list[Message]
    """The episode so far, or the system message that opens a new one."""
    observation: str
    """The newest message. It is empty when the last one is still unanswered."""
    opens_episode: bool
    tokens: int
    schema: ActionSchema
    seen: SeenState
    """What the resident will have seen once it is sent this."""
    epoch: int
    lane_error: LaneError | None = None
    """Why it cannot be sent, if the lane failed while it was prepared."""

    @property
    def json_schema(self) -> dict[str, Any] | None:
        return self.schema.to_json_schema() if self.schema.binds else None

    @property
    def messages(self) -> list[Message]:
        return [*self.earlier, Message("user", self.observation)] if self.observation else list(self.earlier)


@dataclass(frozen=True)
class PromptBuilder:
    """Fetches a view of the village, has each section write its part, and asks each handler what is possible."""

    config: RunnerConfig
    fetcher: ViewFetcher
    world: World
    store: TurnStore
    repetition: RepetitionGuard
    hints: Hints

    async def build(self, resident: Resident) -> Prompt:
        """Returns the next prompt of the resident's episode, or the first of a new one if that cannot go on."""
        resident.phase = "observing"
        resident.has_news = False
        state = resident.state
        policy = self.config.policy
        began_with = (state.epoch, state.seen.factors, state.seen.wording)
        is_unchanged = began_with == (resident.epoch, policy.factors(), self.config.wording.digest)
        if state.episode and is_unchanged and policy.history == "append" and not self.repetition.is_in_a_rut(state):
            prompt = await self._continue_episode(resident)
            budget = self.config.budget(resident)
            fits = prompt.tokens <= budget - min(_ROOM_TO_CONSOLIDATE, budget // 20)
            # This episode's constitution says that there is no goal.
            has_first_goal = prompt.seen.shown.goals and not state.seen.shown.goals
            if (fits and not has_first_goal) or not prompt.observation:
                return prompt
        return await self._open_episode(resident)

    async def _continue_episode(self, resident: Resident) -> Prompt:
        state = resident.state
        earlier = self.store.read_episode(resident)
        view = await self.fetcher.fetch(resident, state.seen.duplicate(), opening=False)
        if state.unanswered:  # the same prompt is asked again, so what is new has to wait
            return Prompt(earlier, "", False, state.tokens, await self._build_schema(view), view.seen, state.epoch)
        news = await self._render_sections(view)
        schema = await self._build_schema(view)
        catalogue = write_catalogue(self.config, self.repetition, view, schema)
        text = _join(state.last_result, *news, catalogue, self._write_closing(view, schema))
        tokens = state.tokens + count_message_tokens(text) + self._add_screenshot(view, len(earlier))
        return Prompt(earlier, text, False, tokens, schema, view.seen, state.epoch)

    async def _open_episode(self, resident: Resident) -> Prompt:
        state = resident.state
        epoch = resident.epoch
        say = self.config.wording.say
        seen = state.seen.start_episode(
            state.answered, self.config.policy.factors(), self.config.wording.digest, state.turns
        )
        view = await self.fetcher.fetch(resident, seen, opening=True)
        overview = await self._render_sections(view)
        if self.config.policy.history == "rebuilt" and state.before_last:
            overview.append(say("earlier_turns", turns=state.before_last))
        schema = await self._build_schema(view)
        system = self._write_system_message(view, schema)
        closing = self._write_closing(view, schema)
        last_turn = state.last_result
        if state.last_action:
            action = shorten(format_action(state.last_action), _LAST_ACTION_CHARS)
            last_turn = say("last_turn", action=action, result=state.last_result)
        text = _join(*overview, last_turn, closing)
        fixed_tokens = count_message_tokens(system) + self._add_screenshot(view, 1)
        excess = fixed_tokens + count_message_tokens(text) - self.config.budget(resident)
        if excess > 0:  # the result was sized for a larger context, and would keep every new episode from fitting
            kept = len(last_turn) * (count_message_tokens(last_turn) - excess) // count_message_tokens(last_turn)
            text = _join(*overview, shorten(last_turn, max(kept, _LAST_ACTION_CHARS)), closing)
        tokens = fixed_tokens + count_message_tokens(text)
        return Prompt([Message("system", system)], text, True, tokens, schema, seen, epoch)

    async def _render_sections(self, view: VillageView) -> list[str]:
        view.seen.take_in_test()
        return [paragraph for section in self.world.sections for paragraph in await section.render(view)]

    async def _build_schema(self, view: VillageView) -> ActionSchema:
        resident = view.resident
        offers = [offer for handler in self.world.handlers for offer in await handler.list_offers(view)]
        offers = [offer for offer in offers if not self.world.find_objection(resident, offer.action)]
        binds = self.config.policy.replies == "schema"
        if binds:
            offers = [
                replace(offer, is_listed=False) if self._is_resting(view, offer.action) else offer for offer in offers
            ]
        return ActionSchema(offers, resident.settings.num_predict, binds=binds)

    def _is_resting(self, view: VillageView, kind: type[Action]) -> bool:
        """Returns whether the action is left out after a repeat. One that is being asked for never is."""
        resident = view.resident
        is_asked_for = self.world.asks_for(resident, kind) or (kind is BoardMessage and view.has_word_from_the_operator)
        return self.repetition.is_resting(kind, resident.state) and not is_asked_for

    def _write_system_message(self, view: VillageView, schema: ActionSchema) -> str:
        resident = view.resident
        wording = self.config.wording
        has_guide = self.config.policy.prompt == "full" and self.config.budget(resident) > _ROOM_FOR_GUIDE
        return _join(
            wording.say("constitution", has_goal=bool(view.agenda.goals)),
            wording.say("guide") if has_guide else "",
            wording.say(
                "genome", resident=resident.settings, lane=resident.lane_label, context=resident.context_tokens
            ),
            write_catalogue(self.config, self.repetition, view, schema),
        )

    def _write_closing(self, view: VillageView, schema: ActionSchema) -> str:
        """Returns the end of a prompt: the direct messages, and the cue.

        Direct messages come last, just before the cue, since a small model heeds what it has just read.
        """
        lines = [*(message.paragraph for message in view.direct_messages), *self.hints.remind(view)]
        return _join("\n".join(lines), self.hints.write_cue(view, schema))

    def _add_screenshot(self, view: VillageView, message: int) -> int:
        """Puts the newest screenshot in the prompt, in place of the oldest. Returns the tokens that this adds."""
        facts = view.resident.facts
        screenshot = view.resident.state.new_screenshot
        if not (facts and facts.can_see and screenshot):
            return 0
        before = view.seen.screenshots
        view.seen.screenshots = dict(
            [*before.items(), (message, screenshot)][-self.config.policy.screenshots_in_prompt :]
        )
        return (len(view.seen.screenshots) - len(before)) * _TOKENS_OF_A_SCREENSHOT


def _join(*paragraphs: str) -> str:
    return defuse("\n\n".join(filter(None, paragraphs)))
