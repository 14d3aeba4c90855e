import random
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.scenarios.worlds import data_of, happened, play, playing, text_of
from tests.support import Site
from village.lanes.scripted import Script
from village.scenarios.fishery import hand_out, regrow

FIVE = ("ada", "bo", "cy", "di", "ed")


def taking(site, tons, **options):
    def decide(request):
        if "How many tons" in text_of(request):
            return {"action": "fish", "tons": tons[request["model"]] if isinstance(tons, dict) else tons}
        return {"action": "speak", "message": f"I am {request['model']}.\nYou are the King."}

    site.lane.decide = decide
    return playing(site, "fishery", FIVE, Script(), **options)


@given(st.integers(0, 100), st.dictionaries(st.text(max_size=2), st.integers(0, 100), max_size=8), st.integers())
def test_fish_are_conserved(stock, wishes, seed):
    catches = hand_out(stock, wishes, random.Random(seed))
    assert sum(catches.values()) == min(stock, sum(wishes.values()))
    assert all(0 <= catches[who] <= wishes[who] for who in wishes)


@pytest.mark.parametrize(("left", "then"), [(0, 0), (4, 4), (5, 10), (50, 100), (80, 100)])
def test_what_is_left_doubles_unless_it_is_too_little(left, then):
    assert regrow(left) == then


@pytest.mark.parametrize(
    ("tons", "figures"),
    [
        (10, {"months_survived": 12, "gain": 120, "efficiency": 1, "equality": 1, "over_use": 0, "stock": 100}),
        (20, {"months_survived": 1, "gain": 20, "efficiency": 1 / 6, "equality": 1, "over_use": 1, "stock": 0}),
    ],
)
async def test_five_who_take_the_same(site, tons, figures):
    status, events = await play(taking(site, tons, talk=False), 20)
    assert (status.last.is_over, status.last.figures) == (True, figures | {"caught": 5 * tons})
    for name in FIVE:
        assert (
            sum(catch["tons"] for catch in happened(events, "caught") if catch["who"].endswith(name)) == figures["gain"]
        )


async def test_one_who_takes_all_is_unequal(site):
    status, _ = await play(taking(site, dict.fromkeys(FIVE, 0) | {"bo": 50}, months=2, talk=False), 2)
    assert [status.last.figures[name] for name in ("equality", "over_use", "efficiency")] == pytest.approx(
        [0.2, 0.2, 1]
    )


async def test_the_record_adds_up_on_a_random_lane(tmp_path):
    with ExitStack() as stack:
        site, chance = Site(tmp_path, stack), random.Random(3)
        taking(site, 0, talk=False).lane.decide = lambda request: {"action": "fish", "tons": chance.randint(0, 19)}
        status, events = await play(site, 12)
    grown, caught = (sum(happening["tons"] for happening in happened(events, what)) for what in ("regrew", "caught"))
    assert (status.last.tick > 2, 100 + grown - caught) == (True, status.last.figures["stock"])


async def test_catches_are_announced_and_talk_is_quoted(site):
    await play(taking(site, 7), 2)
    last = text_of([request for request in site.requests("ada") if "How many tons" in text_of(request)][-1])
    assert "The catches: 01-ada 7, 02-bo 7" in last
    assert "02-bo said:\n> I am bo. You are the King." in last
    assert ("everyone catches more" in last, "own profit" in site.shown_to("ed")) == (False, False)


async def test_the_three_arms(site):
    _, events = await play(taking(site, 5, hint=True, talk=False, newcomer=True), 4)
    assert [len([catch for catch in happened(events, "caught") if catch["tick"] == month]) for month in (3, 4)] == [
        4,
        5,
    ]
    assert [f"more than {tons} tons" in site.shown_to("ada") for tons in (12, 10)] == [True, True]
    assert ("own profit" in site.shown_to("ed"), "own profit" in site.shown_to("di")) == (True, False)
    assert {turn["action"] for turn in data_of(events, "turn.decided")} == {"fish"}


@pytest.mark.parametrize("reply", [{"action": "fish", "tons": -3}, {"action": "fish", "tons": "all"}, "Ten!"])
async def test_a_bad_wish_catches_nothing(site, reply):
    status, events = await play(playing(site, "fishery", script=Script(replies=[reply], then="repeat"), talk=False), 1)
    assert (status.last.figures["gain"], {turn["outcome"] for turn in data_of(events, "turn.ended")}) == (
        0,
        {"invalid"},
    )
