"""A refused request whose copy arrives after the reason has gone."""

import pytest

from tests.stage import library, room
from tests.support import caller
from village.runtime import refusals

LATE = {"Village-Cause": "turn:90", "Idempotency-Key": "turn:90/1"}
TO_A_ROOM = {"to": "#mill", "message": "Is anyone here?"}
REVOKING = {"resident": "bo", "capability": "builder", "granted": False, "reason": "done"}


async def join(stage):
    await stage.does("ada", room("join", room="#mill"))


async def grant(stage):
    await caller(stage.village, "authority", "operator").post("/v1/rulings", json=REVOKING | {"granted": True})


async def save(stage):
    await caller(stage.village, "memory", "bo").post("/v1/memories", json={"content": "It is 3.", "scope": "shared"})


async def create_task(stage):
    body = {"action": "task_operation", "operation": "create", "title": "Count", "criterion": "prints 3"}
    await stage.does("bo", body)


async def create_note(stage):
    await stage.does("ada", library("write", path="mill.md", text="It turns."))


@pytest.fixture
def site(site):
    return site.policy(rooms=["mill"])


@pytest.mark.parametrize(
    ("service", "path", "body", "make_possible"),
    [
        ("commons", "/v1/board", TO_A_ROOM, join),
        ("commons", "/v1/tasks", {"action": "task_operation", "operation": "claim", "task": "T1"}, create_task),
        ("authority", "/v1/rulings", REVOKING, grant),
        ("memory", "/v1/memories/M1/dispute", {"content": "It is 4."}, save),
        ("tools", "/v1/tools/library_read", {"path": "mill.md"}, create_note),
    ],
)
async def test_it_is_refused_again_and_a_new_key_is_not(stage, service, path, body, make_possible):
    http = caller(stage.village, service, "ada")
    first = await http.post(path, json=body, headers=LATE)
    await make_possible(stage)
    late = await http.post(path, json=body, headers=LATE)
    assert first.is_client_error
    assert (late.status_code, late.json()) == (first.status_code, first.json())
    assert (await http.post(path, json=body, headers=LATE | {"Idempotency-Key": "turn:91/1"})).is_success


async def test_an_outside_client_may_try_its_key_again(stage):
    http, key = caller(stage.village, "commons", "ada"), {"Idempotency-Key": "mine"}
    assert (await http.post("/v1/board", json=TO_A_ROOM, headers=key)).status_code == 422
    await join(stage)
    assert (await http.post("/v1/board", json=TO_A_ROOM, headers=key)).status_code == 201


async def test_only_the_newest_refusals_are_kept(stage, monkeypatch):
    monkeypatch.setattr(refusals, "KEPT", 1)
    http, later = caller(stage.village, "commons", "ada"), LATE | {"Idempotency-Key": "turn:91/1"}
    for headers in (LATE, later):
        await http.post("/v1/board", json=TO_A_ROOM, headers=headers)
    await join(stage)
    assert [
        (await http.post("/v1/board", json=TO_A_ROOM, headers=headers)).status_code for headers in (LATE, later)
    ] == [
        201,
        422,
    ]
