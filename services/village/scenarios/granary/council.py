"""Holds the council's meetings, which set an aim and rules, and revise traits from the record."""

from typing import Literal

from pydantic import Field

from village.scenarios import Action, Query, Stage, Words, words
from village.scenarios.granary import state
from village.scenarios.granary.choices import describe_village
from village.scenarios.granary.state import HUNGRY, Aim, Land, Trait
from village.text.plain import one_line


class Decree(Action):
    """The council's decision on the ration and on locking the granary."""

    action: Literal["decree"] = "decree"
    reason: Words = words(240, "why")
    aim: Aim
    ration: int = Field(ge=1, le=4)
    granary: Literal["open", "locked"]


class Revise(Action):
    """The council's new traits for a villager, with the events that justify them."""

    action: Literal["revise"] = "revise"
    events: list[str] = Field(min_length=1, max_length=3)
    reason: Words = words(200, "what they show")
    traits: list[Trait] = Field(min_length=1, max_length=3)


async def meet(land: Land, stage: Stage, council: str) -> None:
    """Holds a meeting: the council makes a decree, and reviews the villagers who have waited longest."""
    opening = stage.say("council")
    await _decree(land, stage, council, opening)
    waiting = sorted(
        (villager for villager in land.living if villager.record),
        key=lambda villager: (villager.reviewed, -len(villager.record)),
    )
    reviewed = waiting[: land.options.reviews]
    verdicts = await stage.ask(
        Query(
            council,
            opening,
            stage.say("review", villager=villager, traits=state.TRAITS),
            Revise,
            {"events": list(villager.record)},
        )
        for villager in reviewed
    )
    for villager, verdict in zip(reviewed, verdicts, strict=True):
        if verdict:
            cites = {event: villager.record[event] for event in verdict.events}
            villager.traits = list(dict.fromkeys(verdict.traits))
            villager.record = {}
            villager.reviewed = land.tick
            stage.revise(council, villager.id, villager.traits, one_line(verdict.reason), cites)


async def _decree(land: Land, stage: Stage, council: str, opening: str) -> None:
    """Asks the council for an aim and rules. The villagers hear of it only if the rules change."""
    living = land.living
    question = stage.say(
        "decree",
        village=describe_village(land, stage.say),
        land=land,
        living=len(living),
        hungry=sum(villager.hunger >= HUNGRY for villager in living),
        resentful=sum(bool(villager.grudges) for villager in living),
        words=land.options.words,
    )
    (decree,) = await stage.ask([Query(council, opening, question, Decree)])
    if not decree:
        return
    is_locked = decree.granary == "locked"
    if (decree.ration, is_locked) != (land.ration, land.is_locked):
        for villager in living:
            villager.hear("decree")
    land.ration = decree.ration
    land.is_locked = is_locked
    land.aim = decree.aim
    land.decree = one_line(decree.reason)
    text = f"set the aim to {land.aim}, a ration of {land.ration}, and the granary {decree.granary}: {land.decree}"
    stage.happen("decreed", text, council, aim=land.aim, ration=land.ration, is_locked=land.is_locked)
