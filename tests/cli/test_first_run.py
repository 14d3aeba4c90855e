import stat

import pytest
from fastapi import FastAPI

from tests.support import free_port, served, village_command
from village.cli.first_run import models
from village.core.configuration import load_configuration
from village.lanes.scripted import Script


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
    site.lane.scripts |= {models.LAPTOP_MODEL: Script(pulled=False), models.FIRST_LOOK_MODEL: Script()}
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


def test_with_the_registry_out_of_reach_it_takes_the_small_model_and_says_so(starter, capsys):
    configuration = models.provide_models(load_configuration(starter.env), f"http://127.0.0.1:{free_port()}")
    assert "only good for a first look" in capsys.readouterr().err
    assert [resident.model for resident in configuration.residents] == [models.FIRST_LOOK_MODEL, "bo"]
    assert load_configuration(starter.env).residents == configuration.residents


def test_only_the_first_run_may_swap_the_model(starter):
    starter.cli("apply")
    starter.env.chmod(0o600)
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert models.provide_models(load_configuration(starter.env), nowhere).residents[0].model == models.FIRST_LOOK_MODEL
    assert stat.S_IMODE(starter.env.stat().st_mode) == 0o600
    starter.env.write_text(starter.env.read_text().replace(models.FIRST_LOOK_MODEL, models.LAPTOP_MODEL))
    assert models.provide_models(load_configuration(starter.env), nowhere).residents[0].model == models.LAPTOP_MODEL
