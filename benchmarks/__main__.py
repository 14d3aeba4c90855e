from typing import Annotated

import typer

from benchmarks import real_model, scripted


def main(
    model: Annotated[str | None, typer.Option(help="Measure this real model, and not the product's own speed.")] = None,
    turns: Annotated[int, typer.Option(help="Turns for each of the three residents of that model.")] = 70,
) -> None:
    figures = real_model.measure(model, turns) if model else scripted.measure()
    for name, value in figures:
        print(f"{name}: {value}")


typer.run(main)
