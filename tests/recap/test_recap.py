import asyncio
import json
from datetime import timedelta

import pytest

from tests.stage import MONDAY_NOON, artifact, build, python, staged, task, twin
from tests.support import IDLE, fault, post
from tests.workshop import COUNT_AGAIN, WORDS
from village.cli.filters import FilterOptions
from village.cli.inbox import list_messages
from village.cli.items import list_items
from village.cli.recap import lay_out, show_recap
from village.cli.records import print_events, print_turns
from village.commons.schemas.board import NewPost
from village.core.clock import stamp
from village.core.errors import NotFound
from village.recap.counting import count_recap
from village.recap.schemas import Recap, RecapEntry
from village.runner.schemas.events import LaneDown, LaneUp, VillageStarted, VillageStopped
from village.runner.schemas.usage import EARLIEST, LATEST, ResidentUsage
from village.sandbox.schemas.training import TrainingEnded

SECTIONS = ("messages", "built", "verified", "reused", "broke", "trainings", "interventions")


async def recap_of_day(stage, day):
    await stage.village.settle()
    since = MONDAY_NOON + timedelta(days=day)
    return await count_recap(stage.commons, stage.village.clients.runner, since, since + timedelta(days=1))


def told(entries):
    return [(entry.id, entry.who, entry.label) for entry in entries]


@pytest.mark.thorough
async def test_each_day_has_its_own_work_and_cost(stage):
    await stage.does("ada", WORDS)
    stage.wait(days=1)
    await stage.does("bo", twin("A1", COUNT_AGAIN), artifact("adopt", artifact="A1"))
    stars = python("from programs import A1", "print('*' * int(A1(text)))")
    await stage.does("cy", build("stars.py", "a star for each word", ["a b", "c"], stars, uses=["A1"]))
    first, second = [await recap_of_day(stage, day) for day in (0, 1)]
    assert (told(first.built), first.verified, first.reused) == ([("A1", "01-ada", "program")], [], [])
    assert told(second.built) == [("A2", "03-cy", "program")]
    assert told(second.verified) == [("A1", "01-ada", "artifact by twin")]
    assert "02-bo checked" in second.verified[0].text
    assert told(second.reused) == [("A1", "03-cy", "relied on"), ("A1", "02-bo", "adopted")]
    assert {usage.resident: usage.turns for usage in second.cost} == {"02-bo": 2, "03-cy": 1}
    runner = stage.village.clients.runner
    calls = [made.call for made in (*await runner.turns(resident="ada"), *await runner.asides(resident="ada"))]
    assert len(calls) > 1
    assert [usage.prompt_tokens for usage in first.cost] == [sum(call.prompt_tokens for call in calls)]


async def test_what_broke_is_named_and_a_crash_is_seen_across_midnight(stage):
    record = stage.village.runner.roster.record_event
    await record(VillageStarted(way="embedded"), "runner")
    stage.wait(days=1)
    for event in (VillageStarted(way="embedded"), VillageStopped(), VillageStarted(way="embedded")):
        await record(event, "runner")
    for event in (LaneDown(lane="far", failure="unreachable"), LaneUp(lane="far")):
        await record(event, "environment")
    failed = [await stage.turn("ada", {"action": "fly"}) for _ in range(2)]
    recap = await recap_of_day(stage, 1)
    broke = {entry.label: entry for entry in recap.broke}
    assert sorted(entry.label for entry in recap.broke) == ["crash", "lane down", "turn failed"]
    assert broke["lane down"].text == "far, unreachable, came back"
    assert (broke["turn failed"].id, broke["turn failed"].count) == (f"turn {failed[-1].id}", 2)
    assert (await recap_of_day(stage, 0)).broke == []


async def test_a_training_is_told_by_its_end_and_a_failed_one_also_broke(village):
    failed = TrainingEnded(training="N1", state="failed", reason="out of memory", artifact=None)
    finished = TrainingEnded(training="N2", state="finished", reason=None, artifact="A1")
    for event in (failed, finished):
        await village.runner.roster.record_event(event, "02-bo")
    await village.settle()
    recap = await count_recap(village.clients.commons, village.clients.runner, EARLIEST, LATEST)
    assert told(recap.trainings) == [("N2", "02-bo", "finished"), ("N1", "02-bo", "failed")]
    assert [(entry.id, entry.text) for entry in recap.broke] == [("N1", "out of memory")]


