import asyncio
import re

import pytest

from tests.stage import Writes, artifact, branches, build, python, staged, twin
from tests.support import bash, fault
from tests.workshop import COUNT, COUNT_AGAIN, WORDS, work_calls
from village.commons.schemas.artifacts import Artifact
from village.runner.workshop.writer import extract_file


async def share_the_word_counter(stage):
    await stage.does("ada", WORDS)
    assert "A1 is verified" in await stage.does("bo", twin("A1", COUNT_AGAIN))


async def test_one_turn_leads_from_an_idea_to_a_program_with_its_real_outputs(stage):
    assert '> "a b c" gives "3"\n> "one" gives "1"' in await stage.does("ada", WORDS)
    program = await stage.commons.artifact("A1")
    assert (program.form, program.state, program.basis, program.path) == ("program", "unverified", None, "wc.py")
    assert [(example.input, example.output) for example in program.examples] == [("a b c", "3"), ("one", "1")]
    assert "> 2" in await stage.does("ada", bash("echo x y | python3 wc.py"))
    ((call,),) = work_calls(stage, "ada")
    assert "how many words it has" in call["content"]
    assert "AI Village" not in call["content"]
    assert "sys.stdin" not in str(stage.site.requests("ada")[-1]["messages"])
    (aside,) = await stage.village.clients.runner.asides(0)
    assert (aside.call.purpose, aside.reply, aside.call.reply_tokens > 0) == ("build", COUNT, True)
    assert stage.village.runner.roster.find("ada").memory_calls == 0


async def test_a_crash_is_tried_afresh_and_shown_only_once(stage):
    crash = python("print(1 / 0)")
    assert "A1 ran" in await stage.does("ada", Writes(WORDS, crash, crash, COUNT))
    assert ["ZeroDivisionError" in call[0]["content"] for call in work_calls(stage, "ada")] == [False, True, False]
    result = await stage.does("ada", build("wc.py", "divide", ["4"], crash))
    assert "none of 3 tries ran" in result
    assert "ZeroDivisionError" in result
    assert len(work_calls(stage, "ada")) == 6
    assert len(await stage.commons.list_all(Artifact)) == 1
    assert "split" in await stage.does("ada", bash("cat wc.py"))


@pytest.mark.thorough
async def test_a_program_that_never_ends_or_floods_costs_only_its_turn(site):
    async with staged(site.settle(ada=[]).policy(check_seconds=6)) as stage:
        endless = python("while True: pass")
        flood = python("while True: print('x' * 1000)")
        killer = python("import os", "os.kill(os.getppid(), 9)")
        assert "took too long" in await stage.does("ada", build("a.py", "wait", ["1"], flood, killer, endless))
        assert await stage.commons.list_all(Artifact) == []


async def test_a_lane_that_fails_in_a_work_call_leaves_nothing(stage):
    turn = await stage.turn("ada", Writes(WORDS, fault("crash")))
    assert (turn.outcome, "did not answer" in turn.result) == ("interrupted", True)
    assert "A1 ran" in await stage.does("ada", WORDS)


async def test_a_shell_script_and_a_text_are_written_the_same_way(stage):
    assert '"ab" gives "AB"' in await stage.does("ada", build("bin/up.sh", "shout", ["ab"], "```sh\ntr a-z A-Z\n```"))
    text = "# Notes\n```sh\nls\n```\nThe end."
    assert "saved as text" in await stage.does("ada", build("~/notes.md", "notes", [], f"```md\n{text}\n```"))
    assert "> ```\n> The end." in await stage.does("ada", bash("cat notes.md"))
    assert [item.path for item in await stage.commons.list_all(Artifact)] == ["bin/up.sh"]


async def test_a_file_of_its_own_is_shown_to_the_call_that_rewrites_it(stage):
    await stage.does("ada", bash("echo 'prnt(5)' > five.py; chmod +x five.py"))
    await stage.does("ada", build("five.py", "print 5", [""], "```python\nprint(5)\n```"))
    assert "prnt(5)" in work_calls(stage, "ada")[0][0]["content"]
    assert "> print(5)" in await stage.does("ada", bash("test -x five.py && cat five.py"))


