"""`village give`, which puts files into the habitat, and `village artifacts --out`, which takes an artifact out."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from village.commons.schemas.board import NewPost
from village.console.output import say
from village.contracts.bundles import MAX_BUNDLE_BYTES
from village.contracts.ids import EVERYONE
from village.core.errors import NotFound, Refused, TooLarge
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village, load_leniently
from village.embedded.connection import ask_village, is_running
from village.embedded.requests import change_village
from village.lab.own_files import read_bundle
from village.sandbox import homes
from village.sandbox.launcher import open_folder
from village.sandbox.schemas import NewGift
from village.stack.folders import take_back_files

_MOST_NAMED = 5


def give_files(env: Path, paths: list[Path], to: str | None) -> None:
    """Copies files or folders into a home or into /commons, and says so on the Board. Nothing is overwritten."""
    bundles = []
    for path in paths:
        bundles.append(read_bundle(path))
        if sum(bundle.size for bundle in bundles) > MAX_BUNDLE_BYTES:
            raise TooLarge(
                f"One gift may hold {MAX_BUNDLE_BYTES >> 20} MiB. Give fewer files at a time, or share a whole "
                "folder with VILLAGE_COMMONS_DISKS."
            )
    layout = load_leniently(env).layout
    if layout.founded and not is_running(layout):
        take_back_files(layout)

    async def give(clients: Clients) -> None:
        recipient = (await clients.runner.status(to)).residents[0].id if to is not None else None
        places: list[str] = []
        try:
            for bundle in bundles:
                places.append(await clients.sandbox.give(NewGift(bundle=bundle, to=recipient)))
                say(f"Put {places[-1]} " + (f"in the home of {recipient}." if recipient else "there for everyone."))
        finally:
            if places:
                message = f"I have put this {'in your home' if recipient else 'there for all'}: {_list_places(places)}"
                await clients.commons.post(NewPost(to=recipient or EVERYONE, message=message))

    change_village(env, give)


def _list_places(places: list[str]) -> str:
    more = len(places) - _MOST_NAMED
    return ", ".join(places[:_MOST_NAMED]) + (f", and {more} more beside those" if more > 0 else "")


def take_out(env: Path, typed: str, folder: Path) -> None:
    """Copies an artifact's files into a folder, under the artifact's own name. Nothing is overwritten."""
    configuration = load_founded_village(env)
    artifact = ask_village(configuration, lambda clients: clients.commons.artifact(typed))
    if folder.exists() and not folder.is_dir():
        raise Refused(f"{folder} is a file. Name a folder.")
    with ExitStack() as opened:
        if artifact.weights and artifact.state == "retired":
            raise NotFound(f"{artifact.id} is retired, and its weights are deleted.")
        if artifact.weights:
            streams = [
                opened.enter_context((configuration.layout.weights / file.digest).open("rb"))
                for file in artifact.weights
            ]
            files = [
                homes.OpenFile(file.path, file.executable, stream)
                for file, stream in zip(artifact.weights, streams, strict=True)
            ]
            tree = homes.Tree(artifact.path, files)
        else:
            tree = homes.Tree.from_bundle(ask_village(configuration, lambda clients: clients.commons.files(artifact)))
        folder.mkdir(parents=True, exist_ok=True)
        path = homes.unpack(
            opened.enter_context(open_folder(folder)), replace(tree, path=tree.name), artifact.id, str(folder)
        )
    say(f"Wrote {artifact.id} to {folder / path}. It is {artifact.state}. Read it before you run it.")
    if artifact.uses:
        say(f"It calls {', '.join(artifact.uses)} through the module `programs`, which only the village's sandbox has.")
