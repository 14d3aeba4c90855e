"""The `village peer` commands, which deal with other villages."""

from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env
from village.core.files import DEFAULT_ENV

app = typer.Typer(help="Follow other villages, and exchange messages and artifacts with them.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The name by which this village knows the other village.")]
Offer = Annotated[
    str,
    typer.Argument(
        metavar="LETTER", help="The id of the letter with the offer, such as L4. `village inbox show` lists them."
    ),
]


@app.command()
def key(env: Env = DEFAULT_ENV) -> None:
    """Print this village's public key, for the operator of another village.

    The key is created when you first run this.
    """
    from village.cli.peers import print_key

    print_key(env)


@app.command()
def add(
    name: Name,
    key: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="The other village's public key, which `village peer key` prints there."),
    ] = None,
    address: Annotated[
        str | None, typer.Option(metavar="HOST[:PORT]", help="The address of the other village's gateway.")
    ] = None,
    feed: Annotated[
        str | None, typer.Option(metavar="URL", help="The address of the other village's Observatory.")
    ] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Add another village as a peer.

    Give --key and --address to exchange messages and artifacts, --feed to follow its signals, or all three.
    """
    from village.cli.peers import add_peer

    add_peer(env, name=name, key=key, address=address, feed=feed)


@app.command("list")
def list_peers(env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """List the peers, with the messages that wait for each and the last known hash of its journal."""
    from village.cli.peers import show_peers

    show_peers(env, as_json)


@app.command()
def remove(name: Name, env: Env = DEFAULT_ENV) -> None:
    """Remove a peer, and drop the messages that still wait for it."""
    from village.cli.peers import remove_peer

    remove_peer(env, name)


@app.command()
def send(
    name: Name, text: Annotated[str, typer.Argument(metavar="TEXT", help="The message.")], env: Env = DEFAULT_ENV
) -> None:
    """Send a message to a peer, as the operator."""
    from village.cli.peers import send_message

    send_message(env, name, text)


@app.command()
def offer(
    name: Name,
    artifact: Annotated[str, typer.Argument(metavar="ARTIFACT", help="The artifact's id, such as A7.")],
    env: Env = DEFAULT_ENV,
) -> None:
    """Offer an artifact to a peer."""
    from village.cli.peers import offer_artifact

    offer_artifact(env, name, artifact)


@app.command()
def accept(letter: Offer, env: Env = DEFAULT_ENV) -> None:
    """Accept an artifact that a peer has offered.

    Its files are then fetched, and it enters this village as unverified.
    """
    from village.cli.peers import decide_on_offer

    decide_on_offer(env, letter, accepted=True)


@app.command()
def decline(letter: Offer, env: Env = DEFAULT_ENV) -> None:
    """Decline an artifact that a peer has offered.

    If the artifact was already accepted and fetched, it is retired.
    """
    from village.cli.peers import decide_on_offer

    decide_on_offer(env, letter, accepted=False)
