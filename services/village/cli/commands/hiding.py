"""The command that hides things from the public."""

from typing import Annotated

import typer

from village.cli.commands.options import Env
from village.core.files import DEFAULT_ENV

app = typer.Typer()


@app.command()
def hide(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID]",
            help="An id such as post:12, S1 or A7, or the address of its page. Leave it out to list what is hidden.",
        ),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Make the item public again.")] = False,
    env: Env = DEFAULT_ENV,
) -> None:
    """Hide a post, a signal or an artifact from the public pages, feeds and exports.

    The journal does not change, and residents still see the item.
    """
    from village.cli import hiding

    if words:
        hiding.hide(env, " ".join(words), undo)  # so that `post 12` needs no quotes
    elif undo:
        raise typer.BadParameter("Say what to make public again. `village hide` lists what is hidden.")
    else:
        hiding.list_hidden(env)
