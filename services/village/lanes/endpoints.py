"""One HTTP client and one queue per endpoint, shared by the residents on it."""

import asyncio

import httpx

from village.core.client import http_client
from village.core.settings import ResidentSettings
from village.lanes.ollama import OllamaLane
from village.lanes.openai import OpenAILane
from village.lanes.queue import LaneQueue, Sharing
from village.lanes.types import Lane
from village.lanes.wire import Wire

CONNECT_SECONDS = 10


def open_lane(http: httpx.AsyncClient, resident: ResidentSettings) -> Lane:
    kind = OpenAILane if resident.api_type == "openai" else OllamaLane
    return kind(Wire(http, resident.api_token), resident)


def lane_client(url: str) -> httpx.AsyncClient:
    """Callers bound a whole call, since a lane that drips bytes never trips a timeout on reads."""
    return http_client(url, httpx.Timeout(None, connect=CONNECT_SECONDS))


class Endpoint:
    def __init__(self, url: str, sharing: Sharing) -> None:
        self.http = lane_client(url)
        self.queue = LaneQueue(sharing)
        self.pulling = asyncio.Lock()


class Endpoints:
    def __init__(self) -> None:
        self._by_url: dict[str, Endpoint] = {}

    def at(self, url: str, sharing: Sharing) -> Endpoint:
        address = url.replace("//localhost:", "//127.0.0.1:")
        if address not in self._by_url:
            self._by_url[address] = Endpoint(url, sharing)
        endpoint = self._by_url[address]
        endpoint.queue.sharing = sharing
        return endpoint

    async def close(self) -> None:
        for endpoint in self._by_url.values():
            await endpoint.http.aclose()
