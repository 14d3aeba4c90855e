"""Measures that have a target. The latest of each is kept in targets.json, and plotted for the docs."""

import json
import math
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from typing import Literal

from benchmarks.driving import Figure

KEPT = Path(__file__).with_name("targets.json")
PLOT = Path(__file__).parent.parent / "docs/reference/targets.svg"
_ROW, _MIDDLE, _PIXELS_A_DOUBLING, _LONGEST = 26, 560, 55, 150


@dataclass(frozen=True)
class Measure:
    """A measured value and its target."""

    name: str
    value: float
    bound: Literal["at least", "at most"]
    target: float

    @property
    def margin(self) -> float:
        """Above 1 if the target is met."""
        value = max(self.value, 1e-9)
        return value / self.target if self.bound == "at least" else self.target / value

    def figure(self) -> Figure:
        return self.name, f"{self.value:.3g} ({self.bound} {self.target:g}: {'met' if self.margin >= 1 else 'MISSED'})"


def keep(new: list[Measure]) -> None:
    old = [Measure(**fields) for fields in json.loads(KEPT.read_text())] if KEPT.exists() else []
    measures = list({measure.name: measure for measure in (*old, *new)}.values())
    KEPT.write_text(
        json.dumps([asdict(measure) | {"value": round(measure.value, 4)} for measure in measures], indent=1) + "\n"
    )
    PLOT.write_text(_plot(measures))


def _plot(measures: list[Measure]) -> str:
    height = _ROW * (len(measures) + 2)
    parts = [f'<rect width="780" height="{height}" fill="white"/>']
    for doublings, label in ((-2, "¼"), (-1, "½"), (0, "the target"), (1, "2×"), (2, "4× better")):
        x, colour = _MIDDLE + doublings * _PIXELS_A_DOUBLING, "#ddd" if doublings else "#222"
        parts.append(f'<path d="M{x} {_ROW}V{height - _ROW // 2}" stroke="{colour}"/>')
        parts.append(f'<text x="{x}" y="18" text-anchor="middle">{label}</text>')
    for row, measure in enumerate(measures, 1):
        y, length = _ROW * row + 8, max(min(math.log2(measure.margin) * _PIXELS_A_DOUBLING, _LONGEST), -_LONGEST)
        colour = "#2b7a9b" if measure.margin >= 1 else "#c8553d"
        parts.append(f'<text x="8" y="{y + 12}">{escape(measure.name)}</text>')
        parts.append(f'<path d="M{_MIDDLE} {y + 8}h{length:.0f}" stroke="{colour}" stroke-width="16"/>')
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f"<svg {frame}>", *parts, "</svg>\n"])
