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
            metavar="[ID]", help="post:12, S1, A7, or its page's address. Without it, lists what is hidden."
        ),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Make it public again.")] = False,
    env: Env = DEFAULT_ENV,
) -> None:
    """Take a post, a signal or an artifact off the public pages, feeds and exports."""
    from village.cli import hiding

    if words:
        hiding.hide(env, " ".join(words), undo)  # so that `post 12` needs no quotes
    elif undo:
        raise typer.BadParameter("Say what to make public again. `village hide` lists what is hidden.")
    else:
        hiding.list_hidden(env)
