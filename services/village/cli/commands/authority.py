"""The `village authority` commands, which grant, revoke and show capabilities."""

from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env, Who
from village.core.files import DEFAULT_ENV

app = typer.Typer(help="Grant, revoke or list residents' capabilities, such as the use of a GPU.", no_args_is_help=True)
Resident = Annotated[str, typer.Argument(metavar="RESIDENT", help="The resident's id or name.")]
Capability = Annotated[
    str, typer.Argument(metavar="CAPABILITY", help="The capability: gpu, builder, steward or browser.")
]
Reason = Annotated[
    str, typer.Argument(metavar="REASON", help="Your reason, which is recorded and shown to the resident.")
]


@app.command()
def grant(resident: Resident, capability: Capability, reason: Reason, env: Env = DEFAULT_ENV) -> None:
    """Give a resident a capability."""
    from village.cli.authority import make_ruling

    make_ruling(env, resident, capability, reason, granted=True)


@app.command()
def revoke(resident: Resident, capability: Capability, reason: Reason, env: Env = DEFAULT_ENV) -> None:
    """Take a capability away from a resident, and stop the jobs that rely on it."""
    from village.cli.authority import make_ruling

    make_ruling(env, resident, capability, reason, granted=False)


@app.command()
def show(resident: Who = None, env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """List each resident's capabilities, with the grants and revocations that led to them."""
    from village.cli.authority import show_capabilities

    show_capabilities(env, resident, as_json)
