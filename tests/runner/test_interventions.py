import asyncio
import re

import pytest

from tests.support import IDLE, bash, caller, eventually, fault, note, of, post, remember, search, token_of
from village.core.errors import Conflict
from village.lanes.scripted import Script


@pytest.mark.parametrize("scheduler", ["free", "rounds"])
async def test_a_pause_drops_a_decision_and_lasts_until_resume(site, scheduler):
    site.settle(ada=[fault("hang")], bo=[]).set(VILLAGE_SCHEDULER=scheduler, VILLAGE_LANE_CONCURRENCY=2)
    async with site.running() as village:
        await eventually(lambda: site.requests("ada"))
        assert await village.clients.runner.control("pause", "ada") == ["01-ada"]
        await eventually(lambda: village.clients.runner.turns(resident="bo"))
    assert of(await site.run(2), "ada") == []
    async with site.running() as village:
        assert (await village.clients.runner.status("ada")).residents[0].phase == "paused"
        await village.clients.runner.control("resume")
        await eventually(lambda: village.clients.runner.turns(resident="ada"))
    events = await site.events("intervention.paused", "intervention.resumed")
    assert [(event.actor, event.data["resident"]) for event in events] == [("operator", "01-ada"), ("operator", None)]


async def test_a_newcomer_to_a_paused_village_is_paused(site):
    async with site.settle(ada=[]).open() as village:
        await village.clients.runner.control("pause")
    assert await site.settle(ada=[], bo=[]).run(1) == []


async def test_a_restart_ends_the_call_the_jobs_and_the_episode(site):
    site.settle(ada=[note("keep me"), bash("sleep 600"), fault("hang")]).policy(foreground_seconds=0)
    async with site.running() as village:
        await eventually(lambda: len(site.requests("ada")) == 3)
        await village.clients.runner.control("restart", "01-ada")
        await eventually(lambda: len(site.requests("ada")) >= 4)  # the job's end may wake it again at once
    fresh = site.requests("ada")[3]["messages"]
    assert (len(fresh), "> keep me" in fresh[1]["content"]) == (2, True)


async def test_a_new_name_and_model_keep_the_home_the_memory_and_the_token(site):
    await site.settle(ada=[bash("echo kept > file"), remember("the well is dry")]).run(2)
    site.lane.scripts["larger"] = Script(replies=[bash("cat file"), search("well")])
    async with site.set(VILLAGE_CYCLE_SECONDS=3600).running() as village:
        token = token_of(village, "ada")
        await eventually(lambda: len(site.requests("ada")) == 3)
        await site.block(1, name="eve", model="larger").set(VILLAGE_CYCLE_SECONDS=0).apply(village)
        await eventually(lambda: len(site.requests("larger")) == 3)
        assert token == token_of(village, "eve")
        assert (await caller(village, "memory", "eve").get("/v1/memories/M1")).json()["agent"] == "01-eve"
    for words in ("You are 01-eve", "> kept", "saved by you just now, supposed:\n> the well is dry"):
        assert words in site.shown_to("larger")
    changes = (await site.events("intervention.applied"))[-1].data["changes"]
    assert [(change["setting"], change["old"], change["new"]) for change in changes] == [
        ("NAME", "ada", "eve"),
        ("MODEL", "ada", "larger"),
        ("VILLAGE_CYCLE_SECONDS", 3600, 0),
    ]


async def test_a_removed_resident_is_retired_and_its_data_stays_its_own(site):
    site.settle(ada=[], bo=[remember("mine"), bash("echo mine > file; touch written; sleep 600")]).policy(
        foreground_seconds=0
    )
    async with site.running() as village:
        await eventually((site.root / "sandbox/homes/02/written").exists)
        await site.remove(2).apply(village)
        assert (await village.clients.runner.status("bo")).residents[0].phase == "retired"
        assert (await caller(village, "memory", "bo").get("/v1/stats")).status_code == 401
        assert (await caller(village, "commons", "ada").post("/v1/board", json={"to": "bo", "message": "?"})).is_error
        assert (await caller(village, "memory", "operator").get("/v1/memories/M1")).json()["agent"] == "02-bo"
        assert [
            event.data["state"]
            for event in await eventually(lambda: village.clients.commons.events(kinds=["job.ended"]))
        ] == ["interrupted"]
        with pytest.raises(
            Conflict, match="OLLAMA_AGENT_2_NAME: block 2 holds the home and memory of the retired 02-bo"
        ):
            await site.block(2, name="zed", model="back", url=site.url).apply(village)
        site.lane.scripts["back"] = Script(replies=[bash("cat file")])
        await site.block(2, name="bo").policy().apply(village)
        await eventually(lambda: "> mine" in site.shown_to("back"))


async def test_renumbering_gives_nobody_anothers_home(site):
    async with site.settle(ada=[], bo=[], cy=[]).open() as village:
        with pytest.raises(Conflict, match="Keep cy in block 3"):
            await site.remove(3).block(2, name="cy").apply(village)
        assert [resident.id for resident in (await village.clients.runner.status()).residents] == [
            "01-ada",
            "02-bo",
            "03-cy",
        ]


@pytest.mark.parametrize("scheduler", ["free", "rounds"])
async def test_a_paused_village_keeps_its_journal_and_one_resident_can_resume(site, scheduler):
    async with site.settle(ada=[], bo=[]).set(VILLAGE_SCHEDULER=scheduler).running() as village:
        await village.clients.runner.control("pause")
        await eventually(lambda: village.clients.commons.events(kinds=["intervention.paused"]))
        await caller(village, "memory", "operator").post("/v1/memories", json={"content": "by hand"})
        await eventually(lambda: village.clients.commons.events(kinds=["memory.saved"]))
        assert (await village.clients.runner.status()).paused
        await village.clients.runner.control("resume", "bo")
        status = await village.clients.runner.status()
        assert (status.paused, [resident.paused for resident in status.residents]) == (False, [True, False])


async def test_other_services_take_up_a_change_and_ports_wait_for_the_next_start(site):
    async with site.settle(ada=[IDLE]).running() as village:
        await eventually(lambda: site.requests("ada"))
        site.set(MEMORY_MAX_CONTENT_CHARS=3, MEMORY_PORT=1234, VILLAGE_SCHEDULER="rounds")
        plan = await site.apply(village)
        assert [change.setting for change in plan.changes] == ["MEMORY_MAX_CONTENT_CHARS"]
        assert plan.next_start == ["VILLAGE_SCHEDULER", "MEMORY_PORT"]
        assert (
            await caller(village, "memory", "ada").post("/v1/memories", json={"content": "long"})
        ).status_code == 413
        assert (await site.apply(village)).changes == []
        assert (await caller(village, "memory", "operator").put("/v1/settings", json={})).status_code == 403


async def test_no_address_and_no_token_of_a_lane_enters_the_record(site):
    await site.settle(ada=[post("hi")]).block(1, api_token="sk-first").run(1)
    async with site.block(1, api_token="sk-second", url=site.url + "/v1").open() as village:
        await village.take_turns(1, asyncio.Event())
    (applied,) = await site.events("intervention.applied")
    assert [change["setting"] for change in applied.data["changes"]] == ["URL", "API_TOKEN"]
    assert "127.0.0.1" not in str(await site.events())
    assert not any(re.search(rb"\bsk-", path.read_bytes()) for path in site.root.rglob("*") if path.is_file())
