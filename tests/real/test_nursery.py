"""The real recipe on SmolLM2-135M, and its child on a real Ollama. `ITEMS=1000` gives the manual's figures."""

import json
import os
import subprocess
import sys

import pytest
from safetensors.numpy import load_file

from tests.nursery.real import BASE, ITEMS, list_dates, share_and_train
from tests.support import free_port
from village.contracts.models import Evaluation, Recipe
from village.conversion.base_model import FILE_PATTERNS
from village.downloads.hub_models import download_from_hub
from village.downloads.ollama_servers import serving_ollama
from village.sandbox.training.installation import RECIPE
from village.settings.configuration import load_configuration

pytestmark = [pytest.mark.real, pytest.mark.timeout(2400)]
# It has the real tokenizer, and so few weights that a training takes a moment.
MAKE_TINY_BASE = """
import sys, torch, transformers
transformers.AutoTokenizer.from_pretrained(sys.argv[1]).save_pretrained(sys.argv[2])
sizes = dict(hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2, vocab_size=49152)
torch.manual_seed(1)
transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes)).save_pretrained(sys.argv[2])
"""
# A kill comes right after the checkpoint of the third step.
KILLED_RECIPE = """
import os, runpy, sys
recipe = runpy.run_path(sys.argv.pop(1))
recipe["main"].__globals__["CHECKPOINT_SECONDS"] = 0
recipe["main"].__globals__["report"] = lambda step, done, total: done == 3 and os._exit(9)
recipe["main"]()
"""


def train_in_a_village(site, examples):
    """Returns the model that a scripted resident's training makes."""
    replies = share_and_train(examples)
    site.settle(ada=replies).set(VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=1)
    site.cli("nursery", "base", "add", BASE, "--name", "smol")
    site.cli("run", "--turns", len(replies), "--no-observers")
    model = site.lines("artifacts", "--json")[-1]
    assert model["form"] == "model", site.lines("turns")[-1]["result"]
    print(Evaluation(**model["training"]["evaluation"]).describe(), model["training"]["cost"])
    return model


def test_a_child_beats_its_parent_becomes_a_resident_and_retires(site):
    model = train_in_a_village(site, list_dates())
    assert (model["state"], model["basis"]) == ("verified", "evaluation")
    assert model["training"]["evaluation"]["over_parent"]["low"] > 0

    url = f"http://127.0.0.1:{free_port()}"
    site.set(VILLAGE_SERVE_OLLAMA=True, VILLAGE_DEFAULT_NUM_PREDICT=200)
    site.block(2, name="server", model="kid", url=url)
    with serving_ollama(load_configuration(site.env)):
        printed = site.remove(2).cli("model", "import", "A2", "--name", "kid", "--url", url).stdout
        site.set(**dict(line.split("=") for line in printed.splitlines() if line.startswith("OLLAMA_AGENT_")))
        site.cli("run", "--turns", 4, "--no-observers")
        outcomes = [turn["outcome"] for turn in site.lines("turns", "kid")]
        print("Its turns:", outcomes)
        assert sum(outcome in ("ok", "refused") for outcome in outcomes) >= 3
        assert "descends from A2, trained from smol by 01-ada" in site.cli("status").stdout
        site.remove(2).cli("apply")
        assert "Deleted kid:latest" in site.cli("model", "retire", "A2", "--url", url).stdout
    assert list((site.root / "sandbox/weights").iterdir()) == []
    site.cli("verify")


def test_a_child_trained_on_shuffled_answers_is_not_verified(site):
    model = train_in_a_village(site, list_dates(max(ITEMS // 2, 100), shuffled=True))
    assert (model["state"], model["basis"]) == ("unverified", None)


@pytest.fixture(scope="module")
def tiny_base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    real_base = download_from_hub(BASE, patterns=FILE_PATTERNS)["config.json"].parent
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    subprocess.run([sys.executable, "-c", MAKE_TINY_BASE, real_base, folder], env=offline, check=True)
    return folder


def follow_recipe(folder, base, *launcher, minutes=10, **recipe):
    examples = list_dates(28)
    plan = {"base": str(base), "seed": 1, "minutes": minutes, "recipe": Recipe(**recipe).model_dump()}
    folder.mkdir(exist_ok=True)
    items = {"training": examples[:24], "held_out": examples[24:]}
    (folder / "plan.json").write_text(json.dumps(plan | {"items": items, "parameters": 1}))
    return subprocess.run([sys.executable, *launcher, RECIPE, folder], capture_output=True, text=True, check=False)


def test_a_killed_training_goes_on_from_its_checkpoint_to_the_same_weights(tmp_path, tiny_base):
    assert follow_recipe(tmp_path / "whole", tiny_base).returncode == 0
    assert follow_recipe(tmp_path / "killed", tiny_base, "-c", KILLED_RECIPE).returncode == 9
    resumed = follow_recipe(tmp_path / "killed", tiny_base)
    assert json.loads(resumed.stdout.splitlines()[1]) == {"step": "training", "done": 3, "total": 6}
    whole, killed = (load_file(tmp_path / name / "adapter_model.safetensors") for name in ("whole", "killed"))
    assert all(killed[name] == pytest.approx(tensor, abs=1e-6) and tensor.any() for name, tensor in whole.items())


def test_a_training_stops_at_its_budget(tmp_path, tiny_base):
    assert follow_recipe(tmp_path, tiny_base, minutes=1e-6).returncode == 0
    cost = json.loads((tmp_path / "result.json").read_text())["cost"]
    assert (cost["steps"], cost["planned_steps"]) == (1, 6)


def test_a_loss_that_diverges_ends_it_with_a_reason(tmp_path, tiny_base):
    done = follow_recipe(tmp_path, tiny_base, learning_rate=1e30)
    assert (done.returncode, done.stdout.splitlines()[-1][:17]) == (3, "The loss diverged")
    assert not (tmp_path / "adapter_model.safetensors").exists()
