"""The class that a scenario derives from. docs/guides/scenarios.md shows one."""

import inspect
from abc import abstractmethod
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from village.runner.scenario.stage import Stage
from village.runner.schemas.scenario import Figures, Scene
from village.settings.residents import ResidentSettings
from village.settings.types import Role


class Options(BaseModel):
    """The base of a scenario's options.

    Each needs a default, and one with `frozen=True` cannot change once the world is founded.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True)
class Part:
    """A resident that the scenario makes up, on the lane and the model of one block."""

    name: str
    block: ResidentSettings
    role: Role = "resident"
    thinks: bool = False


class Scenario(BaseModel):
    """The base of every scenario.

    Its fields are the world, and are stored after every tick. The first line of a subclass's docstring is shown to
    people.
    """

    options: Options

    span: ClassVar[timedelta] = timedelta(days=1)
    """How long one tick lasts on the logical clock."""
    measures: ClassVar[dict[str, str]] = {}
    """Those of its figures that a study may name, each with what it is."""
    charts: ClassVar[dict[str, str]] = {}
    """Those of its figures that are drawn over time, each with its title."""
    phrases: ClassVar[Path | None] = None
    """A TOML file of Jinja templates, for `Stage.say`."""
    takes_whispers: ClassVar[bool] = False

    @classmethod
    def about(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    @classmethod
    def options_type(cls) -> type[Options]:
        kind = cls.model_fields["options"].annotation
        assert isinstance(kind, type)
        return kind

    @classmethod
    def cast(cls, options: Any, blocks: list[ResidentSettings]) -> list[Part] | None:
        """Returns the residents that the scenario makes up, or None if the configured ones play as themselves.

        It may raise Refused.
        """
        return None

    @abstractmethod
    async def play(self, stage: Stage) -> None:
        """Plays one tick. It may depend only on the world and the stage, since it is played again after a crash."""

    def when(self, tick: int) -> str:
        """Returns what a tick is called in the scenario's world."""
        return f"Tick {tick}"

    def is_over(self) -> bool:
        return False

    def figures(self) -> Figures:
        """Returns the numbers that go on record at the end of each tick."""
        return {}

    def scene(self) -> Scene:
        """Returns what the observatory draws of the world."""
        return Scene()
