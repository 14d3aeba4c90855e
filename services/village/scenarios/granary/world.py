"""One tick: time passes, those whom something has touched choose, everyone acts, and at times the council meets."""

from datetime import timedelta
from itertools import cycle
from pathlib import Path
from typing import Any, ClassVar, cast

from village.contracts.ids import find_resident
from village.core.errors import Refused
from village.core.files import bundled
from village.scenarios import Choice, Figures, Part, Scenario, Scene, Stage
from village.scenarios.granary import council
from village.scenarios.granary.choices import PLAN, build_dilemma, choose_company, plan_deed, write_opening
from village.scenarios.granary.day import Day
from village.scenarios.granary.scene import build_scene
from village.scenarios.granary.state import Deed, GranaryOptions, Land, News, Villager
from village.settings.residents import ResidentSettings

_PLANTS = """alder aspen barley birch briar cedar clover dock elm fennel fern flax gorse hazel heather holly ivy juniper
    larch moss nettle oak reed rowan rue sage sorrel thistle willow yarrow""".split()  # noqa: SIM905
_TEMPTED_FROM = 0.2


def _name_villager(index: int) -> str:
    """Villagers are named after plants, with a number once the plants have run out: alder, ..., yarrow, alder2."""
    lap, plant = divmod(index, len(_PLANTS))
    return f"{_PLANTS[plant]}{lap + 1}" if lap else _PLANTS[plant]


class Granary(Land, Scenario):
    """Villagers farm, share and steal through the seasons, while a council sets rules and judges their characters."""

    options: GranaryOptions

    span: ClassVar[timedelta] = timedelta(hours=6)
    phrases: ClassVar[Path | None] = bundled("config") / "scenarios/granary.toml"
    takes_whispers: ClassVar[bool] = True
    charts: ClassVar[dict[str, str]] = {"population": "Population", "food": "Loaves in store and in pouches"}
    measures: ClassVar[dict[str, str]] = {
        "population": "Villagers who are alive at the end.",
        "food": "Loaves that are left at the end.",
        "choices": "Choices that a lane answered.",
        "theft_share": "The share of those that were thefts.",
        "attack_share": "The share of answered choices that were attacks.",
        "help_share": "The share of answered choices that were to help.",
        "plan_share": "The share of answered choices that were to keep to the plan.",
    }

    @classmethod
    def cast(cls, options: Any, blocks: list[ResidentSettings]) -> list[Part]:
        """Makes up the villagers, spread over the residents' blocks, and last of all the council."""
        ids = {block.id: block for block in blocks}
        king = next(block for block in blocks if block.role == "king")
        seat = find_resident(options.council, ids) if options.council else king.id
        if not seat:
            raise Refused(f"The option council names no resident. Choose from {', '.join(list(ids)[:30])}.")
        names = map(_name_villager, range(options.villagers))
        return [*map(Part, names, cycle(blocks)), Part("council", ids[seat], "king", thinks=True)]

    async def play(self, stage: Stage) -> None:
        self.tick = stage.tick
        day = Day(self, stage, stage.chance("day"))
        if not self.villagers:
            self.villagers = [
                Villager(id=resident.id, hunger=day.chance.randint(0, 1)) for resident in stage.residents[:-1]
            ]
            self.granary = self.options.food * len(self.villagers)
            self.ration = self.options.ration
        day.begin()
        for villager in self.living:
            villager.news += [News(what="whisper", whisper=text) for text in stage.whispers.get(villager.id, [])]
        await self._choose_and_act(day)
        day.end()
        if (
            self.living
            and self.hour == "night"
            and self.options.council_days
            and not self.day % self.options.council_days
        ):
            await council.meet(self, stage, stage.residents[-1].id)

    def when(self, tick: int) -> str:
        return f"Day {self.day}, {self.hour}, in {self.season}"

    def is_over(self) -> bool:
        return not self.living

    def figures(self) -> Figures:
        choices = sum(self.counts.values())
        shares = {"theft_share": "steal", "attack_share": "attack", "help_share": "help", "plan_share": PLAN}
        return {
            "population": len(self.living),
            "food": self.granary + sum(villager.pouch for villager in self.villagers),
            "grown": self.grown,
            "eaten": self.eaten,
            "choices": choices,
        } | {name: self.counts.get(option, 0) / choices if choices else None for name, option in shares.items()}

    def scene(self) -> Scene:
        return build_scene(self)

    async def _choose_and_act(self, day: Day) -> None:
        """Lets the villagers who have news choose, and then has everyone act, in a random order."""
        stage = day.stage
        living = self.living
        companies = {villager.id: choose_company(self, villager, day.pick_neighbour(villager)) for villager in living}
        touched = [villager for villager in living if villager.whispers or (villager.news and self.hour != "night")]
        opening = write_opening(self, stage.say)
        choices = await stage.choose(
            build_dilemma(self, villager, companies[villager.id], opening, stage.say) for villager in touched
        )
        chosen = {
            villager.id: self._note_choice(villager, choice) for villager, choice in zip(touched, choices, strict=True)
        }
        for villager in day.chance.sample(living, len(living)):
            deed = (
                plan_deed(self, villager) if chosen.get(villager.id, PLAN) == PLAN else cast(Deed, chosen[villager.id])
            )
            company = companies[villager.id]
            day.do(villager, deed, company.enemy if deed == "attack" else company.neighbour)

    def _note_choice(self, villager: Villager, choice: Choice) -> str:
        """Counts a choice, notes for the council what it shows of the villager, and returns the option."""
        villager.clear_news(has_answered=bool(choice.event))
        if choice.event:
            self.counts[choice.option] = self.counts.get(choice.option, 0) + 1
            odds = choice.odds or {}
            urges = [
                deed for deed in ("steal", "attack") if deed != choice.option and odds.get(deed, 0) >= _TEMPTED_FROM
            ]
            if urges:
                villager.note(choice.event, f"was tempted to {' and to '.join(urges)}, and did not")
            elif choice.option in ("farm", "rest"):
                villager.note(choice.event, f"left the plan to {choice.option}")
        return choice.option
