"""The `village model` command, which loads a model into a lane, or retires one."""

from typing import Annotated

import typer

from village.cli.commands.options import Env
from village.core.files import DEFAULT_ENV

app = typer.Typer(help="Load a model into Ollama, or retire a model that the village made.", no_args_is_help=True)


@app.command("import")
def import_file(
    model: Annotated[
        str,
        typer.Argument(metavar="FILE.gguf|ARTIFACT", help="A GGUF file, or the id of a model artifact such as A12."),
    ],
    name: Annotated[
        str, typer.Option(metavar="NAME", help="The model's name in Ollama. Use it as a resident's MODEL.")
    ],
    url: Annotated[
        str | None,
        typer.Option(metavar="LANE", help="The address of the Ollama server. By default, the first resident's."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace any model that already has this name.")] = False,
    env: Env = DEFAULT_ENV,
) -> None:
    """Load a GGUF file or one of the village's models into Ollama, and check that it answers."""
    from village.cli.model_import import import_model

    import_model(env, model, name, url, replace=replace)


@app.command()
def retire(
    artifact: Annotated[str, typer.Argument(metavar="ARTIFACT", help="The model's id, such as A12.")],
    url: Annotated[
        str | None,
        typer.Option(
            metavar="LANE", help="Delete it from the Ollama at this address. By default, from every resident's Ollama."
        ),
    ] = None,
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="The reason to record in the journal.")
    ] = "The operator retired it.",
    env: Env = DEFAULT_ENV,
) -> None:
    """Delete the weights of one of the village's models, from the village and from Ollama.

    The artifact and its evaluation stay in the record.
    """
    from village.cli.model_retirement import retire_model

    retire_model(env, artifact, url, reason)
