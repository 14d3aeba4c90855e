"""Connects to a village: over its control sockets while it runs, and by opening its apps here while it does not."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    suppress,
)
from typing import TypeVar

import filelock
import httpx

from village.core.errors import Conflict, Unavailable, VillageError
from village.core.files import make_private_folder
from village.core.layout import Layout
from village.embedded.clients import Clients
from village.runtime.client import make_service_http
from village.runtime.locks import StateLock
from village.runtime.sockets import is_listening, open_socket_address
from village.runtime.tokens import Keyring
from village.settings.configuration import Configuration

T = TypeVar("T")
_LOCK_WAIT_SECONDS = 60
_CLOSING_SECONDS = 0.3


class Stopped(Unavailable):
    """The village ran when the command began, and does so no more."""


def take_run_lock(layout: Layout, refusal: str) -> AbstractContextManager[object]:
    """Takes the lock that `village run` and `village up` hold, for a `with` block. If it is held, this refuses."""
    make_private_folder(layout.root)
    try:
        return filelock.FileLock(make_private_folder(layout.run) / "run.lock", mode=0o600).acquire(blocking=False)
    except filelock.Timeout:
        raise Conflict(refusal) from None


def is_running(layout: Layout) -> bool:
    return is_listening(layout.socket("runner"))


def open_socket_client(stack: AsyncExitStack, layout: Layout, service: str) -> httpx.AsyncClient:
    """Returns an HTTP client for a service's control socket. It is closed with the stack."""
    client = make_service_http(service, stack.enter_context(open_socket_address(layout.socket(service))))
    stack.push_async_callback(client.aclose)
    return client


@asynccontextmanager
async def connect(
    configuration: Configuration, *, to_change: bool = False, settle: bool = True
) -> AsyncIterator[Clients]:
    """Yields the operator's clients. The options matter only for a stopped village.

    With `to_change`, its state stays locked throughout, and the change is brought into the journal afterwards.
    Otherwise waiting events are brought into the journal first, unless `settle` is false.
    """
    layout = configuration.layout
    state_lock = StateLock(layout)
    async with AsyncExitStack() as stack:
        if await wait_for_village_or_lock(layout, state_lock):
            try:
                yield Clients.for_operator(
                    lambda name: open_socket_client(stack, layout, name), Keyring(layout.secrets)
                )
            except Unavailable as error:
                await asyncio.sleep(_CLOSING_SECONDS)  # the services do not close in the same instant
                if is_running(layout):
                    raise
                raise Stopped(
                    "The village stopped in the middle of this command. Run it again. If the command changes "
                    "something, first check with `village events` whether the change was already made."
                ) from error
            return

        from village.embedded.village import open_embedded  # slow to import, and a running village does not need it

        stack.callback(state_lock.release)
        village = await stack.enter_async_context(open_embedded(configuration))
        if to_change:
            await village.check_positions()
            yield village.clients
            await village.settle()
            await village.runner.manifests.write_if_behind(village.settle)
            village.commons.update_mirror()
            return
        if settle:
            with suppress(VillageError):  # what can be read of a damaged village should still be readable
                await village.check_positions()
                await village.settle()
        state_lock.release()  # a slow reader must not keep the village from starting
        yield village.clients


def run_request(connection: AbstractAsyncContextManager[Clients], request: Callable[[Clients], Awaitable[T]]) -> T:
    """Opens the connection in a new event loop, and returns what `request` gets from its clients."""

    async def run() -> T:
        async with connection as clients:
            return await request(clients)

    return asyncio.run(run())


def ask_village(configuration: Configuration, request: Callable[[Clients], Awaitable[T]]) -> T:
    """Runs a request that only reads."""
    return run_request(connect(configuration), request)


async def wait_for_village_or_lock(layout: Layout, state_lock: StateLock) -> bool:
    """Waits until the village runs (True), or until this process has taken the lock on its state (False)."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while not is_running(layout):
        if state_lock.take():
            return False
        if time.monotonic() > deadline:
            raise Unavailable(
                f"{layout.root} has been locked for a minute, by another `village` command or by a stack whose "
                "runner is not running. Let the command finish. For a stack, look at `village logs --services`, "
                "or stop it with `village down`."
            )
        await asyncio.sleep(0.05)
    return True
