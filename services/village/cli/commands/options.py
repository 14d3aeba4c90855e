"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Env = Annotated[Path, typer.Option("--env", metavar="FILE", help="The settings file.")]
Who = Annotated[str | None, typer.Argument(metavar="[RESIDENT]", help="An id or a name; without it, everyone.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Follow = Annotated[bool, typer.Option("--follow", "-f", help="Go on printing what is new, until Ctrl-C.")]
Time = Annotated[str | None, typer.Option(metavar="TIME", help='Such as "2030-01-31 10:00".')]
Since = Annotated[
    str | None, typer.Option("--since", metavar="TIME", help='From 2h, 3d, yesterday, a date, or "2030-01-31 10:00".')
]
Until = Annotated[str | None, typer.Option("--until", metavar="TIME", help="Up to such a time. A day means its start.")]
Resident = Annotated[
    str | None, typer.Option("--resident", metavar="RESIDENT", help="Only this one's: an id or a name.")
]
