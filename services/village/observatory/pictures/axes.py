"""The horizontal axes of the charts."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from markupsafe import Markup

from village.telemetry.schemas import History, Span

# The pages' script writes these times again, in the reader's zone and language.
_FORMS: dict[Span, str] = {
    "hour": "%H:%M UTC",
    "day": "%a %H:%M UTC",
    "week": "%d %b",
    "month": "%d %b",
    "year": "%b %Y",
}


@dataclass(frozen=True)
class Axis:
    """Where a chart's values lie, with the labels of its start, middle and end."""

    unit: Literal["second", "tick"]
    first: int
    """The place of the first value: a tick, or a time in Unix seconds."""
    step: int
    labels: list[Markup]


def make_time_axis(history: History) -> Axis:
    start = datetime.fromisoformat(history.times[0])
    length = timedelta(seconds=history.step_seconds * len(history.times))
    label = Markup('<time datetime="{:%Y-%m-%dT%H:%M:%SZ}" data-span="{}">{}</time>')
    moments = (start + length * share for share in (0, 0.5, 1))
    labels = [label.format(moment, history.span, moment.strftime(_FORMS[history.span])) for moment in moments]
    return Axis("second", int(start.timestamp()), history.step_seconds, labels)


def make_tick_axis(count: int, step: int, last_tick: int) -> Axis:
    """Returns the axis of `count` values, of which the last is that of `last_tick`."""
    first = last_tick - step * (count - 1)
    ticks = dict.fromkeys([first, first + step * (count // 2), last_tick])
    return Axis("tick", first, step, [Markup("tick {}").format(tick) for tick in ticks])
