import stat
from types import SimpleNamespace

import huggingface_hub.constants
import psutil
import pytest
from fastapi import FastAPI

from tests.downloads.model_hosts import TakesFiles, gguf_with, hub_with
from tests.support import free_port, served, village_command
from village.core.errors import Unavailable
from village.downloads import models
from village.downloads.hub_models import HUB_MODELS
from village.lanes.scripted import Script
from village.settings.configuration import load_configuration
from village.stack import ollama_unit


def init(folder, ollama, *arguments):
    folder.mkdir(exist_ok=True)
    return village_command(
        "init", *arguments, cwd=folder, OLLAMA_HOST=ollama, XDG_DATA_HOME=folder.parent / "it's data"
    )


def test_with_no_ollama_the_starter_has_a_port_for_each_and_is_private(tmp_path):
    assert init(tmp_path / "new", f"127.0.0.1:{free_port()}").returncode == 0
    configuration = load_configuration(env := tmp_path / "new/.env")
    assert (configuration.settings.cycle_seconds, configuration.settings.serve_ollama) == (0, True)
    assert len({resident.url for resident in configuration.residents}) == 3
    assert (configuration.warnings, configuration.layout.root) == ([], tmp_path / "it's data/ai-village")
    assert stat.S_IMODE(env.stat().st_mode) == 0o600
    before = env.read_text()
    assert "left as it is" in init(tmp_path / "new", "").stderr
    assert env.read_text() == before


def test_a_starter_for_a_server_of_ones_own_starts_no_ollama(tmp_path):
    assert "Add --model" in init(tmp_path / "new", "", "--url", "http://127.0.0.1:8081/v1").stderr
    assert "--url: write an address" in init(tmp_path / "new", "", "--url", "http://", "--model", "m").stderr
    assert init(tmp_path / "new", "", "--url", "http://127.0.0.1:8081/v1/", "--model", "m").returncode == 0
    configuration = load_configuration(tmp_path / "new/.env")
    lanes = {(resident.url, resident.api_type, resident.model) for resident in configuration.residents}
    assert lanes == {("http://127.0.0.1:8081/v1", "openai", "m")}
    assert (configuration.settings.serve_ollama, configuration.settings.relay_ports) == (False, "8081")


@pytest.mark.thorough
def test_a_first_run_uses_the_ollama_that_answers_and_a_second_village_gets_its_own_root(site):
    site.lane.scripts |= {models.LAPTOP_MODEL: Script(), models.SMALL_LAPTOP_MODEL: Script()}
    keys = {"OLLAMA_HOST": site.url, "XDG_DATA_HOME": site.folder / "it's data", "MEMORY_PORT": free_port()}
    (first := site.folder / "first").mkdir()
    keys["VILLAGE_WEBUI_PORT"] = free_port()
    done = village_command("run", "--turns", 2, cwd=first, **keys)
    assert (done.returncode, len(site.lane.requests)) == (0, 6)
    assert not load_configuration(first / ".env").settings.serve_ollama
    init(site.folder / "second", site.url, "--model", "tiny")
    second = load_configuration(site.folder / "second/.env")
    assert (second.layout.root.name, second.residents[0].model) == ("ai-village-2", "tiny")


@pytest.fixture
def starter(site):
    site.lane.scripts |= {
        models.LAPTOP_MODEL: Script(pulled=False),
        "smollm3-3b": Script(),
        models.FIRST_LOOK_MODEL: Script(),
    }
    return site.settle(ada=[], bo=[]).block(1, model=models.LAPTOP_MODEL).set(VILLAGE_MODEL_FALLBACK="true")


def test_the_size_is_stated_before_the_pull(starter, capsys):
    registry = FastAPI()
    registry.get("/v2/library/qwen3/manifests/4b-instruct")(
        lambda: {"layers": [{"size": 2 * 10**9}, {"size": 5 * 10**8}]}
    )
    with served(registry) as url:
        configuration = models.provide_models(load_configuration(starter.env), url)
    said = capsys.readouterr().out
    assert said.index("(2.5 GB)") < said.index("50%")
    assert configuration.residents[0].model == models.LAPTOP_MODEL
    assert starter.lane.scripts[models.LAPTOP_MODEL].pulled


@pytest.fixture
def offline(site, monkeypatch):
    """Returns a function that provides a new starter village's models, with the hub's files as they are given."""

    def provide(ollama, published, gib=24):
        site.settle(ada=[], bo=[]).set(VILLAGE_MODEL_FALLBACK="true")
        site.block(1, model=models.LAPTOP_MODEL, url=site.stack.enter_context(served(ollama.app())))
        files = {
            f"{HUB_MODELS[name].repository}/{HUB_MODELS[name].filename}": content for name, content in published.items()
        }
        hub = site.stack.enter_context(served(hub_with(files)))
        monkeypatch.setattr(
            huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", hub)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(site.folder / "hub"))
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=gib * 2**30))
        return models.provide_models(load_configuration(site.env), f"http://127.0.0.1:{free_port()}")

    return provide


@pytest.mark.parametrize(
    ("gib", "best", "chosen"),
    [
        (24, gguf_with("fine"), "smollm3-3b"),
        (24, None, "smollm2-1.7b"),
        (24, gguf_with("crash"), "smollm2-1.7b"),
        (4, gguf_with("fine"), "smollm2-360m"),
    ],
    ids=["the best", "one is not served", "one does not answer", "little memory"],
)
def test_with_the_registry_out_of_reach_it_takes_the_best_gguf_that_works(site, offline, capsys, gib, best, chosen):
    ollama = TakesFiles()
    published = {"smollm3-3b": best, "smollm2-1.7b": gguf_with("1.7"), "smollm2-360m": gguf_with("360")}
    configuration = offline(ollama, published, gib)
    assert [resident.model for resident in configuration.residents] == [chosen, "bo"]
    assert load_configuration(site.env).residents == configuration.residents
    assert list(ollama.created) == [chosen]
    assert ollama.content_of(chosen) == published[chosen]
    assert ("only good for a first look" in capsys.readouterr().err) == (chosen == "smollm2-360m")


def test_the_env_is_not_changed_until_a_model_answers(site, offline):
    with pytest.raises(Unavailable, match="village model import"):
        offline(TakesFiles(), {"smollm3-3b": gguf_with("crash")})
    after = site.env.read_text()
    assert site.set().env.read_text() == after


def test_the_prompt_cache_of_a_served_ollama_is_bounded_in_its_unit_too(site, monkeypatch):
    monkeypatch.delenv("LLAMA_ARG_CACHE_RAM", raising=False)
    configuration = load_configuration(site.settle(ada=[]).set(VILLAGE_SERVE_OLLAMA="true").env)
    assert "LLAMA_ARG_CACHE_RAM=1024" in str(ollama_unit.render_ollama_unit(configuration))


def test_only_the_first_run_may_swap_the_model(starter):
    starter.cli("apply")
    starter.env.chmod(0o600)
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert models.provide_models(load_configuration(starter.env), nowhere).residents[0].model != models.LAPTOP_MODEL
    assert stat.S_IMODE(starter.env.stat().st_mode) == 0o600
    taken = load_configuration(starter.env).residents[0].model
    starter.env.write_text(starter.env.read_text().replace(taken, models.LAPTOP_MODEL))
    assert models.provide_models(load_configuration(starter.env), nowhere).residents[0].model == models.LAPTOP_MODEL
