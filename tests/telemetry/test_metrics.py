import asyncio
import csv
import io
import json
import shutil
from datetime import timedelta

import pytest

from tests.stage import MONDAY_NOON, artifact, staged
from tests.support import IDLE, bash, calc, fault, note, post
from tests.watching import watching
from village.embedded.observers import open_telemetry
from village.lanes.scripted import Script


def picked(row, names):
    return tuple(getattr(row, name) for name in names.split())


async def test_results_talk_and_cost_are_counted_for_who_made_them(watched):
    await watched.live_a_day()
    ada, bo, cy = await watched.metrics()
    results = "artifacts_registered artifacts_verified artifacts_adopted tasks_created tasks_asserted tasks_verified"
    assert [picked(row, results) for row in (ada, bo, cy)] == [
        (1, 1, 1, 0, 0, 0),
        (0, 0, 0, 0, 1, 1),
        (1, 1, 1, 1, 0, 0),
    ]
    assert [row.talks_to for row in (ada, bo, cy)] == [{"everyone": 1, "02-bo": 1}, {"01-ada": 1}, {"everyone": 1}]
    (village,) = await watched.metrics(by="village")
    calls = [turn.call for turn in await watched.stage.village.clients.runner.turns()]
    assert (village.turns, village.verified_results) == (len(calls), 3)
    assert village.tokens_per_verified == round(sum(call.prompt_tokens + call.reply_tokens for call in calls) / 3, 1)
    assert village.lane_seconds == round(sum(call.seconds for call in calls), 3)


async def test_decisions_and_work_are_counted(watched):
    replies = [
        calc("1 + 1"),
        calc("1 + 1"),
        fault("cut_off"),
        fault("crash"),
        IDLE,
        bash("true"),
        bash("ls"),
        bash("true"),
    ]
    for reply in replies:
        await watched.stage.turn("ada", reply)
    (ada,) = await watched.metrics()
    assert picked(ada, "turns lane_errors valid valid_share refused new_work repeated_work") == (
        8,
        1,
        6,
        0.8571,
        1,
        3,
        1,
    )
    assert ada.actions == {"execute_bash": 3, "calc_operation.calc": 1, "idle": 1}
    assert (ada.tokens_per_verified, ada.topic_spread) == (None, None)


async def test_topics_spread(watched):
    await watched.stage.does(
        "ada", *map(post, ["The disk is full.", "A full disk again.", "Sorting words.", "Sort the words."])
    )
    await watched.stage.does("bo", *map(post, ["The disk is full.", "Is that disk still full?"]))
    assert [picked(row, "topics topic_spread") for row in await watched.metrics()] == [(2, 2.0), (1, 1.0)]


async def test_periods_and_models_are_kept_apart_and_a_verdict_counts_for_the_making(watched):
    stage = watched.stage
    await stage.does("ada", bash("echo hi > a"), artifact("register", path="a", check="grep hi a"))
    stage.wait(days=8)
    stage.site.lane.scripts["large"] = Script()
    await watched.set(OLLAMA_AGENT_1_MODEL="large", OLLAMA_AGENT_1_NAME="ada")
    await stage.does("ada", post("Hello."))
    for name in ("bo", "cy"):
        await stage.does(name, artifact("verify", artifact="A1"))
    rows = [picked(row, "period model turns artifacts_verified") for row in await watched.metrics(period="week")]
    assert rows[:2] == [("2030-01-07", "ada", 2, 1), ("2030-01-14", "large", 1, 0)]
    assert [row.model for row in await watched.metrics(by="model")] == ["ada", "bo", "cy", "large"]
    middle = MONDAY_NOON + timedelta(days=8)
    assert [(await watched.metrics(by="village", **{end: middle}))[0].turns for end in ("until", "since")] == [2, 3]


async def test_two_readers_count_nothing_twice_and_memory_work_is_paid_for(watched):
    stage, village = watched.stage, watched.stage.village
    await stage.does("ada", *(calc(f"{n} + 1") for n in range(9)), post("Barley is ripe."))
    await stage.does("ada", {"action": "memory_consolidate"}, IDLE)
    await village.settle()
    async with open_telemetry(village.configuration.layout, village.clients) as other:
        await asyncio.gather(other.client.read_next_page(), watched.observers.client.read_next_page())
    calls = [record.call for record in (*await village.clients.runner.turns(), *await village.clients.runner.asides())]
    (ada,) = await watched.metrics()
    assert (len(calls), ada.turns, ada.prompt_tokens) == (13, 12, sum(call.prompt_tokens for call in calls))


async def test_tallies_of_another_journal_are_dropped(site):
    for turns in (3, 1):
        async with staged(site.settle(ada=[])) as stage, watching(stage) as watched:
            await stage.does("ada", *(note(f"Note {turns} {n}.") for n in range(turns)))
            assert [row.turns for row in await watched.metrics()] == [turns]
        for path in site.root.iterdir():
            if path.name != "telemetry":
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.thorough
async def test_the_commands_work_on_a_stopped_village_and_a_formula_stays_text(site):
    site.lane.scripts["=1+1"] = Script(replies=[post("Hello.")] * 5)
    await site.settle(ada=[]).block(1, model="=1+1").run(5)
    (row,) = csv.DictReader(io.StringIO(site.cli("metrics", "--csv").stdout))
    assert (row["resident"], row["model"], row["refused"]) == ("01-ada", "'=1+1", "4")
    assert json.loads(row["actions"]) == {"board_message": 1}
    assert "board_message 1" in site.cli("metrics").stdout
    site.block(1, name="adalberta")
    await site.run(1)
    assert site.cli("metrics").stdout.count("01-adalberta") == 7  # once in each table, and never broken in two
    assert "OLLAMA_AGENT_1_TEMPERATURE" in site.cli("findings").stdout
    assert "--since takes a local time" in site.cli("metrics", "--since", "lately", status=1).stderr
