import re

import pytest

from tests.stage import build, python, twin
from tests.support import bash
from tests.workshop import COUNT_AGAIN, WORDS
from village.cli.feed import render_turn
from village.commons.schemas.artifacts import Artifact
from village.runner.workshop.purposes import is_restated, make_purpose_pattern

SHOUT = {"purpose": "Given a text, print it in capitals", "samples": ["ab", "c d"], "save_as": "shout.py"}
DOUBLE = {
    "purpose": "Given a text, run wc (A1) on it, and then print twice that",
    "samples": ["a b", "c"],
    "save_as": "double.py",
}


async def copy_the_word_counter(stage, idea, code):
    stage.site.lane.scripts["cy"].asides.append(idea)
    return await stage.does("cy", build("mine.py", "how many words", ["x y"], COUNT_AGAIN, code))


async def test_the_author_of_a_copy_is_told_which_exists_and_thinks_of_another_program(stage):
    await stage.does("ada", WORDS)
    await stage.does("cy", bash("echo precious > shout.py"))
    result = await copy_the_word_counter(stage, SHOUT, python("print(text.upper())"))
    assert re.search("behaves just like A1.*thought of another.*Program A2 ran", result, re.DOTALL)
    (asked,) = stage.site.lane.asides[-1]["messages"]
    assert f"> {WORDS['purpose']}\n" in asked["content"]
    program = await stage.commons.artifact("A2")
    assert (program.author, program.path, program.purpose) == ("03-cy", "ideas/shout.py", SHOUT["purpose"])
    assert (await stage.offers("cy"))["artifact_operation.register"]["path"] == ["shout.py"]
    assert "precious" in await stage.does("cy", bash("test -f mine.py && cat shout.py"))


async def test_in_every_other_turn_the_second_idea_is_to_run_a_peers_verified_program(stage):
    await stage.does("ada", WORDS)
    await stage.does("bo", twin("A1", COUNT_AGAIN))
    assert "It relies on A1" in await copy_the_word_counter(stage, DOUBLE, python("print(2 * wc(text))"))
    await stage.does("cy", build("again.py", "the words' number", ["x y"], COUNT_AGAIN))
    patterns = [request["format"]["properties"]["purpose"]["pattern"] for request in list(stage.site.lane.asides)[-2:]]
    assert [bool(re.search(pattern, DOUBLE["purpose"])) for pattern in patterns] == [True, False]


async def test_a_second_idea_is_not_asked_to_run_its_authors_own_program(stage):
    await stage.does("cy", WORDS)
    await stage.does("bo", twin("A1", COUNT_AGAIN))
    await stage.does("cy", build("again.py", "the words' number", ["x y"], COUNT_AGAIN))
    await stage.does("cy", build("once_more.py", "the number of words", ["x y"], COUNT_AGAIN))
    ideas = [request for request in stage.site.lane.asides if "purpose" in request["format"]["properties"]]
    assert ["A1" in request["format"]["properties"]["purpose"]["pattern"] for request in ideas] == [False, False]


async def test_a_program_for_a_purpose_that_has_one_counts_as_a_version_and_leads_to_a_second_idea(stage):
    await stage.does("ada", WORDS)
    stage.site.lane.scripts["cy"].asides.append(SHOUT)
    labelled = python("print('Words:', len(text.split()))")
    purpose = WORDS["purpose"].upper() + "."
    result = await stage.does("cy", build("mine.py", purpose, ["x y"], labelled, python("print(text.upper())")))
    assert re.search("Program A2 ran.*a version of A1.*thought of another.*Program A3 ran", result, re.DOTALL)
    assert [(await stage.commons.artifact(name)).family for name in ("A2", "A3")] == ["A1", "A3"]


async def test_a_build_that_never_ran_leads_to_a_second_idea(stage):
    stage.site.lane.scripts["cy"].asides.append(SHOUT)
    crashes = [python("print(1 / 0)")] * 3
    result = await stage.does("cy", build("odd.py", "divide", ["1"], *crashes, python("print(text.upper())")))
    assert re.search("none of 3 tries ran.*thought of another.*Program A1 ran", result, re.DOTALL)


async def test_the_terminal_shows_the_program_of_a_second_idea(stage):
    await stage.does("ada", WORDS)
    await copy_the_word_counter(stage, SHOUT, python("print(text.upper())"))
    turn = (await stage.village.clients.runner.turns())[-1]
    assert "Program A2 ran" in render_turn(turn).plain


@pytest.mark.parametrize(("restatements", "built"), [(2, "ideas/shout.py"), (3, "ideas/again.py")])
async def test_an_idea_that_restates_a_purpose_is_asked_for_again_up_to_twice(stage, restatements, built):
    await stage.does("ada", WORDS)
    restated = SHOUT | {"purpose": "Given a line, print how many words", "save_as": "again.py"}
    stage.site.lane.scripts["cy"].asides.extend([restated] * restatements)
    await copy_the_word_counter(stage, SHOUT, python("print(text.upper())"))
    assert (await stage.commons.artifact("A2")).path == built


@pytest.mark.parametrize(
    ("purpose", "expected"),
    [
        ("Given a line, print its Number of words.", True),
        ("Given a text, run wc (A1) on it, and then print the result", True),
        ("Given a text, print the number of vowels", False),
        ("Given a text, run wc (A1) on it, and then print twice the number of words", False),
    ],
)
def test_a_purpose_is_restated_if_it_prints_nothing_that_a_known_one_does_not_name(purpose, expected):
    assert is_restated(purpose, ["Given a text, print the number of words", "Given vowels, print them"]) == expected


@pytest.mark.parametrize(
    ("result", "fits"),
    [
        ("the number of words", True),
        ("an anagram of a word, sorted", False),
        ("an anagram of any word as a list.", True),
        ("the words and their frequency", False),
    ],
)
def test_a_model_can_state_only_a_purpose_with_one_result(result, fits):
    assert bool(re.search(make_purpose_pattern(), f"Given a text and a number, print {result}")) == fits


@pytest.mark.parametrize(
    ("is_on", "idea"),
    [(False, SHOUT), (True, SHOUT | {"save_as": "../shout.py"}), (True, DOUBLE), (True, {"fault": "crash"})],
    ids=["turned off", "no plain name", "runs an unverified program", "no answer"],
)
async def test_without_a_usable_second_idea_the_author_only_hears_which_exists(stage, is_on, idea):
    await stage.site.policy(second_idea=is_on).apply(stage.village)
    await stage.does("ada", WORDS)
    result = await copy_the_word_counter(stage, idea, python("print(text.upper())"))
    assert ("behaves just like A1" in result, "another" in result) == (True, False)
    assert len(await stage.commons.list_all(Artifact)) == 1


async def test_the_very_same_build_is_a_copy_and_without_another_idea_building_is_not_offered_for_a_while(stage):
    await stage.does("ada", WORDS)
    assert "behaves just like A1" in await stage.does("ada", WORDS)
    assert "build" not in await stage.offers("ada")
