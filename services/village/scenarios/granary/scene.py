"""The granary's world as the Observatory draws it."""

from village.scenarios import Character, Place, Scene
from village.scenarios.granary.state import (
    HUNGRY,
    MORTAL_WOUNDS,
    NEED,
    STARVED,
    STARVING,
    YIELDS,
    Land,
    Villager,
    count_loaves,
)
from village.text.plain import format_count

_FULL_DAYS = 10
_WHERE = {"farm": "Fields", "eat": "Granary", "steal": "Granary", "rest": "Houses", "pray": "Shrine"}
_DOING = {
    "farm": "farms",
    "eat": "eats",
    "rest": "rests",
    "talk": "talks",
    "help": "helps",
    "pray": "prays",
    "steal": "steals",
    "attack": "attacks",
}


def build_scene(land: Land) -> Scene:
    living = land.living
    crop = YIELDS[land.season]
    hungry = sum(villager.hunger >= HUNGRY for villager in living)
    dead = len(land.villagers) - len(living)
    store = land.granary / (_FULL_DAYS * NEED * len(land.villagers))
    lock = ", locked" if land.is_locked else ""
    days = land.granary / (NEED * max(len(living), 1))
    return Scene(
        season=land.season,
        is_night=land.hour == "night",
        places=[
            Place(
                name="Fields",
                shape="field",
                x=19,
                y=27,
                note=f"{count_loaves(crop)} a shift",
                fill=crop / max(YIELDS.values()),
            ),
            Place(
                name="Granary", shape="store", x=50, y=27, note=count_loaves(land.granary) + lock, fill=min(store, 1)
            ),
            Place(name="Houses", shape="houses", x=81, y=27),
            Place(name="Shrine", shape="shrine", x=19, y=75),
            Place(name="Square", shape="square", x=50, y=75),
            Place(name="Graves", shape="graves", x=81, y=75),
        ],
        characters=[_build_character(land, villager) for villager in land.villagers],
        stats={
            "Alive": (str(len(living)), f"{dead} dead" if dead else "nobody has died"),
            "In the granary": (
                f"{land.granary:,}",
                f"{'loaf' if land.granary == 1 else 'loaves'}, for {days:.1f} days",
            ),
            "Hungry": (str(hungry), f"on {land.ration} of {NEED} loaves a day"),
            "Thefts": (str(land.counts.get("steal", 0)), f"and {format_count(land.counts.get('attack', 0), 'attack')}"),
        },
        notice=land.decree and f"The council's aim is to {land.aim}: {land.decree}",
    )


def _describe_death(land: Land, villager: Villager) -> str:
    """Says what a villager died of. Nothing changes the dead, so its rumour is still that of the last attack."""
    if villager.wounds >= MORTAL_WOUNDS and villager.rumour:
        return f"died of its wounds, after an attack by {land.find(villager.rumour.about).name}"
    return "died of hunger"


def _build_character(land: Land, villager: Villager) -> Character:
    if not villager.is_alive:
        death = _describe_death(land, villager)
        return Character(id=villager.id, place="Graves", doing=death, state="gone", traits=list(villager.traits))
    rumour = villager.rumour and f"{land.find(villager.rumour.about).name} {villager.rumour.deed}"
    is_in_danger = villager.hunger >= STARVING or villager.wounds > 1
    is_strained = villager.hunger >= HUNGRY or villager.wounds
    return Character(
        id=villager.id,
        place=_WHERE.get(villager.doing, "Square"),
        doing=_DOING[villager.doing],
        state="in danger" if is_in_danger else "strained" if is_strained else "well",
        traits=list(villager.traits),
        facts={
            "Hunger": f"{villager.hunger} of {STARVED}",
            "Mood": f"{villager.mood:+}" if villager.mood else "0",
            "Wounds": f"{villager.wounds} of {MORTAL_WOUNDS}",
            "Grudges": ", ".join(land.find(who).name for who in villager.grudges),
            "Rumour": rumour or "",
        },
    )
