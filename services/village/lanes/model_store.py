"""Puts a model's files into an Ollama, under a name that residents can use."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from pydantic import BaseModel

from village.core.errors import Unavailable
from village.core.files import hash_file
from village.lanes.errors import LaneError, ModelMissing, WrongAddress
from village.lanes.gguf import read_chat_template
from village.lanes.identity import fetch_ollama_digests
from village.lanes.ollama import NO_TEMPLATE, OllamaLane
from village.lanes.types import Message, Question
from village.lanes.wire import LaneConnection
from village.settings.residents import ResidentSettings
from village.text.plain import to_json

_READS_JINJA_SINCE = (0, 30)
_CONVERTS_UNTIL = (0, 34, 1)
_UPLOAD_BYTES = 2**20
_CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
_NO_THINKING = "<think>\n\n</think>\n"
_TRIAL_NAME = "village-import-trial"


class _Version(BaseModel):
    version: str = ""


class _ModelDetails(BaseModel):
    template: str = ""
    capabilities: list[str] | None = None


class _Status(BaseModel):
    status: str = ""


class ModelStore:
    """The models of the Ollama that `lane` names. A model that is added takes the name `lane.model`."""

    def __init__(self, http: httpx.AsyncClient, lane: ResidentSettings) -> None:
        self._connection = LaneConnection(http, lane.api_token)
        self._lane = lane

    async def has_model(self) -> bool:
        try:
            await self._show(self._lane.model)
        except ModelMissing:
            return False
        return True

    async def can_convert(self) -> bool:
        """Returns whether this Ollama still makes a model out of safetensors."""
        return () < await self._fetch_version() < _CONVERTS_UNTIL

    async def add_gguf(self, path: Path) -> None:
        await self._add({"files": {"model.gguf": await self._upload(path)}}, read_chat_template(path))

    async def add_weights(self, files: Mapping[str, Path], quantization: str) -> None:
        digests = {name: await self._upload(path) for name, path in files.items()}
        await self._add({"files": digests, "quantize": quantization}, "")

    async def delete_by_digest(self, digests: set[str]) -> list[str]:
        """Unloads and deletes every model that has one of these digests, and returns their names."""
        names = [name for name, digest in (await fetch_ollama_digests(self._connection)).items() if digest in digests]
        for name in names:
            with suppress(LaneError):  # deleting alone would leave it in the GPU's memory
                await self._connection.fetch(_Status, "/api/generate", {"model": name, "keep_alive": 0})
            await self._connection.send("DELETE", "/api/delete", to_json({"model": name}).encode())
        return names

    async def _add(self, request: dict[str, Any], jinja: str) -> None:
        if await self.has_model():  # it must not be lost to a file that turns out not to work
            await self._create_and_try(_TRIAL_NAME, request, jinja)
            await self._remove(_TRIAL_NAME)
        await self._create_and_try(self._lane.model, request, jinja)

    async def _create_and_try(self, name: str, request: dict[str, Any], jinja: str) -> None:
        """Creates a model and tries it. One that fails is removed, or the next start would take it for a good one."""
        await self._create(name, request)
        try:
            details = await self._show(name)
            if details.capabilities is not None and "completion" not in details.capabilities:
                return  # it makes embeddings
            if details.template.strip() == NO_TEMPLATE and await self._fetch_version() < _READS_JINJA_SINCE:
                await self._create(name, request | {"template": _translate_template(jinja)})
            await self._try_model(name)
        except BaseException:
            await self._remove(name)
            raise

    async def _try_model(self, name: str) -> None:
        trial = self._lane.model_copy(update={"model": name, "num_predict": 8, "keep_alive": "0"})
        lane = OllamaLane(self._connection, trial)
        await lane.describe()
        reply = await lane.chat(Question([Message("user", "Say hello.")]))
        if not reply.text.strip() and not reply.thought:
            raise Unavailable("The model loads, and its reply is empty. Check that the file holds a chat model.")

    async def _create(self, name: str, request: dict[str, Any]) -> None:
        await self._connection.fetch(_Status, "/api/create", request | {"model": name, "stream": False})

    async def _remove(self, name: str) -> None:
        with suppress(LaneError):
            await self._connection.send("DELETE", "/api/delete", to_json({"model": name}).encode())

    async def _upload(self, path: Path) -> str:
        """Returns the file's digest, by which Ollama then knows it."""
        digest = f"sha256:{hash_file(path)}"
        try:
            await self._connection.send("HEAD", f"/api/blobs/{digest}")
        except (WrongAddress, ModelMissing):
            await self._connection.send("POST", f"/api/blobs/{digest}", _read_in_pieces(path))
        return digest

    async def _show(self, name: str) -> _ModelDetails:
        return await self._connection.fetch(_ModelDetails, "/api/show", {"model": name})

    async def _fetch_version(self) -> tuple[int, ...]:
        stated = await self._connection.fetch(_Version, "/api/version")
        return tuple(int(number) for number in re.findall(r"\d+", stated.version)[:3])


def _translate_template(jinja: str) -> str:
    """Returns a template of Ollama's own kind for a model's Jinja one.

    Older Ollamas know only some models' templates, and give any other model the bare text of its last message.
    """
    if "<|im_start|>" not in jinja:
        raise Unavailable(
            "This Ollama has no chat template for the model. Upgrade it to 0.30 or later, which reads the file's own, "
            "or give the model a TEMPLATE with `ollama create`."
        )
    return _CHATML + (_NO_THINKING if "<think>" in jinja else "")


async def _read_in_pieces(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(_UPLOAD_BYTES):
            yield piece
