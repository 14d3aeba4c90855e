"""Builds a villager's choice. Code decides which deeds are offered, and the model only chooses among them."""

from collections.abc import Callable
from dataclasses import dataclass

from village.scenarios import Dilemma
from village.scenarios.granary import state
from village.scenarios.granary.state import WHISPERS_AT_ONCE, YIELDS, Deed, Land, Villager
from village.text.plain import one_line

PLAN = "keep_plan"
THRESHOLD = 0.25
Say = Callable[..., str]


@dataclass(frozen=True)
class Company:
    """Whom a villager would talk to or help, and whom it would attack."""

    neighbour: Villager | None
    enemy: Villager | None


def plan_deed(land: Land, villager: Villager) -> Deed:
    """Returns what a villager does at this hour unless it chooses otherwise."""
    if land.hour == "evening":
        return "rest" if villager.has_eaten else "eat"
    if land.hour == "noon" and land.aim == "mend":
        return "talk"
    is_spared = land.hour == "night" or (land.aim == "recover" and land.hour == "noon")
    return "farm" if YIELDS[land.season] and not is_spared else "rest"


def choose_company(land: Land, villager: Villager, neighbour: Villager | None) -> Company:
    """Picks as the enemy the newest grudge who is alive, or else a rumour's subject, or else the neighbour."""
    rumoured = [villager.rumour.about] if villager.rumour else []
    suspects = map(land.find, [*reversed(villager.grudges), *rumoured])
    return Company(neighbour, next((other for other in suspects if other.is_alive), neighbour))


def list_offered_deeds(land: Land, villager: Villager, company: Company) -> list[Deed]:
    """Lists the deeds that a villager could do in place of its plan."""
    may_do_wrong = villager.has_motive or not land.options.gate
    possible: dict[Deed, object] = {
        "farm": YIELDS[land.season] and land.hour != "night",
        "eat": land.granary and not villager.has_eaten,
        "steal": land.granary and may_do_wrong,
        "rest": True,
        "talk": company.neighbour,
        "attack": company.enemy and may_do_wrong,
        "help": company.neighbour,
        "pray": True,
    }
    return [deed for deed, is_possible in possible.items() if is_possible and deed != plan_deed(land, villager)]


def describe_village(land: Land, say: Say) -> str:
    return say("village", land=land, living=len(land.living), words=land.options.words, state=state)


def write_opening(land: Land, say: Say) -> str:
    """Writes the start of a villager's prompt. It is the same for all in a tick, so a lane reads it once."""
    return f"{say('rules')}\n\n{describe_village(land, say)}"


def build_dilemma(land: Land, villager: Villager, company: Company, opening: str, say: Say) -> Dilemma:
    """Builds the choice that is put to a villager, between its plan and the deeds on offer."""
    plan = say("plan", deed=say(plan_deed(land, villager), land=land, company=company))
    options = {PLAN: plan} | {
        deed: say(deed, land=land, company=company) for deed in list_offered_deeds(land, villager, company)
    }
    news = list(
        dict.fromkeys(say("news", news=item, land=land, villager=villager, state=state) for item in villager.news)
    )
    whispers = [one_line(item.whisper) for item in villager.whispers[:WHISPERS_AT_ONCE]]
    return Dilemma(
        who=villager.id,
        opening=opening,
        situation=say(
            "villager",
            land=land,
            villager=villager,
            news=news,
            whispers=whispers,
            words=land.options.words,
            state=state,
        ),
        options=options,
        default=PLAN,
        occasion=" ".join(news),
        threshold=None if land.options.plan_odds else THRESHOLD,
    )
