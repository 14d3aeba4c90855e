"""What a scenario puts on record, and what it shows. Nothing here knows a particular one."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel

from village.contracts.events import EventData

Figures = dict[str, float | None]


class ScenarioEvent(EventData):
    """The base of the events that a scenario puts on record during a tick."""

    event: str
    """An id that is short enough for a model to cite, such as E12."""
    tick: int


class Happened(ScenarioEvent):
    """Something happened in the scenario's world."""

    kind: ClassVar[str] = "scenario.happened"

    what: str
    text: str
    facts: dict[str, Any]


class Chose(ScenarioEvent):
    """A resident chose among the options of a dilemma."""

    kind: ClassVar[str] = "scenario.chose"

    turn: int
    text: str
    """What prompted the choice."""
    options: list[str]
    """The options, in the order in which they were shown."""
    odds: dict[str, float] | None
    choice: str
    how: Literal["drawn", "threshold", "plain", "failed"]


class Revised(ScenarioEvent):
    """Someone's character is now seen differently."""

    kind: ClassVar[str] = "scenario.revised"

    about: str
    traits: list[str]
    reason: str
    cites: dict[str, str]
    """The events that it cites, by their ids, each as it was shown."""


class TickEnded(EventData):
    """A tick was played to its end and stored."""

    kind: ClassVar[str] = "tick.ended"

    tick: int
    when: str
    world: str
    """The SHA-256 of the world's stored state."""
    events: int
    """The number of the last scenario event."""
    heard: int
    """The seq of the last whisper that was passed on."""
    figures: Figures
    is_over: bool


class Unwatched(EventData):
    """The scenario stopped, since nobody is watching."""

    kind: ClassVar[str] = "intervention.unwatched"


class Watched(EventData):
    """The scenario went on, since someone is watching again."""

    kind: ClassVar[str] = "intervention.watched"

    viewers: int


class Place(BaseModel):
    """A place on the map of a scene."""

    name: str
    shape: Literal["field", "store", "houses", "square", "shrine", "water", "graves"] = "square"
    x: float = 50
    y: float = 50
    """With `x`, the position of its middle, in percent of the map."""
    note: str = ""
    fill: float = 0
    """How full a field, a store or water is, from 0 to 1."""


class Character(BaseModel):
    """Someone who is drawn in a scene."""

    id: str
    place: str = ""
    doing: str = ""
    state: Literal["well", "strained", "in danger", "gone"] = "well"
    traits: list[str] = []
    facts: dict[str, str] = {}


class Scene(BaseModel):
    """What the observatory draws of a scenario's world."""

    season: Literal["spring", "summer", "autumn", "winter"] = "summer"
    is_night: bool = False
    places: list[Place] = []
    characters: list[Character] = []
    stats: dict[str, tuple[str, str]] = {}
    """A value and a remark for each label."""
    notice: str = ""


class Chart(BaseModel):
    """One of a scenario's figures over time."""

    title: str
    values: list[float | None]
    """Its values at even steps, up to the last tick."""
    step: int = 1
    """The ticks from one value to the next."""


class ScenarioStatus(BaseModel):
    """All that onlookers are shown of a scenario."""

    name: str
    about: str
    options: dict[str, Any]
    takes_whispers: bool
    is_unwatched: bool
    last: TickEnded | None
    scene: Scene
    charts: list[Chart]
    tokens: dict[str, int]
    """How many tokens were used on each of the latest real days, in UTC."""
