"""Studies with problems, a budget and an arm that lives apart."""

import pytest

from tests.lab.protocols import on_lane, results, write
from tests.lab.test_studies import study
from tests.stage import python
from tests.support import IDLE, bash, forked_command, post, remember
from village.core.files import bundled
from village.lab.study.analysis import Analysis
from village.lab.study.command import list_jobs
from village.lab.study.loader import Overrides, load
from village.lab.study.replicate import run_job
from village.lab.study.reports import render_study_report
from village.text.plain import estimate_tokens

MEASURES = 'measures = ["new_work_share", "posts"]'
PROBLEMS = 'problems = { set = "ladder", only = ["digit-sum", "digit-root"] }'
DIGIT_SUM = python("print(sum(map(int, text)))")


def play_specialists(site, first_arm, *replacements, rest_chance=0):
    """Ada can only add digits. Bo can only find a digit root, and only with Ada's program."""

    def decide(request):
        text = "\n".join(message["content"] for message in request["messages"])
        if "format" not in request:
            return python("print(digit_sum(digit_sum(digit_sum(text))))") if "> Digit root:" in text else DIGIT_SUM
        path, task = ("digit_sum.py", "T1") if "You are 01-ada" in text else ("root.py", "T2")
        has_waited = task == "T1" or len(request["messages"]) > 2
        if has_waited and f"cases of {task}," not in text and request["options"]["seed"] % 100 >= rest_chance:
            return {"action": "build", "path": path, "task": task}
        return IDLE

    site.settle(ada=[]).lane.decide = decide
    measures = f'measures = ["problems_solved"]\n{PROBLEMS}'
    arm = f'name = "one"\n{first_arm}'
    return write(site.folder, *on_lane(site.url), MEASURES, measures, 'name = "one"', arm, *replacements)


@pytest.mark.thorough
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("first_arm", "rest_chance", "is_better"), [("apart = true", 0, True), ("", 50, False)])
def test_a_planted_advantage_from_sharing_is_found_and_identical_arms_are_not(site, first_arm, rest_chance, is_better):
    protocol = load(play_specialists(site, first_arm, rest_chance=rest_chance), Overrides(replicates=4, rounds=2))
    runs = {job.name: run_job(job)[0] for job in list_jobs(protocol)}
    assert [run.failure for run in runs.values()] == [None] * 8
    assert len({run.values["problems_solved"] for run in runs.values()}) > 1
    analysis = Analysis(protocol, runs)
    assert analysis.shows_a_difference == is_better
    page = render_study_report(analysis)
    assert page.index("The difference in problems_solved, other minus one, is") < page.index("against tokens spent")
    assert ("so problems_solved is higher in other than in one." in page) == is_better
    assert ("<code>apart = false</code>" in page) == is_better
    assert ("<td>0 of 4<td>4 of 4, 4 with a peer's program" in page) == is_better


@pytest.mark.thorough
def test_those_who_live_apart_share_nothing_but_a_solved_problem_closes_for_all(site):
    ada = [post("canary"), remember("canary of the mill", "shared"), bash("echo canary > /commons/a")]
    ada += [{"action": "build", "path": "canary.py", "task": "T1"}, DIGIT_SUM, IDLE]
    bo = [IDLE, IDLE, {"action": "memory_search", "query": "mill"}, bash("cat /commons/a; echo 1 | village-run A1")]
    site.settle(ada=ada, bo=bo)
    lanes = f'model = "ada"\nurl = "{site.url}"\n[lanes.second]\nmodel = "bo"\nurl = "{site.url}"'
    path = write(
        site.folder,
        *('script = { then = "random" }', lanes, '"bo", lane = "dice"', '"bo", lane = "second"'),
        *(MEASURES, f'measures = ["problems_solved", "turns", "programs_verified"]\n{PROBLEMS}'),
        more="apart = true",
    )
    result, snapshots = run_job(list_jobs(load(path, Overrides(rounds=5)))[1])
    assert (result.failure, result.values) == (None, {"problems_solved": 1, "turns": 10, "programs_verified": 1})
    assert list(snapshots) == list(result.heads) == ["other-1-ada", "other-1-bo"]
    shown = site.shown_to("bo")
    assert [word for word in ("canary", "01-ada") if word in shown] == []
    assert all(part in shown for part in ("You are 02-bo", "no verified program A1", "Task T1 is dropped"))


def test_a_budget_counts_what_is_written_and_newly_read_and_ends_the_run(site):
    site.settle(ada=[]).lane.decide = lambda request: post(f"Sack number {len(site.lane.requests)}")
    measures = 'measures = ["new_tokens", "turns"]\nbudget_tokens = 2600\npolicy = { rest_turns = 0 }'
    path = write(site.folder, *on_lane(site.url), MEASURES, measures)
    result, _ = run_job(list_jobs(load(path, Overrides(rounds=50)))[0])
    assert result.values["new_tokens"] <= 2600 < result.tokens
    assert 2 < result.values["turns"] == result.turns - 2 < 40
    # Each episode only grew, so all that was ever read or written stands in its last request, but for one reply.
    last_requests = list(site.lane.requests)[-2:]
    in_episodes = sum(estimate_tokens(message["content"]) for last in last_requests for message in last["messages"])
    assert 0 < result.tokens - in_episodes < 80


@pytest.mark.thorough
def test_the_best_score_of_anyone_is_a_measure(site):
    rules = bundled("config/problems/bin-packing/reference.py").read_text()
    site.settle(
        ada=[{"action": "build", "path": "pack.py", "task": "T1"}, python(rules, "print(first_fit_decreasing(text))")]
    )
    path = write(
        site.folder, *on_lane(site.url), MEASURES, 'measures = ["best_score"]\nproblems = { set = "bin-packing" }'
    )
    protocol = load(path, Overrides(rounds=1))
    protocol.arms[0].apart = True
    scored, unscored = (run_job(job)[0].values["best_score"] for job in list_jobs(protocol)[:2])
    assert 70 < unscored < scored - 3


@pytest.mark.thorough
def test_every_village_of_a_study_with_problems_replays_to_its_hash(site):
    path = play_specialists(
        site, "apart = true", "seed = 1", 'seed = 1\nlicence = "CC-BY-4.0"\ncitation = "A ${HOME} \'s"'
    )
    out = site.folder / "out"
    study(path, out, "--replicates", 1, "--rounds", 2, "--workers", 1)
    heads = results(out)["one-1"]["heads"] | {"other-1": results(out)["other-1"]["head"]}
    assert len(heads) == 3
    for name, head in heads.items():
        env = site.folder / name / ".env"
        assert forked_command("fork", out / f"runs/{name}.tar.gz", env.parent).returncode == 0
        replayed = forked_command("replay", "--env", env, "--until", head["seq"]).stdout
        assert ("same hash" in replayed, head["hash"] in replayed) == (True, True)
    assert forked_command("export", site.folder / "dataset", "--env", env).returncode == 0
    card = (site.folder / "dataset/README.md").read_text()
    assert ('license: "cc-by-4.0"' in card, "## Citation\n\n    A ${HOME} 's\n" in card) == (True, True)
