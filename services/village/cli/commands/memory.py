"""The `village memory` commands, which look into memories and digests, and import memories."""

from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env, Who
from village.core.files import DEFAULT_ENV

app = typer.Typer(help="Inspect or import residents' memories, or rebuild their indexes.", no_args_is_help=True)


@app.command()
def rebuild(env: Env = DEFAULT_ENV) -> None:
    """Rebuild the search index from the stored memories, and refill Chroma and Neo4j if they are in use."""
    from village.cli.memories import rebuild_indexes

    rebuild_indexes(env)


@app.command("import")
def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="JSON Lines with `author`, `created_at`, `content` and, optionally, `scope`."
        ),
    ],
    env: Env = DEFAULT_ENV,
) -> None:
    """Import memories from a file, keeping their authors and dates.

    It is recorded in the journal as an intervention. If you import a file again, no memory is stored twice.
    """
    from village.cli.memory_import import import_memories

    import_memories(env, file)


@app.command()
def stats(env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Count the memories, and show whether Chroma and Neo4j are up to date."""
    from village.cli.memories import show_stats

    show_stats(env, as_json)


@app.command()
def related(
    subject: Annotated[
        str, typer.Argument(metavar="SUBJECT", help="The id of a memory, a task or an artifact, such as M12, T3 or A7.")
    ],
    env: Env = DEFAULT_ENV,
    as_json: AsJson = False,
) -> None:
    """Show where a memory came from, who repeated it, and what depends on it."""
    from village.cli.memories import show_related

    show_related(env, subject, as_json)


@app.command()
def digests(resident: Who = None, env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Show every version of each resident's digest, oldest first.

    A digest is the summary that a resident keeps of its earlier episodes. Each version also shows the lines that it
    removed.
    """
    from village.cli.memories import show_digests

    show_digests(env, resident, as_json)


@app.command()
def asides(resident: Who = None, env: Env = DEFAULT_ENV) -> None:
    """Print the model calls that did not choose an action, as JSON Lines, oldest first.

    These calls write programs, update digests and answer questions about the Board's history.
    """
    from village.cli.memories import print_asides

    print_asides(env, resident)
