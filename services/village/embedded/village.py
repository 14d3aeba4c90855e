"""Every service in one process. They still meet only through their HTTP clients."""

import asyncio
import functools
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from starlette.types import ASGIApp

from village.authority.app import create_app as authority_app
from village.authority.client import AuthorityClient
from village.authority.service import Authority
from village.backup_format.writer import back_up_if_outdated
from village.commons.app import create_app as commons_app
from village.commons.client import CommonsClient
from village.commons.models_client import ModelsClient
from village.commons.service import Commons
from village.core.clock import Clock, LogicalClock, SystemClock
from village.core.entropy import Entropy
from village.core.files import bundled, make_private_folder
from village.core.tasks import cancel, in_background
from village.downloads.memory_models import build_memory_setup
from village.embedded.clients import Clients, TransportWrapper, make_in_process_client
from village.embedded.tools import EmbeddedTools
from village.memory.app import create_app as memory_app
from village.memory.client import MemoryClient
from village.memory.service import Gateway
from village.runner.app import create_app as runner_app
from village.runner.clients import RunnerClients
from village.runner.config import RunnerConfig
from village.runner.decisions.model_caller import PullWatcher
from village.runner.prompt.wording import Wording
from village.runner.scenario.cast import plays_a_scenario
from village.runner.schemas.policy import load_policy
from village.runner.service import Deployment, Runner
from village.runtime.context import ServiceContext
from village.runtime.outbox import Outbox
from village.runtime.server import serving
from village.runtime.sockets import listen_at
from village.runtime.tokens import CallerDirectory, Keyring, RosterMember
from village.sandbox.app import create_app as sandbox_app
from village.sandbox.browser.installation import find_host_browser
from village.sandbox.bubblewrap import Bubblewrap
from village.sandbox.client import SandboxClient
from village.sandbox.confinement import Folders
from village.sandbox.remote_sandbox import RemoteSandbox
from village.sandbox.resident_sockets import ActionsClient
from village.sandbox.schemas import Place
from village.sandbox.service import Sandbox, SandboxDependencies
from village.sandbox.training.installation import find_host_recipe
from village.settings.configuration import Configuration
from village.settings.types import parse_disks
from village.tools.client import ToolsClient

STOP_SECONDS = 3


@dataclass
class EmbeddedVillage:
    """A village whose services are all open in this process."""

    configuration: Configuration
    clients: Clients
    apps: dict[str, ASGIApp]
    commons: Commons
    gateway: Gateway
    authority: Authority
    sandbox: Sandbox
    tools: EmbeddedTools
    runner: Runner

    @property
    def outboxes(self) -> list[Outbox]:
        return [
            self.sandbox.jobs.outbox,
            self.authority.outbox,
            self.gateway.outbox,
            self.tools.store.outbox,
            self.runner.outbox,
        ]

    async def settle(self) -> None:
        """Brings every waiting event into the journal, in a fixed order."""
        for outbox in self.outboxes:
            await outbox.drain()

    async def check_positions(self) -> None:
        """Checks that each service's outbox agrees with the journal on how far it has got."""
        for outbox in self.outboxes:
            await outbox.check_position()

    @asynccontextmanager
    async def live(self, gateway_port: socket.socket | None) -> AsyncIterator[None]:
        """Serves every app on its control socket, and keeps the journal and its mirror up to date."""
        layout = self.configuration.layout
        make_private_folder(layout.run)
        background = [self.commons.keep_mirror]
        if not self.runner.config.in_rounds:  # the scheduler settles those, so that their order is fixed
            background += [outbox.relay for outbox in self.outboxes]
        sockets = {name: [listen_at(layout.socket(name))] for name in self.apps}
        self.gateway.projections.start()
        sockets["memory"] += [gateway_port] if gateway_port else []
        try:
            async with (
                in_background(*(work() for work in background)),
                self.sandbox.open(),
                self.tools.service.indexing(),
                serving(*((self.apps[name], sockets[name]) for name in sockets)),
            ):
                yield
            await self.settle()
            self.commons.update_mirror()
        finally:
            for name in sockets:
                layout.socket(name).unlink(missing_ok=True)

    async def take_turns(self, turns: int | None, stop: asyncio.Event) -> None:
        """Gives each resident so many turns, or goes on until `stop` is set.

        On `stop`, commands are ended first, so that the turns waiting on them can be recorded.
        """
        running = asyncio.create_task(self.runner.run(turns, self.settle, stop))
        stopping = asyncio.create_task(stop.wait())
        try:
            await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
            await self.sandbox.stop()
            with suppress(TimeoutError):
                await asyncio.wait_for(running, STOP_SECONDS)
        finally:
            await cancel(running, stopping)


