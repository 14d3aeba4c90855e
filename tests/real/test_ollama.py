"""A first run on a real Ollama with the 135M model, both of which it installs."""

import json
import os
import signal
from collections import Counter
from contextlib import ExitStack
from itertools import pairwise

import httpx
import psutil
import pytest

from tests.memory.test_gateway import save
from tests.memory.test_projections import search
from tests.support import Site, descendants, free_port, has_ended, wait_until
from village.downloads.ollama_servers import is_ollama_running, serving_ollama
from village.lanes.endpoints import make_lane_client, open_lane
from village.lanes.errors import ModelMissing, Overflow
from village.lanes.types import Message, Question
from village.settings.configuration import load_configuration
from village.text.plain import defuse, estimate_tokens

pytestmark = [pytest.mark.real, pytest.mark.timeout(1200)]
MODEL = "smollm2-135m"


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    with ExitStack() as stack:
        site = Site(tmp_path_factory.mktemp("starter"), stack)
        site.cli("init", "--model", MODEL, OLLAMA_HOST=f"127.0.0.1:{free_port()}", VILLAGE_ROOT=site.root)
        # This model may ramble to the limit in each of a build's three calls.
        site.env.write_text(f"{site.env.read_text()}VILLAGE_DEFAULT_NUM_PREDICT=400\n")
        # With a seed, and without the machine's figures in its prompts, it gives the same replies each time.
        site.cli("run", "--turns", 10, VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=1)
        yield site


@pytest.fixture
def resident(starter):
    configuration = load_configuration(starter.env)
    with serving_ollama(configuration):
        yield configuration.residents[0]


async def chat(resident, text, **changes):
    async with make_lane_client(resident.endpoint) as http:
        return await open_lane(http, resident.model_copy(update=changes)).chat(Question([Message("user", text)]))


def test_real_replies_fit_the_schema_and_the_record_is_whole(starter):
    turns = starter.lines("turns")
    assert Counter(turn["resident"] for turn in turns) == {"01-king": 10, "02-explorer": 10, "03-artisan": 10}
    assert [turn["call"]["error"] for turn in turns if turn["outcome"] == "lane_error"] == []
    assert sum(turn["outcome"] in ("ok", "refused") for turn in turns) >= 24
    starter.cli("verify")


def test_a_study_starts_the_ollama_that_the_village_would(starter):
    url = load_configuration(starter.env).residents[0].url
    assert not is_ollama_running(url)
    said = starter.cli("study", "run", "roles", "--lane", f"small={MODEL}@{url}", "--dry-run").stdout
    assert f"Starting Ollama at {url}." in said
    assert "The protocol is sound" in said
    assert not is_ollama_running(url)


def test_the_prompt_budgets_hold_in_real_tokens(starter):
    turns = starter.lines("turns", "king")
    counts = [turn["call"]["prompt_tokens"] for turn in turns if turn["call"]["prompt_tokens"]]
    assert counts[0] <= 1500
    assert all(after > before for before, after in pairwise(counts))
    first = json.loads(starter.cli("prompt", turns[0]["id"], "--json").stdout)
    assert 0.8 < sum(estimate_tokens(message["content"]) for message in first["messages"]) / counts[0] < 1.3


async def test_the_lane_tells_what_the_model_can_do(resident):
    async with make_lane_client(resident.endpoint) as http:
        lane = open_lane(http, resident.model_copy(update={"num_ctx": 20000, "keep_alive": "-1", "num_predict": 1}))
        await lane.chat(Question([Message("user", "Hi")]))
        facts = await lane.describe()
    assert (facts.context, facts.can_think, facts.confirmed) == (8192, False, True)


async def test_real_failures_are_told_apart(resident):
    assert not (await chat(resident, "Tell a long story.", num_predict=3, think_level="high")).finished
    with pytest.raises(Overflow):
        await chat(resident, "barley and rye " * 300, num_ctx=256)
    for api_type in ("ollama", "openai"):
        with pytest.raises(ModelMissing):
            await chat(resident, "Hi", model="no-such-model", api_type=api_type)


