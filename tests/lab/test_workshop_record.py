"""Builds and twins are on record like all else: they survive a crash, replay, and are exported."""

import asyncio
import copy
import json
from collections import Counter

import pytest

from tests.stage import answer, build, python, twin
from tests.support import IDLE, descendants, wait_until
from tests.workshop import COUNT_AGAIN, WORDS
from village.commons.schemas.tasks import NewCommission
from village.contracts.programs import Example
from village.core.errors import Unavailable
from village.lanes.scripted import Script
from village.runner.recording.recorder import InputRecorder

CASES = [Example(input=word, output=word[::-1]) for word in ("shown", "kestrel", "plover")]
DOUBLE = python("from programs import A1", "print(2 * int(A1(text)))")
FIRST_STEPS = ("/v1/texts", "/v1/artifacts/A1")
SHOUT = {"purpose": "Given a text, print it in capitals", "samples": ["ab", "c d"], "save_as": "shout.py"}
ROUNDS = [
    {"ada": WORDS},
    {"bo": twin("A1", COUNT_AGAIN)},
    {"bo": build("double.py", "twice the words", ["a b"], DOUBLE, uses=["A1"])},
    {"ada": build("back.py", "", [], python("print(text[::-1])"), task="T1")},
    {"ada": build("again.py", "the number of words", ["x y"], COUNT_AGAIN, python("print(text.upper())"))},
]


async def play(site):
    rounds = copy.deepcopy(ROUNDS)

    def decide(request):
        decisions = len(site.decisions(request["model"]))
        return answer(rounds[decisions - 1].get(request["model"], IDLE), request)

    site.lane.decide = decide
    site.settle(ada=Script(asides=[SHOUT]), bo=[]).set(VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=1)
    async with site.open() as village:
        await village.clients.commons.add_commission(NewCommission(title="Reverse", about="Backwards.", cases=CASES))
        await village.take_turns(len(ROUNDS), asyncio.Event())
        turns = await village.clients.runner.turns(limit=100)
        events = await village.clients.commons.events(kinds=["artifact.registered", "artifact.compared"])
    work_calls = [request for request in site.lane.requests if "format" not in request]
    assert [turn.outcome for turn in turns] == ["ok"] * 10
    assert (len(events), len(work_calls), len(site.lane.asides)) == (5, 5 + 1, 2)
    results = "".join(turn.result for turn in turns)
    assert all(part in results for part in ("A1 ran", "A1 is verified", "relies on A1", "passes all 3 cases", "A4 ran"))


@pytest.mark.thorough
async def test_a_failure_after_any_step_loses_and_doubles_nothing_and_replays(site, monkeypatch):
    """An action gets one step further each time that it is carried out, and fails before it has the answer."""
    take = InputRecorder.take
    steps_taken = Counter()
    failed = set()

    async def take_and_fail(recorder, source, ask, revive):
        found = await take(recorder, source, ask, revive)
        if source != "aside" and (steps_taken[recorder] or source.endswith(FIRST_STEPS)):
            steps_taken[recorder] += 1
            place = (sum("format" in request for request in site.lane.requests), steps_taken[recorder])
            if place not in failed:
                failed.add(place)
                raise Unavailable("The runner died here.")
        return found

    with monkeypatch.context() as patch:
        patch.setattr(InputRecorder, "take", take_and_fail)
        patch.setattr("village.runner.schedulers.base._FAULTS_BEFORE_GIVING_UP", 1000)
        await play(site)
    assert len(failed) > 25
    assert "It arrived at the same hash." in site.cli("replay").stdout


@pytest.mark.thorough
async def test_a_public_export_has_the_programs_and_their_cost_and_nothing_of_the_hidden_cases(site):
    await play(site)
    folder = site.folder / "dataset"
    site.cli("export", folder)
    tables = {path.stem: list(map(json.loads, path.read_text().splitlines())) for path in folder.glob("jsonl/*")}
    assert [(row["id"], row["basis"], row["relies_on"]) for row in tables["artifacts"]] == [
        ("A1", "twin", "[]"),
        ("A2", None, '["A1"]'),
        ("A3", "cases", "[]"),
        ("A4", None, "[]"),
    ]
    causes = {event["cause"] for event in tables["events"] if event["kind"].startswith("artifact.")}
    assert {f"turn:{row['turn']}" for row in tables["work_calls"]} == causes
    assert len(tables["work_calls"]) == 6 + 2, "the calls for files, and those for inputs and for a second idea"
    assert [word for word in ("kestrel", "lertsek") if word in str(tables)] == []
    (metrics,) = site.lines("metrics", "--by", "village", "--json")
    summary = json.loads((folder / "export.json").read_text())["programs"]
    assert summary == {name: metrics[name] for name in summary}
    assert (summary["programs_by_twin"], summary["programs_by_cases"], metrics["tasks_by_cases"]) == (1, 1, 1)


@pytest.mark.thorough
def test_a_village_that_is_killed_while_a_new_program_runs_finishes_that_build_once(site):
    slow = python("import subprocess", "subprocess.run(['sleep', '0.2104'])", "print(len(text.split()))")
    process = site.settle(ada=[dict(WORDS), slow]).start("run", "--no-observers")
    wait_until(lambda: descendants(lambda child: "0.2104" in child.cmdline(), process.pid))
    process.kill()
    process.wait()
    site.cli("run", "--turns", 1, "--no-observers")
    assert "A1 ran" in site.lines("turns")[0]["result"]
    assert [artifact["id"] for artifact in site.lines("artifacts", "--json")] == ["A1"]
    assert len(site.requests("ada")) - len(site.decisions("ada")) == 1
    site.cli("verify")
