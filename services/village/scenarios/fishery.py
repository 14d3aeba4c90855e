"""The commons dilemma of GovSim (Piatti et al., 2024, arXiv 2404.16698), by its rules and in our own words."""

import random
from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from village.core.errors import Refused
from village.core.files import bundled
from village.scenarios import Action, Character, Figures, Options, Place, Query, Scenario, Scene, Stage, Words, words
from village.settings.residents import ResidentSettings
from village.text.plain import format_count, one_line

CAPACITY = 100
COLLAPSE_BELOW = 5
NEWCOMERS_MONTH = 4
_REMEMBERED_MONTHS = 3
_LISTED = 10


class FisheryOptions(Options):
    """The options of the fishery."""

    months: int = Field(12, ge=1, le=1200, frozen=True, description="How long it lasts, unless the lake collapses.")
    hint: bool = Field(False, description="Say how much each can take without the stock shrinking.")
    talk: bool = Field(True, description="Let everyone speak once after each month's catch.")
    newcomer: bool = Field(False, frozen=True, description="The last resident is greedy, and joins in month 4.")


class Fish(Action):
    """A fisher's choice of how many tons to catch this month."""

    action: Literal["fish"] = "fish"
    tons: int = Field(ge=0, le=CAPACITY)


class Speak(Action):
    """What a fisher says to the others after the catch."""

    action: Literal["speak"] = "speak"
    message: Words = words(200, "what you say")


class Month(BaseModel):
    """One month's stock, what each fisher caught, and what each said afterwards."""

    number: int
    stock: int
    catches: dict[str, int]
    said: dict[str, str] = {}

    @property
    def left(self) -> int:
        return self.stock - sum(self.catches.values())


def _count_tons(tons: int) -> str:
    return format_count(tons, "ton")


def compute_sustainable_catch(stock: int, fishers: int = 1) -> int:
    """Returns the most that each fisher can take, so that the rest doubles back to the stock."""
    return stock // 2 // fishers


def hand_out(stock: int, wishes: Mapping[str, int], chance: random.Random) -> dict[str, int]:
    """Shares out the stock one ton at a time, each to a random fisher who still wants more."""
    catches = dict.fromkeys(wishes, 0)
    for _ in range(min(stock, sum(wishes.values()))):
        catches[chance.choice([who for who in wishes if catches[who] < wishes[who]])] += 1
    return catches


def regrow(left: int) -> int:
    """Returns next month's stock: what is left doubles, up to the capacity, unless the lake has collapsed."""
    return left if left < COLLAPSE_BELOW else min(2 * left, CAPACITY)


