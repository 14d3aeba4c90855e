import asyncio

import pytest

from tests.stage import task, team
from tests.support import bash, caller

COUNT = task("create", title="Count words", criterion="wc.sh prints 3 for 'a b c'")
CLAIM = task("claim", task="T1")
DONE = task("complete", task="T1", evidence="see /commons/wc.sh")
MILL = team("create", project="Mill", goal="grind", coordination="by the Board")


def check(verdict):
    return task("check", task="T1", evidence="it printed 3", verdict=verdict)


async def task_offers(stage, name):
    offers = await stage.offers(name)
    return {label.partition(".")[2]: offers[label] for label in offers if label.startswith("task") and offers[label]}


async def test_each_operation_is_offered_when_possible_and_explained_once(stage):
    assert await task_offers(stage, "bo") == {}
    assert "claim" not in stage.site.shown_to("bo")
    await stage.does("ada", COUNT)
    assert await task_offers(stage, "bo") == {"claim": {"task": ["T1"]}}
    await stage.does("bo", CLAIM)
    assert (await task_offers(stage, "bo")).keys() == {"progress", "complete", "hand_back"}
    assert await task_offers(stage, "cy") == {}
    await stage.does("bo", task("hand_back", task="T1"), CLAIM)
    assert stage.site.shown_to("bo").count("Take an open task") == 1


async def test_a_completed_task_is_asserted_until_a_peer_has_looked(stage):
    await stage.does("ada", COUNT, CLAIM, DONE, bash("true"))
    await stage.is_refused("ada", check("verified"))
    assert await task_offers(stage, "bo") == {"check": {"task": ["T1"], "verdict": ["reopened"]}}
    assert "Test it with a command" in await stage.is_refused("bo", check("verified"))
    assert "T1 is verified" in await stage.does("bo", bash("ls /commons"), check("verified"))
    assert "T1 is verified by 02-bo" in await stage.sees("ada")


async def test_a_reopened_task_carries_what_the_check_found(stage):
    await stage.does("ada", COUNT, CLAIM, DONE)
    await stage.does("bo", task("check", task="T1", evidence="there is\nno file", verdict="reopened"))
    assert "> The check found: there is no file" in await stage.sees("ada")
    await stage.does("cy", CLAIM)


async def test_a_lease_expires_unless_progress_renews_it_and_the_next_step_is_handed_on(stage):
    await stage.does("ada", COUNT, CLAIM)
    stage.wait(minutes=29)
    await stage.does("ada", task("progress", task="T1", progress="wrote it", next_step="test it"))
    stage.wait(minutes=29)
    assert "Next: test it" in await stage.opening("ada")
    await stage.is_refused("bo", CLAIM)
    stage.wait(minutes=1)
    assert "Next: test it" in await stage.sees("bo")
    assert "T1 is open" in await stage.sees("ada")
    await stage.does("bo", CLAIM)
    await stage.is_refused("ada", DONE)
    (released,) = await stage.events("task.released")
    assert (released.actor, released.data["reason"]) == ("environment", "lease_expired")


async def test_of_claims_at_once_one_wins_and_a_retry_gets_its_first_answer(stage):
    def claim(name):
        return caller(stage.village, "commons", name).post("/v1/tasks", json=CLAIM, headers={"Idempotency-Key": "k"})

    await stage.does("ada", COUNT)
    first, again = [await asyncio.gather(*map(claim, ("ada", "bo", "cy"))) for _ in range(2)]
    assert sorted(answer.status_code for answer in first) == [200, 409, 409]
    assert [answer.json() for answer in again] == [answer.json() for answer in first]
    assert len(await stage.events("task.claimed")) == 1


@pytest.mark.parametrize(
    ("title", "criterion", "is_copy"),
    [
        ("count the WORDS!", "it works", True),
        ("Please count a word.", COUNT["criterion"], True),
        ("Count words backwards", COUNT["criterion"], False),
        ("Count words 2", COUNT["criterion"], False),
        ("Count lines", "lines.sh prints 1", False),
    ],
)
async def test_a_near_copy_returns_the_open_task(stage, title, criterion, is_copy):
    await stage.does("ada", COUNT)
    said = await stage.does("bo", task("create", title=title, criterion=criterion))
    assert ("Task T1" in said, len(await stage.events("task.created"))) == (is_copy, 2 - is_copy)
    assert ("task_operation.create" in await stage.offers("bo")) is not is_copy


