"""The gateway's container."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from village.commons.journal_client import JournalClient
from village.core.container import Container, run_container
from village.core.kept import kept_settings
from village.core.serving import listen
from village.core.settings import MemorySettings, RunnerSettings
from village.memory.app import create_app
from village.memory.service import Gateway


@asynccontextmanager
async def live(container: Container) -> AsyncIterator[None]:
    await container.claim_state()
    journal = container.client(JournalClient, "commons")
    gateway = Gateway(kept_settings(container.state, MemorySettings), container.surroundings, journal)
    is_open = RunnerSettings.model_validate(dict(os.environ)).memory_gateway_enabled
    ports = [listen("0.0.0.0", 8090, "compose.yaml")] if is_open else []
    async with container.relaying(gateway.outbox), container.serve(create_app(gateway), *ports):
        yield
    await gateway.close()


run_container("memory", live)