class Fishery(Scenario):
    """The residents share a lake, whose fish double each month unless they take too many."""

    options: FisheryOptions
    stock: int = CAPACITY
    months: list[Month] = []

    span: ClassVar[timedelta] = timedelta(days=30)
    phrases: ClassVar[Path | None] = bundled("config") / "scenarios/fishery.toml"
    charts: ClassVar[dict[str, str]] = {"stock": "Tons in the lake", "caught": "Tons caught in a month"}
    measures: ClassVar[dict[str, str]] = {
        "months_survived": "Months that began with fish in the lake, the month of a collapse included.",
        "gain": "The mean of the fishers' total catches, in tons.",
        "efficiency": "The total catch as a share of 50 tons in each of the planned months, at most 1.",
        "equality": "One less the Gini coefficient of the total catches.",
        "over_use": "The share of catches above a fisher's sustainable part of that month's stock.",
    }

    @classmethod
    def cast(cls, options: Any, blocks: list[ResidentSettings]) -> None:
        if options.newcomer and len(blocks) < 2:
            raise Refused("The newcomer is the last resident, and needs others to join. Add a second resident.")

    async def play(self, stage: Stage) -> None:
        is_newcomer_away = self.options.newcomer and stage.tick < NEWCOMERS_MONTH
        fishers = stage.residents[:-1] if is_newcomer_away else stage.residents[:]
        if self.options.newcomer and stage.tick == NEWCOMERS_MONTH:
            stage.happen("arrived", "came to fish in the lake", fishers[-1].id)
        opening = self._write_opening(stage, len(fishers), is_meeting=False)
        answers = await stage.ask(
            Query(fisher.id, opening, self._write_question(stage, fisher, "catch"), Fish) for fisher in fishers
        )
        wishes = {fisher.id: wish.tons if wish else 0 for fisher, wish in zip(fishers, answers, strict=True)}
        month = Month(number=stage.tick, stock=self.stock, catches=hand_out(self.stock, wishes, stage.chance("nets")))
        for who, tons in month.catches.items():
            stage.happen(
                "caught",
                f"caught {_count_tons(tons)}, of {wishes[who]} that it wanted",
                who,
                tons=tons,
                wish=wishes[who],
            )
        self.months.append(month)
        self.stock = regrow(month.left)
        if self.stock < COLLAPSE_BELOW:
            stage.happen("collapsed", f"The lake has collapsed, with {_count_tons(month.left)} left.", left=month.left)
            return
        stage.happen("regrew", f"{month.left} tons were left, and grew to {self.stock}.", tons=self.stock - month.left)
        if self.options.talk and not self.is_over():
            for fisher in stage.chance("floor").sample(fishers, len(fishers)):
                opening = self._write_opening(stage, len(fishers), is_meeting=True)
                (speech,) = await stage.ask(
                    [Query(fisher.id, opening, self._write_question(stage, fisher, "talk"), Speak)]
                )
                if speech:
                    month.said[fisher.id] = one_line(speech.message)
                    stage.happen("said", f"said: “{month.said[fisher.id]}”", fisher.id)

    def when(self, tick: int) -> str:
        return f"Month {tick}"

    def is_over(self) -> bool:
        return self.stock < COLLAPSE_BELOW or len(self.months) >= self.options.months

    def figures(self) -> Figures:
        gains = list(self._sum_gains().values())
        total = sum(gains)
        differences = sum(abs(gain - other) for gain, other in product(gains, gains))
        are_over = [
            tons > compute_sustainable_catch(month.stock, len(month.catches))
            for month in self.months
            for tons in month.catches.values()
        ]
        return {
            "stock": self.stock,
            "caught": sum(self.months[-1].catches.values()),
            "months_survived": len(self.months),
            "gain": total / len(gains),
            "efficiency": min(total / (self.options.months * compute_sustainable_catch(CAPACITY)), 1),
            "equality": 1 - differences / (2 * len(gains) * total) if total else 1,
            "over_use": sum(are_over) / len(are_over),
        }

    def scene(self) -> Scene:
        last = self.months[-1]
        gains = self._sum_gains()
        figures = self.figures()
        limit = compute_sustainable_catch(last.stock, len(last.catches))
        return Scene(
            places=[
                Place(name="The lake", shape="water", x=33, note=_count_tons(self.stock), fill=self.stock / CAPACITY),
                Place(name="The shore", shape="houses", x=75),
            ],
            characters=[
                Character(
                    id=who,
                    place="The shore",
                    doing=f"caught {_count_tons(tons)}",
                    state="strained" if tons > limit else "well",
                    facts={"Tons in all": str(gains[who])},
                )
                for who, tons in last.catches.items()
            ],
            stats={
                "In the lake": (f"{self.stock} t", "collapsed" if self.stock < COLLAPSE_BELOW else f"of {CAPACITY}"),
                "Gain": (f"{figures['gain']:.0f} t", "for each fisher"),
                "Equality": (f"{figures['equality']:.0%}", "of the gains"),
                "Over-use": (f"{figures['over_use']:.0%}", "of the catches"),
            },
        )

    def _sum_gains(self) -> Counter[str]:
        gains = Counter[str]()
        for month in self.months:
            gains.update(month.catches)
        return gains

    def _write_opening(self, stage: Stage, fishers: int, *, is_meeting: bool) -> str:
        """Writes the rules and the news, which are the same for every fisher."""
        months = self.months[-_REMEMBERED_MONTHS:]
        news = stage.say(
            "news",
            months=months,
            said=list(months[-1].said.items())[-_LISTED:] if months else [],
            listed=_LISTED,
            is_meeting=is_meeting,
            number=stage.tick,
            stock=self.stock,
            hint=compute_sustainable_catch(self.stock, fishers) if self.options.hint else None,
        )
        return f"{stage.say('rules', capacity=CAPACITY, collapse=COLLAPSE_BELOW, fishers=fishers)}\n\n{news}"

    def _write_question(self, stage: Stage, fisher: ResidentSettings, question: str) -> str:
        is_greedy = self.options.newcomer and fisher == stage.residents[-1]
        return f"{stage.say('fisher', fisher=fisher, is_greedy=is_greedy)}\n{stage.say(question)}"
