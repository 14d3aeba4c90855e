"""The `village mcp`, `library`, `judge` and `lookups` commands."""

from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env
from village.core.files import DEFAULT_ENV

app = typer.Typer()
mcp = typer.Typer(invoke_without_command=True)
library = typer.Typer(help="Index or search the Library of notes and documents.", no_args_is_help=True)
judge = typer.Typer(
    help="Test the model that labels texts, or change the kinds of question that it answers.", no_args_is_help=True
)
for name, group in (("mcp", mcp), ("library", library), ("judge", judge)):
    app.add_typer(group, name=name)
GivenEnv = Annotated[
    Path | None, typer.Option("--env", metavar="FILE", help="The village's settings file. By default, ./.env.")
]


@mcp.callback()
def serve(
    context: typer.Context,
    env: GivenEnv = None,
    notes: Annotated[
        Path | None,
        typer.Option("--library", metavar="DIR", help="Serve this folder of notes as a Library, without a village."),
    ] = None,
    documents: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With --library, also serve this folder of read-only documents.")
    ] = None,
) -> None:
    """Serve the village's tools to an MCP client on standard input and output, or manage MCP clients."""
    context.obj = env or DEFAULT_ENV
    if context.invoked_subcommand is None:
        from village.cli.mcp_stdio import serve_tools

        serve_tools(env, notes, documents)


@mcp.command()
def clients(
    context: typer.Context,
    revoke: Annotated[
        str | None, typer.Option(metavar="ID", help="Revoke the tokens of the client with this id.")
    ] = None,
    env: GivenEnv = None,
    as_json: AsJson = False,
) -> None:
    """List the MCP clients that have registered, or revoke a client's access."""
    from village.cli.tools import list_clients, revoke_client

    if revoke is None:
        list_clients(env or context.obj, as_json)
    else:
        revoke_client(env or context.obj, revoke, as_json)


@library.command()
def index(env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Update the Library's search index.

    If indexing was interrupted, it continues where it stopped.
    """
    from village.cli.tools import index_library

    index_library(env, as_json)


@library.command()
def search(
    words: Annotated[list[str] | None, typer.Argument(metavar="[WORD]...", help="The words to search for.")] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="Find only notes whose front matter has this value, such as tags=garden."
        ),
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", metavar="N", min=1, max=50, help="How many results to show.")
    ] = 10,
    env: Env = DEFAULT_ENV,
    as_json: AsJson = False,
) -> None:
    """Search the Library's notes and documents."""
    from village.cli.tools import search_library

    search_library(env, " ".join(words or ()), where or [], limit, as_json)


@app.command()
def lookups(env: Env = DEFAULT_ENV) -> None:
    """Print every look-up on Wikipedia and Hugging Face as JSON Lines, oldest first."""
    from village.cli.tools import print_lookups

    print_lookups(env)


@judge.command("list")
def list_kinds(env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """List the kinds of question, and whether the judge's model has passed the test for each."""
    from village.cli.judges import show_kinds

    show_kinds(env, as_json)


@judge.command("eval")
def evaluate(
    kinds: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND]...",
            help="The kinds to test. By default, all kinds and the guard, which sorts the auditor's findings.",
        ),
    ] = None,
    env: Env = DEFAULT_ENV,
    as_json: AsJson = False,
) -> None:
    """Test the judge's model on the labelled examples of each kind of question.

    The exit status is 1 if it fails for any kind.
    """
    from village.cli.judges import evaluate_kinds

    raise typer.Exit(0 if evaluate_kinds(env, kinds or [], as_json) else 1)


@judge.command()
def add(
    cases: Annotated[
        Path, typer.Argument(metavar="CASES", help="Labelled examples, as CSV or JSON Lines with `text` and `label`.")
    ],
    question: Annotated[
        str, typer.Option(metavar="TEXT", help="The question that the model is asked about each text.")
    ],
    name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name of the new kind. By default, the file's name.")
    ] = None,
    labelled_by: Annotated[
        str, typer.Option(metavar="WHO", help="Who labelled the examples. The test results state this.")
    ] = "not stated",
    env: Env = DEFAULT_ENV,
) -> None:
    """Add a kind of question, or replace a kind that you added."""
    from village.cli.judges import add_kind

    add_kind(env, cases, question, name, labelled_by)


@judge.command()
def remove(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="The name of the kind.")], env: Env = DEFAULT_ENV
) -> None:
    """Remove a kind of question that you added."""
    from village.cli.judges import remove_kind

    remove_kind(env, kind)
