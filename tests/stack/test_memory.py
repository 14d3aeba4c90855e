"""The projections in containers: beside a village, and as a stack of their own. ArcadeDB stands in for Neo4j."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.memory.test_projections import Embeddings
from tests.stack.support import new_folder, podman
from tests.support import free_port, served, wait_until
from village.core.files import bundled
from village.search.models import RERANKER, ModelFiles
from village.stack.folders import find_pip_index

LOCAL = {"MEMORY_CHROMA_IMAGE": "localhost/ai-village-chroma", "MEMORY_NEO4J_IMAGE": "localhost/ai-village-arcadedb"}
SERVICES = [f"village-memory-{name}.service" for name in ("gateway", "chroma", "neo4j")]


def curl(port, token, path, **body):
    sent = ["--json", json.dumps(body)] if body else []
    command = ["curl", "-fsS", "--noproxy", "*", "-H", f"Authorization: Bearer {token}", *sent]
    done = subprocess.run([*command, f"http://127.0.0.1:{port}{path}"], capture_output=True, text=True)
    return None if done.returncode else json.loads(done.stdout)


def assert_both_projections_serve(port, token):
    wait_until(lambda: curl(port, token, "/v1/stats"), 120)
    saved = curl(port, token, "/v1/memories", content="A heron stands by T1.")["id"]

    def served_by(backend, path, **body):
        return (answer := curl(port, token, path, **body))["backend"] == backend and answer

    found = wait_until(lambda: served_by("sqlite+chroma", "/v1/search", query="a wading bird"), 300)
    assert found["items"][0]["id"] == saved
    assert wait_until(lambda: served_by("neo4j", "/v1/related/T1"), 300)["about"][0]["id"] == saved


def test_a_villages_projections_answer_only_its_gateway(fresh):
    fresh.settle(ada=[]).set(MEMORY_SEMANTIC=True, MEMORY_GRAPH=True, MEMORY_NEO4J_IMAGE=LOCAL["MEMORY_NEO4J_IMAGE"])
    fresh.cli("pause")
    fresh.cli("up")
    assert_both_projections_serve(fresh.keys["MEMORY_PORT"], fresh.cli("token", "ada").stdout.strip())
    assert fresh.cli("memory", "rebuild").stdout.endswith("Rebuilt.\n")
    probes = json.loads(fresh.cli("audit", "--json").stdout)["probes"]
    assert {probe["what"] for probe in probes if not probe["reached"]} >= {"the chroma server", "the neo4j server"}

    lane = fresh.stack.enter_context(served(Embeddings().app()))
    ModelFiles("cross-encoder/ms-marco-MiniLM-L6-v2", RERANKER, "", fresh.folder, fresh.folder / "kept").paths()
    keys = {"MEMORY_EMBEDDING_URL": lane, "MEMORY_EMBEDDING_MODEL": "tiny", "MEMORY_RERANK": True}
    with fresh.changed(**keys, MEMORY_RERANK_MODEL="./kept/cross-encoder/ms-marco-MiniLM-L6-v2"):
        ask = partial(curl, fresh.keys["MEMORY_PORT"], fresh.cli("token", "ada").stdout.strip(), "/v1/search")
        wait_until(lambda: (found := ask(query="bird"))["backend"] == "sqlite+chroma+reranker" and found["items"])
        fresh.cli("audit")


@pytest.fixture
def alone():
    """The example's settings with a password, a port and the local images."""
    if podman("volume", "ls", "--quiet", "--filter", "name=village-memory-"):
        pytest.skip("This user has a memory stack, and the test would take its names.")
    values = LOCAL | {"MEMORY_NEO4J_PASSWORD": secrets.token_hex(16), "MEMORY_PORT": free_port()}
    lines = (bundled("memory") / "memory.env.example").read_text().splitlines()
    kept = [line for line in lines if line.partition("=")[0] not in values]
    (env := new_folder() / "memory.env").write_text(
        "\n".join([*kept, *(f"{key}={value}" for key, value in values.items())])
    )
    yield env, values["MEMORY_PORT"]
    for kind in ("volume", "network"):
        if names := podman(kind, "ls", "--quiet", "--filter", "name=village-memory-").split():
            podman(kind, "rm", "--force", *names)
    shutil.rmtree(env.parent)


def compose(env, *arguments):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PIP_INDEX_URL": find_pip_index() or "",
    }
    command = ["podman", "compose", "--env-file", env, "-f", "podman-compose.yml", *arguments]
    return subprocess.run(command, cwd=bundled("memory"), env=environment, capture_output=True, text=True)


def token_of(name):
    return podman("exec", "village-memory-gateway", "village-gateway", "token", name)


def test_the_memory_stack_under_compose(alone):
    env, port = alone
    refused = compose(bundled("memory") / "memory.env.example", "up", "-d")
    assert (bool(refused.returncode), "Set MEMORY_NEO4J_PASSWORD" in refused.stderr) == (True, True)
    for arguments in (("--profile", "local", "build"), ("up", "-d")):
        assert not (done := compose(env, *arguments)).returncode, done.stderr
    assert_both_projections_serve(port, token_of("ada"))
    assert "neo4j: 1 of 1" in podman("exec", "village-memory-gateway", "village-gateway", "rebuild")
    assert not compose(env, "down").returncode


def test_the_memory_stack_under_quadlet(alone, request):
    env, port = alone
    units, settings = Path.home() / ".config/containers/systemd/village-memory", Path.home() / ".config/ai-village"
    if units.exists() or (settings / env.name).exists():
        pytest.skip("This user has these units, or their settings.")

    def systemctl(*arguments):
        subprocess.run(["systemctl", "--user", *arguments], check=True)

    def clear_away():
        systemctl("stop", *SERVICES, *(f"village-memory-{name}-network.service" for name in ("front", "back")))
        shutil.rmtree(units)
        (settings / env.name).unlink()
        systemctl("daemon-reload")

    settings.mkdir(parents=True, exist_ok=True)
    shutil.copy(env, settings)
    shutil.copytree(bundled("memory") / "quadlet", units)
    request.addfinalizer(clear_away)
    systemctl("daemon-reload")
    systemctl("start", SERVICES[0])
    assert_both_projections_serve(port, token_of("ada"))
