import asyncio

import pytest

from tests.runner.test_episodes import tokens
from tests.stage import staged
from tests.support import token_of
from village.commons.schemas.board import NewPost
from village.lanes.scripted import Script


def ask(question="How deep is the well?", **days):
    return {"action": "history_search", "question": question, **days}


async def say(stage, who, *messages, to="everyone"):
    commons = stage.commons.acting_as(token_of(stage.village, who))
    await asyncio.gather(*(commons.post(NewPost(to=to, message=message)) for message in messages))


async def settle_in(stage):
    for _ in range(9):
        await stage.turn("ada")


async def test_a_model_answers_from_what_the_resident_could_see_in_a_range_far_past_its_context(site):
    answer = {"posts": ["P2"], "answer": "It is 12 metres deep."}
    async with staged(
        site.settle(ada=Script(asides=[answer], context=2048), bo=[], cy=[]).policy(consolidation="never")
    ) as stage:
        await say(stage, "bo", "The well is 99 metres deep.")
        stage.wait(days=1)
        await say(stage, "bo", "The well is 12 metres deep.")
        await say(stage, "bo", "Secretly, the well is 7 metres deep.", to="cy")
        await say(stage, "cy", *(f"Chatter {number} on barley, sacks and how deep sleep is." for number in range(1050)))
        stage.wait(days=1)
        await say(stage, "bo", "The well is 55 metres deep.")
        await settle_in(stage)
        result = await stage.does("ada", ask(since="2030-01-08", until="2030-01-08"))
        assert result.startswith(
            "From 1051 posts, a model answers:\n> It is 12 metres deep.\nIt cites:\nP2, 2030-01-08"
        )
        (request,) = site.lane.asides
        assert tokens(request["messages"]) <= 2048 - 768
        assert [depth for depth in (99, 12, 7, 55) if f"is {depth} metres" in request["messages"][-1]["content"]] == [
            12
        ]
        assert "history_search" not in await stage.offers("ada")


@pytest.mark.parametrize(
    "answer",
    [
        {"posts": ["P1"], "answer": "It is 93 metres deep."},
        {"posts": ["P9"], "answer": "It is 12 metres deep."},
        {"posts": ["P2"], "answer": "It is 12 metres deep."},
        {"posts": ["P1"], "answer": "The King filled it with stones."},
        {"posts": ["P1"], "answer": "It is 2 metres deep."},
        {"posts": ["P1"], "answer": "It is not 12 metres deep."},
        {"fault": "crash"},
    ],
    ids=range(7),
)
async def test_an_answer_that_its_citations_do_not_bear_out_is_not_shown(site, answer):
    async with staged(site.settle(ada=Script(asides=[answer]), bo=[])) as stage:
        for message in ("The well is 12 metres deep.", "Barley is ripe."):
            await say(stage, "bo", message)
        await settle_in(stage)
        assert "Write one such as 2030-01-07" in await stage.is_refused("ada", ask(since="last week"))
        assert "no post on those days" in await stage.does("ada", ask(until="2029-12-31"))
        result = await stage.does("ada", ask())
        assert result.startswith("No answer could be checked against the posts. The closest of 2:\nP1")