@asynccontextmanager
async def open_embedded(
    configuration: Configuration,
    *,
    bubblewrap: Path | None = None,
    remote_sandboxes: Mapping[Place, RemoteSandbox] | None = None,
    deployment: Deployment | None = None,
    clock: Clock | None = None,
    watch_pull: PullWatcher = lambda resident, done, total: None,
    wrap: TransportWrapper | None = None,
) -> AsyncIterator[EmbeddedVillage]:
    """Opens the databases, and starts nothing.

    `remote_sandboxes`, `deployment`, `clock` and `wrap` are for tests.
    """
    settings = configuration.settings
    layout = configuration.layout
    layout.check_whole()
    await back_up_if_outdated(configuration)
    if plays_a_scenario(layout, settings.scenario):
        settings = settings.model_copy(update={"scheduler": "rounds"})
    keyring = Keyring(layout.secrets)
    apps: dict[str, ASGIApp] = {}  # filled last, since the services need their clients first
    in_rounds = settings.scheduler == "rounds"
    clock = LogicalClock() if in_rounds else clock or SystemClock()
    context = ServiceContext(
        layout, clock, Entropy(settings.seed if in_rounds else None), CallerDirectory(layout.secrets)
    )

    @functools.cache
    def http(name: str) -> httpx.AsyncClient:
        return make_in_process_client(name, lambda *call: apps[name](*call), wrap)

    async with AsyncExitStack() as stack:
        commons = Commons(context)
        stack.push_async_callback(commons.close)
        journal = CommonsClient(http("commons"), keyring.token("memory"))
        gateway = Gateway(settings, context, journal, build_memory_setup(configuration))
        stack.push_async_callback(gateway.close)
        authority = Authority(context, CommonsClient(http("commons"), keyring.token("authority")))
        stack.push_async_callback(authority.close)
        folders = Folders.under(layout.state("sandbox"), layout.resident_sockets, parse_disks(settings.commons_disks))
        browser = find_host_browser() if settings.browser else None
        hidden = [layout.root, configuration.path, bundled("config/problems")]
        habitat = Bubblewrap(bubblewrap, folders, hidden=hidden, browser=browser, recipe=find_host_recipe())
        token = keyring.token("sandbox")
        sandbox_clients = SandboxDependencies(
            ModelsClient(http("commons"), token),
            AuthorityClient(http("authority"), token),
            ActionsClient(http("runner"), token),
            remote_sandboxes or {},
        )
        sandbox = Sandbox(settings, context, sandbox_clients, habitat)
        stack.push_async_callback(sandbox.jobs.close)
        tools = EmbeddedTools(configuration, context, keyring, http, stack)
        token = keyring.token("runner")
        runner_clients = RunnerClients(
            CommonsClient(http("commons"), token),
            MemoryClient(http("memory"), token),
            SandboxClient(http("sandbox"), token),
            ToolsClient(http("tools"), token),
            AuthorityClient(http("authority"), token),
        )
        # The local policy comes with `apply`, so that a mistake in it does not block `status` or `pause`.
        runner_config = RunnerConfig(settings, load_policy(), Wording(bundled("config")))
        runner = Runner(
            runner_config, context, runner_clients, keyring.token, deployment or Deployment(), watch_pull=watch_pull
        )
        stack.push_async_callback(runner.close)
        layout.mark_founded()
        keyring.publish(
            RosterMember(id=resident.id, retired=resident.retired, role=resident.settings.role)
            for resident in runner.roster.everyone.values()
        )
        apps |= {
            "commons": commons_app(commons),
            "memory": memory_app(gateway),
            "authority": authority_app(authority),
            "sandbox": sandbox_app(sandbox),
            "tools": tools,
            "runner": runner_app(runner),
        }
        yield EmbeddedVillage(
            configuration,
            Clients.for_operator(http, keyring),
            apps,
            commons,
            gateway,
            authority,
            sandbox,
            tools,
            runner,
        )
