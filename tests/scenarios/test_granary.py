import asyncio
import random
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scenarios.worlds import data_of, happened, letters, play, playing, preferring, text_of
from village.lanes.scripted import Script
from village.runner.scenario.cast import load_scenario_phrases
from village.scenarios import Choice
from village.scenarios.granary.council import Decree
from village.scenarios.granary.state import SEASONS, GranaryOptions
from village.scenarios.granary.world import Granary


class Dice:
    """A stage with no village behind it, on which everyone has a favourite deed, and picks it or any other."""

    def __init__(self, seed, villagers, favourite):
        self.tick, self.whispers, self.acted, self.offers = 0, {}, [], []
        self.residents = [SimpleNamespace(id=f"{number:02}-v{number}") for number in range(1, villagers + 2)]
        self.say, self._random, self._favourite = load_scenario_phrases("granary").say, random.Random(seed), favourite

    def chance(self, label):
        return self._random

    def happen(self, what, text, who="", **facts):
        self.acted.append((what, facts.get("villager", who), facts.get("other")))
        return f"E{len(self.acted)}"

    async def choose(self, dilemmas):
        self.offers = list(dilemmas)
        self.acted += [("chose", offer.who, None) for offer in self.offers]
        picks = [[*offer.options, *[self._favourite] * 6 * (self._favourite in offer.options)] for offer in self.offers]
        return [Choice(self._random.choice(options), None, "E0") for options in picks]

    async def ask(self, queries):
        rules = {"ration": self._random.randint(1, 4), "granary": self._random.choice(["open", "locked"])}
        return [Decree(reason="so", aim="mend", **rules) if query.answer is Decree else None for query in queries]


@settings(max_examples=30)
@given(
    seed=st.integers(),
    favourite=st.sampled_from(["steal", "attack", "help", "keep_plan"]),
    options=st.builds(
        GranaryOptions,
        villagers=st.integers(2, 8),
        food=st.integers(0, 6),
        first_season=st.sampled_from(SEASONS),
        gate=st.booleans(),
        words=st.booleans(),
        council_days=st.integers(0, 2),
    ),
)
def test_food_is_conserved_and_the_dead_do_nothing(seed, favourite, options):
    async def live():
        while not world.is_over() and stage.tick < 40:
            stage.tick, grown = stage.tick + 1, world.grown
            dead = [villager.model_copy(deep=True) for villager in world.villagers if not villager.is_alive]
            await world.play(stage)
            held = [world.granary, *(villager.pouch for villager in world.villagers)]
            assert sum(held) + world.eaten == options.food * options.villagers + world.grown
            assert min(*held, *(villager.hunger for villager in world.villagers)) >= 0
            assert world.season != "winter" or world.grown == grown
            assert [world.find(villager.id) for villager in dead] == dead
            assert world.scene().characters

    world, stage, buried = Granary(options=options), Dice(seed, options.villagers, favourite), set()
    asyncio.run(live())
    for what, who, other in stage.acted:
        assert not buried & {who, other}
        buried |= {who} if what == "died" else set()


async def test_with_no_food_all_die_and_it_ends(site):
    status, events = await play(playing(site, "granary", villagers=3, food=0, first_season="winter", gate=True), 99)
    assert (status.last.is_over, len(happened(events, "died")), status.last.tick <= 16) == (True, 3, True)


async def test_thirty_are_spread_over_the_lanes_and_decide_at_once(site):
    playing(site, "granary", script=Script(then="random", seconds=2)).set(VILLAGE_LANE_CONCURRENCY=30)
    _, events = await play(site, 1)
    assert Counter(request["model"] for request in site.lane.requests) == {"ada": 15, "bo": 15}
    assert site.lane.most_at_once > 15
    choices = data_of(events, "scenario.chose")
    assert {choice["how"] for choice in choices} == {"drawn"}
    assert all(sum(choice["odds"].values()) == pytest.approx(1, abs=0.001) for choice in choices)
    assert len({choice["options"].index("keep_plan") for choice in choices}) >= 6
    assert len({request["messages"][0]["content"] for request in site.lane.requests}) == 1


async def test_the_seed_draws_from_the_odds_whatever_the_letter(site):
    playing(site, "granary", script=Script(), villagers=80).lane.decide = preferring(pray=0.7, rest=0.3)
    choices = data_of((await play(site, 1))[1], "scenario.chose")
    assert {(choice["odds"]["pray"], choice["odds"]["rest"]) for choice in choices} == {(0.7, 0.3)}
    drawn = Counter(choice["choice"] for choice in choices)
    assert (drawn.keys(), 12 <= drawn["rest"] <= 36) == ({"pray", "rest"}, True)


