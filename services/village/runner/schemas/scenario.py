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
    """The number of the tick, which is one step of the scenario's time."""


class Happened(ScenarioEvent):
    """Something happened in the scenario's world."""

    kind: ClassVar[str] = "scenario.happened"

    what: str
    """The scenario's name for this kind of happening."""
    text: str
    """What happened, in words."""
    facts: dict[str, Any]
    """Further details, which the scenario defines."""


class Chose(ScenarioEvent):
    """A resident chose among the options that a scenario gave it."""

    kind: ClassVar[str] = "scenario.chose"

    turn: int
    """The turn's id."""
    text: str
    """What prompted the choice."""
    options: list[str]
    """The options, in the order in which they were shown."""
    odds: dict[str, float] | None
    """The model's probability for each option, or null if its lane gave none."""
    choice: str
    """The option that was taken."""
    how: Literal["drawn", "threshold", "plain", "failed"]
    """How the option was picked.

    `drawn` is a random draw by the odds. `threshold` keeps the default option if its odds are high enough, and
    otherwise draws among the rest. `plain` is the model's own answer, and `failed` is the default option after a failed
    call.
    """


class Revised(ScenarioEvent):
    """A scenario revised the description of someone's character."""

    kind: ClassVar[str] = "scenario.revised"

    about: str
    """Whose character it is."""
    traits: list[str]
    """The new traits."""
    reason: str
    """The reason that was given."""
    cites: dict[str, str]
    """The events that it cites, by their ids, each as it was shown."""


class TickEnded(EventData):
    """A scenario finished one step of its time, and stored its world."""

    kind: ClassVar[str] = "tick.ended"

    tick: int
    """The number of the tick."""
    when: str
    """The time in the scenario's world, in words."""
    world: str
    """The SHA-256 of the world's stored state."""
    events: int
    """The number of the last scenario event."""
    heard: int
    """The `seq` of the last whisper that was passed on to a resident."""
    figures: Figures
    """The scenario's measures after this tick."""
    is_over: bool
    """Whether the scenario has ended."""


class Unwatched(EventData):
    """The scenario paused, because nobody is watching and VILLAGE_SCENARIO_NEEDS_VIEWER is true."""

    kind: ClassVar[str] = "intervention.unwatched"


class Watched(EventData):
    """The scenario continued, because someone is watching again."""

    kind: ClassVar[str] = "intervention.watched"

    viewers: int
    """How many live pages are open."""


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
