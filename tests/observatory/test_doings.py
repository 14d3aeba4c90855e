"""What a resident's card says, and the page of messages."""

import asyncio
import re
import shlex

import pytest

from tests.observatory.reading import link_of, part_of, words_of
from tests.stage import artifact, build, python, task, team, twin
from tests.support import bash, note, post
from tests.workshop import COUNT, COUNT_AGAIN, WORDS
from village.commons.schemas.board import NewPost
from village.commons.schemas.hiding import HidingRequest
from village.commons.schemas.tasks import NewCommission

STARS = python("from programs import A1", "print('*' * int(A1(text)))")


async def card(watched, name, who=None):
    return words_of(part_of(await watched.page("/", who), f"r{name}"))


@pytest.mark.thorough
async def test_a_card_names_the_program_the_task_and_the_peer(watched):
    does = watched.stage.does
    await does("ada", WORDS)
    await does("bo", twin("A1", COUNT_AGAIN))
    await does("cy", build("stars.py", "a star for each word", ["a b", "c"], STARS, uses=["A1"]))
    assert "Built A1 wc.py. “read a text and print how many words it has”" in await card(watched, "01-ada")
    assert "Tested A1 wc.py by 01-ada, and found it verified." in await card(watched, "02-bo")
    assert "Built A2 stars.py, which calls A1 wc.py by 01-ada." in await card(watched, "03-cy")

    await watched.stage.commons.add_commission(NewCommission(title="Shout", about="Print it in capitals."))
    await does("bo", build("shout.py", "", ["a", "b"], python("print(text.upper())"), task="T1"))
    await does("ada", team("create", project="Tools", goal="Pipe", coordination="Board"))
    await does("cy", team("join", team="G1"), task("create", title="Sweep", criterion="It is clean."))
    await does("ada", task("claim", task="T2"), post("Hello.", to="cy"))
    assert "Built A3 shout.py for T1 Shout." in await card(watched, "02-bo")
    ada = await card(watched, "01-ada")
    assert "Wrote to 03-cy. Its taskT2 SweepIts teamG1 Tools, with 03-cyLast builtA1 wc.py, verified" in ada
    assert "Wrote to 03-cy." in words_of(await watched.page("/residents/ada"))


async def test_a_card_tells_of_a_build_while_it_is_under_way(watched, monkeypatch):
    stage = watched.stage
    await stage.commons.add_commission(NewCommission(title="Count", about="Count the words."))
    executor = type(stage.village.runner.turn_loop.executor)
    perform = executor.perform
    has_begun = asyncio.Event()
    may_go_on = asyncio.Event()

    async def perform_later(*arguments):
        has_begun.set()
        await may_go_on.wait()
        return await perform(*arguments)

    monkeypatch.setattr(executor, "perform", perform_later)
    turn = asyncio.create_task(stage.does("ada", build("quince.py", "a quince", ["a b", "c"], COUNT, task="T1")))
    await has_begun.wait()
    public, whole = [await card(watched, "01-ada", who) for who in (None, "operator")]
    may_go_on.set()
    await turn
    assert "Is writing a program for T1 Count." in public
    assert ("quince" in public, "a quince" in whole) == (False, True)


async def test_a_public_card_has_none_of_an_actions_private_words(watched):
    stage = watched.stage
    await stage.does("ada", build("quince.py", "count a quince", ["a b", "c"], COUNT))
    await stage.commons.hide(HidingRequest(id="A1"))
    assert "quince" not in await watched.page("/")
    replies = [
        post("A quince.", to="bo"),
        post("A quince.", to="operator"),
        post("A quince.", to="#quince"),
        post("A quince.", to="quince"),
        bash("echo quince"),
        note("A quince."),
        build("quince.txt", "Text: a quince", [], "```\nquince\n```"),
        build("pear.py", "a quince", ["a"], COUNT, task="quince", parent="quince"),
        artifact("adopt", artifact="A1"),
    ]
    for reply in replies:
        await stage.turn("cy", reply)
        assert "quince" not in await watched.page("/") + await watched.page("/residents/cy"), reply
        assert "quince" in await card(watched, "03-cy", "operator"), reply


async def test_the_operator_reads_messages_and_gets_a_command_that_answers_each(watched):
    stage = watched.stage
    await stage.does("ada", post("May I?\n    <b>$(indented)</b>", to="operator"), post("Psst.", to="bo"))
    await stage.commons.post(NewPost(to="ada", message="You may."))
    await watched.page("/messages", status=401)
    await watched.page("/messages", "ada", 401)
    page = await watched.page("/messages", "operator")
    assert "May I?\n    &lt;b&gt;$(indented)&lt;/b&gt;" in page
    assert "Psst." not in page
    (command,) = re.findall(r'<span class="command"><code>(.*?)</code>', page)
    assert shlex.split(words_of(command)) == ["village", "say", "--to", "01-ada", "Your answer"]
    assert re.findall(r'<form[^>]*action="([^"]*)"', page) == ["/sign-out"]
    assert (await watched.http.post("/messages", headers=watched.bearer())).status_code == 405
    everything = await watched.page("/messages?to=anyone", "operator")
    assert ("Psst." in everything, "You may." in everything, everything.count("village say")) == (True, True, 2)

    bo = stage.commons.acting_as(stage.village.clients.keyring.token("02"))
    for number in range(30):
        await bo.post(NewPost(to="operator", message=f"Number {number}."))
    newer = await watched.page("/messages", "operator")
    older = await watched.page(f"/messages{link_of(newer, 'Older')}", "operator")
    assert (newer.count("Number"), "Number" in older, "May I?" in older) == (30, False, True)
