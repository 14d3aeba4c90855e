"""Verifies a village's record, in place or in an unpacked backup."""

from pathlib import Path

from village.backup_format import archive
from village.commons.schemas.journal import Head
from village.core.errors import Damaged, Unavailable, VillageError
from village.core.layout import WITH_DATABASES
from village.embedded.connection import connect
from village.settings.configuration import Configuration
from village.settings.groups import Settings


async def check_unpacked(staging: Path, head: Head, complaint: str) -> None:
    """Verifies an unpacked backup, whose journal must end at `head`. An error starts with `complaint`.

    It uses settings that name no folder and no server, since those may not be on this host.
    """
    settings = Settings().model_copy(update={"root": staging / archive.STATE, "commons_disks": ""})
    try:
        if await check_record(Configuration(staging / archive.ENV, settings, [], [])) != head:
            raise Damaged(
                "The journal does not end with the event that the backup names as its last, so the backup is damaged."
            )
    except Unavailable:
        raise
    except VillageError as error:
        raise Damaged(f"{complaint} {str(error).replace(f'{settings.root}/', '')}") from None


async def check_record(configuration: Configuration) -> Head:
    """Has each service verify its database, and returns the journal's head."""
    async with connect(configuration, settle=False) as clients:
        for name in WITH_DATABASES:
            await getattr(clients, name).verify()
        return await clients.commons.head()
