"""Residents who try every operation of the society as it comes on offer, with plain and awkward words."""

import random
from collections import Counter

import jsonschema
import pytest

from tests.runner.test_episodes import tokens
from tests.runner.test_replies import AWKWARD
from tests.stage import label_of, library, staged
from tests.support import bash, post, remember
from village.lanes.scripted import sample_schema
from village.runner.actions.artifacts import ArtifactHandler
from village.runner.actions.tasks import TaskHandler
from village.runner.actions.teams import TeamHandler

OPERATIONS = {action.label() for family in (ArtifactHandler, TaskHandler, TeamHandler) for action in family.actions}
WORDS = ["count", "sort", "words", "lines", "primes", "files", "script", "check", "table", "notes", "guide", "index"]


class Wanderer:
    """Leans towards the operations that have been tried least."""

    def __init__(self, seed, awkward):
        self.chance, self.awkward, self.tried = random.Random(seed), awkward, Counter()

    def __call__(self, request):
        chance, branches = (
            self.chance,
            [branch for branch in request["format"]["anyOf"] if label_of(branch) in OPERATIONS],
        )
        if chance.random() < 0.15:
            return bash(f"echo {chance.random()} > {chance.choice(['a.sh', 'b.txt', 'c.gguf', repr('d e')])}")
        (branch,) = chance.choices(branches, [(1 + self.tried[label_of(branch)]) ** -2 for branch in branches])
        self.tried[label_of(branch)] += 1
        reply = {name: self.value(field) for name, field in branch["properties"].items()}
        jsonschema.validate(reply, branch)
        return reply

    def value(self, field):
        if field["type"] != "string" or {"const", "enum"} & field.keys():
            return field.get("minimum") or sample_schema(field, self.chance)
        if self.chance.random() < self.awkward:
            return self.chance.choice(AWKWARD)[: field.get("maxLength")]
        return self.prose()[: field.get("maxLength")]

    def prose(self):
        return " ".join(self.chance.choices(WORDS, k=self.chance.randint(1, 80)))


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(2))
async def test_whatever_comes_on_offer_is_ok_or_refused(site, seed):
    wanderer = Wanderer(seed, awkward=0.2)
    site.settle(ada=[], bo=[], cy=[]).set(VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=seed).lane.decide = wanderer
    turns = await site.run(70)
    assert [turn for turn in turns if turn.outcome not in ("ok", "refused")] == []
    done = {f"{turn.action['action']}.{turn.action.get('operation')}" for turn in turns if turn.outcome == "ok"}
    assert OPERATIONS - done == set()
    site.cli("verify")


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(4))
async def test_a_newcomers_first_prompt_keeps_its_budget_in_a_busy_village(site, seed):
    wanderer = Wanderer(seed, awkward=0)
    site.settle(ada=[], bo=[], cy=[]).set(VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=seed).lane.decide = wanderer
    await site.run(25)
    async with staged(site.set(VILLAGE_SCHEDULER=None)) as stage:
        for _ in range(6):
            await stage.does("ada", post(wanderer.prose()), remember(wanderer.prose(), "shared"))
        await stage.does("ada", library("write", path="Guide", text=wanderer.prose()))
    async with staged(site.block(4, name="di", model="di", url=site.url)) as stage:
        site.lane.scripts["di"] = site.lane.scripts["ada"]
        opening = await stage.sees("di")
    assert all(part in opening for part in ("Artifact A", "wrote to everyone")), opening
    assert tokens(site.requests("di")[0]["messages"]) <= 1500, site.shown_to("di")
