"""Draws the residents on a circle, with an arrow for each that has addressed another."""

import cmath
import math
from collections import Counter
from dataclasses import dataclass

from markupsafe import Markup

from village.contracts.ids import EVERYONE, OPERATOR
from village.telemetry.schemas import Metrics

SIZE = 520
MOST_RESIDENTS = 16
MOST_PAIRS = 120
_RADIUS = 185
_BEND = 0.13j


@dataclass(frozen=True)
class ResidentNode:
    """A resident's circle, which grows with its posts to everyone."""

    resident: str
    x: int
    y: int
    radius: int
    label_y: int


@dataclass(frozen=True)
class Arrow:
    """The SVG paths of an arrow from a speaker to a hearer."""

    speaker: str
    shaft: Markup
    head: Markup
    width: float


@dataclass(frozen=True)
class TalkPicture:
    """The picture of who talks to whom, with the numbers behind it."""

    nodes: list[ResidentNode]
    arrows: list[Arrow]
    pairs: list[tuple[tuple[str, str], int]]
    """Each speaker and hearer with their count of messages, the commonest first. Not every hearer is a resident."""


def _format_point(point: complex) -> str:
    return f"{point.real:.0f} {point.imag:.0f}"


def _draw_arrow(speaker: ResidentNode, hearer: ResidentNode, share: float) -> Arrow:
    """Draws a bent arrow. `share` is its count as a share of the largest, and sets its width."""
    start = complex(speaker.x, speaker.y)
    end = complex(hearer.x, hearer.y)
    width = round(1.25 + 5 * share, 1)
    bend = (start + end) / 2 + (end - start) * _BEND
    leaving = (bend - start) / abs(bend - start)
    arriving = (end - bend) / abs(end - bend)
    tip = end - arriving * (hearer.radius + 5)
    head = arriving * (8 + 1.4 * width)
    shaft = (
        f"M{_format_point(start + leaving * (speaker.radius + 3))}Q{_format_point(bend)} {_format_point(tip - head)}"
    )
    corners = (
        f"M{_format_point(tip)}L{_format_point(tip - head * (1 + 0.5j))}L{_format_point(tip - head * (1 - 0.5j))}Z"
    )
    return Arrow(speaker.resident, Markup(shaft), Markup(corners), width)


def draw_talk(rows: list[Metrics]) -> TalkPicture:
    """Draws the residents who speak or are addressed most, and the messages between them."""
    pairs = Counter[tuple[str, str]]()
    involved = Counter[str]()
    for row in rows:
        for hearer, count in row.talks_to.items():
            pairs[row.resident or "", hearer] += count
            involved.update({row.resident or "": count, hearer: count})
    del involved[EVERYONE]
    del involved[OPERATOR]
    residents = sorted(resident for resident, _ in involved.most_common(MOST_RESIDENTS))
    loudest = max((pairs[resident, EVERYONE] for resident in residents), default=0) or 1
    nodes = {}
    for place, resident in enumerate(residents):
        point = complex(SIZE, SIZE) / 2 + cmath.rect(_RADIUS, math.tau * place / len(residents) - math.pi / 2)
        x = round(point.real)
        y = round(point.imag)
        radius = round(15 + 13 * math.sqrt(pairs[resident, EVERYONE] / loudest))
        nodes[resident] = ResidentNode(resident, x, y, radius, y - radius - 10 if y < SIZE / 2 else y + radius + 22)
    between = [(nodes[a], nodes[b], count) for (a, b), count in pairs.most_common() if a in nodes and b in nodes]
    arrows = [_draw_arrow(speaker, hearer, count / between[0][2]) for speaker, hearer, count in between[:MOST_PAIRS]]
    return TalkPicture(list(nodes.values()), arrows[::-1], pairs.most_common(MOST_PAIRS))
