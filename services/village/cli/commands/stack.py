"""The commands that run a village in containers and maintain its host."""

from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env
from village.core.files import DEFAULT_ENV

app = typer.Typer()
maintenance = typer.Typer(help="Commands for the host's update script, village-update.", no_args_is_help=True)
app.add_typer(maintenance, name="maintenance", hidden=True)
SkipLanes = Annotated[bool, typer.Option("--skip-lanes", help="Start even if a model server does not answer.")]


@app.command()
def up(env: Env = DEFAULT_ENV, skip_lanes: SkipLanes = False) -> None:
    """Start the village in containers (the stack).

    It builds any missing images, and waits until every container is healthy.
    """
    from village.stack import lifecycle

    lifecycle.up(env, check_lanes=not skip_lanes)


@app.command()
def down(env: Env = DEFAULT_ENV) -> None:
    """Stop the village's containers, and keep its data."""
    from village.stack import lifecycle

    lifecycle.down(env)


@app.command()
def build(
    env: Env = DEFAULT_ENV,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Build without the cache, so that the images get Debian's latest updates.")
    ] = False,
) -> None:
    """Build the container images without starting the village."""
    from village.stack import lifecycle

    lifecycle.build(env, afresh)


@app.command()
def install(env: Env = DEFAULT_ENV, skip_lanes: SkipLanes = False) -> None:
    """Run the containers as your user's systemd units, so that they start again after a reboot."""
    from village.stack import installation

    installation.install(env, check_lanes=not skip_lanes)


@app.command()
def uninstall(env: Env = DEFAULT_ENV) -> None:
    """Stop and remove the village's systemd units, and keep its data."""
    from village.stack import installation

    installation.uninstall(env)


@app.command()
def audit(env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Check that the running containers are isolated as the compose files declare.

    It compares each container with its declaration, and tests from inside each sandbox what can be reached. The exit
    status is 1 if a check fails.
    """
    from village.stack import audit

    raise typer.Exit(0 if audit.audit(env, as_json) else 1)


@app.command(hidden=True)
def revive(
    env: Env = DEFAULT_ENV,
    patience: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="How many seconds to wait for systemd.")
    ] = 180,
) -> None:
    """Start the containers with compose if systemd has not started them.

    Cron runs this at boot.
    """
    from village.stack import installation

    installation.revive(env, patience)


@app.command(hidden=True)
def serve_ollama(env: Env = DEFAULT_ENV) -> None:
    """Start Ollama for each local model server address at which none answers.

    A systemd unit runs this if VILLAGE_SERVE_OLLAMA is true.
    """
    from village.stack import ollama_unit

    ollama_unit.serve(env)


@maintenance.command()
def wanted(env: Env = DEFAULT_ENV) -> None:
    """Print `update` if VILLAGE_AUTO_UPDATE is true, and `reboot` if VILLAGE_AUTO_REBOOT is true."""
    from village.cli.updates import print_update_settings

    print_update_settings(env)


@maintenance.command()
def record(
    packages: Annotated[int, typer.Option(metavar="N", min=0, help="How many packages were updated.")],
    env: Env = DEFAULT_ENV,
    failed: Annotated[bool, typer.Option(help="Whether the update failed.")] = False,
    rebooting: Annotated[bool, typer.Option(help="Whether the host is about to reboot.")] = False,
) -> None:
    """Record an update of the host's packages in the journal."""
    from village.cli.updates import record_update

    record_update(env, packages, succeeded=not failed, rebooting=rebooting)
