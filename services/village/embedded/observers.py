"""Telemetry and the Observatory in this process. They reach the village only through its clients."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from fastapi import FastAPI

from village.contracts.gauges import Gauge
from village.contracts.ids import OBSERVER, POLLER, VISITOR
from village.core.clock import Clock, SystemClock
from village.core.entropy import Entropy
from village.core.layout import Layout
from village.core.tasks import in_background
from village.embedded.clients import Clients, make_in_process_client
from village.runtime.context import ServiceContext
from village.runtime.server import serving
from village.runtime.sockets import listen_at
from village.runtime.tokens import SERVICES, CallerDirectory
from village.telemetry.app import create_app as telemetry_app
from village.telemetry.client import TelemetryClient
from village.telemetry.samples.sampler import ReadGauges, Targets
from village.telemetry.service import Telemetry


@dataclass(frozen=True)
class Observers:
    """The telemetry service of this process, with its app and a client for it."""

    telemetry: Telemetry
    app: FastAPI
    client: TelemetryClient


async def _read_host_gpus() -> list[Gauge]:
    from village.sandbox.gpus import read_gpu_gauges

    return await asyncio.to_thread(read_gpu_gauges)


@asynccontextmanager
async def open_telemetry(
    layout: Layout, clients: Clients, *, clock: Clock | None = None, nursery: ReadGauges | None = None
) -> AsyncIterator[Observers]:
    """Opens the telemetry service, and starts nothing.

    Its clock is the real one even under `rounds`. `clock` and `nursery` are for tests.
    """
    token = clients.keyring.token(OBSERVER)
    targets = Targets(
        {name: clients.http(name) for name in SERVICES},
        clients.commons.acting_as(token),
        clients.runner.acting_as(token),
        clients.authority.acting_as(token),
        clients.sandbox.acting_as(token),
        clients.runner.acting_as(clients.keyring.token(POLLER)).lane_tokens,
        nursery=nursery,
        host_gpus=_read_host_gpus,
    )
    context = ServiceContext(layout, clock or SystemClock(), Entropy(), CallerDirectory(layout.secrets))
    telemetry = Telemetry(context, targets)
    try:
        app = telemetry_app(telemetry)
        yield Observers(telemetry, app, TelemetryClient(make_in_process_client("telemetry", app), token))
    finally:
        await telemetry.close()


@asynccontextmanager
async def serve_pages(observers: Observers, clients: Clients, port: socket.socket) -> AsyncIterator[Callable[[], int]]:
    """Serves the Observatory and telemetry's control socket. Yields a function that counts the viewers."""
    from village.observatory.app import create_app
    from village.observatory.site import Sources

    context = observers.telemetry.context
    token = clients.keyring.token(OBSERVER)
    inbox = clients.commons.acting_as(clients.keyring.token(VISITOR))
    sources = Sources(clients.commons.acting_as(token), clients.runner.acting_as(token), observers.client, inbox)
    app, broadcast = create_app(context, sources)
    control_socket = context.layout.socket("telemetry")
    async with AsyncExitStack() as stack:
        stack.callback(control_socket.unlink, missing_ok=True)
        await stack.enter_async_context(serving((app, [port]), (observers.app, [listen_at(control_socket)])))
        await stack.enter_async_context(in_background(broadcast.run()))
        yield broadcast.viewers


@asynccontextmanager
async def run_observers(layout: Layout, clients: Clients, port: socket.socket) -> AsyncIterator[Callable[[], int]]:
    """Runs telemetry and the Observatory. Yields a function that counts the viewers."""
    async with (
        open_telemetry(layout, clients) as observers,
        serve_pages(observers, clients, port) as viewers,
        observers.telemetry.watching(),
    ):
        yield viewers
