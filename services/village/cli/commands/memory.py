"""The `village memory` commands, which look into memories and digests, and import memories."""

from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env, Who
from village.core.files import DEFAULT_ENV

app = typer.Typer(
    help="Look into the memories and the digests, import memories, and rebuild the indexes.", no_args_is_help=True
)


@app.command()
def rebuild(env: Env = DEFAULT_ENV) -> None:
    """Make the search index anew from the records, and fill Chroma and Neo4j again."""
    from village.cli.memories import rebuild_indexes

    rebuild_indexes(env)


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines of author, created_at, content and scope.")],
    env: Env = DEFAULT_ENV,
) -> None:
    """Bring in memories with their authors and dates, as a recorded intervention. Repeating it doubles nothing."""
    from village.cli.memory_import import import_memories

    import_memories(env, file)


@app.command()
def stats(env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Count the records, and show how each projection is doing."""
    from village.cli.memories import show_stats

    show_stats(env, as_json)


@app.command()
def related(
    subject: Annotated[str, typer.Argument(help="A memory, a task or an artifact: M12, T3, A7.")],
    env: Env = DEFAULT_ENV,
    as_json: AsJson = False,
) -> None:
    """Show where a claim came from, who repeated it and what rests on it."""
    from village.cli.memories import show_related

    show_related(env, subject, as_json)


@app.command()
def digests(resident: Who = None, env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Show every version of the digests, oldest first, with what it removed."""
    from village.cli.memories import show_digests

    show_digests(env, resident, as_json)


@app.command()
def asides(resident: Who = None, env: Env = DEFAULT_ENV) -> None:
    """Print every lane call that was no decision as JSON Lines, oldest first."""
    from village.cli.memories import print_asides

    print_asides(env, resident)
