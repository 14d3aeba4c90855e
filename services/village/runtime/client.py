"""The base of every service's client."""

import functools
import ipaddress
import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote, urlencode

import httpx
from pydantic import BaseModel

from village.core.errors import BY_STATUS, Unavailable, VillageError
from village.runtime.in_process import InProcessClient, RawResponse


@dataclass(frozen=True)
class Origin:
    """Why a change is made. A request that repeats a `key` gets the first answer and changes nothing."""

    cause: str | None = None
    key: str | None = None
    client: str | None = None
    """The label of the outside client that asks."""

    def headers(self) -> dict[str, str]:
        headers = {"Village-Cause": self.cause, "Idempotency-Key": self.key, "Village-Client": self.client}
        return {name: value for name, value in headers.items() if value}


class ServiceClient:
    """Calls a service with a token, and raises its error answers as the matching VillageError."""

    def __init__(self, http: httpx.AsyncClient, token: str) -> None:
        self._http = http
        self._token = token

    def acting_as(self, token: str) -> Self:
        """Returns a client on the same connection that calls with another token."""
        return type(self)(self._http, token)

    @classmethod
    def like(cls, other: "ServiceClient") -> Self:
        """Returns a client of this class with another client's connection and token."""
        return cls(other._http, other._token)

    async def verify(self) -> None:
        """Has the service check its data, and raises an error that names the first damage."""
        await self._call("POST", "/v1/verify")

    async def _call(
        self,
        method: str,
        path: str,
        body: BaseModel | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        origin: Origin | None = None,
    ) -> bytes:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        headers |= origin.headers() if origin else {}
        query_string = (
            urlencode({name: value for name, value in query.items() if value is not None}, True) if query else ""
        )
        exchange = self._http.exchange if isinstance(self._http, InProcessClient) else self._exchange_over_http
        response = await exchange(method, path, query_string, headers, body.model_dump_json().encode() if body else b"")
        if httpx.codes.is_success(response.status):
            return response.content
        detail = (
            json.loads(response.content)["detail"] if response.is_json else response.content.decode(errors="replace")
        )
        raise BY_STATUS.get(response.status, VillageError)(detail)

    async def _exchange_over_http(
        self, method: str, path: str, query: str, headers: dict[str, str], body: bytes
    ) -> RawResponse:
        try:
            response = await self._http.request(method, f"{path}?{query}".rstrip("?"), content=body, headers=headers)
        except httpx.TransportError as error:
            message = f"The {self._http.base_url.host} service does not answer: {error}"
            raise Unavailable(message.removesuffix(": ")) from error
        is_json = response.headers.get("Content-Type") == "application/json"
        return RawResponse(response.status_code, is_json, response.content)


def make_path_segment(typed: str) -> str:
    """Returns an id that someone typed in a form that stays one part of a path."""
    return quote("".join(letter if letter.isalnum() else "_" for letter in typed.strip())) or "_"


def is_loopback(url: str) -> bool:
    """Returns whether a URL names this machine's loopback, by a name or by an address."""
    host = httpx.URL(url).host.rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


@functools.cache
def _load_trusted_certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def make_socket_client(
    address: str,
    base_url: str,
    timeout: httpx.Timeout | float | None = None,
    kind: type[httpx.AsyncHTTPTransport] = httpx.AsyncHTTPTransport,
) -> httpx.AsyncClient:
    """Returns a client that sends every request to the Unix socket at `address`."""
    # A connection is dropped before uvicorn would close it, so that no request meets one that is closing.
    limits = httpx.Limits(max_connections=None, keepalive_expiry=2)
    verify = base_url.startswith("https:") and _load_trusted_certificates()
    transport = kind(uds=address, verify=verify, limits=limits)
    return httpx.AsyncClient(transport=transport, base_url=base_url, timeout=timeout, trust_env=False)


def make_service_http(name: str, address: str) -> httpx.AsyncClient:
    """Returns a client for a service in another process. It has no time limit, as a call may last a whole command."""
    return make_socket_client(address, f"http://{name}")


def make_http_client(base_url: str, timeout: httpx.Timeout | float) -> httpx.AsyncClient:
    """Returns a client for something outside the village. Proxy variables apply, but never to loopback."""
    return httpx.AsyncClient(
        base_url=base_url,
        timeout=timeout,
        trust_env=not is_loopback(base_url),
        verify=_load_trusted_certificates(),
        limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
    )
