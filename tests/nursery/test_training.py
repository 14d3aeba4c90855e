"""A training from its request to its end, in the real sandbox and with a stand-in for the recipe."""

import errno
import os
from dataclasses import replace

import pytest

from tests.authority.test_leases import Nursery
from tests.nursery.support import STAND_IN, add_base, list_examples, share_data, train
from tests.stage import artifact, build, python, staged, twin
from tests.support import bash, caller, eventually
from village.authority.schemas import NewRuling
from village.commons.schemas.artifacts import Artifact
from village.core.errors import Refused
from village.sandbox.schemas.training import NewTraining, TrainingData

DATA = share_data(list_examples())


async def ending(village, name="N1"):
    training = await village.clients.sandbox.wait_for_training(name, 60)
    assert training.state != "running"
    return training


async def has_begun(village):
    progress = (await village.clients.sandbox.wait_for_training("N1", 0)).progress
    return progress and progress.step == "training"


async def assert_nothing_is_left(village):
    layout = village.configuration.layout
    assert [item for item in await village.clients.commons.list_all(Artifact) if item.form == "model"] == []
    assert [*layout.trainings.glob("*"), *layout.weights.glob("*")] == []
    assert await village.clients.authority.leases() == []


class TrainingNursery(Nursery):
    def __init__(self, site, cards):
        super().__init__(site, cards)
        self.offering.recipe = STAND_IN.command
        self._mounts = {**STAND_IN.mounts, "/bases": site.root / "sandbox/bases"}

    async def start(self, command):
        return await super().start(replace(command, read_only=self._mounts, text=f"export CARD; {command.text}"))


async def test_a_resident_trains_a_model_which_code_verifies(stage):
    await stage.does("ada", *DATA)
    assert "train" not in await stage.offers("bo")
    await add_base(stage.village)
    assert (await stage.offers("bo"))["train"] == {"base": ["learns"], "data": ["A1"]}
    assert "N1 of learns runs in the background" in await stage.does("bo", train())
    await ending(stage.village)
    assert "made the model A2. Of 30 items that it had not seen, it got 30 right, its parent 0" in await stage.sees(
        "bo"
    )
    assert "N1" not in await stage.opening("bo")
    model = await stage.commons.artifact("A2")
    assert (model.form, model.author, model.state, model.basis) == ("model", "02-bo", "verified", "evaluation")
    record = model.training
    assert (record.base, record.data, record.training_items, record.cost.steps) == ("learns", ["A1"], 90, 10)
    assert record.cost.libraries == {"homes": "False", "writes": "False"}
    await stage.does("cy", artifact("adopt", artifact="A2"))
    assert '"lora_alpha": 4' in await stage.does("cy", bash("cat adapter-N1/adapter_config.json"))
    assert list(stage.village.configuration.layout.trainings.iterdir()) == []


async def test_a_model_that_is_no_better_stays_unverified_with_its_evaluation(stage):
    await add_base(stage.village)
    await stage.does("ada", *share_data(list_examples(answer=lambda text: text[::-1])), train())
    await ending(stage.village)
    assert "so it is unverified" in await stage.sees("ada")
    model = await stage.commons.artifact("A2")
    assert (model.state, model.basis, model.training.evaluation.child_right) == ("unverified", None, 0)


@pytest.mark.thorough
async def test_examples_are_drawn_from_a_verified_program(stage, monkeypatch):
    monkeypatch.setattr("village.sandbox.training.drawing._DRAWN_INPUTS", 160)
    await add_base(stage.village)
    shout = python("print(text.upper())")
    await stage.does("ada", build("up.py", "print a text in capitals", ["red fox 7", "blue hen"], shout))
    assert "neither a verified program" in await stage.is_refused("ada", train())
    await stage.does("bo", twin("A1", shout), train())
    training = await ending(stage.village)
    assert training.terms.training_items > 100
    assert training.evaluation.child_right == training.evaluation.items > 30


async def test_bad_requests_are_refused_before_anything_starts(stage):
    await add_base(stage.village)
    await add_base(stage.village, "huge", parameters=10**10)
    files = {"few": '{"input": "a", "output": "b"}', "broken": '\\n{"input": "a"', "blank": " ", "binary": "\\377"}
    for name, text in files.items():
        await stage.does("ada", bash(f"printf '{text}' > {name}"), artifact("register", path=name, check="true"))
    await stage.does("ada", *DATA)
    for request, reason in [
        (train(data="A1"), "has 1 different inputs"),
        (train(data="A2"), "Line 2 is not one whole JSON object"),
        (train(data="A3"), "has 0 different inputs"),
        (train(data="A4"), "not UTF-8"),
        (train(data="data.jsonl"), "There is no artifact"),
        (train("other", "A5"), "Choose from learns, huge"),
        (train("huge", "A5"), "12288 MiB of VILLAGE_TRAINING_MEMORY_MIB"),
        (train(data="A5", minutes=61), "may take 60 minutes"),
    ]:
        assert reason in await stage.is_refused("ada", request)
    assert await stage.events("training.started") == []


@pytest.mark.parametrize(
    ("behaviour", "keys", "reason"),
    [
        ("gives_up", {}, "The loss diverged."),
        ("crashes", {}, "It crashed with exit code 1: ValueError: no such tensor"),
        ("garbles", {}, "The village failed to finish it"),
        ("greedy", {"VILLAGE_TRAINING_MEMORY_MIB": 100}, "more memory than VILLAGE_TRAINING_MEMORY_MIB"),
        ("slow", {"VILLAGE_GPU_LEASE_SECONDS": 0.1}, "lease on the GPU ran out"),
    ],
)
async def test_a_failure_has_a_reason_frees_the_card_and_leaves_nothing(site, behaviour, keys, reason):
    site.settle(ada=[]).set(**keys)
    async with site.open(remote_sandboxes={"nursery": TrainingNursery(site, 1)}) as village:
        await add_base(village, behaviour)
        data = TrainingData(examples=list_examples())
        await village.clients.sandbox.train(NewTraining(base=behaviour, data=data, minutes=0.001))
        assert reason in (await ending(village)).reason
        await assert_nothing_is_left(village)
        await village.settle()
        assert [event.actor for event in await village.clients.commons.events(kinds=["gpu.released"])] == ["operator"]


