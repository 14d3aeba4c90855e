"""The `village nursery` command, which makes base models available and trains from them."""

from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env
from village.core.files import DEFAULT_ENV

app = typer.Typer(help="List the base models and trainings, or train a small model.")
base_app = typer.Typer(help="Add or remove a base model, which a training starts from.", no_args_is_help=True)
app.add_typer(base_app, name="base")


@app.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: AsJson = False, env: Env = DEFAULT_ENV) -> None:
    if context.invoked_subcommand is None:
        from village.cli.trainings import show_nursery

        show_nursery(env, as_json)


@base_app.command()
def add(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder, or its name on Hugging Face.")],
    name: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The base's name in the village. By default, the last part of MODEL."),
    ] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Copy a chat model into the village as a base, which you and the residents can train from."""
    from village.cli.bases import add_base

    add_base(env, model, name)


@base_app.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The base's name.")], env: Env = DEFAULT_ENV
) -> None:
    """Delete a base that no trained model needs any more."""
    from village.cli.bases import remove_base

    remove_base(env, name)


@app.command()
def train(
    base: Annotated[str, typer.Option(metavar="BASE", help="The name of the base to start from.")],
    data: Annotated[
        list[str],
        typer.Option(
            metavar="FILE|ARTIFACT", help="A JSON Lines file of examples, or the id of a verified program to imitate."
        ),
    ],
    minutes: Annotated[float, typer.Option(metavar="N", help="The longest time to train for, in minutes.")] = 10,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The training's seed. By default it is random.")] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Train a LoRA adapter on a base, and compare it with the base on held-out examples."""
    from village.cli.trainings import train_as_operator

    train_as_operator(env, base, data, minutes, seed)


@app.command()
def stop(
    training: Annotated[str, typer.Argument(metavar="TRAINING", help="The training's id, such as N1.")],
    env: Env = DEFAULT_ENV,
) -> None:
    """Stop a training, and discard its result."""
    from village.cli.trainings import stop_training

    stop_training(env, training)