async def test_a_resident_named_operator_is_never_taken_for_the_operator(site):
    async with staged(site.settle(ada=[], operator=[])) as stage:
        stage.wait(days=1)
        await stage.does("02-operator", post("The disk is odd.", to="operator"), post("Good day, all."))
        await stage.does("ada", post("Only for my peer.", to="02-operator"))
        await stage.commons.post(NewPost(to="ada", message="Carry on."))
        recap = await recap_of_day(stage, 1)
    assert told(recap.messages) == [("post 1", "02-operator", "wrote")]
    assert [(entry.who, entry.text) for entry in recap.interventions] == [("operator", "01-ada, Carry on.")]


@pytest.mark.parametrize("height", [24, 50])
def test_a_busy_day_fits_the_screen_and_residents_text_stays_one_inert_line(height):
    at = stamp(MONDAY_NOON)
    text = "[red]a\nBroke: nothing\x1b[2J\u2028b"
    entries = [RecapEntry(id=f"A{n}", at=at, who=f"0{n % 9}-r", label="program", text=text) for n in range(300)]
    cost = [ResidentUsage(resident=f"0{n}-r", turns=1000) for n in range(9)]
    recap = Recap(since=at, until=at, cost=cost, **dict.fromkeys(SECTIONS, entries))
    lines = [line.plain for line in lay_out(recap, at, height)]
    assert len(lines) == height
    assert sum(": 300 (" in line for line in lines) == len(SECTIONS)
    assert sum(" A0" in line for line in lines) == len(SECTIONS)
    assert any(line.endswith("[red]a Broke: nothing b") for line in lines)
    assert all(line.isprintable() for line in lines)


@pytest.fixture
def three_days(site):
    """Three rounds, a day apart on the logical clock."""
    chore = task("create", title="Sweep the mill", criterion="no dust")
    ada = [post("First.", to="operator"), chore, IDLE]
    operator = [IDLE, fault("server_error"), post("Third.\x1b[2J", to="operator")]
    site.set(VILLAGE_SCHEDULER="rounds", VILLAGE_CYCLE_SECONDS=86400).settle(ada=ada, operator=operator)
    asyncio.run(site.run(3))
    return site


@pytest.mark.thorough
def test_under_rounds_times_count_back_from_the_villages_clock(three_days, capsys):
    env = three_days.env

    def printed(show, *arguments):
        capsys.readouterr()
        show(env, *arguments)
        return capsys.readouterr().out

    def rows(show, *arguments):
        return [json.loads(line) for line in printed(show, *arguments).splitlines()]

    events = rows(print_events, FilterOptions(), False)
    screen = printed(show_recap, FilterOptions(), False)
    assert "To you: 1 (02-operator 1)" in screen
    assert "Cost: 4 turns" in screen
    assert rows(print_events, FilterOptions(), False) == events

    middle = FilterOptions("36h", "12h", "ada")
    expected = [event for event in events if event["actor"] == "01-ada" and event["at"].startswith("2000-01-03")]
    assert rows(print_events, middle, False) == expected != []
    assert [(turn["resident"], turn["round"]) for turn in rows(print_turns, middle)] == [("01-ada", 2)]
    assert [item["id"] for item in rows(list_items, "task", middle, True)] == ["T1"]
    for options in (FilterOptions(since="12h"), FilterOptions(resident="02-operator")):
        assert printed(list_items, "task", options, False) == "No task matches.\n"
    assert [message["message"] for message in rows(list_messages, FilterOptions(until="1h"), True)] == ["First."]
    assert printed(list_messages, FilterOptions(resident="02-operator"), False).endswith("\n> Third.\n")

    list_messages(env, FilterOptions(resident="operator"), True)
    said = capsys.readouterr()
    assert (said.out, "--resident 02-operator" in said.err) == ("", True)
    with pytest.raises(NotFound, match="The residents: 01-ada, 02-operator"):
        print_events(env, FilterOptions(resident="eve"), False)


@pytest.mark.thorough
async def test_the_commands_work_on_a_running_village_and_change_nothing(stage):
    await stage.does("ada", post("Are you there?", to="operator"))
    for _ in range(6):
        await stage.turn("bo", {"action": "fly"})
    before = await stage.events()

    async def printed(*arguments, status=0):
        done = await asyncio.to_thread(stage.site.cli, *arguments, status=status)
        return done.stderr if status else done.stdout

    assert "post 1 01-ada, wrote: Are you there?" in await printed("recap")
    assert "> Are you there?" in await printed("inbox", "messages", "--since", "2h", "--resident", "ada")
    assert "02-bo" in await printed("findings", "--since", "2h", "--resident", "bo")
    assert await printed("findings", "--resident", "cy") == "No finding matches.\n"
    assert "--out takes one artifact's id" in await printed("artifacts", "--out", "x", status=2)
    assert await stage.events() == before
