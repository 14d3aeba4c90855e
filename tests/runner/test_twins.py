from collections import Counter

import pytest

from tests.stage import Writes, build, python, twin
from tests.support import bash
from tests.workshop import COUNT, COUNT_AGAIN, WORDS, work_calls
from village.runner.workshop.used_programs import describe_uses

SPACES = python("print(text.count(' ') + 1)  # secret_marker")
FRESH = {"inputs": ["two  spaces", "p q r s", "x", "u v"]}


def choose(stage, name, answer):
    stage.site.lane.scripts[name].asides.append(answer)


async def test_verifying_is_named_no_more_often_than_any_everyday_action(stage):
    await stage.does("ada", build("wc.py", "count the words", ["a b c", "one"], SPACES))
    await stage.sees("bo")
    cues = [(await stage.sees("bo")).rpartition("(")[2].split(", ")[:-1] for _ in range(21)]
    named = Counter(name for cue in cues for name in cue)
    assert named.pop("artifact_operation.verify") == 7
    assert list(named.values()) == [8] * 7


async def test_a_twin_is_written_blind_and_verifies_on_inputs_that_the_author_never_saw(stage):
    await stage.does("ada", build("wc.py", "count the words", ["a b c", "one"], SPACES))
    hyphens = python("print(len(text.replace('-', ' ').split()))  # secret_marker")
    await stage.does("ada", build("wc.py", "split at hyphens too", ["a-b", "c d e"], hyphens, parent="A1"))
    choose(stage, "bo", {"inputs": ["a-b", "x-y z", "p", "q r", "k-l-m-n"]})
    again = python("import re", "print(len(re.findall(r'[^\\s-]+', text)))")
    assert "A2 is verified: your twin agrees with it on 4 new inputs" in await stage.does("bo", twin("A2", again))
    (((call,),)) = work_calls(stage, "bo")
    assert all(part in call["content"] for part in ("count the words", "split at hyphens too", '"a-b" gives'))
    assert "c d e" not in call["content"]
    assert "secret_marker" not in str([stage.site.requests("bo"), stage.site.lane.asides])
    program = await stage.commons.artifact("A2")
    assert (program.state, program.basis, program.verdicts) == ("verified", "twin", {"02-bo": "verified"})
    assert "findall" in program.twins[0].source
    assert "no artifact" in await stage.is_refused("cy", twin("A3", again))


@pytest.mark.parametrize(
    ("third", "state"),
    [(COUNT, "refuted"), (SPACES, "verified"), (python("print(3)"), "disputed")],
    ids=["twin", "author", "neither"],
)
async def test_a_difference_is_a_dispute_until_a_third_twin_takes_a_side(stage, third, state):
    await stage.does("ada", Writes(WORDS, SPACES))
    choose(stage, "bo", FRESH)
    difference = '> On "two  spaces" it prints "3", and '
    assert f'{difference}the twin prints "2"' in await stage.does("bo", twin("A1", COUNT_AGAIN))
    assert f'{difference}a peer\'s twin prints "2"' in await stage.sees("ada")
    assert "a peer must verify" in await stage.is_refused("ada", twin("A1", SPACES))
    assert "a third resident" in await stage.is_refused("bo", twin("A1", SPACES))
    assert (await stage.offers("cy"))["artifact_operation.verify"] == {"artifact": ["A1"]}
    assert f"A1 is {state}" in await stage.does("cy", twin("A1", third))
    assert (await stage.commons.artifact("A1")).basis == ("twin" if state == "verified" else None)


async def test_a_program_that_knows_only_its_samples_is_disputed_though_the_lane_chooses_no_inputs(stage):
    await stage.does("ada", Writes(WORDS, python("print({'a b c': 3, 'one': 1}.get(text, 0))")))
    assert "A1 is disputed" in await stage.does("bo", twin("A1", COUNT))


