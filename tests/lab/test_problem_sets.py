import asyncio
import re
import runpy
from collections import Counter
from pathlib import Path

import pytest

from village.core.errors import BadSettings, NotFound
from village.core.files import bundled
from village.lab.problems.drawing import draw_tasks
from village.lab.problems.sets import load_problem_set

LIST = """format = 1
[[problems]]
name = "double"
title = "Double"
about = "Read a number, and print its double."
defines = "A double is twice as much."
draw = "number"
solve = "double"
[[problems]]
name = "twice"
title = "Twice"
about = "Print the double of the double."
builds_on = ["double"]
cases = "twice.jsonl"
"""
REFERENCE = """
def number(random):
    print("noise", end="")
    return random.randint(1, 999)

def double(text):
    return 2 * int(text)
"""
# What each problem's words give for its own example.
LADDER = {
    "digit-sum": "19",
    "word-score": "6",
    "prime": "yes",
    "roman-value": "14",
    "roman-form": "XLIX",
    "run-code": "a3b1c2",
    "hail-steps": "8",
    "clock-minutes": "870",
    "divisor-sum": "16",
    "mirror": "xyz",
    "beats": "3",
    "check-digit": "2",
    "day-number": "61",
    "bracket-depth": "2",
    "digit-root": "2",
    "next-tidy": "18",
    "best-word": "to",
    "prime-gap": "6",
    "roman-sum": "XXIV",
    "squeeze": "a4b1 abc z3",
    "hail-champion": "9",
    "shift-length": "90",
    "rich-count": "3",
    "mirror-gap": "69",
    "metre": "1-3-1=5",
    "repair-code": "12342",
    "nights": "3",
    "factor-sum": "17",
    "matching-roots": "2 49",
    "roman-ranking": "XXIV VIII X IV",
    "timesheet": "forge 0:05\nmill 2:30",
    "poem-report": "1-3-1=5 oorn\n2-1-1=4 lg",
    "prime-words": "barley TO cab MILL",
    "roman-hail": "IX XIX",
    "code-audit": "505 12342 114",
    "busiest-inn": "oak V",
    "secret-line": "y1a4 xyz e3\n2",
    "divisor-walk": "7 8 8 6 4 3",
    "roman-brackets": "CLXVI 1",
    "rich-days": "12",
}


def write_set(folder, listing=LIST, reference=REFERENCE, encoding="utf-8"):
    (folder := folder / "my set").mkdir()
    cases = "".join(f'{{"input": {number}, "output": {4 * number}}}\n' for number in range(3))
    for name, text in (("problems.toml", listing), ("reference.py", reference), ("twice.jsonl", cases)):
        (folder / name).write_text(text, encoding, newline="\r\n" if encoding == "utf-8-sig" else None)
    return folder


def draw(typed, seed):
    return asyncio.run(draw_tasks(load_problem_set(str(typed), Path()), seed))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_operators_own_set_is_drawn_from_its_seed(tmp_path, encoding):
    folder = write_set(tmp_path, encoding=encoding)
    tasks = draw(folder, 1)
    assert tasks == draw(folder / "problems.toml", 1) != draw(folder, 2)
    assert len(tasks["double"].cases) == 20
    assert all(int(case.output) == 2 * int(case.input) for case in tasks["double"].cases)
    assert tasks["twice"].about == "Print the double of the double. A double is twice as much."
    assert [case.output for case in tasks["twice"].cases] == ["0", "4", "8"]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("draw =", "drw =", "problems[1].drw: there is no key 'drw'. Did you mean draw?"),
        ('solve = "double"', "", "problems[1]: give it a file of `cases`, or both"),
        ('"twice"', '"double"', "double is there twice"),
        ('["double"]', '["twice"]', "problems[2].builds_on: twice is no earlier problem"),
        ('solve = "double"', 'solve = "double"\nscorer = "s.py"', "needs both `scorer` and `known_good`"),
        ("twice.jsonl", "absent.jsonl", "absent.jsonl"),
        ("A double", "A double" * 300, "twice: with its definitions, its text may have 2000"),
        ('solve = "double"', 'solve = "triple"', "double: AttributeError: module 'reference' has no attribute"),
        ("2 * int(text)", "1 / 0", "double: ZeroDivisionError"),
        ("return 2 *", "2 *", "double: ValueError: a function returned nothing"),
        ("2 * int(text)", "7", "double: All cases have the output that is shown"),
        ("def double", "def def", "reference.py: SyntaxError"),
        ("2 * int(text)", f"open({__file__!r}).read()", "double: FileNotFoundError"),
    ],
)
def test_a_mistake_in_a_set_is_named(tmp_path, old, new, named):
    with pytest.raises(BadSettings) as caught:
        draw(write_set(tmp_path, LIST.replace(old, new, 1), REFERENCE.replace(old, new, 1)), 1)
    assert named in str(caught.value)


def test_the_set_in_the_manual_is_sound(tmp_path):
    listing, reference = re.findall(
        r"(?s)```(?:toml|python)\n(.*?)```", bundled("docs/guides/problem-sets.md").read_text()
    )
    assert len(draw(write_set(tmp_path, listing, reference), 1)["double"].cases) == 20


def test_an_unknown_set_names_the_shipped_ones():
    with pytest.raises(NotFound, match="bin-packing, ladder"):
        draw("lader", 1)


def test_the_ladder_does_what_its_words_say():
    tasks = draw("ladder", 1)
    assert {name: task.cases[0].output for name, task in tasks.items()} == LADDER
    assert {len(task.cases) for task in tasks.values()} == {20}


def test_each_later_problem_of_the_ladder_is_solved_with_those_that_it_builds_on():
    problems = load_problem_set("ladder", Path()).problems
    assert Counter(problem.tier for problem in problems) == {1: 14, 2: 14, 3: 12}
    by_name = {problem.name: problem for problem in problems}
    source = bundled("config/problems/ladder/reference.py").read_text()
    for problem in problems:
        body = source.partition(f"def {problem.solve}(")[2].partition("\ndef ")[0]
        assert bool(problem.builds_on) == (problem.tier > 1)
        assert all(by_name[name].solve in body for name in problem.builds_on), problem.name


@pytest.mark.thorough
def test_the_ladder_has_sound_cases_for_many_seeds():
    functions = runpy.run_path(bundled("config/problems/ladder/reference.py"))
    script = runpy.run_module("village.lab.problems.drawing_script")
    reference = type("reference", (), functions)
    for problem in load_problem_set("ladder", Path()).problems:
        for seed in range(100):
            assert len(set(script["draw_problem"](dict(problem), reference, {"seed": seed})["outputs"])) > 1


def test_a_set_is_posted_once_and_its_tasks_can_be_dropped(site):
    folder = write_set(site.folder)
    site.settle(ada=[])
    assert "T2 is open: Twice" in site.cli("tasks", "add", "--set", folder, "--to", "ada").stdout
    assert "T1 is dropped." in site.cli("tasks", "drop", "t1").stdout
    assert site.cli("tasks", "add", "--set", folder).stdout == "T3 is open: Double\nT2 was posted already: Twice\n"
    tasks = site.lines("tasks", "--json")
    assert [(task["state"], task["assignee"]) for task in tasks] == [
        ("dropped", "01-ada"),
        ("open", "01-ada"),
        ("open", None),
    ]
    assert "Give either" in site.cli("tasks", "add", "A title", "--set", folder, status=2).stderr
    site.cli("replay")
