"""The commands with which the operator asks, gives, arranges rooms and stops jobs."""

from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env
from village.core.files import DEFAULT_ENV

app = typer.Typer()
rooms = typer.Typer(help="List the Board's rooms, or change who is in a room.")
jobs = typer.Typer(help="List the commands that residents are running, or stop them.")
app.add_typer(rooms, name="rooms")
app.add_typer(jobs, name="jobs")
Room = Annotated[str, typer.Argument(metavar="ROOM", help="The name of a room in the policy, with or without its #.")]
Residents = Annotated[list[str], typer.Argument(metavar="RESIDENT...", help="The residents' ids or names.")]


@app.command()
def ask(
    resident: Annotated[str, typer.Argument(metavar="RESIDENT", help="The resident's id or name.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The question.")],
    wait: Annotated[
        float, typer.Option(min=0, max=86400, metavar="SECONDS", help="How long to wait for the answer.")
    ] = 900,
    env: Env = DEFAULT_ENV,
) -> None:
    """Ask a resident a question, and wait for its answer.

    The village must be running. A resident is free not to answer.
    """
    from village.cli.questions import ask_resident

    ask_resident(env, resident, text, wait)


@app.command()
def give(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The files or folders to copy.")],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="RESIDENT",
            help="Copy them into this resident's home. By default they go into the shared folder /commons.",
        ),
    ] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Copy files into the village, and tell the residents on the Board."""
    from village.cli.gifts import give_files

    give_files(env, files, to)


@rooms.callback(invoke_without_command=True)
def list_rooms(context: typer.Context, env: Env = DEFAULT_ENV) -> None:
    from village.cli.messages import show_rooms

    context.default_map = {"add": {"env": env}, "remove": {"env": env}}
    if not context.invoked_subcommand:
        show_rooms(env)


@rooms.command("add")
def add_to_room(room: Room, residents: Residents, env: Env = DEFAULT_ENV) -> None:
    """Put residents in a room."""
    from village.cli.messages import place_in_room

    place_in_room(env, room, residents, inside=True)


@rooms.command("remove")
def remove_from_room(room: Room, residents: Residents, env: Env = DEFAULT_ENV) -> None:
    """Take residents out of a room."""
    from village.cli.messages import place_in_room

    place_in_room(env, room, residents, inside=False)


@jobs.callback(invoke_without_command=True)
def list_jobs(
    context: typer.Context,
    resident: Annotated[str | None, typer.Option(metavar="RESIDENT", help="Show only this resident's jobs.")] = None,
    as_json: AsJson = False,
    env: Env = DEFAULT_ENV,
) -> None:
    from village.cli.jobs import list_jobs

    context.default_map = {"stop": {"env": env}}
    if not context.invoked_subcommand:
        list_jobs(env, resident, as_json)


@jobs.command("stop")
def stop_jobs(
    ids: Annotated[list[str], typer.Argument(metavar="JOB...", help="The jobs' ids, such as J12.")],
    env: Env = DEFAULT_ENV,
) -> None:
    """Stop jobs, so that they are not started again.

    It is recorded in the journal as an intervention.
    """
    from village.cli.jobs import stop_jobs

    stop_jobs(env, ids)
