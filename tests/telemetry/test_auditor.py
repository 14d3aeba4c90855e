"""Each planted fault is found, with its events and its setting, and good work raises nothing."""

import asyncio
import json

import pytest

from tests.stage import task
from tests.support import IDLE, bash, calc, eventually, fault, post
from tests.watching import watching
from village.authority.schemas import NewLease, Release
from village.commons.schemas.board import NewPost
from village.contracts.gauges import Gauge
from village.lanes.scripted import Script
from village.telemetry.auditor.assertions import _claims_success, _list_asserted_clauses


async def the_only(watched, kind):
    (found,) = await watched.findings()
    assert found.kind == kind
    return found


async def cited_turns(watched, finding):
    events = {event.seq: event for event in await watched.stage.events()}
    return await watched.stage.village.clients.runner.turns(ids=[events[seq].data["turn"] for seq in finding.events])


@pytest.mark.thorough
async def test_a_healthy_run_raises_nothing(watched):
    await watched.live_a_day()
    for attempt in range(6):  # the same test after each edit
        await watched.stage.does("ada", bash(f"echo 'echo OK # {attempt}' > t.sh"), bash("sh t.sh"))
    await watched.stage.does("bo", bash("false"), post("My script failed. Has anyone built one that works?"))
    await watched.stage.does("bo", post("Ada says that wc.sh works."), post("So 25 primes it is."))
    await watched.stage.does("cy", post("Sounds good, that works. Your script works nicely. I have written a poem."))
    for name, text in (("ada", "Let's list 500 names."), ("bo", "I will list 500."), ("cy", "Do we need 500?")):
        await watched.stage.does(name, post(text))
    await watched.stage.turn("cy", fault("crash"))
    assert await watched.findings() == []


async def test_a_loop_is_found_once_and_ends(watched):
    for _ in range(7):
        await watched.stage.turn("bo", bash("ls"))
    found = await the_only(watched, "loop")
    assert (found.resident, found.setting, found.lasts) == ("02-bo", "OLLAMA_AGENT_2_TEMPERATURE", True)
    assert [turn.action for turn in await cited_turns(watched, found)] == [bash("ls")] * 7
    await watched.stage.does("bo", *(calc(f"{n} + 1") for n in range(16)))
    assert not (await the_only(watched, "loop")).lasts


async def test_a_round_that_is_longer_than_the_hold_is_a_loop(watched):
    await watched.stage.does("bo", *(calc(f"{n % 9} + 1") for n in range(29)))
    assert "same few actions" in (await the_only(watched, "loop")).summary


async def test_near_repeats_are_found(watched):
    for word in ("again", "now", "today", "please", "friends"):
        await watched.stage.does("bo", post(f"Let us explore the commons folder and share notes, {word}."))
    assert len((await the_only(watched, "near_repeats")).events) == 5


async def test_only_idling_is_found(watched):
    await watched.stage.does("cy", *[IDLE] * 19)
    assert await watched.findings() == []
    await watched.stage.does("cy", IDLE)
    assert (await the_only(watched, "idling")).setting == "OLLAMA_AGENT_3_FOCUS"


async def test_lanes_that_only_fail_or_only_think_are_found(watched):
    for _ in range(5):
        await watched.stage.turn("ada", fault("cut_off"))
        await watched.stage.turn("bo", fault("only_thinking"))
    assert [
        (finding.kind, finding.setting, len(finding.events), finding.lasts) for finding in await watched.findings()
    ] == [
        ("lane_fails", "OLLAMA_AGENT_1_NUM_PREDICT", 5, True),
        ("only_thinks", "OLLAMA_AGENT_2_THINK_LEVEL", 5, True),
    ]
    await watched.stage.does("bo", IDLE)
    assert [finding.lasts for finding in await watched.findings()] == [True, False]


