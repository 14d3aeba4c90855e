"""Draws series over time, in a box that the page stretches."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from markupsafe import Markup

from village.commons.schemas.journal import Event
from village.observatory.activity import ActivityEntry
from village.observatory.pictures.axes import make_time_axis
from village.telemetry.schemas import History

WIDTH = 1000
HEIGHT = 100
_STATES: dict[float | None, str] = {None: "", 0: "down", 1: "up"}


@dataclass(frozen=True)
class ChartLine:
    """The SVG paths of one series, with the top of its scale, its last value and all its values."""

    stroke: Markup
    area: Markup
    top: float
    last: float
    values: list[float | None]


def draw_line(values: list[float | None], top: float | None = None) -> ChartLine | None:
    """Draws a series, with a gap wherever nothing was measured. Returns None if nothing was measured at all."""
    if not (known := [value for value in values if value is not None]):
        return None
    step = WIDTH / len(values)
    top = max(top or 0, *known) or 1
    stroke = ""
    area = ""
    for is_known, run in groupby(enumerate(values), key=lambda point: point[1] is not None):
        if is_known:
            points = [(place, round(HEIGHT * (1 - (value or 0) / top), 1)) for place, value in run]
            left = round(points[0][0] * step)
            right = round((points[-1][0] + 1) * step)
            path = f"M{left} {points[0][1]}" + "".join(f"L{(x + 0.5) * step:.0f} {y}" for x, y in points)
            stroke += f"{path}H{right}"
            area += f"{path}H{right}V{HEIGHT}H{left}Z"
    return ChartLine(Markup(stroke), Markup(area), top, known[-1], values)


class Charts:
    """The dashboard's charts over one span of time, with a mark for each intervention."""

    def __init__(self, history: History, interventions: list[ActivityEntry]) -> None:
        self._series = history.series
        self._step = WIDTH / len(history.times)
        self._start = history.times[0]
        self.axis = make_time_axis(history)
        self._span = timedelta(seconds=history.step_seconds * len(history.times))
        placed = [(self._locate(entry.event), entry) for entry in interventions]
        self.marks = [(round(x), entry) for x, entry in placed if x is not None]
        self.mark_lines = Markup("".join(f"M{x} 0V{HEIGHT}" for x in sorted({x for x, _ in self.marks})))

    def line(self, name: str, top: float | None = None) -> ChartLine | None:
        return draw_line(self._series.get(name, []), top)

    def strip(self, name: str) -> list[tuple[str, float, float]]:
        """Returns each stretch that was `up`, `down` or `mixed`, with its start and width."""
        states = self.list_states(name)
        runs = [
            (state, [place for place, _ in run]) for state, run in groupby(enumerate(states), lambda point: point[1])
        ]
        return [(state, round(run[0] * self._step, 1), round(len(run) * self._step, 1)) for state, run in runs if state]

    def list_states(self, name: str) -> list[str]:
        """Returns `up`, `down` or `mixed` for each step, or an empty text if nothing was measured."""
        return [_STATES.get(value, "mixed") for value in self._series.get(name, [])]

    def mean(self, name: str) -> float | None:
        known = [value for value in self._series.get(name, []) if value is not None]
        return sum(known) / len(known) if known else None

    def _locate(self, event: Event) -> float | None:
        """Returns an event's x by its time, or None if it is outside the chart.

        Under `rounds` its time is no real one, so it goes where the journal grew past it.
        """
        share = (datetime.fromisoformat(event.at) - datetime.fromisoformat(self._start)) / self._span
        if 0 <= share <= 1:
            return WIDTH * share
        heads = [(step, seq) for step, seq in enumerate(self._series.get("journal/seq", [])) if seq is not None]
        later = bisect_left(heads, float(event.seq), key=lambda head: head[1])
        return heads[later][0] * self._step if 0 < later < len(heads) else None
