"""The lanes' contract on a real Ollama and a real llama-server, and a GGUF file's way into Ollama."""

import re
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.downloads.model_hosts import hub_with
from tests.lanes.contract import LaneContract, asking
from tests.real import sorting_proxy
from tests.support import Site, free_port, served, wait_until
from village.downloads.hub_models import HUB_MODELS
from village.downloads.models import provide_models
from village.downloads.ollama_servers import serving_ollama
from village.downloads.programs import install
from village.lanes.types import Message
from village.settings.configuration import load_configuration

pytestmark = [pytest.mark.real, pytest.mark.timeout(1200)]
MODEL = "smollm2-135m"
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
NO_SYSTEM_ROLE = "{% if messages[0].role == 'system' %}{{ raise_exception('System role not supported') }}{% endif %}"


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    url = f"http://127.0.0.1:{free_port()}"
    with ExitStack() as stack:
        site = Site(tmp_path_factory.mktemp("ollama"), stack).set(VILLAGE_SERVE_OLLAMA=True)
        configuration = load_configuration(site.block(1, name="ada", role="king", model=MODEL, url=url).env)
        stack.enter_context(serving_ollama(configuration))
        provide_models(configuration)
        yield url


@pytest.fixture(scope="module")
def gguf(ollama):
    """The file that Ollama keeps the model in."""
    shown = httpx.post(f"{ollama}/api/show", json={"model": MODEL}, trust_env=False).json()
    return Path(re.search(r"^FROM (.+)$", shown["modelfile"], re.MULTILINE)[1])


@contextmanager
def llama_server(gguf, template):
    program = install("llama.cpp", "llama.cpp * cpu*") / "bin/llama-server"
    port = free_port()
    flags = ["--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--jinja", "--chat-template", template]

    def is_ready():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    with subprocess.Popen([program, "--model", gguf, "--port", str(port), "--offline", *flags]) as process:
        try:
            wait_until(is_ready)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def llama(gguf):
    with llama_server(gguf, CHATML) as url:
        yield url


@pytest.fixture(scope="module")
def llama_that_sorts(llama):
    with served(sorting_proxy.create_app(llama)) as url:
        yield url


@pytest.fixture(scope="module")
def llama_with_no_system_role(gguf):
    with llama_server(gguf, NO_SYSTEM_ROLE + CHATML) as url:
        yield url


def block_for(request, server, api_type):
    return {"url": request.getfixturevalue(server), "model": MODEL, "api_type": api_type, "num_thread": 1}


class TestRealServers(LaneContract):
    @pytest.fixture(
        params=[
            ("ollama", "ollama"),
            ("ollama", "openai"),
            ("llama", "openai"),
            ("llama_that_sorts", "openai"),
            ("llama_with_no_system_role", "openai"),
        ],
        ids="-".join,
    )
    def block(self, request):
        return block_for(request, *request.param)


@pytest.mark.parametrize(("server", "api_type"), [("ollama", "ollama"), ("llama", "openai")])
async def test_the_repeat_penalty_reaches_the_sampler(request, server, api_type):
    async def count_mills(**options):
        async with asking(block_for(request, server, api_type), num_predict=20, **options) as ask:
            return (await ask(Message("user", "Go on: " + "mill well " * 20))).text.count("mill")

    assert await count_mills() > await count_mills(repeat_penalty=2)


def test_doctor_passes_a_real_lane_and_names_a_wrong_api_type(site, llama):
    site.block(1, name="ada", role="king", model=MODEL, url=llama, api_type="openai", temperature=0, num_predict=200)
    # With a longer action, whether this model ends its reply would depend on the machine's figures in the prompt.
    said = site.policy(role_actions={"king": ["calc_operation.subnet_info"]}).cli("doctor").stdout
    assert "a real turn gave a valid action" in said
    assert "really 4096 tokens" in said
    assert "OLLAMA_AGENT_1_API_TYPE" in site.block(1, api_type="ollama").cli("doctor", status=1).stdout


@pytest.mark.parametrize("way", ["import", "download"])
def test_a_gguf_file_becomes_a_resident(site, ollama, gguf, way):
    name = "smollm3-3b" if way == "download" else "imported"
    site.block(1, name="ada", role="king", model=name, url=ollama, temperature=0, num_thread=1, num_predict=200)
    # With no machine's figures in its prompt, and only a short action, this model's one turn is always the same.
    site.set(VILLAGE_SCHEDULER="rounds").policy(role_actions={"king": ["calc_operation.subnet_info"]})
    published = f"{HUB_MODELS['smollm3-3b'].repository}/{HUB_MODELS['smollm3-3b'].filename}"
    with (
        httpx.Client(base_url=ollama, trust_env=False) as http,
        served(hub_with({published: gguf.read_bytes()})) as hub,
    ):
        if name + ":latest" in http.get("/api/tags").text:
            pytest.skip(f"This user's own {name} is in the cache.")
        try:
            if way == "import":
                site.cli("model", "import", gguf, "--name", name)
            site.cli("run", "--turns", 1, "--no-observers", HF_ENDPOINT=hub, HF_HOME=site.folder / "hub")
        finally:
            http.request("DELETE", "/api/delete", json={"model": name})
    assert [turn["outcome"] for turn in site.lines("turns")] in (["ok"], ["refused"])
