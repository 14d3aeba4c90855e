from pathlib import Path
from typing import Annotated

import typer

from benchmarks import real_model, scripted, stack


def main(
    model: Annotated[str | None, typer.Option(help="Measure this real model, and not the product's own speed.")] = None,
    turns: Annotated[int, typer.Option(help="Turns for each of the three residents of that model.")] = 70,
    in_stack: Annotated[bool, typer.Option("--stack", help="Measure the containers.")] = False,
    env: Annotated[Path | None, typer.Option(help="Sum up the turns that this village has already taken.")] = None,
) -> None:
    if env:
        figures = real_model.summarise(env)
    elif model:
        figures = real_model.measure(model, turns)
    else:
        figures = stack.measure() if in_stack else scripted.measure()
    for name, value in figures:
        print(f"{name}: {value}")


typer.run(main)
