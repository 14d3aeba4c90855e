import json

import pytest

from tests.lab.lives import tamper
from tests.support import eventually
from village.contracts.events import digest
from village.core.errors import VillageError
from village.runner.admin import manifests


async def newest(village):
    await village.settle()
    event = (await village.clients.commons.events(kinds=["manifest.written"]))[-1]
    body = (await village.clients.runner.manifest(event.data["manifest"])).decode()
    assert digest(body) == event.data["manifest"]
    return event, body


async def test_a_start_records_all_that_a_result_depends_on_and_no_secret(site):
    site.settle(ada=[], bo=[]).block(2, api_token="s3cret-of-bo", temperature=0.3)
    site.set(VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=5, VILLAGE_SIGNAL_AUTH_PASSWORD="s3cret-of-mine")
    await site.policy(pairing=True).run(1)
    async with site.open() as village:
        event, body = await newest(village)
    found, bo = json.loads(body), json.loads(body)["residents"]["02-bo"]
    assert (event.data["occasion"], found["seed"], found["settings"]["policy.pairing"]) == ("start", 5, True)
    assert (bo["model_digest"], bo["lane_version"], bo["temperature"]) == ("scripted", "scripted", 0.3)
    assert site.requests("ada")[0]["messages"][0]["content"].startswith(found["prompts"]["constitution.md"][:80])
    assert (len(found["code"]["source"]), found["hardware"]["cores"] > 0) == (64, True)
    assert not [part for part in ("s3cret", "vlg_", "127.0.0.1", str(site.folder)) if part in body]


@pytest.mark.thorough
def test_every_intervention_is_followed_by_one(lived):
    is_steward = "steward" in lived.cli("authority", "show").stdout.partition("03-cy")[2].partition("\n")[0]
    if is_steward:  # its King rules at random
        lived.cli("authority", "revoke", "cy", "steward", "x")
    before = len(lived.lines("events"))
    for command in (
        ("pause",),
        ("say", "hello"),
        ("authority", "grant", "cy", "steward", "x"),
        ("policy", "apply", "rooms"),
    ):
        lived.cli(*command)
    kinds = [event["kind"] for event in lived.lines("events")[before:]]
    assert kinds[::2] == ["intervention.paused", "board.posted", "capability.granted", "intervention.applied"]
    assert kinds[1::2] == ["manifest.written"] * 4
    latest = lived.cli("manifests", "latest").stdout
    assert json.loads(latest)["settings"]["policy.rooms"]
    assert lived.cli("manifests").stdout.split()[-1] == digest(latest)
    lived.cli("mirror", lived.folder / "mirror")
    assert (lived.folder / f"mirror/manifests/{digest(latest)}.json").read_text() == latest


async def test_a_model_that_changes_behind_its_tag_is_noticed_between_runs_and_during_one(site, monkeypatch):
    await site.settle(ada=[], bo=[]).set(VILLAGE_SCHEDULER="rounds").run(1)
    site.lane.scripts["bo"].digest = "second"
    monkeypatch.setattr(manifests, "IDENTIFY_SECONDS", 0)
    async with site.running() as village:
        await eventually(lambda: len(site.requests("bo")) > 1)
        site.lane.scripts["bo"].digest = "third"
        await eventually(lambda: _names_for_bo(village, "third"))
    changes = [
        (event.data["model"], event.data["old"], event.data["new"])
        for event in await site.events("environment.model_changed")
    ]
    assert changes == [("bo", "scripted", "second"), ("bo", "second", "third")]


async def _names_for_bo(village, model_digest):
    written = await village.clients.commons.events(kinds=["manifest.written"])
    manifest = json.loads(await village.clients.runner.manifest(written[-1].data["manifest"]))
    return manifest["residents"]["02-bo"]["model_digest"] == model_digest


async def test_verify_finds_a_changed_manifest(lived):
    tamper(lived, "runner", "UPDATE manifests SET body = replace(body, 'rounds', 'free')")
    async with lived.open() as village:
        with pytest.raises(VillageError, match="does not match its hash"):
            await village.clients.runner.verify()
