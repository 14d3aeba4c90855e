"""The command `village manifests`, which lists a village's manifests or prints one of them."""

import asyncio
import sys
from pathlib import Path

from village.console.output import format_local_time, say
from village.core.errors import NotFound
from village.embedded.configuration import load_founded_village
from village.embedded.connection import connect
from village.runner.schemas.events import ManifestWritten


def show(env: Path, prefix: str | None) -> None:
    """Prints the manifest whose hash starts with `prefix`, or the `latest`. With no prefix, it lists them all."""

    async def fetch_and_print() -> None:
        async with connect(load_founded_village(env)) as clients:
            events = [event async for event in clients.commons.scan(ManifestWritten.kind)]
            digests = [event.data["manifest"] for event in events]
            if prefix is None:
                for event in events:
                    say(f"{format_local_time(event.at)}  {event.data['occasion']:12}  {event.data['manifest']}")
                return
            if prefix == "latest":
                matches = set(digests[-1:])
            else:
                matches = {digest for digest in digests if digest.startswith(prefix.lower())}
            if len(matches) != 1:
                raise NotFound(
                    f"{len(matches)} manifests have a hash that starts with those characters, and exactly one must. "
                    "`village manifests` lists them."
                )
            sys.stdout.buffer.write(await clients.runner.manifest(matches.pop()))

    asyncio.run(fetch_and_print())
