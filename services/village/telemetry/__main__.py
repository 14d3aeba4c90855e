"""Runs telemetry as a container in a village's stack."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from village.authority.client import AuthorityClient
from village.commons.journal_client import JournalClient
from village.contracts.gauges import Gauge, Gauges
from village.runner.client import RunnerClient
from village.runtime.container import Container, run_container
from village.runtime.crashes import Crash, find_last_crash
from village.runtime.tokens import SERVICES
from village.sandbox.client import SandboxClient
from village.telemetry.app import create_app
from village.telemetry.samples.sampler import Targets
from village.telemetry.service import Telemetry


@asynccontextmanager
async def run_telemetry(container: Container) -> AsyncIterator[None]:
    nursery = container.http("gauges")

    async def read_nursery() -> list[Gauge]:
        return Gauges.model_validate_json((await nursery.get("/v1/gauges")).raise_for_status().content).cards

    def find_crashes() -> dict[str, Crash]:
        names = (*SERVICES, "telemetry", "observatory")
        return {name: find_last_crash(container.layout.socket(name).parent) for name in names}

    container.state.chmod(0o700)  # compose makes a missing folder for all to read
    targets = Targets(
        {name: container.http(name) for name in SERVICES},
        container.client(JournalClient, "commons"),
        container.client(RunnerClient, "runner"),
        container.client(AuthorityClient, "authority"),
        container.client(SandboxClient, "sandbox"),
        container.client(RunnerClient, "runner", holder="telemetry/lanes").lane_tokens,
        nursery=read_nursery,
        relay=container.layout.socket("relay").parent,
        find_crashes=find_crashes,
    )
    telemetry = Telemetry(container.context, targets)
    async with container.serve(create_app(telemetry)), telemetry.watching():
        yield
    await telemetry.close()


run_container("telemetry", run_telemetry)
