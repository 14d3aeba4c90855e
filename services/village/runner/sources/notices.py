"""The operator's goal, the rooms, and letters from visitors."""

from dataclasses import dataclass

from village.core.text import one_line, printable, shorten
from village.runner.plugins import Rules, View


@dataclass
class NoticeSource:
    rules: Rules

    async def observe(self, view: View) -> list[str]:
        say, agenda, attention, lines = self.rules.wording.say, view.known_agenda, view.attention, []
        goal = [agenda.goal.id] if agenda.goal else []
        if goal != attention.shown.get("goal", []):
            attention.shown["goal"] = goal
            lines.append(say("goal", goal=one_line(agenda.goal.text)) if agenda.goal else say("goal_ended"))
        if view.opening and (rooms := self.rules.rooms):
            lines.append(say("rooms", rooms=rooms, joined=[room for room in rooms if room in agenda.rooms]))
        if letter := agenda.letter:
            attention.cursors["letters"] = letter.number
        if letter and letter.to in (None, view.resident.id):
            message = shorten(printable(letter.message), self.rules.room(view.resident) // 2)
            lines.append(say("letter", name=one_line(letter.name), message=message))
        return lines