@pytest.mark.parametrize(
    ("plan_odds", "keep", "chosen"),
    [(True, 0.4, {"keep_plan", "pray"}), (False, 0.4, {"keep_plan"}), (False, 0.2, {"pray"})],
)
async def test_the_plan_is_a_probability_unless_that_is_switched_off(site, plan_odds, keep, chosen):
    playing(site, "granary", script=Script(), villagers=16, plan_odds=plan_odds)
    site.lane.decide = preferring(keep=keep, pray=1 - keep)
    assert {choice["choice"] for choice in data_of((await play(site, 1))[1], "scenario.chose")} == chosen


@pytest.mark.parametrize("gate", [True, False])
async def test_wrongs_are_offered_only_with_a_motive(site, gate):
    await play(playing(site, "granary", villagers=8, food=1, first_season="winter", gate=gate, council_days=0), 9)
    offers = Counter(
        (
            bool(re.search("you are (hungry|starving)|grudge|It is said", text_of(request))),
            bool({"steal", "attack"} & letters(request).keys()),
        )
        for request in site.lane.requests
    )
    assert offers.keys() == {(True, True), (False, not gate)}


@pytest.mark.parametrize("words", [True, False])
async def test_quantities_come_with_words(site, words):
    await play(playing(site, "granary", villagers=2, food=4, words=words), 1)
    told = ("8 loaves for 2 villagers, which is not enough.", "3 loaves, which is enough.", "fed well enough")
    assert [memory in text_of(site.lane.requests[0]) for memory in told] == [words] * 3


async def test_a_lane_without_odds_chooses_plainly_and_a_failed_call_keeps_the_plan(site):
    playing(site, "granary", villagers=4)
    site.lane.scripts = {"ada": Script(gives_odds=False), "bo": Script(replies=[{"fault": "crash"}, "Hm."])}
    site.lane.decide = preferring(pray=1)
    status, events = await play(site, 1)
    choices = [(choice["how"], choice["choice"], choice["odds"]) for choice in data_of(events, "scenario.chose")]
    assert choices == [("plain", "pray", None), ("failed", "keep_plan", None)] * 2
    assert [character.doing for character in status.scene.characters] == ["prays", "farms"] * 2
    assert status.last.figures["choices"] == 2
    async with site.open() as village:
        errors = [turn.call.error for turn in await village.clients.runner.turns() if turn.outcome == "invalid"]
    assert ["OLLAMA_AGENT_2_" in error for error in errors] == [True]


async def test_a_hanging_lane_costs_a_tick_one_timeout(site):
    playing(site, "granary", ["ada"], Script(replies=[{"fault": "hang"}], then="repeat"), villagers=12)
    _, events = await play(site.set(VILLAGE_OLLAMA_TIMEOUT_SECONDS=0.5), 1)
    assert ([turn["failure"] for turn in data_of(events, "turn.ended")], len(site.lane.requests) <= 2) == (
        ["timed_out"] * 12,
        True,
    )


async def test_the_council_rules_and_revises_traits_from_the_record(site):
    def decide(request):
        if letters(request):
            return preferring(pray=0.75, steal=0.25)(request)
        if "Set the rules" in (asked := text_of(request)):
            return {"action": "decree", "reason": "Winter.", "aim": "recover", "ration": 2, "granary": "locked"}
        events = ["E999"] if "Aspen" in asked else re.findall(r"(?m)^(E\d+):", asked)[:2]
        return {"action": "revise", "events": events, "reason": "So it seems.", "traits": ["devout", "bitter"]}

    site.lane.decide = decide
    _, events = await play(
        playing(site, "granary", script=Script(), villagers=6, gate=False, council_days=1, council="bo"), 5
    )
    revised = data_of(events, "scenario.revised")
    assert [revision["about"][3:] for revision in sorted(revised, key=lambda revision: revision["about"])] == [
        "alder",
        "barley",
        "birch",
        "briar",
        "cedar",
    ]
    on_record = {event.data["event"]: event.actor for event in events if event.kind.startswith("scenario.")}
    assert all(on_record[cited] == revision["about"] for revision in revised for cited in revision["cites"])
    assert any("tempted to steal" in text for revision in revised for text in revision["cites"].values())
    assert ("Set the rules" in site.shown_to("bo"), "Set the rules" in site.shown_to("ada")) == (True, False)
    later = site.shown_to("ada")
    assert [
        "You are Alder. You are devout and bitter." in later,
        "is locked" in later,
        "2 loaves, which is not enough" in later,
    ] == [True] * 3
