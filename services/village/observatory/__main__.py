"""The Observatory's container."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from village.core.container import Container, run_container
from village.core.serving import listen
from village.observatory.app import create_app
from village.runner.client import RunnerClient


@asynccontextmanager
async def live(container: Container) -> AsyncIterator[None]:
    app = create_app(container.directory, container.client(RunnerClient, "runner"))
    async with container.serve(app, listen("0.0.0.0", 8080, "compose.yaml")):
        yield


run_container("observatory", live)