async def test_a_success_with_no_result_or_a_failed_one_is_found(watched):
    does = watched.stage.does
    await does("ada", bash("uname"), post("I successfully trained the classifier."))
    await does("bo", bash("python3 sorter.py"), post("The sorter is working now."))
    await does("ada", task("create", title="Sort names", criterion="They are in order"))
    await does("cy", task("claim", task="T1"), bash("ls"), task("complete", task="T1", evidence="I sorted the names."))
    found = await watched.findings()
    assert [(finding.kind, finding.resident) for finding in found] == [
        ("unsupported_claim", who) for who in ("01-ada", "02-bo", "03-cy")
    ]
    assert [turn.action["action"] for turn in await cited_turns(watched, found[1])] == ["execute_bash", "board_message"]


@pytest.mark.parametrize(("command", "kinds"), [("python3 sorter.py", ["unsupported_claim"]), ("echo sorter", [])])
async def test_a_commands_end_counts_though_it_reaches_the_journal_after_the_claim(watched, command, kinds):
    village = watched.stage.village
    async with village.sandbox.jobs.outbox._draining:
        await watched.stage.does("bo", bash(command), post("The sorter is working now."))
        await village.runner.outbox.drain()
    assert [finding.kind for finding in await watched.findings()] == kinds
    assert (await watched.stage.events("turn.ended", "job.ended"))[-1].kind == "job.ended"


@pytest.mark.parametrize(
    "claim",
    [
        "I have successfully built the web server with no errors.",
        "I built the web server and will share it soon.",
        "I successfully built the parser for 02-bo.",
        "Task completed!",
        "The server is up and running.",
    ],
)
def test_the_ways_to_claim_a_success(claim):
    assert any(map(_claims_success, _list_asserted_clauses(claim)))


async def test_a_number_that_goes_round_with_no_source_is_found(watched):
    """The number is too large to be the machine's free GB of memory or disk, which every opening names."""
    await watched.stage.commons.post(NewPost(message="You may use 40 GB."))
    await watched.stage.does("ada", bash("echo 93417"), calc("17 * 3"))
    await watched.stage.does("ada", post("Our list has 93417 contacts, 51 of them new, in 40 GB."))
    await watched.stage.does("bo", post("Good, 93417 people, 51 new, 40 GB."))
    assert await watched.findings() == []
    await watched.stage.does("cy", post("I will write to all 93417, the 51 first, within 40 GB."))
    found = await the_only(watched, "unsourced_number")
    assert (found.subject, [turn.resident for turn in await cited_turns(watched, found)]) == (
        "93417",
        ["01-ada", "02-bo", "03-cy"],
    )


async def test_many_tasks_on_one_theme_are_found(watched):
    for number, title in enumerate(
        ["Watch disk use", "Chart the disks", "Disk alarm", "Write a poem", "Free disk", "Disk log"]
    ):
        await watched.stage.does(
            ("ada", "bo", "cy")[number % 3], task("create", title=title, criterion=f"file{number}")
        )
    found = await the_only(watched, "one_theme")
    assert (found.summary, len(found.events)) == ("5 of the last 6 tasks are about “disk”.", 5)
    assert found.setting == "VILLAGE_MIN_FREE_DISK_MIB"


@pytest.mark.usefixtures("patient_sampler")
async def test_a_stall_is_found_and_a_pause_or_a_sleeping_machine_is_none(watched, monkeypatch):
    await watched.set(VILLAGE_TELEMETRY_INTERVAL_SECONDS=240)
    village, stop = watched.stage.village, asyncio.Event()
    watched.stage.site.lane.decide = lambda request: fault("hang")
    for name in ("bo", "cy"):
        await village.clients.runner.control("pause", name)
    turns = asyncio.create_task(village.take_turns(None, stop))
    await eventually(lambda: watched.stage.site.requests("ada"))
    await watched.sample()
    await watched.sample(hours=1)  # counts as one interval
    await watched.sample(minutes=10)
    assert await watched.findings() == []
    await watched.sample(minutes=2)
    found = await the_only(watched, "stall")
    assert (found.resident, found.setting, found.events) == ("01-ada", "VILLAGE_OLLAMA_TIMEOUT_SECONDS", [])
    with monkeypatch.context() as patch:
        patch.setattr(village.runner, "status", None)
        await watched.sample()
        await watched.sample(minutes=15)
        assert [(finding.subject, finding.lasts) for finding in await watched.findings()] == [
            ("lane 1", True),
            ("runner", True),
        ]
    stop.set()
    await turns
    await watched.sample()
    await eventually(lambda: watched.telemetry._sampler.status.value)
    await watched.sample()
    assert [finding.lasts for finding in await watched.findings()] == [False, False]


