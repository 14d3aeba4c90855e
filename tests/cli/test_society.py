import json

import pytest

from tests import story
from tests.support import wait_until
from village.core.files import bundled
from village.runner.schemas.policy import Factors, build_policy, load_policy, read_values


@pytest.mark.thorough
def test_a_tool_is_built_verified_adopted_and_improved_across_a_restart(site):
    story.play(site, story.run_embedded_until)


@pytest.mark.thorough
def test_the_operator_speaks_sets_goals_and_passes_on_a_letter(site):
    site.settle(ada=[])
    site.cli("say", "Good morning", "--to", "ada")
    site.cli("goal", "set", "Map the habitat")
    assert "GOAL2 starts at 2099-01-31 10:00" in site.cli("goal", "set", "Rest", "--at", "2099-01-31 10:00").stdout
    site.cli("inbox", "add", "Who are you?")
    assert "--at takes a local time" in site.cli("goal", "set", "x", "--at", "soon", status=1).stderr
    assert "no such room" in site.cli("say", "x", "--to", "#attic", status=1).stderr
    site.cli("run", "--turns", 1)
    for words in ("who runs this village, wrote to you:\nGood morning", "goal: Map the habitat", "> Who are you?"):
        assert words in site.shown_to("ada")
    assert [goal["state"] for goal in site.lines("goal", "show", "--json")] == ["current", "scheduled"]


@pytest.mark.thorough
def test_a_policy_is_applied_while_the_village_runs_and_a_bad_one_changes_nothing(site):
    local = site.folder / "runtime-policy.local.json"
    site.settle(ada=[], bo=[]).policy(idle_wait_seconds=0.1, templates=True).start("run")
    wait_until(lambda: site.requests("ada"))
    assert "policy.pairing: false -> true" in site.cli("policy", "diff", "pairing").stdout
    assert "pairing" not in local.read_text()
    site.cli("policy", "apply", "0-default", "pairing")
    wait_until(lambda: "Your partner is 02-bo" in site.shown_to("ada"))
    assert json.loads(local.read_text()) == {"idle_wait_seconds": 0.1, "pairing": True}

    for values, named in (({"paring": False}, "Did you mean pairing"), ({"role_actions": {"king": ["fly"]}}, "'fly'")):
        assert named in site.policy(**values).cli("policy", "apply", status=1).stderr
    assert "pairing: true  (default false)" in site.cli("policy", "show").stdout
    (applied,) = [event for event in site.lines("events") if event["kind"] == "intervention.applied"]
    assert [change["setting"] for change in applied["data"]["changes"]] == ["policy.pairing", "policy.templates"]


def presets(folder):
    return {path.stem: read_values(path) for path in sorted((bundled("config") / folder).iterdir())}


def test_there_is_an_intervention_for_each_factor_and_it_changes_only_that():
    default, changed = dict(load_policy()), set()
    for name, values in presets("interventions").items():
        (key,) = [key for key, value in build_policy(values, name) if value != default[key]]
        changed.add(key)
    assert changed == {*Factors.model_fields, "hours"}


@pytest.mark.parametrize("number", range(1, 7))
def test_each_stage_adds_one_intervention_to_the_last(number):
    stages = list(presets("stages").items())
    name, values = stages[number]
    assert values == stages[number - 1][1] | presets("interventions")[name.removeprefix(f"{number}-")]
