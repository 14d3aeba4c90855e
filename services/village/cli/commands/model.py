"""The `village model` command, which loads a model into a lane, or retires one."""

from typing import Annotated

import typer

from village.cli.commands.options import Env
from village.core.files import DEFAULT_ENV

app = typer.Typer(help="Give a lane a model of your own or of the village's, or retire one.", no_args_is_help=True)


@app.command("import")
def import_file(
    model: Annotated[str, typer.Argument(metavar="FILE.gguf|ARTIFACT", help="One GGUF file, or an id such as A12.")],
    name: Annotated[str, typer.Option(help="The name that a resident's MODEL will give.")],
    url: Annotated[
        str | None, typer.Option(metavar="LANE", help="An Ollama's address; else that of the first resident.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a model that has this name.")] = False,
    env: Env = DEFAULT_ENV,
) -> None:
    """Hand a model to an Ollama, and check that it answers."""
    from village.cli.model_import import import_model

    import_model(env, model, name, url, replace=replace)


@app.command()
def retire(
    artifact: Annotated[str, typer.Argument(help="The model's id, such as A12.")],
    url: Annotated[
        str | None, typer.Option(metavar="LANE", help="An Ollama that has it; else those of all residents.")
    ] = None,
    reason: Annotated[str, typer.Option(help="For the record.")] = "The operator retired it.",
    env: Env = DEFAULT_ENV,
) -> None:
    """Delete a model's weights, here and in its lane. Its record stays."""
    from village.cli.model_retirement import retire_model

    retire_model(env, artifact, url, reason)
