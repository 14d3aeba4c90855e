"""Posts a run's tasks in its villages, notes when each is solved, and then closes it in the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from village.commons.schemas.tasks import NewCommission, Task
from village.lab.study.jobs import ProblemResult
from village.lab.study.villages import RunVillage


@dataclass
class _Entry:
    """One problem, with the id of its task in each village that has it."""

    result: ProblemResult
    places: list[tuple[RunVillage, str]]
    has_cases: bool
    is_closed: bool = False
    is_solved: bool = False
    best_score: float | None = None
    """For a scored problem, the best of its baseline and its scores so far."""


@dataclass
class Scoreboard:
    """Keeps the score of a run. A problem is solved once a program passes its hidden cases."""

    best_score: float | None = None
    """The mean of the scored problems' best scores, as of the last round that counted."""
    _entries: list[_Entry] = field(default_factory=list)

    @property
    def results(self) -> list[ProblemResult]:
        return [entry.result for entry in self._entries if entry.has_cases]

    async def post(self, name: str, tier: int | None, request: NewCommission, villages: Sequence[RunVillage]) -> None:
        places = [
            (village, (await village.embedded.clients.commons.add_commission(request)).id) for village in villages
        ]
        has_cases = bool(request.cases and not request.scoring)
        baseline = request.scoring.baseline if request.scoring else None
        self._entries.append(_Entry(ProblemResult(name=name, tier=tier), places, has_cases, best_score=baseline))

    async def look_at(self, village: RunVillage) -> None:
        """Notes what a village has just achieved, and drops each task that it has done from all other villages."""
        if not self._entries:
            return
        tasks = {task.id: task for task in await village.embedded.clients.commons.list_all(Task)}
        for entry in self._entries:
            for task in (tasks[name] for place, name in entry.places if place is village):
                if task.best and entry.best_score is not None:
                    entry.best_score = max(entry.best_score, task.best.score)
                if task.state == "verified" and not entry.is_closed:
                    await _close(entry, task, village)

    def count_round(self, tokens: int) -> None:
        """Counts what was solved in a round that ended within the budget, with this many tokens spent."""
        for entry in self._entries:
            if entry.is_solved and entry.result.solved_at is None:
                entry.result.solved_at = tokens
        scores = [entry.best_score for entry in self._entries if entry.best_score is not None]
        self.best_score = fmean(scores) if scores else None


async def _close(entry: _Entry, task: Task, village: RunVillage) -> None:
    entry.is_closed = True
    if task.basis == "cases":
        commons = village.embedded.clients.commons
        program = await commons.artifact(str(task.program))
        needed = [await commons.artifact(name) for name in program.relies_on]
        entry.is_solved = True
        entry.result.relies_on_a_peer = any(other.author != program.author for other in needed)
    for other, name in entry.places:
        if other is not village:
            commons = other.embedded.clients.commons
            await commons.drop_task(await commons.item(Task, name))
