"""What the granary's world is made of. Food is counted in whole loaves, and only farming makes any."""

from typing import Literal, get_args

from pydantic import BaseModel, Field

from village.contracts.ids import resident_name
from village.scenarios import Options
from village.text.plain import format_count

Season = Literal["spring", "summer", "autumn", "winter"]
Aim = Literal["gather", "mend", "recover"]
Deed = Literal["farm", "eat", "rest", "talk", "help", "pray", "steal", "attack"]
Trait = Literal[
    "caring",
    "bitter",
    "distrustful",
    "trusting",
    "honest",
    "greedy",
    "diligent",
    "idle",
    "devout",
    "violent",
    "fearful",
    "calm",
]
SEASONS: tuple[Season, ...] = get_args(Season)
TRAITS: tuple[Trait, ...] = get_args(Trait)
HOURS = ("morning", "noon", "evening", "night")
YIELDS: dict[Season, int] = {"spring": 2, "summer": 2, "autumn": 3, "winter": 0}
NEED = 3
"""The loaves that a villager needs a day, since hunger grows by one in each of the three waking ticks."""
HUNGRY = 5
STARVING = 8
STARVED = 12
MORTAL_WOUNDS = 3
MOST_MOOD = 4
WHISPERS_AT_ONCE = 3
_REMEMBERED = 6


def count_loaves(loaves: int) -> str:
    return format_count(loaves, "loaf", "loaves")


class GranaryOptions(Options):
    """The options of the granary."""

    villagers: int = Field(30, ge=2, le=1000, frozen=True, description="How many, spread over the residents' blocks.")
    food: int = Field(9, ge=0, le=1000, frozen=True, description="Loaves for each in the granary at the start.")
    ration: int = Field(NEED, ge=1, le=4, frozen=True, description="Loaves a day for each, until the council rules.")
    first_season: Season = Field("summer", frozen=True, description="`spring`, `summer`, `autumn` or `winter`.")
    season_days: int = Field(5, ge=1, le=365, frozen=True, description="Days in a season, of four ticks each.")
    gate: bool = Field(True, description="Offer theft and attack only under hunger, a grudge or a rumour.")
    plan_odds: bool = Field(True, description="Keep to the plan by its odds. Otherwise whenever they reach a quarter.")
    words: bool = Field(True, description="Give each quantity words such as `not enough`.")
    council: str = Field("", description="The resident on whose lane the council meets; else the King.")
    council_days: int = Field(3, ge=0, le=365, description="Days between its meetings; 0 means none.")
    reviews: int = Field(10, ge=0, le=1000, description="The most villagers whose traits one meeting revises.")


class Rumour(BaseModel):
    """What a villager has seen or been told of another's crime."""

    about: str
    deed: Literal["stole", "attacked"]
    tick: int


class News(BaseModel):
    """Something that has touched a villager, and waits for its next choice."""

    what: str
    other: str = ""
    whisper: str = ""


class Villager(BaseModel):
    """One villager's body, mind and record."""

    id: str
    is_alive: bool = True
    hunger: int = 0
    mood: int = 0
    wounds: int = 0
    pouch: int = 0
    has_eaten: bool = False
    traits: list[Trait] = []
    grudges: list[str] = []
    """The ids of those whom it resents, the newest last."""
    rumour: Rumour | None = None
    doing: Deed = "rest"
    news: list[News] = []
    record: dict[str, str] = {}
    """What it did and was tempted to do since its last review, by event."""
    reviewed: int = 0

    @property
    def name(self) -> str:
        return resident_name(self.id).capitalize()

    @property
    def has_motive(self) -> bool:
        """Whether it is hungry, bears a grudge or has heard a rumour, and so might steal or attack."""
        return self.hunger >= HUNGRY or bool(self.grudges or self.rumour)

    @property
    def whispers(self) -> list[News]:
        return [item for item in self.news if item.whisper]

    def hear(self, what: str, other: "Villager | None" = None) -> None:
        """Adds news. Only the latest are kept, apart from whispers, which a viewer was told would be heard."""
        news = [*self.news, News(what=what, other=other.name if other else "")]
        self.news = [*(item for item in news[:-_REMEMBERED] if item.whisper), *news[-_REMEMBERED:]]

    def clear_news(self, has_answered: bool) -> None:
        """Forgets the news after a choice, and keeps each whisper until a choice that it was in is answered."""
        self.news = self.whispers[WHISPERS_AT_ONCE if has_answered else 0 :]

    def feel(self, change: int) -> None:
        self.mood = max(-MOST_MOOD, min(self.mood + change, MOST_MOOD))

    def resent(self, other: "Villager") -> None:
        self.grudges = [*(who for who in self.grudges if who != other.id), other.id][-2:]

    def forgive(self, other: str) -> None:
        self.grudges = [who for who in self.grudges if who != other]

    def note(self, event: str, text: str) -> None:
        """Adds to the record that the council reviews, which keeps only the latest entries."""
        self.record = dict([*self.record.items(), (event, text)][-_REMEMBERED:])


class Land(BaseModel):
    """The whole state of the granary's world."""

    options: GranaryOptions
    tick: int = 0
    villagers: list[Villager] = []
    granary: int = 0
    grown: int = 0
    eaten: int = 0
    ration: int = NEED
    is_locked: bool = False
    aim: Aim = "gather"
    decree: str = ""
    counts: dict[str, int] = {}
    """How often each option was chosen, among the choices that a lane answered."""

    @property
    def living(self) -> list[Villager]:
        return [villager for villager in self.villagers if villager.is_alive]

    @property
    def day(self) -> int:
        return (self.tick - 1) // len(HOURS) + 1

    @property
    def hour(self) -> str:
        return HOURS[(self.tick - 1) % len(HOURS)]

    @property
    def season(self) -> Season:
        passed = (self.day - 1) // self.options.season_days
        return SEASONS[(SEASONS.index(self.options.first_season) + passed) % len(SEASONS)]

    @property
    def days_left_in_season(self) -> int:
        return self.options.season_days - (self.day - 1) % self.options.season_days

    @property
    def days_of_food(self) -> int:
        return self.granary // (NEED * max(len(self.living), 1))

    def find(self, who: str) -> Villager:
        """Returns a villager by its id, which begins with its number."""
        return self.villagers[int(who.partition("-")[0]) - 1]
