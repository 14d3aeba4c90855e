"""The habitat's client for the nursery and the forge. Either may come and go while the village runs."""

import asyncio
from contextlib import suppress

import httpx
from pydantic import TypeAdapter

from village.core.tasks import spawn
from village.sandbox.confinement import Command, Usage
from village.sandbox.place_server import Frame, PlaceOffering

_POLL_SECONDS = 5
_COMMAND = TypeAdapter(Command)


class _RemoteCommand:
    """A command that runs in another container, and whose output arrives as a stream of frames."""

    def __init__(self, http: httpx.AsyncClient, job: int, response: httpx.Response) -> None:
        self._http = http
        self._path = f"/v1/commands/{job}"
        self._response = response
        self._lines = response.aiter_lines()
        self._exit_code = 0
        self._killing: asyncio.Task[None] | None = None

    async def read(self) -> bytes:
        try:
            frame = Frame.model_validate_json(await anext(self._lines))
        except (httpx.HTTPError, StopAsyncIteration, ValueError) as error:
            await self._response.aclose()
            raise ConnectionError(f"the {self._http.base_url.host} went away") from error
        if frame.exit_code is not None:
            self._exit_code = frame.exit_code
            await self._response.aclose()
        return frame.output

    async def wait(self) -> int:
        return self._exit_code

    async def measure_usage(self) -> Usage:
        with suppress(httpx.HTTPError):
            response = await self._http.get(f"{self._path}/usage", timeout=_POLL_SECONDS)
            return Usage(**response.raise_for_status().json())
        return Usage()

    def kill(self) -> None:
        async def send_kill() -> None:
            with suppress(httpx.HTTPError):
                await self._http.delete(self._path)

        self._killing = self._killing or spawn(send_kill())


class RemoteSandbox:
    """The nursery or the forge, in which the habitat can start commands."""

    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http
        self.offering: PlaceOffering | None = None
        """This is None while the place does not answer."""

    async def refresh(self) -> None:
        """Asks the place what it offers, and keeps the answer in `offering`."""
        try:
            response = await self._http.get("/v1/offering", timeout=_POLL_SECONDS)
            self.offering = PlaceOffering.model_validate_json(response.raise_for_status().content)
        except httpx.HTTPError:
            self.offering = None

    async def keep_refreshing(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS if self.offering else 1)
            await self.refresh()

    async def start(self, command: Command) -> _RemoteCommand:
        try:
            response = await self._http.send(
                self._http.build_request("POST", "/v1/commands", json=_COMMAND.dump_python(command, mode="json")),
                stream=True,
            )
        except httpx.HTTPError as error:
            raise ConnectionError(f"the {self._http.base_url.host} does not answer") from error
        process = _RemoteCommand(self._http, command.job, response)
        await process.read()  # after the first frame, it can be killed
        return process
