"""Draws what is built on what. Each box stands to the right of all that it comes from."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from markupsafe import Markup

from village.commons.schemas.artifacts import Artifact
from village.contracts.ids import resident_key
from village.runner.schemas import ResidentStatus

BOX_WIDTH = 200
BOX_HEIGHT = 62
_COLUMN = 244
_ROW = 76
_MARGIN = 4
_BELOW_A_BOX = (_ROW + BOX_HEIGHT) // 2
Link = Literal["descent", "use"]


@dataclass(frozen=True)
class Box:
    """An artifact, a resident or a base model, with its links from the boxes that it comes from, by their keys."""

    key: str
    artifact: Artifact | None = None
    resident: ResidentStatus | None = None
    sources: dict[str, Link] = field(default_factory=dict)


@dataclass(frozen=True)
class Tree:
    """Boxes that are linked, each with its x and y, the SVG path of each sort of arrow, and the size of it all."""

    boxes: list[tuple[Box, int, int]]
    arrows: dict[Link, Markup]
    width: int
    height: int


def draw_lineage(artifacts: list[Artifact]) -> list[Tree]:
    """Draws artifacts, which are given oldest first, with their parents and the programs that they rely on."""
    boxes = []
    for artifact in artifacts:
        sources: dict[str, Link] = dict.fromkeys(artifact.relies_on, "use")
        if artifact.parent:
            sources[artifact.parent] = "descent"
        boxes.append(Box(artifact.id, artifact=artifact, sources=sources))
    return _draw_trees(boxes)


def draw_family(models: list[Artifact], residents: list[ResidentStatus]) -> list[Tree]:
    """Draws each model between its base and the residents that run on it, and after a descendant that trained it."""
    boxes: dict[str, Box] = {}
    for model in sorted(models, key=lambda model: model.number):
        sources: dict[str, Link] = {resident_key(model.author): "use"} if resident_key(model.author) in boxes else {}
        if model.training:
            base = f"base:{model.training.base}"
            boxes.setdefault(base, Box(base))
            sources[base] = "descent"
        if model.parent:
            sources[model.parent] = "descent"
        boxes[model.id] = Box(model.id, artifact=model, sources=sources)
        for resident in residents:
            if resident.parentage and resident.parentage.artifact == model.id:
                key = resident_key(resident.id)
                boxes[key] = Box(key, resident=resident, sources={model.id: "descent"})
    return _draw_trees(list(boxes.values()))


def _draw_trees(boxes: list[Box]) -> list[Tree]:
    """Draws each group of linked boxes, the one that grew last first. A box must come after its sources."""
    groups: list[dict[str, Box]] = []
    for box in boxes:
        joined: dict[str, Box] = {}
        for group in [group for group in groups if not group.keys().isdisjoint(box.sources)]:
            groups.remove(group)
            joined |= group
        groups.append(joined | {box.key: box})
    return [_draw_tree(group) for group in reversed(groups) if len(group) > 1]


def _draw_tree(boxes: dict[str, Box]) -> Tree:
    places = _place(boxes)
    paths: dict[Link, str] = {}
    for box in boxes.values():
        for source, link in box.sources.items():
            if source in places:
                paths[link] = paths.get(link, "") + _draw_arrow(places[source], places[box.key])
    return Tree(
        boxes=[(boxes[key], x, y) for key, (x, y) in places.items()],
        arrows={link: Markup(path) for link, path in paths.items()},
        width=max(x for x, _ in places.values()) + BOX_WIDTH + _MARGIN,
        height=max(y for _, y in places.values()) + _BELOW_A_BOX + 1,
    )


def _place(boxes: dict[str, Box]) -> dict[str, tuple[int, int]]:
    """Gives each box an x and a y. It stands beside its rightmost source, or in the first free row below that."""
    columns: dict[str, int] = {}
    followers: dict[str | None, list[str]] = {}
    for key, box in boxes.items():
        leader = max((source for source in box.sources if source in columns), key=columns.__getitem__, default=None)
        columns[key] = columns[leader] + 1 if leader else 0
        followers.setdefault(leader, []).append(key)
    places = {}
    free_rows = Counter[int]()
    waiting = [(key, 0) for key in reversed(followers[None])]
    while waiting:
        key, leaders_row = waiting.pop()
        row = max(leaders_row, free_rows[columns[key]])
        free_rows[columns[key]] = row + 1
        places[key] = (_MARGIN + columns[key] * _COLUMN, _MARGIN + row * _ROW)
        waiting += [(follower, row) for follower in reversed(followers.get(key, []))]
    return places


def _draw_arrow(source: tuple[int, int], target: tuple[int, int]) -> str:
    """Draws an arrow between two boxes. A long one runs in the gap below the target's row, where no box covers it."""
    x = source[0] + BOX_WIDTH
    y = source[1] + BOX_HEIGHT // 2
    path = f"M{x} {y}"
    if target[0] - source[0] > _COLUMN:
        gap_y = target[1] + _BELOW_A_BOX
        path += _bend(x, y, source[0] + _COLUMN, gap_y)
        x = target[0] - _COLUMN + BOX_WIDTH
        y = gap_y
        path += f"H{x}"
    return path + _bend(x, y, target[0] - 6, target[1] + BOX_HEIGHT // 2) + "h4m-6 -5l6 5l-6 5"


def _bend(left: int, left_y: int, right: int, right_y: int) -> str:
    middle = (left + right) // 2
    return f"C{middle} {left_y} {middle} {right_y} {right} {right_y}"
