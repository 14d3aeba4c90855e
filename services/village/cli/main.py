"""Assembles the `village` command from the groups in `commands/`, and turns errors into one line."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

from village import __version__
from village.cli.commands import (
    authority,
    backup,
    hiding,
    lab,
    memory,
    model,
    nursery,
    operator,
    peer,
    records,
    society,
    stack,
    tools,
    village,
)
from village.cli.overview import OverviewGroup, describe_commands
from village.core.errors import VillageError

app = typer.Typer(
    cls=OverviewGroup,
    help="AI Village: a persistent society of local language models. Start with `village run`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

app.add_typer(village.app)
app.add_typer(records.app)
app.add_typer(stack.app)
app.add_typer(society.app)
app.add_typer(operator.app)
app.add_typer(hiding.app)
app.add_typer(tools.app)
app.add_typer(backup.app)
app.add_typer(lab.app)
app.add_typer(memory.app, name="memory")
app.add_typer(model.app, name="model")
app.add_typer(nursery.app, name="nursery")
app.add_typer(peer.app, name="peer")
app.add_typer(authority.app, name="authority")


@app.command("help")
def list_commands(context: typer.Context) -> None:
    """List every command."""
    top = context.find_root()
    group: Any = top.command
    print("\n".join(describe_commands(group, top, sorted(group.list_commands(top)))))


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"AI Village {__version__}")
        raise typer.Exit


@app.callback()
def read_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version, and exit.")
    ] = False,
) -> None:
    pass


@contextmanager
def _allowing_the_reader_to_leave() -> Iterator[None]:
    """Ends the block quietly if the output goes to a program that has stopped reading, such as `head`."""
    try:
        with suppress(BrokenPipeError):
            yield
    finally:
        try:
            print(end="", flush=True)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit


def main() -> None:
    """Runs the command line. An expected error ends it with a message and no traceback."""
    # Imports make many objects and little garbage. Looking through them slows every short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # residents write in any script, whatever the terminal can show
            stream.reconfigure(errors="replace")
    try:
        with _allowing_the_reader_to_leave():
            app(prog_name="village")
    except VillageError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Check that path, its permissions and its disk.")
