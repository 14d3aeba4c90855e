"""HTTP to a lane. Whatever goes wrong comes out as a LaneError."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
import pydantic_core
from pydantic import BaseModel, ValidationError

from village.lanes.errors import ServerError, TimedOut, Unreachable, WrongAddress
from village.lanes.refusals import read_refusal
from village.settings.logins import make_auth_header

Shape = TypeVar("Shape", bound=BaseModel)
MAX_DOCUMENT_BYTES = 8 * 2**20


class LaneConnection:
    """Sends requests to a lane with its token, and checks the JSON that comes back."""

    def __init__(self, http: httpx.AsyncClient, token: str = "") -> None:
        self._http = http
        self._token = token

    @property
    def base_path(self) -> str:
        return self._http.base_url.path

    async def fetch(self, shape: type[Shape], path: str, body: dict[str, Any] | None = None) -> Shape:
        """Returns one answer, parsed as `shape`. The request is a POST if it has a body, and else a GET."""
        documents = [document async for document in self._read_documents(path, body, by_line=False)]
        return self._parse(shape, documents[0] if documents else b"")

    async def stream(self, shape: type[Shape], path: str, body: dict[str, Any]) -> AsyncIterator[Shape]:
        """Yields each line of an answer, parsed as `shape`."""
        async for line in self._read_documents(path, body, by_line=True):
            yield self._parse(shape, line)

    async def send(self, method: str, path: str, content: bytes | AsyncIterator[bytes] | None = None) -> None:
        """Sends a request whose answer says only whether it worked."""
        with self._translate_errors():
            response = await self._http.request(method, path, content=content, headers=make_auth_header(self._token))
        if not response.is_success:
            raise read_refusal(response.status_code, response.content, response.headers, self._token)

    async def _read_documents(self, path: str, body: dict[str, Any] | None, *, by_line: bool) -> AsyncIterator[bytes]:
        headers = make_auth_header(self._token)
        method, content = ("GET", None) if body is None else ("POST", pydantic_core.to_json(body))
        headers |= {"Content-Type": "application/json"} if content else {}
        with self._translate_errors():
            async with self._http.stream(method, path, content=content, headers=headers) as response:
                pending = b""
                async for chunk in response.aiter_bytes():
                    pending += chunk
                    if by_line and response.is_success:
                        *lines, pending = pending.split(b"\n")
                        for line in filter(bytes.strip, lines):
                            yield line
                    if len(pending) > MAX_DOCUMENT_BYTES:
                        raise ServerError("the lane's answer does not end")
        if not response.is_success:
            raise read_refusal(response.status_code, pending, response.headers, self._token)
        if pending.strip():
            yield pending

    def _parse(self, shape: type[Shape], document: bytes) -> Shape:
        try:
            parsed = json.loads(document)
            if isinstance(parsed, dict) and parsed.get("error"):
                raise read_refusal(200, document, {}, self._token)
            return shape.model_validate(parsed)
        except (ValueError, ValidationError, RecursionError):
            raise WrongAddress("the lane's answer is not in its API's form") from None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise Unreachable(f"nothing answers at {self._http.base_url}") from error
        except httpx.TimeoutException as error:
            raise TimedOut("the lane fell silent") from error
        except httpx.HTTPError as error:
            raise ServerError(f"the connection broke: {error}".removesuffix(": ")) from error
