"""The village's side of maintenance/village-update."""

import asyncio
from pathlib import Path

from village.cli.applying import reach_founded
from village.cli.checking import load
from village.core.configuration import locate_village
from village.runner.schemas.events import Updated


def print_wanted(env: Path) -> None:
    settings = load(env).settings
    print(*["update"] * settings.auto_update, *["reboot"] * settings.auto_reboot)


def record(env: Path, packages: int, *, succeeded: bool, rebooting: bool) -> None:
    async def do() -> None:
        async with reach_founded(load(env, locate_village)) as clients:
            await clients.runner.note_update(Updated(packages=packages, succeeded=succeeded, rebooting=rebooting))

    asyncio.run(do())
