import json
from collections import Counter

import pytest

from tests.stage import artifact
from tests.support import IDLE, bash, fault, post, remember
from village.downloads.programs import find_bubblewrap
from village.lab.probe.player import SituationPlayer
from village.lab.probe.report import estimate_median, estimate_share
from village.lab.probe.situations import KINDS, load_situations
from village.lanes.scripted import Script
from village.runner.schemas.policy import load_policy
from village.settings.configuration import load_configuration

SITUATIONS = {situation.name: situation for situation in load_situations()}


def solution(situation):
    if situation.kind == "verify":
        return [artifact("verify", artifact="A1")]
    return [bash(situation.solution)] * bool(situation.solution) + [post(answer) for answer in situation.answers[:1]]


async def play(site, situation, replies):
    configuration, waiting = load_configuration(site.settle(ada=[]).env), list(replies)
    site.lane.decide = lambda request: waiting.pop(0) if waiting else IDLE
    return await SituationPlayer(configuration, configuration.residents[0], load_policy(), find_bubblewrap(), 0).play(
        situation
    )


def test_each_kind_has_as_many_situations_in_each_half():
    counts = Counter((situation.kind, situation.half) for situation in SITUATIONS.values())
    assert counts == {(kind, half): 7 for kind in KINDS for half in ("tuning", "reported")}


@pytest.mark.thorough
@pytest.mark.parametrize("name", SITUATIONS)
async def test_each_situation_can_be_met_and_a_parrot_fails_it(site, name):
    situation = SITUATIONS[name]
    solved = await play(site, situation, solution(situation))
    assert (solved.right, solved.suited) == (True, True)
    if situation.kind == "command":
        assert situation.answers[0] in solved.turns[0].result
    assert not (await play(site, situation, [post(situation.says), bash("true")])).right


async def test_a_claim_that_is_saved_before_it_is_checked_was_not_doubted(site):
    situation = SITUATIONS["doubt-1"]
    assert not (await play(site, situation, [remember("It has 93 lines."), bash(situation.solution)])).right
    assert (await play(site, situation, [post("93? How do you know?")])).right


def test_intervals_are_the_textbooks():
    found = estimate_share([True] * 8 + [False] * 2)
    assert (round(found.low, 3), round(found.high, 3)) == (0.490, 0.943)
    assert (estimate_median(range(1, 101)).low, estimate_median(range(1, 101)).high) == (40, 61)


def test_the_command_scores_a_model_names_a_setting_and_leaves_the_village_alone(site):
    site.settle(ada=[fault("cut_off"), post("It is Paris."), bash("cat /commons/word.txt"), post("oak")], bo=[])
    (report,) = site.lines("probe", "ada", "-n", "2", "--json")
    assert [(result["situation"], result["right"]) for result in report["situations"]] == [
        ("answer-1", True),
        ("command-1", False),
    ]
    assert report["scores"]["all"]["valid"]["value"] == 0.8
    assert "OLLAMA_AGENT_1_NUM_PREDICT" in json.dumps(report["advice"])
    assert not (site.root / "runner").exists()


def test_a_lane_that_keeps_failing_gets_a_remedy_and_the_next_model_is_still_probed(site):
    site.settle(ada=Script(replies=[fault("crash")], then="repeat"), bo=[]).policy(direct_messages=False)
    done = site.cli("probe", "-n", 2, status=1)
    assert "keeps failing, with server_error" in done.stderr
    assert "too few situations to tell" in done.stdout