async def test_what_cannot_be_built_is_refused_before_the_lane_is_asked(stage):
    await stage.does("ada", WORDS, bash("mkdir d.py; ln -s /commons link; seq 9000 > long.py"))
    for fields, reason in [
        ({"path": "../x.py"}, "outside your home"),
        ({"path": "/commons/x.py"}, "outside your home"),
        ({"path": "link/x.py"}, "through a link"),
        ({"path": "d.py"}, "no short text file"),
        ({"path": "long.py"}, "no short text file"),
        ({"purpose": " "}, "needs a purpose"),
        ({"parent": "A9"}, "no artifact"),
        ({"uses": ["A1"]}, "only verified programs"),
        ({"task": "T9"}, "no task"),
    ]:
        assert reason in await stage.is_refused("ada", WORDS | {"purpose": "another"} | fields)
    assert len(work_calls(stage, "ada")) == 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("print(42)", "the same for every input"),
        ("print(text.strip())", "only prints its input"),
        ("print(__import__('os').urandom(8).hex())", "something else each time"),
    ],
)
async def test_a_program_that_ignores_or_echoes_its_input_is_no_result(stage, line, reason):
    assert reason in await stage.does("ada", Writes(WORDS, python(line)))
    assert await stage.commons.list_all(Artifact) == []


async def test_a_copy_is_no_result_and_its_author_is_told_of_the_original(stage):
    await stage.does("ada", WORDS)
    copy = build("n.py", "tally tokens", ["p q", "r s t u"], COUNT_AGAIN)
    assert "behaves just like A1" in await stage.does("bo", copy)
    assert "behaves just like A1" in await stage.does("cy", Writes(copy | {"parent": "A1"}, COUNT_AGAIN))
    hyphens = python("print(len(text.replace('-', ' ').split()))")
    assert "A2 ran" in await stage.does("ada", build("wc.py", "split at hyphens", ["a-b"], hyphens, parent="A1"))
    assert "len(text.split())" in work_calls(stage, "ada")[-1][0]["content"]
    improved = await stage.commons.artifact("A2")
    assert (improved.parent, improved.family, improved.relies_on) == ("A1", "A1", [])


@pytest.mark.thorough
async def test_programs_that_differ_only_in_a_constant_are_of_one_family(stage):
    await stage.does("ada", build("double.py", "double", ["4"], python("n = int(text)", "print(n * 2)")))
    await stage.does("bo", build("triple.py", "triple", ["4"], python("x = int(text)  # read", "print(x * 3)")))
    await stage.does("cy", build("add.py", "add two", ["4"], python("n = int(text)", "print(n + 2)")))
    assert [program.family for program in await stage.commons.list_all(Artifact)] == ["A1", "A1", "A3"]


async def test_programs_that_differ_only_in_how_they_turn_down_an_unfit_input_are_copies(stage):
    silent = python("if text.strip().isdigit(): print(int(text) ** 3)")
    await stage.does("ada", build("cube.py", "cube a number", ["2", "10"], silent))
    polite = python("print(int(text) ** 3 if text.strip().isdigit() else 'Invalid input')")
    assert "behaves just like A1" in await stage.does("bo", build("cube.py", "cube a number", ["2", "3"], polite))


async def test_a_verified_program_can_be_called_from_every_home_and_stays_as_it_is(stage):
    await stage.does("ada", WORDS)
    assert "no verified program A1" in await stage.does("cy", bash("echo a | village-run A1"))
    await stage.does("bo", twin("A1", COUNT_AGAIN))
    await stage.does("ada", bash("echo 'print(0)' > wc.py"), artifact("retire", artifact="A1", reason="old"))
    overwrite = "echo 'print(0)' > /etc/village/python/verified/A1.py"
    imported = 'python3 -c \'from programs import A1; print(A1("a b") + "!")\''
    result = await stage.does("cy", bash(f"{overwrite}; echo a b c d | village-run A1; {imported}"))
    assert "Read-only file system" in result
    assert result.endswith("> 4\n> 2!")


async def test_only_a_program_whose_stand_in_changes_the_output_is_relied_on(stage):
    await share_the_word_counter(stage)
    imported = "from programs import A1"
    for path, lines, relies_on in [
        ("longest.py", [imported, "print(max(text.splitlines(), key=lambda line: int(A1(line))))"], ["A1"]),
        ("unused.py", [imported, "print(text.upper())"], []),
        ("dropped.py", [imported, "assert A1('a b') == '2'", "int(A1(text))", "print(text[::-1])"], []),
    ]:
        await stage.does("cy", build(path, path, ["a\nb c"], python(*lines), uses=["A1"]))
        (program,) = await stage.commons.newest(Artifact, 1)
        assert (program.path, program.uses, program.relies_on) == (path, ["A1"], relies_on)
    question = work_calls(stage, "cy")[0][0]["content"]
    assert '> wc("a b c") == 3 |' in question
    assert "\nfrom programs import A1\ndef wc(value): return int(A1(value))\n" in question