async def test_a_full_disk_fails_a_training_and_leaves_nothing(stage, monkeypatch):
    def sync(descriptor, real=os.fsync):
        if os.readlink(f"/proc/self/fd/{descriptor}").endswith("weights/.draft"):  # noqa: PTH115
            raise OSError(errno.ENOSPC, "No space left on device")
        real(descriptor)

    monkeypatch.setattr(os, "fsync", sync)
    await add_base(stage.village)
    await stage.does("ada", *DATA, train())
    assert "The disk is full" in (await ending(stage.village)).reason
    assert "N1 failed, and made no model" in await stage.sees("ada")
    await assert_nothing_is_left(stage.village)


async def test_a_revocation_ends_a_training_on_a_card(site):
    site.settle(ada=[], bo=[*DATA, train("slow")])
    async with site.open(remote_sandboxes={"nursery": TrainingNursery(site, 1)}) as village:
        await add_base(village, "slow")
        for _ in range(3):
            await village.runner.turn_loop.take_turn(village.runner.roster.find("bo"))
        await eventually(lambda: has_begun(village))
        assert [(lease.resident, lease.card) for lease in await village.clients.authority.leases()] == [("02-bo", 0)]
        await village.clients.authority.rule(NewRuling(resident="bo", capability="gpu", granted=False, reason="no"))
        assert (await ending(village)).reason == "Its trainer lost the gpu capability."
        await assert_nothing_is_left(village)


async def test_a_training_shows_its_progress_and_goes_on_after_a_restart(site):
    site.settle(ada=[], bo=[])
    async with staged(site) as stage:
        await add_base(stage.village, "slow")
        await stage.does("ada", *DATA, train("slow"))
        await eventually(lambda: has_begun(stage.village))
        assert "is 50% done" in await stage.sees("ada")
        assert "N1" not in await stage.sees("ada")
        assert "still running" in await stage.is_refused("ada", train("slow", minutes=2))
    async with staged(site) as stage:
        assert (await ending(stage.village)).artifact == "A2"
        assert len(await stage.events("training.started", "training.ended", "artifact.evaluated")) == 3


async def test_the_operator_stops_a_training_and_the_next_gets_the_cpu(stage):
    await add_base(stage.village, "slow")
    await add_base(stage.village)
    await stage.does("ada", *DATA, train("slow"))
    await eventually(lambda: has_begun(stage.village))
    await stage.does("bo", train())
    sandbox = stage.village.clients.sandbox
    assert (await sandbox.wait_for_training("N2", 0)).progress.step == "waiting for its turn"
    assert (await caller(stage.village, "sandbox", "bo").delete("/v1/trainings/N1")).status_code == 403
    assert (await sandbox.cancel_training("N1")).reason == "The operator stopped it."
    assert (await ending(stage.village, "N2")).state == "finished"
    assert [event.actor for event in await stage.events("intervention.training_stopped")] == ["operator"]


async def test_a_training_that_is_terminated_goes_on_from_its_checkpoint(stage):
    await add_base(stage.village, "terminated")
    await stage.does("ada", *DATA, train("terminated"))
    assert (await ending(stage.village)).state == "finished"


async def test_a_training_fails_if_the_recipe_has_gone_after_a_restart(site, monkeypatch):
    async with staged(site.settle(ada=[])) as stage:
        await add_base(stage.village, "slow")
        await stage.does("ada", *DATA, train("slow"))
    monkeypatch.setattr("village.embedded.village.find_host_recipe", lambda: None)
    async with staged(site) as stage:
        assert "its extra `train`" in (await ending(stage.village)).reason


async def test_a_base_is_trained_only_on_a_card_that_it_fits(site):
    nursery = TrainingNursery(site.settle(ada=[]), 2)
    for gpu, memory_mib in zip(nursery.offering.gpus, (2048, 8192), strict=True):
        gpu.memory_mib = memory_mib
    async with site.open(remote_sandboxes={"nursery": nursery}) as village:
        await add_base(village, "learns", parameters=10**9)
        await add_base(village, "huge", parameters=2 * 10**9)
        request = NewTraining(base="huge", data=TrainingData(examples=list_examples()), minutes=1)
        with pytest.raises(Refused, match="8653 MiB, which no card has"):
            await village.clients.sandbox.train(request)
        await village.clients.sandbox.train(request.model_copy(update={"base": "learns"}))
        model = await village.clients.commons.artifact((await ending(village)).artifact)
        assert model.training.cost.device == "1"


async def test_only_the_sandbox_can_report_a_model(village):
    for who in ("ada", "runner", "operator"):
        assert (await caller(village, "commons", who).post("/v1/models", json={})).status_code == 403


async def test_a_round_waits_for_a_training_and_replays(site):
    site.settle(
        ada=[*DATA, train(), artifact("list")], bo=[{"action": "idle"}] * 3 + [artifact("adopt", artifact="A2")]
    )
    site.set(VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=1)
    async with site.open() as village:
        await add_base(village)
    turns = await site.run(4)
    assert "made the model A2" in next(turn.result for turn in turns if turn.action["action"] == "train")
    assert {turn.outcome for turn in turns} == {"ok"}
    site.cli("replay")
