"""`village apply`, which makes a village match its .env."""

import asyncio
from pathlib import Path

from village.console.output import say, warn
from village.embedded.changes import apply_configuration, describe_change
from village.embedded.clients import Clients
from village.embedded.configuration import load_and_warn
from village.embedded.connection import connect, is_running, run_request
from village.runner.schemas import SetupPlan
from village.settings.configuration import Configuration
from village.stack.compose import list_relay_ports
from village.stack.podman import inspect_containers


def apply_env(env: Path, dry_run: bool) -> None:
    """Prints what the .env would change and, unless this is a dry run, changes it."""
    configuration = load_and_warn(env)
    founded = configuration.layout.founded
    has_new_briefs = asyncio.Event()

    def show(plan: SetupPlan) -> None:
        for change in plan.changes:
            if founded or change.resident:
                say(describe_change(change))
        for key in plan.next_start:
            say(f"{key} differs, and takes effect when the village next starts.")

    async def apply(clients: Clients) -> SetupPlan:
        return await apply_configuration(
            clients, configuration, show, dry_run=dry_run, on_new_briefs=has_new_briefs.set
        )

    _warn_of_lanes_with_no_relay(configuration)
    if not founded and dry_run:
        say(f"This would found a village of {len(configuration.residents)} at {configuration.layout.root}.")
    elif not run_request(connect(configuration, to_change=True), apply).changes:
        say("The observers and the tools have their new settings." if has_new_briefs.is_set() else "Nothing to change.")
    else:
        say("Nothing was changed: this was a dry run." if dry_run else "Applied, and recorded as an intervention.")


def _warn_of_lanes_with_no_relay(configuration: Configuration) -> None:
    relay = configuration.layout.socket("relay")
    missing = [port for port in list_relay_ports(configuration) if not relay.with_name(f"{port}.sock").exists()]
    if missing and is_running(configuration.layout) and inspect_containers(configuration.settings.stack_name):
        warn(f"The relay does not yet forward port {missing[0]} to the containers. `village up` adds it.")
