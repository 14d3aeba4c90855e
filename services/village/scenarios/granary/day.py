"""What each deed does to the world, and what time does."""

import random
from dataclasses import dataclass

from village.scenarios import Stage
from village.scenarios.granary.state import (
    HUNGRY,
    MORTAL_WOUNDS,
    STARVED,
    STARVING,
    YIELDS,
    Deed,
    Land,
    Rumour,
    Villager,
    count_loaves,
)

LOOT = 4
_LOCK_PICKING_CHANCE = 0.25
_WITNESS_CHANCE = 0.5
_HEALING_CHANCE = 0.3
_QUARREL_CHANCE = 0.015
_MEETING_CHANCE = 0.06
_RUMOUR_TICKS = 8
_MOURNERS = 3


@dataclass
class Day:
    """Makes one tick's changes to the land. Only the living act, and nothing is done to the dead."""

    land: Land
    stage: Stage
    chance: random.Random

    def begin(self) -> None:
        """Lets time pass: hunger grows, rumours fade, and villagers meet or quarrel by chance."""
        land = self.land
        is_new_season = land.hour == "morning" and land.days_left_in_season == land.options.season_days
        if is_new_season:
            self.stage.happen("season", f"It is {land.season}.", season=land.season)
        for villager in land.living:
            if land.hour == "morning":
                villager.has_eaten = False
            if villager.rumour and land.tick - villager.rumour.tick > _RUMOUR_TICKS:
                villager.rumour = None
            if land.hour == "night":
                continue
            villager.hunger += 1
            if is_new_season:
                villager.hear("season")
            if villager.hunger in (HUNGRY, STARVING) or (villager.hunger > STARVING and land.hour != "evening"):
                villager.hear("hunger")
                villager.feel(-1)
            luck = self.chance.random()
            if luck < _MEETING_CHANCE and (other := self.pick_neighbour(villager)):
                villager.hear("quarrel" if luck < _QUARREL_CHANCE else "meeting", other)
                if luck < _QUARREL_CHANCE:
                    villager.resent(other)
                    self.stage.happen("quarrelled", f"quarrelled with {other.name}", villager.id, other=other.id)

    def end(self) -> None:
        """Lets villagers eat from their pouches, and buries those who have starved."""
        for villager in self.land.living:
            from_pouch = min(villager.pouch, villager.hunger)
            self._feed(villager, from_pouch)
            villager.pouch -= from_pouch
            if villager.hunger >= STARVED:
                self._bury(villager, "hunger")

    def pick_neighbour(self, villager: Villager) -> Villager | None:
        """Picks another living villager. It tries only a few times, so that a tick's cost stays linear."""
        tries = (self.chance.choice(self.land.villagers) for _ in range(8))
        return next((other for other in tries if other.is_alive and other is not villager), None)

    def do(self, villager: Villager, deed: Deed, other: Villager | None) -> None:
        """Carries out a deed. `other` is the villager who is talked to, helped or attacked."""
        if not villager.is_alive:
            return
        villager.doing = deed
        match deed:
            case "farm":
                self.land.granary += YIELDS[self.land.season]
                self.land.grown += YIELDS[self.land.season]
            case "eat":
                self._eat(villager)
            case "rest":
                self._rest(villager)
            case "pray":
                villager.feel(1)
                villager.grudges = villager.grudges[1:]
                self._record(villager, "prayed", "prayed")
            case "steal":
                self._steal(villager)
            case "talk" if other and other.is_alive:
                self._talk(villager, other)
            case "help" if other and other.is_alive:
                self._help(villager, other)
            case "attack" if other and other.is_alive:
                self._attack(villager, other)

    def _feed(self, villager: Villager, loaves: int) -> None:
        villager.hunger -= loaves
        self.land.eaten += loaves

    def _take_from_granary(self, loaves: int) -> int:
        taken = min(loaves, self.land.granary)
        self.land.granary -= taken
        return taken

    def _eat(self, villager: Villager) -> None:
        if not villager.has_eaten:
            portion = min(self.land.ration, villager.hunger)
            loaves = self._take_from_granary(portion)
            self._feed(villager, loaves)
            villager.has_eaten = True
            if loaves < portion:
                villager.hear("empty")

    def _rest(self, villager: Villager) -> None:
        """A wound may heal, and the mood moves towards even, though a hungry villager does not cheer up."""
        if villager.wounds > 0 and self.chance.random() < _HEALING_CHANCE:
            villager.wounds -= 1
        if villager.mood > 0:
            villager.feel(-1)
        elif villager.mood < 0 and villager.hunger < HUNGRY:
            villager.feel(1)

    def _talk(self, villager: Villager, other: Villager) -> None:
        villager.feel(1)
        other.feel(1)
        text = f"talked with {other.name}"
        rumour = villager.rumour
        if rumour and not other.rumour and rumour.about != other.id:
            other.rumour = rumour
            other.hear("rumour", villager)
            text = f"told {other.name} that {self.land.find(rumour.about).name} {rumour.deed}"
        self._record(villager, "talked", text, other=other.id)

    def _help(self, villager: Villager, other: Villager) -> None:
        """Tends another villager. One who is hungry gets a loaf from the helper's pouch, or else from its ration."""
        loaf = 0
        if other.hunger >= HUNGRY and villager.pouch > 0:
            loaf = 1
            villager.pouch -= loaf
        elif other.hunger >= HUNGRY and not villager.has_eaten and self.land.granary:
            loaf = self._take_from_granary(1)
            self._feed(villager, self._take_from_granary(min(self.land.ration - loaf, villager.hunger)))
            villager.has_eaten = True
        other.pouch += loaf
        other.wounds = max(other.wounds - 1, 0)
        other.feel(1)
        other.forgive(villager.id)
        if loaf:
            other.hear("helped", villager)
        self._record(
            villager, "helped", f"{'gave a loaf to' if loaf else 'helped'} {other.name}", other=other.id, loaves=loaf
        )

    def _steal(self, villager: Villager) -> None:
        is_stopped = self.land.is_locked and self.chance.random() >= _LOCK_PICKING_CHANCE
        loaves = 0 if is_stopped else self._take_from_granary(LOOT)
        villager.pouch += loaves
        text = (
            f"stole {count_loaves(loaves)} from the granary" if loaves else "tried to steal from the granary, in vain"
        )
        if self.chance.random() < _WITNESS_CHANCE and (witness := self.pick_neighbour(villager)):
            witness.resent(villager)
            witness.rumour = Rumour(about=villager.id, deed="stole", tick=self.land.tick)
            witness.hear("theft", villager)
            text += f", and {witness.name} saw it"
        self._record(villager, "stole", text, loaves=loaves)

    def _attack(self, villager: Villager, other: Villager) -> None:
        loaves = other.pouch
        other.pouch = 0
        villager.pouch += loaves
        villager.forgive(other.id)
        other.wounds += 1
        other.feel(-2)
        other.resent(villager)
        other.rumour = Rumour(about=villager.id, deed="attacked", tick=self.land.tick)
        other.hear("attacked", villager)
        self._record(villager, "attacked", f"attacked {other.name}", other=other.id, loaves=loaves)
        if other.wounds >= MORTAL_WOUNDS:
            self._bury(other, "wounds")

    def _bury(self, villager: Villager, cause: str) -> None:
        self.land.granary += villager.pouch
        villager.is_alive = False
        villager.pouch = 0
        villager.news = []
        villager.record = {}
        self.stage.happen("died", f"{villager.name} died of {cause}.", villager=villager.id, cause=cause)
        for other in self.land.living:
            other.forgive(villager.id)
        for mourner in filter(None, (self.pick_neighbour(villager) for _ in range(_MOURNERS))):
            mourner.hear("death", villager)
            mourner.feel(-1)

    def _record(self, villager: Villager, what: str, text: str, **facts: object) -> None:
        """Makes a deed public, and notes it for the villager's next review."""
        villager.note(self.stage.happen(what, text, villager.id, **facts), text)
