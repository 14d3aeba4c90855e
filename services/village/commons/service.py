import asyncio
import logging
from pathlib import Path

from village.commons.board import Board
from village.commons.journal import Journal
from village.commons.mirror import Mirror
from village.core.database import Database
from village.core.surroundings import Surroundings

log = logging.getLogger(__name__)
MIRROR_RETRY_SECONDS = 10


class Commons:
    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self._database = Database(surroundings.layout.database("commons"), Path(__file__).parent / "migrations")
        self.journal = Journal(self._database)
        self.board = Board(self._database, surroundings)

    async def keep_mirror(self) -> None:
        while True:
            try:
                mirror = self._open_mirror()
                while True:
                    changed = self._database.changed
                    await (asyncio.sleep(0) if mirror.copy_page() else changed.wait())
            except OSError as error:
                log.warning("events.jsonl is behind the journal: %s", error)
                await asyncio.sleep(MIRROR_RETRY_SECONDS)

    def update_mirror(self) -> None:
        mirror = self._open_mirror()
        while mirror.copy_page():
            pass

    async def verify(self) -> None:
        await self._database.check_file()
        await self._database.read(self.journal.verify)
        await self._database.read(self.board.verify)

    async def close(self) -> None:
        await self._database.close()

    def _open_mirror(self) -> Mirror:
        return Mirror(self.journal, self.surroundings.layout.state("commons") / "events.jsonl")
