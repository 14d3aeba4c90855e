"""The `hints` factor: the end of a prompt suggests actions, and reminds a resident of a message that is unanswered."""

import re
from dataclasses import dataclass

from village.commons.schemas.artifacts import Verify
from village.commons.schemas.board import BoardMessage
from village.commons.schemas.workshop import Build
from village.contracts.ids import OPERATOR
from village.runner.config import RunnerConfig
from village.runner.prompt.action_schema import ActionSchema
from village.runner.prompt.view import VillageView
from village.runner.repetition import RepetitionGuard
from village.runner.store.state import OpenQuestion
from village.sandbox.schemas import ExecuteBash
from village.sandbox.schemas.browser import Open

_NAMED_AT_ONCE = 3
# A stuck resident's latest actions are not named. Leaving out more would leave hardly any.
_LATEST_LEFT_OUT = 3
# So `verify` is named in 7 turns of 21, and each of seven everyday actions in 8.
_TURNS_PER_VERIFY_HINT = 3
_TURNS_OF_REMINDERS = 2
_PAGE = re.compile(r"https?://|localhost:\d|\.html?\b")
_FILE = re.compile(r"(?<![\w/])/\w[\w./-]*\w|\b[\w-]{2,}\.[a-z]{2,4}\b", re.ASCII)


@dataclass(frozen=True)
class Hints:
    """Writes the *cue*, which is the last line of every prompt. Without this factor, it only asks for an action."""

    config: RunnerConfig
    repetition: RepetitionGuard

    def remind(self, view: VillageView) -> list[str]:
        """Keeps track of the latest direct message, since a small model forgets it while it looks something up."""
        state = view.resident.state
        if not self.config.policy.hints:
            return []
        if to_me := [message for message in view.direct_messages if message.post.to == view.resident.id]:
            latest = to_me[-1]
            view.seen.asked = OpenQuestion(
                author=latest.post.author,
                names_a_file=bool(_FILE.search(latest.shown_part)),
                names_a_page=bool(_PAGE.search(latest.shown_part)),
                turn=state.turns,
            )
        elif asked := view.seen.asked:
            has_moved_on = state.last_action.get("action") in ("board_message", "idle")
            if not has_moved_on and state.turns - asked.turn <= _TURNS_OF_REMINDERS:
                return [self.config.wording.say("unanswered", author=asked.author)]
            view.seen.asked = None
        return []

    def write_cue(self, view: VillageView, schema: ActionSchema) -> str:
        say = self.config.wording.say
        page = view.seen.page
        if not self.config.policy.hints:
            return say("cue", actions=[])
        if page and page.turn == view.resident.state.turns and Open in schema.offers:
            return say("cue_on_a_page")
        is_asked_by_the_operator = view.seen.asked and view.seen.asked.author == OPERATOR
        may_name_verify = Verify in schema.offers and view.resident.state.turns % _TURNS_PER_VERIFY_HINT == 0
        if self._has_news_to_verify(view, schema) and not may_name_verify and not is_asked_by_the_operator:
            return say("cue", actions=[])  # any other action that is named would be taken in place of a verdict
        if view.seen.asked:
            return self._write_cue_after_a_message(view, view.seen.asked, schema)
        if self._has_commission(view, schema) and not self.repetition.is_stuck(view.resident.state):
            return say("cue_to_a_task")
        names = [Verify.label()] if may_name_verify else []
        return say("cue", actions=[*names, *self._rotate_everyday_actions(view, schema)][:_NAMED_AT_ONCE])

    def _has_news_to_verify(self, view: VillageView, schema: ActionSchema) -> bool:
        to_verify = schema.offers[Verify].choices["artifact"] if Verify in schema.offers else []
        return any(view.seen.items[name] != view.resident.state.seen.items.get(name) for name in to_verify)

    def _has_commission(self, view: VillageView, schema: ActionSchema) -> bool:
        """The operator's task is a request, as a direct message is, and gets a cue like one.

        A scored task never ends, so it gets that cue only until it has a score.
        """
        offered = {task for offer in schema.listed if offer.action is Build for task in offer.choices.get("task", ())}
        return any(task.id in offered and not task.best for task in view.agenda.tasks)

    def _rotate_everyday_actions(self, view: VillageView, schema: ActionSchema) -> list[str]:
        """Returns the everyday actions, starting with another in each turn. A stuck resident hears of other ones.

        Led nowhere, a small model only talks, or takes whatever was last explained. It favours the first name, so each
        takes that place in turn.
        """
        state = view.resident.state
        offered = {kind.tags()["action"] for kind in schema.offers}
        names = [name for name in self.config.wording.cued if name in offered]
        if self.repetition.is_stuck(state):
            lately = [earlier.action for earlier in state.recent[-_LATEST_LEFT_OUT:]]
            names = [name for name in names if name not in lately] or names
        first = (view.resident.settings.number + state.turns) % max(len(names), 1)
        return [*names[first:], *names[:first]]

    def _write_cue_after_a_message(self, view: VillageView, asked: OpenQuestion, schema: ActionSchema) -> str:
        """Returns a cue to answer a direct message, or first to look at the file or the page that it names.

        Led nowhere, a small model hardly ever answers. Led to answer, it invents what a file holds.
        """
        say = self.config.wording.say
        state = view.resident.state
        if asked.names_a_page and asked.turn == state.turns and Open in schema.offers:
            return say("cue_to_browse")
        has_looked = asked.turn < state.turns and state.last_action.get("action") == "execute_bash"
        if asked.names_a_file and not has_looked and ExecuteBash in schema.offers:
            return say("cue_to_look")
        if BoardMessage not in schema.offers:
            return say("cue", actions=[])
        return say("cue_to_answer_the_operator" if asked.author == OPERATOR else "cue_to_answer")
