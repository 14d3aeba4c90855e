"""Makes a village match its .env."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from village.cli.checking import load_and_warn
from village.cli.clients import Clients
from village.cli.output import say, warn
from village.cli.reaching import is_running, reach
from village.cli.stack.compose import relay_ports
from village.cli.stack.podman import containers_of
from village.core.briefs import write_briefs
from village.core.configuration import Configuration
from village.core.text import one_line, shorten, to_json
from village.runner.policy import Policy, load_policy
from village.runner.schemas import Change, Plan
from village.runner.setup import setup_of


def describe(change: Change) -> str:
    match change.change:
        case "joined":
            return f"{change.resident} joins, with the model {change.new['model']}."
        case "returned":
            return f"{change.resident} comes back, to its home and memory."
        case "retired":
            return f"{change.resident} retires. Its home and memory stay."
    old, new = (
        shorten(one_line(value if isinstance(value, str) else to_json(value)), 100) or "(none)"
        for value in (change.old, change.new)
    )
    values = "changes" if change.old is None and change.new is None else f"{old} -> {new}"
    kept = " It keeps its home and memory." if change.setting in ("NAME", "MODEL") else ""
    return f"{change.resident + ' ' if change.resident else ''}{change.setting}: {values}.{kept}"


def announcer(configuration: Configuration) -> Callable[[Plan], None]:
    """For a start. Make it before the village is opened: a founding is no change."""
    founded = configuration.layout.founded

    def announce(plan: Plan) -> None:
        for change in plan.changes if founded else ():
            say(f"Changed since the last run: {describe(change)}")

    return announce


async def bring_in_line(
    clients: Clients,
    configuration: Configuration,
    show: Callable[[Plan], None],
    *,
    dry_run: bool = False,
    policy: Policy | None = None,
    on_new_briefs: Callable[[], object] = lambda: None,
) -> Plan:
    setup = setup_of(configuration, policy or load_policy(configuration.path.parent))
    show(plan := await clients.runner.apply(setup, dry_run=True))
    if not dry_run:
        clients.keyring.publish(plan.members)  # first, so that a newcomer's token works from its first turn
        await clients.runner.apply(setup)
        if write_briefs(configuration.layout.secrets, configuration.settings, configuration.residents):
            on_new_briefs()
    return plan


@asynccontextmanager
async def reach_founded(configuration: Configuration, policy: Policy | None = None) -> AsyncIterator[Clients]:
    """For a change that may come before the first run."""
    founded = configuration.layout.founded
    async with reach(configuration, to_change=True) as clients:
        if not founded:
            await bring_in_line(clients, configuration, lambda plan: None, policy=policy)
        yield clients


def apply(env: Path, dry_run: bool) -> None:
    configuration = load_and_warn(env)
    founded = configuration.layout.founded

    def show(plan: Plan) -> None:
        for change in plan.changes:
            if founded or change.resident:
                say(describe(change))
        for key in plan.next_start:
            say(f"{key} differs, and takes effect when the village next starts.")

    async def do() -> Plan:
        async with reach(configuration, to_change=True) as clients:
            return await bring_in_line(clients, configuration, show, dry_run=dry_run, on_new_briefs=briefed.set)

    briefed = asyncio.Event()
    _warn_of_lanes_with_no_relay(configuration)
    if not founded and dry_run:
        say(f"This would found a village of {len(configuration.residents)} at {configuration.layout.root}.")
    elif not asyncio.run(do()).changes:
        say("The observers and the tools have their new settings." if briefed.is_set() else "Nothing to change.")
    else:
        say("Nothing was changed: this was a dry run." if dry_run else "Applied, and recorded as an intervention.")


def _warn_of_lanes_with_no_relay(configuration: Configuration) -> None:
    relay = configuration.layout.socket("relay")
    missing = [port for port in relay_ports(configuration) if not relay.with_name(f"{port}.sock").exists()]
    if missing and is_running(configuration.layout) and containers_of(configuration.settings.stack_name):
        warn(f"The relay does not yet pass on port {missing[0]}. `village up` adds it.")