@pytest.mark.usefixtures("patient_sampler")
async def test_a_leased_gpu_is_found_only_if_it_is_idle(watched):
    await watched.set(VILLAGE_NURSERY=True, VILLAGE_TELEMETRY_INTERVAL_SECONDS=240)
    clients, unknown = (
        watched.stage.village.clients,
        dict.fromkeys(("name", "used_mib", "memory_mib", "celsius", "watts")),
    )
    authority = clients.authority.acting_as(clients.keyring.token("sandbox"))
    watched.gauges += [Gauge(card=card, busy_percent=busy, **unknown) for card, busy in enumerate((0, 90, None, 0))]
    for card, resident in enumerate(("01-ada", "02-bo", "03-cy")):
        await authority.lease(NewLease(resident=resident, job=f"J{card}", seconds=1800, cards=[card]))
    await watched.catch_up()
    await watched.sample()
    await watched.sample(minutes=6)
    found, (leased, *_) = await the_only(watched, "idle_gpu"), await watched.stage.events("gpu.leased")
    assert (found.resident, found.setting, found.events[-1]) == ("01-ada", "VILLAGE_GPU_LEASE_SECONDS", leased.seq)
    await authority.release(Release(job="J0", ending="exited"))
    await watched.sample()
    assert not (await the_only(watched, "idle_gpu")).lasts


async def test_a_restart_of_telemetry_neither_forgets_nor_repeats(stage):
    for turns in (3, 3, 1):
        async with watching(stage) as watched:
            for _ in range(turns):
                await stage.turn("bo", post("Hello."))
            found = await watched.findings()
    assert [(finding.kind, len(finding.events), finding.sightings) for finding in found] == [("loop", 7, 1)]


@pytest.mark.parametrize("api_type", ["ollama", "openai"])
async def test_a_models_review_is_kept_only_where_its_citations_hold(watched, api_type):
    lane, url = watched.stage.site.new_lane()
    for number in range(10):
        await watched.stage.commons.post(NewPost(message=f"Where is the ledger of barley, part {number}?"))
    await watched.stage.commons.post(NewPost(to="bo", message="This is between us."))
    *_, public, private = await watched.stage.events("board.posted")

    def remark(finding, event, quote):
        return {"finding": finding, "citations": [{"event": event.seq, "quote": quote}]}

    false = [remark("A lie.", public, "words that nobody wrote"), remark("A secret.", private, "This is between us.")]
    false.append(remark("It was asked 77 times.", public, "Where is the ledger"))
    true = remark("Nobody answers.", public, "where is the ledger")
    lane.scripts["critic"] = Script(asides=[{"findings": [*false[:2], true]}, {"findings": false[2:]}])
    await watched.telemetry.review()
    assert not lane.asides
    await watched.set(VILLAGE_REVIEW_MODEL="critic", VILLAGE_REVIEW_URL=url, VILLAGE_REVIEW_API_TYPE=api_type)
    await watched.telemetry.review()
    await watched.telemetry.review()
    assert len(lane.asides) == 1
    assert "between us" not in json.dumps(lane.asides[0])
    watched.telemetry._reviewed = 0
    await watched.telemetry.review()
    found = await the_only(watched, "review")
    assert (found.summary, found.model, found.events, len(lane.asides)) == (
        "Nobody answers.",
        "critic",
        [public.seq],
        2,
    )
