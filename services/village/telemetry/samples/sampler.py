"""Puts a sample together. Each target is asked in a task of its own, so that one which hangs holds up no other."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import httpx

from village.authority.client import AuthorityClient
from village.commons.journal_client import JournalClient
from village.contracts.gauges import Gauge
from village.core.errors import VillageError
from village.core.layout import Layout
from village.core.tasks import cancel, spawn
from village.lanes.endpoints import make_lane_client
from village.runner.client import RunnerClient
from village.runtime.crashes import Crash
from village.sandbox.client import SandboxClient
from village.settings.briefs import LaneTarget, TelemetryBrief
from village.telemetry.samples.probes import HostProbe, probe_lane, probe_service, read_egress
from village.telemetry.schemas import Health, LaneSample, ResidentsGpu, Sample

T = TypeVar("T")
ReadGauges = Callable[[], Awaitable[list[Gauge]]]
ANSWER_SECONDS = 5
_SHORT_WAIT_SECONDS = 1


@dataclass(frozen=True)
class Targets:
    """The clients and functions through which telemetry reads the village."""

    services: Mapping[str, httpx.AsyncClient]
    journal: JournalClient
    runner: RunnerClient
    authority: AuthorityClient
    sandbox: SandboxClient
    lane_tokens: Callable[[], Awaitable[dict[str, str]]]
    nursery: ReadGauges | None = None
    host_gpus: ReadGauges | None = None
    relay: Path | None = None
    find_crashes: Callable[[], Mapping[str, Crash]] = dict
    """It gives each service's last crash. Embedded there is none to find, since all services end together."""


class Poller(Generic[T]):
    """Holds the latest answer of one target, which is not asked again while a question is open."""

    def __init__(self, probe: Callable[[], Awaitable[T]], at_first: T, if_silent: T) -> None:
        self._probe = probe
        self.value = at_first
        self._if_silent = if_silent
        self.task: asyncio.Task[None] | None = None

    def poll(self) -> bool:
        """Asks the target unless a question is open, and returns whether its answer is worth a short wait."""
        if self.task and not self.task.done():
            return False
        is_first = not self.task
        self.task = spawn(self._renew())
        return is_first or self.value is not self._if_silent

    async def _renew(self) -> None:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                self.value = await self._probe()
        except (OSError, VillageError, httpx.HTTPError):
            self.value = self._if_silent


class Sampler:
    """Polls every target, and makes a sample of their latest answers."""

    def __init__(self, targets: Targets, layout: Layout) -> None:
        self._relay = targets.relay
        self._egress = layout.egress_counts
        self._services = {
            name: Poller(partial(probe_service, http), Health(), Health(state="timed_out"))
            for name, http in targets.services.items()
        }
        self._lanes: list[tuple[LaneTarget, httpx.AsyncClient, Poller[LaneSample]]] = []
        self.status = Poller(targets.runner.status, None, None)
        self.fullness = Poller(targets.sandbox.fullness, None, None)
        self._fetch_tokens = targets.lane_tokens
        self._tokens = dict[str, str]()
        self._head = Poller(targets.journal.head, None, None)
        self._host = Poller(HostProbe(layout.state("telemetry")).probe, None, None)
        self._leases = Poller(targets.authority.leases, None, None)
        self._nursery = targets.nursery and Poller(targets.nursery, None, None)
        self._host_gpus = targets.host_gpus and Poller(targets.host_gpus, None, None)

    async def take(self, brief: TelemetryBrief, at: str) -> Sample:
        """Takes a sample. It waits only briefly, and uses the last answer of a target that is slower."""
        if brief.lanes != [target for target, _, _ in self._lanes]:
            await self._drop_lanes()
            self._lanes = list(map(self._open_lane, brief.lanes))
        nursery = self._nursery if brief.nursery else None
        skipped = [] if nursery else [self._nursery, self._leases]
        if polls := [
            poller.task for poller in self._list_pollers() if poller not in skipped and poller.poll() and poller.task
        ]:
            await asyncio.wait(polls, timeout=min(_SHORT_WAIT_SECONDS, brief.telemetry_interval_seconds))
        services = {name: poller.value for name, poller in self._services.items()}
        if nursery:
            services["nursery"] = Health(state="unreachable" if nursery.value is None else "up")
        return Sample(
            at=at,
            host=self._host.value,
            services=services,
            lanes={
                target.label: poller.value.model_copy(update={"residents": list(target.models)})
                for target, _, poller in self._lanes
            },
            resident_gpus=[self._with_lease(gauge) for gauge in (nursery and nursery.value) or ()],
            host_gpus=(self._host_gpus and self._host_gpus.value) or [],
            egress=read_egress(self._egress),
            turns=sum(resident.turns for resident in self.status.value.residents) if self.status.value else None,
            seq=self._head.value.seq if self._head.value else None,
        )

    async def close(self) -> None:
        await cancel(*(poller.task for poller in self._list_pollers() if poller.task))
        await self._drop_lanes()

    def _list_pollers(self) -> list[Poller[Any]]:
        optional = filter(None, (self._nursery, self._host_gpus))
        lanes = (poller for _, _, poller in self._lanes)
        fixed = (self.status, self.fullness, self._head, self._host, self._leases)
        return [*self._services.values(), *lanes, *fixed, *optional]

    def _with_lease(self, gauge: Gauge) -> ResidentsGpu:
        lease = next((lease for lease in self._leases.value or () if lease.card == gauge.card), None)
        return ResidentsGpu(**dict(gauge), lease=lease.id if lease else None, leased_to=lease and lease.resident)

    def _open_lane(self, target: LaneTarget) -> tuple[LaneTarget, httpx.AsyncClient, Poller[LaneSample]]:
        http = make_lane_client(target.endpoint, self._relay)
        return (
            target,
            http,
            Poller(partial(self._probe_lane, http, target), LaneSample(), LaneSample(state="timed_out")),
        )

    async def _probe_lane(self, http: httpx.AsyncClient, target: LaneTarget) -> LaneSample:
        """Probes a lane. Its token is asked for again after a failure, since it may have been changed."""
        if target.has_token and target.label not in self._tokens:
            try:
                self._tokens[target.label] = (await self._fetch_tokens())[target.label]
            except (VillageError, KeyError):
                return LaneSample()
        sample = await probe_lane(http, target, self._tokens.get(target.label, ""))
        if sample.state == "server_error":
            self._tokens.pop(target.label, None)
        return sample

    async def _drop_lanes(self) -> None:
        self._tokens = {}
        for _, http, poller in self._lanes:
            await cancel(*filter(None, [poller.task]))
            await http.aclose()
