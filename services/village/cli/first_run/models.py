"""The starter village's model, and small ones from Hugging Face for where Ollama's registry is out of reach."""

import asyncio
import os
from contextlib import closing, suppress
from dataclasses import replace

import dotenv
import httpx
import psutil

from village.cli.output import Downloads, megabytes, say, warn
from village.core.blocks import ResidentSettings
from village.core.configuration import BLOCK_KEY, Configuration, load_configuration
from village.core.envfile import read_env_file
from village.core.settings import key_for
from village.lanes.endpoints import lane_client, open_lane
from village.lanes.errors import LaneError, ModelMissing

# Neither thinks, so the schema binds every reply on every Ollama version. Both are Apache-2.0.
LAPTOP_MODEL = "qwen3:4b-instruct"
SMALL_LAPTOP_MODEL = "qwen2.5:1.5b"
FIRST_LOOK_MODEL = "smollm2-360m"
FROM_HUGGING_FACE = {
    "smollm2-135m": ("HuggingFaceTB/SmolLM2-135M-Instruct", "q8_0"),
    FIRST_LOOK_MODEL: ("HuggingFaceTB/SmolLM2-360M-Instruct", "q8_0"),
    "smollm2-1.7b": ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "q4_K_M"),
}
REGISTRY = "https://registry.ollama.ai"
_GIB_PER_COPY, _GIB_FOR_THE_REST = 3.7, 3.5
_ANSWER_SECONDS = 10


def model_for_this_machine(copies: int) -> str:
    fits = psutil.virtual_memory().total / 2**30 >= copies * _GIB_PER_COPY + _GIB_FOR_THE_REST
    return LAPTOP_MODEL if fits else SMALL_LAPTOP_MODEL


def provide_models(configuration: Configuration, registry: str = REGISTRY) -> Configuration:
    """Downloads what Ollama cannot pull for itself. The runner pulls the rest, each on its resident's own time."""
    if not configuration.settings.pull_models:
        return configuration
    if configuration.settings.model_fallback:
        configuration = _with_a_model_in_reach(configuration, registry)
        # Only once: a village with a history must never have its model swapped unasked.
        dotenv.unset_key(configuration.path, key_for("model_fallback"), follow_symlinks=True)
    for resident in configuration.residents:
        if resident.model in FROM_HUGGING_FACE and _is_missing(resident):
            os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
            from village.cli.first_run.hugging_face import import_model  # reads that variable on import

            import_model(resident, *FROM_HUGGING_FACE[resident.model])
    return configuration


def _with_a_model_in_reach(configuration: Configuration, registry: str) -> Configuration:
    starters = [one for one in configuration.residents if one.model in (LAPTOP_MODEL, SMALL_LAPTOP_MODEL)]
    if not starters or not _is_missing(first := starters[0]):
        return configuration
    say(f"Looking up {first.model} in Ollama's registry.")
    if size := _size_in_registry(first.model, registry):
        say(f"Downloading {first.model} ({megabytes(size)}), once.")
        _pull(first)
        return configuration
    warn(
        f"Ollama's registry is out of reach, so {configuration.path} now names SmolLM2-360M. It is only good for a "
        f"first look: it invents facts. For a real village, put {first.model} back and run `village apply`."
    )
    for key, value in read_env_file(configuration.path).values.items():
        if BLOCK_KEY.fullmatch(key) and key.endswith("_MODEL") and value == first.model:
            dotenv.set_key(configuration.path, key, FIRST_LOOK_MODEL, quote_mode="never", follow_symlinks=True)
    return replace(configuration, residents=load_configuration(configuration.path).residents)


def _size_in_registry(model: str, registry: str) -> int | None:
    name, _, tag = model.partition(":")
    with suppress(httpx.HTTPError, ValueError, KeyError, TypeError):
        headers = {"Accept": "application/vnd.docker.distribution.manifest.v2+json"}
        url = f"{registry}/v2/library/{name}/manifests/{tag}"
        manifest = httpx.get(url, headers=headers, timeout=_ANSWER_SECONDS, follow_redirects=True).raise_for_status()
        return sum(int(layer["size"]) for layer in manifest.json()["layers"])
    return None


def _is_missing(resident: ResidentSettings) -> bool:
    async def ask() -> None:
        async with lane_client(resident.endpoint) as http, asyncio.timeout(_ANSWER_SECONDS):
            await open_lane(http, resident).describe()

    try:
        asyncio.run(ask())
    except (LaneError, TimeoutError) as error:  # any other trouble is the runner's to report
        return isinstance(error, ModelMissing)
    return False


def _pull(resident: ResidentSettings) -> None:
    """Before the village starts, because its servers share one store and would each download the same files."""

    async def pull() -> None:
        async with lane_client(resident.endpoint) as http:
            await open_lane(http, resident).pull(lambda done, total: downloads.show(resident.model, done, total))

    with closing(Downloads()) as downloads:
        asyncio.run(pull())
