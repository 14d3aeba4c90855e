"""Makes the scheduled backups under `village run`.

Each is a process of its own, as a manual backup is. Packing and verifying in this one would slow every turn.
"""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from village.backup.schedule import is_backup_due
from village.core.errors import VillageError
from village.core.tasks import cancel, spawn, wait_at_most
from village.settings.configuration import Configuration, locate_village
from village.text.plain import one_line, shorten

log = logging.getLogger(__name__)
_MOST_POLL_SECONDS = 60
_MOST_LOGGED_CHARS = 2000


@asynccontextmanager
async def backing_up_on_schedule(configuration: Configuration, stop: asyncio.Event) -> AsyncIterator[None]:
    """Makes backups while the block runs.

    At its end, a backup that is under way may finish unless `stop` is set. Otherwise short runs would never get one.
    """
    closing = asyncio.Event()
    backups = spawn(_keep_backing_up(configuration, closing))
    stopping = asyncio.create_task(stop.wait())
    try:
        yield
        closing.set()
        await asyncio.wait([backups, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel(backups, stopping)


async def _keep_backing_up(configuration: Configuration, closing: asyncio.Event) -> None:
    while True:
        try:
            if is_backup_due(configuration):
                await _run_backup_command(configuration.path)
        except OSError as error:
            log.warning("The scheduled backup could not start: %s", error)
        if await wait_at_most(closing, min(configuration.settings.backup_hours * 3600, _MOST_POLL_SECONDS)):
            return
        with suppress(VillageError):  # the file may be in the middle of an edit
            configuration = await asyncio.to_thread(locate_village, configuration.path)


async def _run_backup_command(env: Path) -> None:
    """Runs `village backup --scheduled`, and logs what it complains of. If this is cancelled, the command ends."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "village", "backup", "--scheduled", f"--env={env.absolute()}"),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,  # so that its tar can be ended with it
    )
    try:
        _, output = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        await process.communicate()  # it removes its unpacked copy first
        raise
    complaints = output.decode(errors="replace")
    if process.returncode:
        reason = complaints.rpartition("Error: ")[2] or f"It ended with the status {process.returncode}."
        log.warning("The scheduled backup failed. %s", shorten(one_line(reason), _MOST_LOGGED_CHARS))
    elif complaints:
        log.warning("The scheduled backup is made. %s", shorten(one_line(complaints), _MOST_LOGGED_CHARS))