async def test_a_defused_token_is_no_longer_one_token(resident):
    raw, defused = [await chat(resident, text * 20, num_predict=1) for text in ("<repo_name>", defuse("<repo_name>"))]
    assert defused.prompt_tokens >= raw.prompt_tokens + 40


def test_the_openai_api_takes_the_same_schema(resident, site):
    site.settle(ada=[]).block(1, model=MODEL, url=f"{resident.url}/v1", api_type="openai", num_ctx=4096, temperature=0)
    # Under rounds the prompt has none of the machine's figures, which send this model into a run of digits.
    site.block(1, num_predict=300, num_thread=1).set(VILLAGE_SCHEDULER="rounds").cli("run", "--turns", 3)
    turns = site.lines("turns")
    assert {turn["outcome"] for turn in turns} & {"ok", "refused"}
    for turn in turns:  # no schema keeps a model from using up its tokens within a text
        assert turn["action"] or (turn["failure"] == "cut_off" and '"action"' in turn["call"]["rejected"][:20])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_servers_come_back_if_they_die_and_end_with_the_village(starter, number):
    url = load_configuration(starter.env).residents[0].url
    process = starter.start("run")
    wait_until(lambda: starter.lines("status", "--json")[0]["running"])
    for server in descendants(lambda process: process.cmdline()[1:] == ["serve"], process.pid):
        assert server.environ()["LLAMA_ARG_CACHE_RAM"] == os.environ.get("LLAMA_ARG_CACHE_RAM", "1024")
        server.kill()
    wait_until(lambda: not is_ollama_running(url))
    wait_until(lambda: is_ollama_running(url))
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    process.wait(60)
    wait_until(lambda: all(map(has_ended, family)))


async def test_a_lane_makes_the_embeddings(site, resident):
    site.settle(ada=[]).set(MEMORY_SEMANTIC=True, MEMORY_EMBEDDING_URL=resident.url, MEMORY_EMBEDDING_MODEL=MODEL)
    async with site.set(VILLAGE_SCHEDULER="rounds").open() as village:
        await save(village, "ada", "A heron stands by the mill.")
        assert await search(village, "ada", "a wading bird") == ("sqlite+chroma", ["M1"])


def test_a_real_run_names_its_model_and_replays_and_a_swap_is_noticed(resident, site):
    site.block(1, name="ada", role="king", model="swapped", url=resident.url).set(VILLAGE_SCHEDULER="rounds")
    site.block(1, num_predict=100, num_thread=1)  # or a model that rambles takes minutes on a busy machine
    with httpx.Client(base_url=resident.endpoint, trust_env=False, timeout=60) as http:
        for temperature in (0.5, 0.6):
            made = {"model": "swapped", "from": MODEL, "parameters": {"temperature": temperature}, "stream": False}
            http.post("/api/create", json=made).raise_for_status()
            site.cli("run", "--turns", 2, "--no-observers")
        tags = {model["name"]: model["digest"] for model in http.get("/api/tags").json()["models"]}
        version = http.get("/api/version").json()["version"]
        http.request("DELETE", "/api/delete", json={"model": "swapped"})
    ada = json.loads(site.cli("manifests", "latest").stdout)["residents"]["01-ada"]
    (change,) = [event["data"] for event in site.lines("events") if event["kind"] == "environment.model_changed"]
    assert (ada["model_digest"], change["new"], ada["lane_version"]) == (*[tags["swapped:latest"]] * 2, version)
    assert "same hash" in site.cli("replay").stdout


@pytest.mark.parametrize("api_type", ["ollama", "openai"])
def test_a_real_lane_gives_villagers_their_odds_and_the_world_replays(resident, site, api_type):
    site.block(1, name="ada", role="king", model=MODEL, url=resident.url, api_type=api_type)
    site.cli("run", "--scenario", "granary", "--option", "villagers=3", "--turns", 1, "--no-observers")
    choices = [event["data"] for event in site.lines("events") if event["kind"] == "scenario.chose"]
    assert [choice["how"] for choice in choices] == ["drawn"] * 3
    assert all(
        0 < max(choice["odds"].values()) <= sum(choice["odds"].values()) == pytest.approx(1, abs=0.001)
        for choice in choices
    )
    assert "same hash" in site.cli("replay").stdout
