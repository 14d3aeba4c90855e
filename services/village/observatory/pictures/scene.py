"""Puts a scenario's places and characters on the map, and draws its charts. The templates call these functions."""

import math
from dataclasses import dataclass

from village.observatory.pictures.axes import Axis, make_tick_axis
from village.observatory.pictures.charts import ChartLine, draw_line
from village.runner.schemas.scenario import Character, Chart, Place, Scene

WIDTH = 900
HEIGHT = 520
_AREA_WIDTH = 250
_AREA_HEIGHT = 120
_AREA_DROP = 12
_LARGEST_CELL = 40


@dataclass(frozen=True)
class MapFigure:
    """A character's circle on the map."""

    character: Character
    x: int
    y: int
    radius: float


def locate(place: Place) -> tuple[int, int]:
    """Returns a place's x and y on the map."""
    return round(place.x * WIDTH / 100), round(place.y * HEIGHT / 100)


def place_figures(scene: Scene) -> list[MapFigure]:
    """Puts the characters in rows below each place's picture. The more there are, the smaller they get."""
    figures = []
    for place in scene.places:
        present = [character for character in scene.characters if character.place == place.name]
        x, y = locate(place)
        cell = min(math.sqrt(0.8 * _AREA_WIDTH * _AREA_HEIGHT / max(len(present), 1)), _LARGEST_CELL)
        across = int(_AREA_WIDTH / cell)
        for number, character in enumerate(present):
            row, column = divmod(number, across)
            left = x - (min(len(present) - row * across, across) - 1) * cell / 2
            figures.append(
                MapFigure(
                    character,
                    round(left + column * cell),
                    round(y + _AREA_DROP + (row + 0.5) * cell),
                    round(cell * 0.44, 1),
                )
            )
    return figures


def draw_lines(charts: list[Chart], last_tick: int) -> list[tuple[str, ChartLine, Axis]]:
    """Draws each chart that has values, and gives its title and its axis with it."""
    return [
        (chart.title, line, make_tick_axis(len(chart.values), chart.step, last_tick))
        for chart in charts
        if (line := draw_line(chart.values))
    ]
