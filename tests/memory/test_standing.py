from tests.memory.graph_contract import CLAIM, GraphContract, revise
from tests.memory.test_gateway import found, get, save
from tests.support import caller


class TestTheGraphInSqlite(GraphContract):
    backend = "sqlite"


async def states(village, count):
    return [(await get(village, "operator", f"/v1/memories/M{n}")).json()["state"] for n in range(1, count + 1)]


async def test_nobody_but_the_runner_can_make_a_record_observed(village):
    assert (await save(village, "ada", "nproc printed 2", source_event="turn:1")).json()["standing"] == "supposed"
    assert (await save(village, "ada", "nproc printed 2", standing="observed")).status_code == 422
    evidence = {"results": [{"ref": "turn:1", "command": "nproc", "typed": "nproc", "output": "2"}]}
    body = {"resident": "ada", "memory": {"content": "nproc printed 2"}, "evidence": evidence}
    answers = [
        await caller(village, "memory", who).post("/v1/witnessed", json=body) for who in ("ada", "sandbox", "runner")
    ]
    assert [answer.status_code for answer in answers] == [403, 403, 201]
    assert answers[-1].json()["standing"] == "observed"


async def test_repeating_a_claim_raises_nothing_and_its_doubt_travels(village):
    saved = [
        (await save(village, who, CLAIM, scope="shared", source_event=source)).json()
        for who, source in [("ada", None), ("bo", "M1"), ("cy", "M2"), ("ada", "M3")]
    ]
    assert [(memory["standing"], memory["cited_author"], memory["hedged"]) for memory in saved] == [
        ("supposed", None, False),
        ("reported", "01-ada", True),
        ("reported", "02-bo", True),
        ("supposed", None, False),
    ]
    assert (await save(village, "bo", "The well is dry.", source_event="M1")).json()["standing"] == "supposed"


async def test_a_shared_record_does_not_point_to_a_private_one(village):
    await save(village, "ada", CLAIM)
    shared = (await save(village, "ada", CLAIM, scope="shared", source_event="M1")).json()
    assert (shared["repeats"], shared["cites"]) == (None, None)


async def test_a_correction_replaces_a_record_and_the_old_text_stays(village):
    await save(village, "ada", CLAIM, scope="shared")
    await save(village, "bo", CLAIM, source_event="M1")
    new = (await revise(village, "ada", "correct", "M1", "The contact list has 3 people.")).json()
    assert (new["id"], new["scope"], new["answers"]) == ("M3", "shared", "M1")
    assert await found(village, "cy", "contact") == ["The contact list has 3 people."]
    assert (await get(village, "cy", "/v1/memories/M1")).json()["content"] == CLAIM
    await save(village, "cy", CLAIM)
    assert await states(village, 4) == ["corrected", "undermined", "current", "undermined"]
    await village.clients.memory.verify()


async def test_only_the_author_takes_back_and_only_a_peer_disputes(village):
    await save(village, "ada", CLAIM, scope="shared")
    await save(village, "ada", "A private thought.")
    for who, verb, memory, status in [
        ("bo", "withdraw", "M1", 403),
        ("bo", "correct", "M1", 403),
        ("bo", "dispute", "M2", 404),
        ("bo", "withdraw", "M2", 404),
        ("ada", "dispute", "M1", 422),
        ("ada", "withdraw", "M1", 200),
        ("ada", "withdraw", "M1", 200),
        ("ada", "correct", "M1", 409),
        ("bo", "dispute", "M1", 409),
        ("ada", "withdraw", "M2", 200),
    ]:
        assert (await revise(village, who, verb, memory, verb != "withdraw" and "Wrong.")).status_code == status
    listed = [(await get(village, who, "/v1/revisions")).json()["items"] for who in ("ada", "bo")]
    assert [[item["memory"]["id"] for item in items] for items in listed] == [["M1", "M2"], ["M1"]]
    await village.settle()
    events = await village.clients.commons.events(kinds=["memory.revised"])
    assert [event.visibility for event in events] == ["public", "private"]


async def test_disagreement_only_disputes_and_can_be_taken_back(village):
    await save(village, "ada", CLAIM, scope="shared")
    await revise(village, "bo", "dispute", "M1", "The contact list has 3 people.")
    assert await states(village, 1) == ["disputed"]
    await revise(village, "bo", "withdraw", "M2")
    assert await states(village, 1) == ["current"]
    await revise(village, "operator", "dispute", "M1", "There is no such list.")
    assert await states(village, 1) == ["refuted"]


async def test_a_credential_is_refused_wherever_it_stands(village):
    secret = village.clients.keyring.token("01")
    await save(village, "ada", "harmless", scope="shared")
    answers = [await save(village, "ada", f"use {secret}"), await save(village, "ada", "x", metadata={"a": secret})]
    answers += [await revise(village, who, verb, "M1", secret) for who, verb in (("ada", "correct"), ("bo", "dispute"))]
    assert {(answer.status_code, "Leave it out" in answer.text, secret in answer.text) for answer in answers} == {
        (422, True, False)
    }
    assert await states(village, 1) == ["current"]
