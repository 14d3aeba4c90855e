"""The commands that set a village up, run it and steer it."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from village.cli.commands.options import AsJson, Env, Follow, Who
from village.core.errors import Refused
from village.core.files import DEFAULT_ENV

app = typer.Typer()


@app.command()
def init(
    env: Env = DEFAULT_ENV,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="The model for all three residents. By default, one that fits this machine's memory."
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="A model server that you run yourself. End the address in /v1 if it is OpenAI-compatible.",
        ),
    ] = None,
) -> None:
    """Write a .env file for a starter village of three residents.

    Only you can read the file. An existing file is never overwritten.
    """
    from village.cli.starter import write_starter

    write_starter(env, model, url)


@app.command()
def check(env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Check the settings, the policy and your own prompt files for mistakes.

    It lists the residents, and contacts no model server.
    """
    from village.cli.check import check_configuration

    check_configuration(env, as_json)


@app.command()
def doctor(
    env: Env = DEFAULT_ENV,
    stack: Annotated[bool, typer.Option("--stack", help="Test what a village needs to run in containers.")] = False,
) -> None:
    """Test this machine and each model server, and say how to fix what fails.

    Each resident takes one real turn in a temporary village. The exit status is 1 if a test fails.
    """
    from village.cli.doctor import run_checks

    raise typer.Exit(0 if run_checks(env, stack) else 1)


@app.command()
def probe(
    resident: Annotated[
        str | None,
        typer.Argument(
            metavar="[RESIDENT]", help="The resident whose model to test. By default, each model is tested once."
        ),
    ] = None,
    env: Env = DEFAULT_ENV,
    model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Test this model instead, on the resident's model server.")
    ] = None,
    half: Annotated[
        Literal["all", "tuning", "reported"],
        typer.Option(help="Play all situations, the half for tuning prompts, or the half for reporting results."),
    ] = "all",
    kind: Annotated[
        list[str] | None, typer.Option(metavar="KIND", help="Play only situations of this kind, such as repair.")
    ] = None,
    most: Annotated[
        int | None, typer.Option("--limit", "-n", metavar="N", min=1, help="Play at most this many situations.")
    ] = None,
    preset: Annotated[
        list[str] | None,
        typer.Option(metavar="PRESET", help="Apply this policy preset (a name or a file) on top of your policy."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=10**6, help="The seed for the model's sampling.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Test whether a model will make a useful resident.

    The model plays short situations in temporary villages, and code checks each result. Your own village is not
    changed.
    """
    from village.lab.probe import command

    command.probe(env, command.ProbeOptions(resident, model, half, kind or [], most, preset or [], seed), as_json)


@app.command()
def run(
    env: Env = DEFAULT_ENV,
    turns: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            help="Exit after each resident has taken this many more turns. In a scenario, this counts ticks.",
        ),
    ] = None,
    scenario: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Create the village as this scenario. `village scenarios` lists them."),
    ] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Set an option of the scenario, as name=value.")
    ] = None,
    no_pull: Annotated[bool, typer.Option("--no-pull", help="Do not download missing models.")] = False,
    scheduler: Annotated[
        Literal["free", "rounds"] | None, typer.Option(help="Use this scheduler instead of VILLAGE_SCHEDULER.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=2**31 - 1, help="Use this seed instead of VILLAGE_SEED.")
    ] = None,
    no_observers: Annotated[
        bool, typer.Option("--no-observers", help="Run without telemetry and the Observatory's web pages.")
    ] = False,
) -> None:
    """Run the village in this process, until Ctrl-C.

    If there is no .env in the current folder, it first writes one for a starter village, as `village init` does.
    """
    from village.cli.run import run_village
    from village.cli.starter import write_starter

    if env == DEFAULT_ENV and not env.exists():
        write_starter(env, None, then_run=True)
    flags = {
        "pull_models": False if no_pull else None,
        "scheduler": scheduler,
        "seed": seed,
        "scenario": scenario and scenario.lower(),
        "scenario_options": ",".join(option) if option else None,
    }
    run_village(
        env, turns, {name: value for name, value in flags.items() if value is not None}, observed=not no_observers
    )


@app.command()
def scenarios(env: Annotated[Path, typer.Option(hidden=True)] = DEFAULT_ENV) -> None:
    """List the installed scenarios, with their options and measures."""
    from village.cli.scenarios import list_scenarios

    list_scenarios()


@app.command()
def status(resident: Who = None, env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Show what each resident is doing, with its last action and last error.

    It also shows disk use and the state of scheduled backups.
    """
    from village.cli.control import show_status

    show_status(env, resident, as_json)


@app.command()
def pause(resident: Who = None, env: Env = DEFAULT_ENV) -> None:
    """Stop giving turns to one resident or to all, until `village resume`.

    The pause lasts across restarts. An action that has begun is finished, and background jobs keep running.
    """
    from village.cli.control import intervene

    intervene(env, "pause", resident)


@app.command()
def resume(resident: Who = None, env: Env = DEFAULT_ENV) -> None:
    """Give turns again to one paused resident or to all."""
    from village.cli.control import intervene

    intervene(env, "resume", resident)


@app.command()
def restart(resident: Who = None, env: Env = DEFAULT_ENV) -> None:
    """End a resident's running commands and start its prompt afresh.

    The resident opens a new episode. Its home, its note and its memories are kept.
    """
    from village.cli.control import intervene

    intervene(env, "restart", resident)


@app.command()
def logs(
    resident: Who = None,
    env: Env = DEFAULT_ENV,
    follow: Follow = False,
    lines: Annotated[
        int, typer.Option("--lines", "-n", metavar="N", min=0, max=1000, help="How many of the latest entries to show.")
    ] = 40,
    services: Annotated[
        bool, typer.Option("--services", help="Show the services' warnings and errors instead of turns.")
    ] = False,
) -> None:
    """Show the latest turns: who did what, and with what result."""
    from village.cli.logs import show_services, show_turns

    if services and (follow or resident):
        raise Refused("--services shows the last lines of all services. Leave out -f and the resident.")
    if services:
        show_services(env, lines)
    else:
        show_turns(env, resident, lines, follow)


@app.command()
def apply(
    env: Env = DEFAULT_ENV,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes without applying them.")] = False,
) -> None:
    """Put your changes to the .env, the policy and the prompt files into effect.

    It prints each change, and records it in the journal as an intervention.
    """
    from village.cli.apply import apply_env

    apply_env(env, dry_run)


@app.command()
def token(
    who: Annotated[str, typer.Argument(metavar="WHO", help="`operator`, `observer`, or a resident's id or name.")],
    env: Env = DEFAULT_ENV,
) -> None:
    """Print the bearer token with which the operator, the observer or a resident calls the HTTP API."""
    from village.cli.check import print_token

    print_token(env, who)


@app.command()
def scripted_lane(
    script: Annotated[
        Path, typer.Argument(metavar="SCRIPT", help="A JSON file that maps each model name to its script.")
    ],
    port: Annotated[int, typer.Option(metavar="PORT", min=1, max=65535, help="The port to listen on.")] = 11500,
    env: Annotated[Path, typer.Option(hidden=True)] = DEFAULT_ENV,
) -> None:
    """Run a fake model server that answers from a script, for tests."""
    from village.cli.scripted_lane import serve_scripted_lane

    serve_scripted_lane(script, port)
