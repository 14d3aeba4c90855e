"""A service as the one program of a container. It sees the folders that it was given, under /village."""

import asyncio
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

import httpx
from starlette.types import ASGIApp

from village.core.clock import SystemClock
from village.core.entropy import Entropy
from village.core.errors import Unauthorized, Unavailable, VillageError
from village.core.layout import Layout
from village.core.tasks import cancel, in_background
from village.runtime.client import ServiceClient, make_service_http
from village.runtime.context import ServiceContext
from village.runtime.crashes import RunningMark
from village.runtime.locks import StateLock
from village.runtime.outbox import Outbox
from village.runtime.server import serving
from village.runtime.sockets import listen_at
from village.runtime.tokens import CallerDirectory, token_file

log = logging.getLogger(__name__)
T = TypeVar("T")
Client = TypeVar("Client", bound=ServiceClient)
ROOT = Path("/village")
_RETRY_SECONDS = 0.25
_TRIES_BETWEEN_NOTICES = 120


class _TokenFromFile(httpx.Auth):
    """Reads the token at every call, since the runner may hand out a new one while this container is starting."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        with suppress(FileNotFoundError):
            request.headers["Authorization"] = f"Bearer {self._path.read_text(encoding='ascii')}"
        yield request


async def retry_until_ready(attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeats a call until what it needs is there, since containers start in any order."""
    tries = 0
    while True:
        try:
            return await attempt()
        except (Unavailable, Unauthorized) as error:
            tries += 1
            if tries % _TRIES_BETWEEN_NOTICES == 0:
                log.warning("Still waiting: %s", error)
            await asyncio.sleep(_RETRY_SECONDS)


class Container:
    """What a service has inside its container: its folders, clients for the others, and a way to serve its app."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.layout = Layout(ROOT)
        self._state_lock = StateLock(self.layout, [name])
        self.state = self.layout.state(name)
        self.directory = CallerDirectory(self.layout.secrets)
        self.context = ServiceContext(self.layout, SystemClock(), Entropy(), self.directory)

    def http(self, service: str) -> httpx.AsyncClient:
        return make_service_http(service, str(self.layout.socket(service)))

    def client(self, kind: type[Client], service: str, *, holder: str = "", seconds: float | None = None) -> Client:
        """Returns a client for another service, which calls with the token of `holder`, or else of this container."""
        http = self.http(service)
        http.auth = _TokenFromFile(token_file(self.layout.secrets, holder or self.name))
        http.timeout = httpx.Timeout(seconds)
        return kind(http, "unread")

    async def claim_state(self) -> None:
        """Waits until nothing else writes to this service's state, and takes its lock."""

        async def take() -> None:
            if not self._state_lock.take():
                raise Unavailable("`village run`, another command or another stack has this village's state.")

        await retry_until_ready(take)
        self.state.chmod(0o700)  # compose makes a missing folder for all to read

    @asynccontextmanager
    async def relaying(self, outbox: Outbox) -> AsyncIterator[None]:
        """Delivers the outbox's events to the journal while the block runs, and once more when it ends."""
        await retry_until_ready(outbox.check_position)
        async with in_background(outbox.relay()):
            yield
        with suppress(VillageError):  # what is left waits for the next start
            await outbox.drain()

    @asynccontextmanager
    async def serve(self, app: ASGIApp, *ports: socket.socket) -> AsyncIterator[None]:
        """Serves an app on the service's socket and on `ports`, once the runner has said who may call."""

        async def check_callers_published() -> None:
            if not self.directory.path.exists():
                raise Unavailable("The runner has not yet said who may call.")

        await retry_until_ready(check_callers_published)
        async with serving((app, [listen_at(self.layout.socket(self.name)), *ports])):
            yield


def run_container(name: str, lifespan: Callable[[Container], AbstractAsyncContextManager[object]]) -> None:
    """Enters `lifespan`, and leaves it on SIGTERM. If it gives a task, the end of that task also ends the container."""

    async def run_until_stopped() -> None:
        stop = asyncio.Event()
        is_up = False
        starting = asyncio.current_task()
        assert starting
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, lambda: stop.set() if is_up else starting.cancel())
        container = Container(name)
        async with lifespan(container) as work:
            is_up = True
            mark = RunningMark(container.layout.socket(name).parent)
            stopping = asyncio.create_task(stop.wait())
            tasks = [stopping, work] if isinstance(work, asyncio.Task) else [stopping]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            mark.close(was_told_to_stop=stop.is_set())
            await cancel(stopping)

    os.umask(0o077)
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s", level=logging.WARNING)
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(run_until_stopped())
    except (VillageError, OSError) as error:
        sys.exit(f"Error: {error}")
