"""The commands `village backup` and `village snapshot`, which work on a running or a stopped village."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from village.backup import verification
from village.backup.destinations import check_out_of_reach, list_outside_folders
from village.backup.ledger import make_backup_lock
from village.backup_format.writer import make_backup_name, write_backup
from village.commons.schemas.journal import Head
from village.console.output import format_size, say, warn
from village.core.errors import Conflict, NotFound, Unavailable
from village.core.tasks import in_background
from village.embedded.configuration import load_founded_village
from village.embedded.connection import connect, wait_for_village_or_lock
from village.runtime.locks import StateLock
from village.settings.configuration import Configuration

_HOLD_SECONDS = 15


def back_up(env: Path, destination: str | Path, *, as_snapshot: bool = False) -> None:
    """Writes a backup to the given file or folder, and verifies it. A snapshot leaves out the village's key."""
    configuration = load_founded_village(env)
    target = Path(destination)
    if target.is_dir():
        target /= make_backup_name("snapshot" if as_snapshot else "village")
    elif str(destination).endswith("/"):
        raise NotFound(f"There is no folder {destination}. Make it, or mount its disk.")
    check_out_of_reach(configuration, target)
    if target.exists():
        raise Conflict(f"{target} exists already, and a backup never replaces a file. Name another file.")
    with make_backup_lock(configuration.layout):
        write_verified(configuration, target, as_snapshot=as_snapshot)


def write_verified(
    configuration: Configuration, target: Path, *, as_snapshot: bool = False, keep_unverified: bool = True
) -> None:
    """Writes and verifies a backup, and says so. The caller holds the backup lock."""
    if keep_unverified:
        complaint = f"{target} is written, but cannot be restored. Keep your older backups."
    else:
        complaint = "The new backup could not be restored, so it is dropped and the older ones stay."
    verify = partial(verification.check_unpacked, complaint=complaint)
    write = partial(
        write_backup, configuration, target, verify=verify, keep_unverified=keep_unverified, with_key=not as_snapshot
    )

    async def write_while_paused() -> Head:
        lock = StateLock(configuration.layout)
        if await wait_for_village_or_lock(configuration.layout, lock):
            return await write(_hold_runner(configuration))
        try:
            return await write(nullcontext())
        finally:
            lock.release()

    head = asyncio.run(write_while_paused())
    if left_out := list_outside_folders(configuration):
        warn(f"Folders outside the root are not in it: {', '.join(map(str, left_out))}.")
    summary = f"{head.seq} events to {target} ({format_size(target.stat().st_size)})"
    if as_snapshot:
        say(f"Wrote a snapshot of {summary}. It holds the .env and private text. `village fork` makes a village of it.")
    else:
        say(f"Backed up {summary}. It holds the village's secrets.")


@asynccontextmanager
async def _hold_runner(configuration: Configuration) -> AsyncIterator[None]:
    """Holds the runner for the length of the block: lane calls go on, but nothing is recorded or done.

    The hold lapses if this command dies.
    """
    async with connect(configuration) as clients:

        async def renew() -> None:
            while True:
                with suppress(Unavailable):  # a runner that is away does not act either
                    await clients.runner.hold(_HOLD_SECONDS)
                await asyncio.sleep(_HOLD_SECONDS / 5)

        try:
            while await clients.runner.hold(_HOLD_SECONDS):  # noqa: ASYNC110 - the runner is another process
                await asyncio.sleep(0.1)
            async with in_background(renew()):
                yield
        finally:
            with suppress(Unavailable):
                await clients.runner.hold(0)
