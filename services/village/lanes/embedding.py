"""Vectors for texts, from an Ollama lane."""

from pathlib import Path
from typing import Any

from village.core.errors import Unavailable
from village.core.text import one_line, shorten
from village.lanes.endpoints import lane_client


class LaneEmbedder:
    def __init__(self, url: str, model: str, relay: Path | None) -> None:
        self.http = lane_client(url.removesuffix("/v1"), relay)
        self._model = model

    async def fingerprint(self) -> str:
        """The digest, since a model can change behind its name."""
        for model in (await self._call("GET", "/api/tags"))["models"]:
            if model["name"].lower() in (self._model.lower(), f"{self._model.lower()}:latest"):
                return str(model["digest"])
        raise Unavailable(f"The lane has no model {self._model}. Pull it, or correct MEMORY_EMBEDDING_MODEL.")

    async def embed(self, texts: list[str]) -> list[list[float]]:
        answer = await self._call("POST", "/api/embed", {"model": self._model, "input": texts})
        vectors: list[list[float]] = answer["embeddings"]
        return vectors

    async def close(self) -> None:
        await self.http.aclose()

    async def _call(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        answer = await self.http.request(method, path, json=body)
        if not answer.is_success:
            raise Unavailable(
                f"The embedding lane answered {answer.status_code}: {shorten(one_line(answer.text), 200)}"
            )
        return answer.json()