@pytest.mark.thorough
async def test_the_function_that_a_work_call_was_shown_is_added_if_the_code_leaves_it_out(stage):
    await share_the_word_counter(stage)
    await stage.does("cy", build("more.py", "run wc (A1) and add one", ["a b"], python("print(wc(text) + 1)")))
    (program,) = await stage.commons.newest(Artifact, 1)
    assert (program.examples[0].output, program.relies_on) == ("3", ["A1"])


@pytest.mark.thorough
async def test_a_program_that_is_needed_only_through_another_is_not_relied_on(stage):
    await share_the_word_counter(stage)
    stars = "```bash\nseq $(village-run A1) | sed 's/.*/*/'\n```"
    await stage.does("bo", build("stars.sh", "a star for each word", ["a b"], stars))
    assert "A2 is verified" in await stage.does("cy", twin("A2", stars))
    await stage.does("ada", artifact("retire", artifact="A1", reason="old"))
    row = python("from programs import A1, A2", "print(A2(text).replace('\\n', '-'))")
    await stage.does("cy", build("row.py", "stars in a row", ["a b"], row, uses=["A2"]))
    assert [program.relies_on for program in await stage.commons.list_all(Artifact)] == [[], ["A1"], ["A2"]]


@pytest.mark.thorough
async def test_a_resident_is_shown_programs_and_can_build_on_those_that_it_saw(stage):
    await share_the_word_counter(stage)
    for name, code in (("A2", python("print(text.upper())")), ("A3", python("print(text[::-1])"))):
        await stage.sees("cy")
        assert "and then print" not in str(stage.site.requests("cy")[-1]["format"])
        await stage.does("ada", build(f"{name}.py", "change a text", ["ab c"], code))
        await stage.does("bo", twin(name, code))
    line = '> A1 wc.py | read a text and print how many words it has | "a b c" gives "3"'
    assert line in await stage.opening("cy")
    schema = stage.site.requests("cy")[-1]["format"]["anyOf"]
    (fields,) = [branch["properties"] for branch in schema if "and then print" in str(branch)]
    assert list(fields) == sorted(fields) == ["action", "purpose", "samples", "save_as"]
    purpose = "Given a text, run wc (A1) on it, and then print the result twice."
    assert re.search(fields["purpose"]["pattern"], purpose)
    assert not re.search(fields["purpose"]["pattern"], purpose.replace("A1", "A2"))
    assert "artifact_operation.verify" not in branches(stage.site.requests("cy")[-1])
    as_a_model_writes = {"action": "build", "purpose": purpose, "samples": ["a b"], "save_as": "d.py"}
    turn = await stage.turn("cy", Writes(as_a_model_writes, python("import programs", "print(programs.A1(text) * 2)")))
    assert turn.action == {"action": "build", "purpose": purpose, "inputs": ["a b"], "path": "d.py"}
    assert "def wc(value)" in work_calls(stage, "cy")[-1][0]["content"]
    assert "relies on A1" in turn.result


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("Here it is:\r\n```Python\r\nprint(1)\r\n```\r\nRun it:\n```bash\npython3 a.py\n```", "print(1)\n"),
        ("```text\nan input\n```\n```py\nprint(1)\n```", "print(1)\n"),
        ("```\nprint(1)```", "print(1)\n"),
        ("~~~python\nprint(1)\n~~~", "print(1)\n"),
        ("```python\nprint('```')\n```", "print('```')\n"),
        ("print(1)", "print(1)\n"),
        ("```python\nprint(", None),
        ("```python\n```", None),
        ("", None),
    ],
)
def test_the_code_is_found_however_it_is_fenced(reply, code):
    assert extract_file(reply, "python") == code


def test_code_that_is_cut_off_and_has_no_fence_is_not_taken():
    assert extract_file("print(1)", "python", is_whole=False) is None


async def test_a_program_or_a_twin_that_never_prints_is_written_afresh(stage):
    silent = python("def count(): print(len(text.split()))")
    await stage.does("ada", build("wc.py", "count words", ["a b"], silent, COUNT_AGAIN))
    assert "is verified" in await stage.does("bo", twin("A1", silent, COUNT_AGAIN))


async def test_of_two_like_programs_that_are_built_at_the_same_time_one_is_a_copy(stage):
    await stage.does("cy", build("shout.py", "print it in capitals", ["ab"], python("print(text.upper())")))
    slow_on_the_example_of_a1 = "import time; time.sleep(text == 'ab')"
    first = build("wc.py", "count words", ["a b"], python(slow_on_the_example_of_a1, "print(len(text.split()))"))
    second = build("n.py", "how many", ["x y"], python(slow_on_the_example_of_a1, "print(len(list(text.split())))"))
    results = await asyncio.gather(stage.does("ada", first), stage.does("bo", second))
    assert sorted("behaves just like A2" in result for result in results) == [False, True]