@pytest.mark.parametrize(
    "titles",
    [
        ("Convert CSV to JSON", "Convert JSON to CSV"),
        ("Write a C parser", "Write a C++ parser"),
        ("Write a C parser", "Write a C# parser"),
        ("Sum from -5 to 5", "Sum from 5 to 5"),
        ("Find x > 1", "Find x < 1"),
    ],
)
async def test_titles_that_differ_in_order_or_in_a_sign_are_two_tasks(stage, titles):
    for name, title in zip(("ada", "bo"), titles, strict=True):
        await stage.does(name, task("create", title=title, criterion="It works on the sample."))
    assert len(await stage.events("task.created")) == 2


async def test_a_checker_whose_test_failed_cannot_find_the_task_verified(stage):
    verify = task("check", task="T1", verdict="verified", evidence="I ran it.")
    await stage.does("ada", COUNT, CLAIM, DONE)
    await stage.does("bo", bash("true"), bash("python3 primes.py"))
    assert "your last test since T1 was asserted failed" in await stage.is_refused("bo", verify)
    await stage.does("bo", {"action": "calc_operation", "operation": "calc", "expression": "1 + 1"})
    await stage.opening("bo")
    assert (await stage.offers("bo"))["task_operation.check"]["verdict"] == ["reopened"]
    assert "T1 is verified" in await stage.does("bo", bash("echo 3 | grep 3"), verify)


async def test_a_new_name_keeps_a_claim(stage):
    await stage.does("ada", COUNT)
    await stage.does("bo", CLAIM)
    await stage.site.block(2, name="bea").apply(stage.village)
    await stage.does("bea", DONE)
    assert "asserted done by 02-bea" in await stage.sees("ada")


async def test_subtasks_are_the_teams_and_end_with_it(stage):
    subtask = team("create_subtask", team="G1", title="Sift", criterion="no chaff")
    await stage.does("ada", MILL | {"expires_in_hours": 2}, subtask, subtask | {"title": "Grind", "criterion": "flour"})
    await stage.is_refused("bo", team("claim_subtask", task="T1"))
    await stage.does("bo", team("join", team="G1"), team("claim_subtask", task="T1"))
    assert "asserted" in await stage.does("bo", team("complete_subtask", task="T1", evidence="a sack"))
    await stage.does("bo", team("claim_subtask", task="T2"), team("leave", team="G1"))
    stage.wait(hours=2)
    assert "G1 has ended" in await stage.sees("ada")
    assert [event.data["reason"] for event in await stage.events("task.released")] == ["left_team", "team_ended"]


async def test_a_majority_changes_a_label_and_nothing_else(stage):
    yes, before = team("vote", motion="V1", choice="yes"), await stage.village.clients.authority.held_capabilities()
    await stage.does("ada", MILL, MILL | {"project": "Weir"})
    await stage.does("bo", team("join", team="G1", role="miller"), team("join", team="G2", role="miller"))
    await stage.does("cy", team("join", team="G1", role="miller"))
    await stage.does("ada", team("propose_role", team="G1", resident="bo", role="steward", reason="tidy"))
    await stage.does("bo", yes, team("leave", team="G1"), team("join", team="G1", role="steward"))
    assert "02-bo is miller" in await stage.sees("cy")
    assert "team_operation.vote" not in await stage.offers("cy")  # the motion lapsed when Bo left
    await stage.does("ada", team("propose_role", team="G1", resident="bo", role="steward", reason="still tidy"))
    assert "V2 is still open" in await stage.does("bo", yes | {"motion": "V2"})
    await stage.is_refused("bo", yes | {"motion": "V2", "choice": "no"})
    assert "V2 has passed" in await stage.does("cy", yes | {"motion": "V2"})
    teams = (await caller(stage.village, "commons", "observer").get("/v1/teams")).json()["items"]
    assert [team["seats"]["02-bo"] for team in teams] == [
        {"first_role": "miller", "role": role, "active": True} for role in ("steward", "miller")
    ]
    assert await stage.village.clients.authority.held_capabilities() == before


async def test_a_retired_resident_is_no_active_member(stage):
    await stage.does("ada", MILL)
    await stage.does("cy", team("join", team="G1"))
    motion = team("propose_role", team="G1", resident="ada", role="scribe", reason="neat")
    await stage.does("ada", motion, team("vote", motion="V1", choice="yes"))
    await stage.site.remove(3).apply(stage.village)
    assert "01-ada is scribe" in await stage.sees("ada")
