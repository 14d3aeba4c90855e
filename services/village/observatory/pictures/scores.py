"""Draws the best score of a scored task over time. Places are in percent, so that the page can stretch the chart."""

from dataclasses import dataclass
from datetime import datetime

from village.commons.schemas.tasks import BestScore, Task

_LEFT = 2
_RIGHT = 94
_TOP = 16
_BOTTOM = 86


@dataclass(frozen=True)
class ScoreStep:
    """A best score, with its place and the place where the next one took over."""

    best: BestScore
    x: float
    y: float
    next_x: float
    next_y: float


@dataclass(frozen=True)
class ScoreChart:
    """The steps of the best score, and the heights of the marks that it is set against."""

    steps: list[ScoreStep]
    baseline_y: float
    known_good_y: float


def draw_scores(task: Task) -> ScoreChart | None:
    """Draws the time from a task's posting to its latest best score. Returns None if it has no score."""
    if not task.scoring or not task.best_scores:
        return None
    marks = [task.scoring.baseline, task.scoring.known_good]
    baseline_y, known_good_y, *ys = _spread([*marks, *(best.score for best in task.best_scores)], _BOTTOM, _TOP)
    times = [task.at, *(best.at for best in task.best_scores)]
    xs = _spread([datetime.fromisoformat(at).timestamp() for at in times], _LEFT, _RIGHT)[1:]
    steps = zip(task.best_scores, xs, ys, [*xs[1:], 100], [*ys[1:], ys[-1]], strict=True)
    return ScoreChart([ScoreStep(*step) for step in steps], baseline_y, known_good_y)


def _spread(values: list[float], first: float, last: float) -> list[float]:
    """Maps the least of some values to `first` and the greatest to `last`. If all are equal, they go to `last`."""
    greatest = max(values)
    width = (greatest - min(values)) or 1
    return [round(last - (last - first) * (greatest - value) / width, 1) for value in values]
