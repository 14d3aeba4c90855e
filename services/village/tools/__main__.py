"""The container of the tools."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from village.core.container import Container, run_container
from village.tools.app import create_app


@asynccontextmanager
async def live(container: Container) -> AsyncIterator[None]:
    async with container.serve(create_app(container.directory)):
        yield


run_container("tools", live)
