"""One HTTP client and one queue per endpoint, shared by the residents on it."""

import asyncio
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from village.lanes.ollama import OllamaLane
from village.lanes.openai import OpenAILane
from village.lanes.openai_routes import names_a_version
from village.lanes.queue import LaneQueue, SharingPolicy
from village.lanes.types import Lane
from village.lanes.wire import LaneConnection
from village.runtime.client import is_loopback, make_http_client, make_socket_client
from village.settings.residents import ResidentSettings
from village.settings.types import ApiType

CONNECT_SECONDS = 10


def open_lane(http: httpx.AsyncClient, resident: ResidentSettings) -> Lane:
    """Returns a client for a resident's model, which speaks the API that its settings name."""
    kind = OpenAILane if resident.api_type == "openai" else OllamaLane
    return kind(LaneConnection(http, resident.api_token), resident)


def make_helper_settings(
    model: str, url: str, api_type: ApiType, token: str, *, context: int, reply_tokens: int
) -> ResidentSettings:
    """Returns the settings for a model that is no resident, and should always give the same answer."""
    return ResidentSettings(
        number=0,
        name="helper",
        model=model,
        url=url,
        api_type=api_type,
        api_token=token,
        num_ctx=context,
        num_predict=reply_tokens,
        think_level="off",
        keep_alive="5m",
        temperature=0,
    )


def infer_api_type(url: str) -> ApiType:
    """Returns the API of an address that is given alone. With a version such as /v1 in its path, it is OpenAI's."""
    return "openai" if names_a_version(urlsplit(url).path) else "ollama"


def parse_port(url: str) -> int:
    """Returns the port of a URL, or else its scheme's usual one."""
    return httpx.URL(url).port or (443 if url.startswith("https:") else 80)


class _RelayTransport(httpx.AsyncHTTPTransport):
    """Treats a hang-up as a failure to connect: the relay takes every connection, even with nothing behind it."""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            return await super().handle_async_request(request)
        except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
            raise httpx.ConnectError(str(error)) from error


def make_lane_client(url: str, relay: Path | None = None) -> httpx.AsyncClient:
    """Returns an HTTP client for a lane, with a time limit only on connecting.

    Callers bound a whole call, since a lane that drips bytes never trips a timeout on reads.
    In a container, the host's loopback is behind the relay, which has a socket for each port.
    """
    timeout = httpx.Timeout(None, connect=CONNECT_SECONDS)
    if relay and is_loopback(url):
        return make_socket_client(str(relay / f"{parse_port(url)}.sock"), url, timeout, _RelayTransport)
    return make_http_client(url, timeout)


class Endpoint:
    """What the residents on one server share: a client, a queue, and a lock for pulling models."""

    def __init__(self, url: str, sharing: SharingPolicy, relay: Path | None) -> None:
        self.http = make_lane_client(url, relay)
        self.queue = LaneQueue(sharing)
        self.pulling = asyncio.Lock()


class Endpoints:
    """The endpoints that are in use, by their address."""

    def __init__(self, relay: Path | None = None) -> None:
        self._relay = relay
        self._by_url: dict[str, Endpoint] = {}

    def at(self, url: str, sharing: SharingPolicy) -> Endpoint:
        """Returns the endpoint at an address, opening it if need be, and gives its queue this sharing policy."""
        address = url.replace("//localhost:", "//127.0.0.1:")
        if address not in self._by_url:
            self._by_url[address] = Endpoint(url, sharing, self._relay)
        endpoint = self._by_url[address]
        endpoint.queue.sharing = sharing
        return endpoint

    async def close(self) -> None:
        for endpoint in self._by_url.values():
            await endpoint.http.aclose()
