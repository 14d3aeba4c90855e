"""What is really behind a model's name, as far as its lane says."""

import asyncio
import json
from contextlib import suppress
from typing import Annotated

import httpx
from pydantic import BaseModel, Field

from village.contracts.events import digest
from village.lanes.errors import LaneError
from village.lanes.names import full_name
from village.lanes.openai_routes import OpenAIRoutes
from village.lanes.wire import LaneConnection
from village.settings.residents import ResidentSettings

PATIENCE_SECONDS = 5
# Kept short and plain, since it goes into a published record.
_Label = Annotated[str, Field(pattern=r"^[\w.:+-]*$", max_length=100)]


class ModelIdentity(BaseModel):
    """The server's version and the model's digest. Each is None where the lane does not say."""

    version: str | None = None
    digest: str | None = None


class _Version(BaseModel):
    version: _Label = ""
    build_info: _Label = ""


class _Tag(BaseModel):
    name: str
    digest: _Label = ""


class _Tags(BaseModel):
    models: list[_Tag] | None = None


async def identify(http: httpx.AsyncClient, resident: ResidentSettings) -> ModelIdentity:
    """Asks a lane what it runs, and returns as much as it says within a few seconds."""
    connection = LaneConnection(http, resident.api_token)
    identity = ModelIdentity()
    is_ollama = resident.api_type == "ollama"
    with suppress(TimeoutError, LaneError):
        async with asyncio.timeout(PATIENCE_SECONDS):
            fetch_digest = _fetch_ollama_digest if is_ollama else _hash_description
            identity.digest = await fetch_digest(connection, resident.model)
            stated = await connection.fetch(_Version, "/api/version" if is_ollama else "/props")
            identity.version = stated.version or stated.build_info or None
    return identity


async def fetch_ollama_digests(connection: LaneConnection) -> dict[str, str]:
    """Returns the digest of each model that an Ollama has, by its full name."""
    return {full_name(tag.name): tag.digest for tag in (await connection.fetch(_Tags, "/api/tags")).models or []}


async def _fetch_ollama_digest(connection: LaneConnection, model: str) -> str | None:
    return (await fetch_ollama_digests(connection)).get(full_name(model)) or None


async def _hash_description(connection: LaneConnection, model: str) -> str | None:
    """Returns a digest of what the server says of the model, since OpenAI's API has no digest.

    llama.cpp gives the file's size and shape, and vLLM its source.
    """
    listed = await OpenAIRoutes(connection).list_models()
    facts = next((entry.meta or entry.root for entry in listed if entry.id == model), None)
    return f"described:{digest(json.dumps(facts, sort_keys=True))}" if facts else None