async def test_a_program_that_fails_where_its_twin_runs_is_disputed(stage):
    await stage.does("ada", Writes(WORDS, python("assert 'x' not in text", "print(len(text.split()))")))
    choose(stage, "bo", FRESH)
    assert 'On "x" it fails, and the twin prints "1"' in await stage.does("bo", twin("A1", COUNT))


@pytest.mark.parametrize(
    "code",
    [
        python("print(len(text.split()))", "sys.exit(1)"),
        python("from programs import A1", "print(A1(text))"),
        python("print({'a b c': 3, 'one': 1}[text])"),
    ],
)
@pytest.mark.thorough
async def test_a_twin_that_does_not_run_by_itself_on_new_inputs_gives_no_verdict(stage, code):
    await stage.does("ada", WORDS)
    await stage.does("cy", twin("A1", COUNT_AGAIN))
    assert "no verdict" in await stage.is_refused("bo", twin("A1", code))
    assert (await stage.commons.artifact("A1")).verdicts == {"03-cy": "verified"}


async def test_outputs_that_are_all_alike_verify_nothing(stage):
    password = python("print('yes' if text == 'sesame' else 'no')")
    await stage.does("ada", build("door.py", "say whether it is the password", ["sesame", "rye"], password))
    choose(stage, "bo", FRESH)
    assert "no verdict" in await stage.is_refused("bo", twin("A1", password))


@pytest.mark.thorough
async def test_a_program_that_is_disputed_later_stays_available(stage):
    await stage.does("ada", Writes(WORDS, SPACES))
    await stage.does("bo", twin("A1", SPACES))
    choose(stage, "cy", FRESH)
    assert "A1 is disputed" in await stage.does("cy", twin("A1", COUNT))
    assert "> 2" in await stage.does("cy", bash("printf 'a b' | village-run A1"))
    assert "A1 is refuted" in await stage.does("bo", twin("A1", COUNT))
    mended = await stage.does("ada", build("wc.py", "count words", ["a b"], COUNT, parent="A1"))
    assert '> "two  spaces" gives "2"' in mended


async def test_a_twin_is_not_written_again_to_fit_the_authors_example(stage):
    one_too_many = python("print(len(text.split()) + 1)")
    await stage.does("ada", build("wc.py", WORDS["purpose"], WORDS["inputs"], one_too_many))
    assert "A1 is disputed" in await stage.does("bo", twin("A1", COUNT_AGAIN, one_too_many))


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("True", "False")])
async def test_a_program_that_answers_a_question_is_called_as_a_truth_value(stage, yes, no):
    is_long = python(f"print('{yes}' if len(text) > 4 else '{no}')")
    await stage.does("ada", build("is_long.py", "whether a word is long", ["barley", "oak"], is_long))
    (used,) = describe_uses([await stage.commons.artifact("A1")])
    assert (used.definition, used.sample_result) == (f'def is_long(value): return A1(value) == "{yes}"', "True")


async def test_a_build_is_shown_what_a_used_program_returns(stage):
    shout = python("print(text.upper())")
    await stage.does("ada", build("shout.py", "the text in capitals", ["ab", "c"], shout))
    await stage.does("bo", twin("A1", shout))
    await stage.does("cy", build("twice.py", "that twice", ["a"], python("print(2 * shout(text))"), uses=["A1"]))
    assert '> shout("ab") == "AB" |' in work_calls(stage, "cy")[0][0]["content"]


async def test_code_finds_an_input_with_another_answer_when_the_chosen_ones_all_give_the_same(stage):
    weekend = python("import datetime", "print(datetime.date.fromisoformat(text).weekday() > 4)")
    await stage.does(
        "ada", build("weekend.py", "whether a date is at a weekend", ["2023-10-01", "2023-10-02"], weekend)
    )
    choose(stage, "bo", {"inputs": ["2023-10-03", "2023-10-10", "2023-10-11", "2023-10-12"]})
    assert "A1 is verified" in await stage.does("bo", twin("A1", weekend))
