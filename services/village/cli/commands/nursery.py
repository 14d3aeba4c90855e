"""The `village nursery` command, which makes base models available and trains from them."""

from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env
from village.core.files import DEFAULT_ENV

app = typer.Typer(help="Train models: add bases, start a training, and list both.")
base_app = typer.Typer(help="Add or remove a model to train from.", no_args_is_help=True)
app.add_typer(base_app, name="base")


@app.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: AsJson = False, env: Env = DEFAULT_ENV) -> None:
    if context.invoked_subcommand is None:
        from village.cli.trainings import show_nursery

        show_nursery(env, as_json)


@base_app.command()
def add(
    model: Annotated[str, typer.Argument(help="A model's folder, or its name on Hugging Face.")],
    name: Annotated[str | None, typer.Option(help="What residents will call it; else the last part of MODEL.")] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Copy a chat model into the village, for residents and you to train from."""
    from village.cli.bases import add_base

    add_base(env, model, name)


@base_app.command()
def remove(name: Annotated[str, typer.Argument(help="The base's name.")], env: Env = DEFAULT_ENV) -> None:
    """Delete a base that no model needs any more."""
    from village.cli.bases import remove_base

    remove_base(env, name)


@app.command()
def train(
    base: Annotated[str, typer.Option(help="The base to start from.")],
    data: Annotated[
        list[str], typer.Option(metavar="FILE|ARTIFACT", help="JSON Lines, or a verified program. It can be repeated.")
    ],
    minutes: Annotated[float, typer.Option(help="The most minutes of training.")] = 10,
    seed: Annotated[int | None, typer.Option(help="Else one is drawn.")] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Train an adapter, and test it against its parent on held-out items."""
    from village.cli.trainings import train_as_operator

    train_as_operator(env, base, data, minutes, seed)


@app.command()
def stop(training: Annotated[str, typer.Argument(help="Its id, such as N1.")], env: Env = DEFAULT_ENV) -> None:
    """End a training, and keep nothing of it."""
    from village.cli.trainings import stop_training

    stop_training(env, training)
