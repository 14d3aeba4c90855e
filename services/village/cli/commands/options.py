"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Env = Annotated[Path, typer.Option("--env", metavar="FILE", help="The village's settings file.")]
Who = Annotated[
    str | None, typer.Argument(metavar="[RESIDENT]", help="A resident's id or name. Leave it out for all residents.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Follow = Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new entries until Ctrl-C.")]
Since = Annotated[
    str | None,
    typer.Option(
        "--since",
        metavar="TIME",
        help='Start at this time, such as 2h (ago), 3d, yesterday, 2030-01-31 or "2030-01-31 10:00".',
    ),
]
Until = Annotated[
    str | None,
    typer.Option(
        "--until",
        metavar="TIME",
        help="End just before this time, written as for --since. A date means the start of that day.",
    ),
]
Resident = Annotated[
    str | None,
    typer.Option("--resident", metavar="RESIDENT", help="Show only this resident's entries. Give its id or name."),
]
