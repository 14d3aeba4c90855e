"""The operator's goal, the rooms, other villages, and letters from them and from visitors."""

from dataclasses import dataclass

from village.commons.schemas.notices import Letter
from village.runner.config import RunnerConfig
from village.runner.prompt.view import VillageView
from village.runner.store.state import add_new
from village.text.plain import one_line, printable, shorten


@dataclass
class NoticeSection:
    """Shows the goals, the rooms and the other villages when they change, and each letter once."""

    config: RunnerConfig

    async def render(self, view: VillageView) -> list[str]:
        say = self.config.wording.say
        agenda = view.agenda
        seen = view.seen
        lines = self._render_goals(view)
        joined = [room for room in self.config.rooms if room in agenda.rooms]
        if self.config.rooms and (view.opening or set(joined) != set(seen.shown.rooms)):
            lines.append(say("rooms", rooms=self.config.rooms, joined=joined))
        seen.shown.rooms = joined
        villages = agenda.villages if self.config.settings.federation == "gateway" else []
        if villages != seen.shown.villages:
            seen.shown.villages = villages
            lines.append(say("villages", villages=villages))
        if agenda.letter:
            seen.cursors.letters = agenda.letter.number
        letters = [agenda.letter] if agenda.letter and agenda.letter.to in (None, view.resident.id) else []
        for letter in [*letters, *(agenda.quarantined if villages else [])]:
            if not letter.manifest or add_new(seen.shown.offers, letter.id):
                lines.append(self._describe(letter, view))
        return lines

    def _render_goals(self, view: VillageView) -> list[str]:
        say = self.config.wording.say
        before = view.seen.shown.goals
        goals = view.agenda.goals
        view.seen.shown.goals = [goal.id for goal in goals]
        has_lost_one = not set(before) <= set(view.seen.shown.goals)
        lines = [say("goal_ended")] if has_lost_one else []
        for goal in goals:
            if has_lost_one or goal.id not in before:
                lines.append(say("goal", goal=one_line(goal.text), room=goal.room))
        return lines

    def _describe(self, letter: Letter, view: VillageView) -> str:
        message = shorten(printable(letter.message), self.config.room(view.resident) // 2)
        limit = self.config.policy.snippet_chars
        return self.config.wording.say(
            "letter", letter=letter, message=message, clip=lambda text: shorten(one_line(text), limit)
        )
