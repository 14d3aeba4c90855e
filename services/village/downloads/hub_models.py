"""The models that come from Hugging Face, for where Ollama's registry is out of reach."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from village.console.output import say
from village.core.errors import Unavailable
from village.lanes.endpoints import make_lane_client
from village.lanes.errors import LaneError
from village.lanes.model_store import ModelStore
from village.settings.residents import ResidentSettings

_WEIGHTS = ("config.json", "generation_config.json", "*token*.json", "vocab.json", "merges.txt", "model.safetensors")


@dataclass(frozen=True)
class HubModel:
    """A model's published GGUF file, and the weights that an older Ollama can convert if that cannot be had."""

    repository: str
    filename: str
    weights: str | None = None
    quantization: str = "q8_0"


HUB_MODELS = {
    "smollm3-3b": HubModel("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf"),
    "smollm2-1.7b": HubModel(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF",
        "smollm2-1.7b-instruct-q4_k_m.gguf",
        weights="HuggingFaceTB/SmolLM2-1.7B-Instruct",
        quantization="q4_K_M",
    ),
    "smollm2-360m": HubModel(
        "HuggingFaceTB/SmolLM2-360M-Instruct-GGUF",
        "smollm2-360m-instruct-q8_0.gguf",
        weights="HuggingFaceTB/SmolLM2-360M-Instruct",
    ),
    "smollm2-135m": HubModel(
        "bartowski/SmolLM2-135M-Instruct-GGUF",
        "SmolLM2-135M-Instruct-Q8_0.gguf",
        weights="HuggingFaceTB/SmolLM2-135M-Instruct",
    ),
}


def install_from_hub(resident: ResidentSettings) -> None:
    """Downloads the resident's model, hands it to its Ollama, and returns once the model has answered."""
    model = HUB_MODELS[resident.model]
    try:
        files = download_from_hub(model.repository, model.filename)
    except Unavailable:
        if not model.weights or not asyncio.run(_can_convert(resident)):
            raise
        files = download_from_hub(model.weights)
    say(f"Handing {resident.model} to Ollama, and trying it. This can take a few minutes.")
    try:
        asyncio.run(_add_to_ollama(resident, model, files))
    except LaneError as error:
        raise Unavailable(f"{resident.url} could not use {resident.model} ({error}).") from None


def download_from_hub(
    repository: str, filename: str | None = None, patterns: Sequence[str] = _WEIGHTS
) -> dict[str, Path]:
    """Downloads the named file, or else those that match the patterns. Returns their paths by name."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from village.downloads.hugging_face import download  # reads that variable on import

    return download(repository, filename, patterns)


async def _can_convert(resident: ResidentSettings) -> bool:
    async with make_lane_client(resident.endpoint) as http:
        return await ModelStore(http, resident).can_convert()


async def _add_to_ollama(resident: ResidentSettings, model: HubModel, files: dict[str, Path]) -> None:
    async with make_lane_client(resident.endpoint) as http:
        store = ModelStore(http, resident)
        if model.filename in files:
            await store.add_gguf(files[model.filename])
        else:
            await store.add_weights(files, model.quantization)
