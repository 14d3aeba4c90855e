"""Telemetry's container."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from village.core.container import Container, run_container
from village.telemetry.app import WATCHED, create_app


@asynccontextmanager
async def live(container: Container) -> AsyncIterator[None]:
    async with container.serve(create_app(container.directory, {name: container.http(name) for name in WATCHED})):
        yield


run_container("telemetry", live)
