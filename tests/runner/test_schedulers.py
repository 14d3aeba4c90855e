import asyncio
from contextlib import ExitStack
from itertools import groupby

import pytest

from tests.support import IDLE, Site, bash, calc, caller, eventually, fault, note, of, post, remember, search
from village.lanes.scripted import Script
from village.runner.schedulers.free import FreeScheduler

STORY = {
    "ada": [bash("echo a >> /commons/log"), post("hi"), remember("a fact", "shared"), "junk", note("plan"), IDLE],
    "bo": [bash("echo b >> /commons/log"), post("psst", to="cy"), remember("mine"), search("fact"), fault("crash")],
    "cy": [bash("echo c >> /commons/log"), bash("cat /commons/log"), calc("1/0"), search("fact"), post("bye")],
}


async def play(folder, seed, slow=None, runs=(12,)):
    folder.mkdir()
    with ExitStack() as stack:
        site = Site(folder, stack).set(VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=seed, VILLAGE_LANE_CONCURRENCY=3)
        site.settle(
            **{
                name: Script(replies=replies, then="random", seconds=0.03 * (name == slow))
                for name, replies in STORY.items()
            }
        )
        for count in runs:
            turns = await site.run(count)
        return turns, await site.events()


@pytest.mark.thorough
async def test_one_seed_and_one_script_give_one_journal_whatever_the_timing(tmp_path):
    _, first = await play(tmp_path / "first", seed=7, slow="ada")
    _, second = await play(tmp_path / "second", seed=7, slow="cy")
    _, other = await play(tmp_path / "other", seed=8)
    assert first == second
    assert {"board.posted", "memory.saved", "job.ended", "note.written"} <= {event.kind for event in first}
    assert [event.actor for event in first] != [event.actor for event in other]


@pytest.mark.thorough
async def test_a_run_in_two_parts_takes_the_same_turns(tmp_path):
    whole, _ = await play(tmp_path / "whole", seed=3)
    parts, _ = await play(tmp_path / "parts", seed=3, runs=(5, 7))
    assert [turn.model_dump(exclude={"call"}) for turn in whole] == [
        turn.model_dump(exclude={"call"}) for turn in parts
    ]
    assert (whole[-1].round, whole[-1].at) == (12, "2000-01-01T00:12:00.000Z")


async def test_in_a_round_all_decide_before_any_acts_and_no_command_outlives_it(site):
    site.settle(ada=[post("from ada"), bash("sleep 600")], bo=[post("from bo")]).set(VILLAGE_SCHEDULER="rounds")
    turns = await site.policy(rounds_command_seconds=0.2).run(2)
    assert ["> from " in turn.observation for turn in turns] == [False, False, True, True]
    assert "timed out" in of(turns, "ada")[1].result


async def test_residents_on_one_endpoint_take_turns_in_a_row_and_one_at_a_time(site):
    await site.settle(**{name: Script(seconds=0.03) for name in ("ada", "bo", "cy")}).policy(turns_in_a_row=4).run(12)
    runs = [len(list(run)) for _, run in groupby(request["model"] for request in site.lane.requests)]
    assert site.lane.most_at_once == 1
    assert runs.count(4) >= 6


async def test_the_limit_per_endpoint_can_be_raised(site):
    site.settle(**{name: Script(seconds=0.3) for name in ("ada", "bo", "cy")}).set(VILLAGE_LANE_CONCURRENCY=2)
    await site.run(3)
    assert site.lane.most_at_once == 2


async def test_only_a_direct_message_wakes_a_resident_and_only_so_often(site):
    site.settle(ada=[], bo=[]).set(VILLAGE_CYCLE_SECONDS=3600).policy(wake_gap_seconds=3600)
    async with site.running() as village:

        async def turns_after(to):
            await caller(village, "commons", "ada").post("/v1/board", json={"to": to, "message": f"to {to}"})
            await asyncio.sleep(1)
            return len(site.requests("bo"))

        await eventually(lambda: site.requests("bo"))
        assert await turns_after("everyone") == 1
        await turns_after("bo")
        await eventually(lambda: "> to bo" in site.shown_to("bo"))
        assert await turns_after("02-bo") == 2


async def test_a_slow_command_becomes_a_job_whose_end_wakes_its_owner(site):
    site.settle(ada=[bash("sleep 1; echo finished")]).set(VILLAGE_CYCLE_SECONDS=3600).policy(foreground_seconds=0.1)
    async with site.running():
        await eventually(lambda: len(site.requests("ada")) == 2)
    news = site.requests("ada")[1]["messages"][-1]["content"]
    for words in ("goes on as background job J1", "job J1 has ended", "exit code 0", "> finished"):
        assert words in news


@pytest.mark.parametrize(
    ("cycle", "keep_alive", "waits"),
    [(90, "-1", [95, 180, 360, 720, 1440, 1800]), (90, "10m", [95, 180, 360, 540, 540, 540]), (0, "1h", [5] * 6)],
)
async def test_the_wait_doubles_with_each_idle_until_something_happens(site, cycle, keep_alive, waits):
    site.settle(ada=[*[IDLE] * 7, post("up"), IDLE]).block(1, keep_alive=keep_alive).set(VILLAGE_CYCLE_SECONDS=cycle)
    async with site.open() as village:
        scheduler, found = FreeScheduler(village.runner, None), []
        for turn in range(9):
            (ada := village.runner.roster.find("ada")).has_news = turn == 6
            found.append(scheduler.compute_usual_wait(ada, await scheduler.take_turn(ada)))
    assert found == [*waits, waits[0], cycle, waits[0]]


async def test_idle_adds_a_wait_except_in_a_run_of_counted_turns(site):
    site.settle(ada=[]).policy(idle_wait_seconds=3600)
    assert len(await site.run(3)) == 3
    async with site.running():
        await eventually(lambda: len(site.requests("ada")) == 4)
        await asyncio.sleep(0.5)
        assert len(site.requests("ada")) == 4
