"""The commons service, put together from its parts."""

import asyncio
import logging

from village.commons.artifacts import load_bundle
from village.commons.board import Board
from village.commons.item_service import ItemService
from village.commons.item_store import ItemReader
from village.commons.journal import Journal, check_chain
from village.commons.mirror import Mirror
from village.commons.rebuild import MIGRATIONS, check_against_journal
from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.notices import Signal
from village.commons.signals import write_out
from village.runtime.context import ServiceContext
from village.runtime.database import Database
from village.runtime.refusals import RefusalStore

log = logging.getLogger(__name__)
MIRROR_RETRY_SECONDS = 10


class Commons:
    """Owns the database, and the journal, the Board and the items that share it."""

    def __init__(self, context: ServiceContext) -> None:
        self.context = context
        self._database = Database(context.layout.database("commons"), MIGRATIONS)
        self.refusals = RefusalStore(self._database)
        self.journal = Journal(self._database)
        self.board = Board(self._database, context)
        self.items = ItemService(self._database, context)

    async def write_signals(self, signals: list[Signal]) -> None:
        await asyncio.to_thread(write_out, self.context.layout.state("commons") / "signals", signals)

    async def keep_mirror(self) -> None:
        """Mends the folder of signals, and then keeps events.jsonl up to date until it is cancelled."""
        await self.write_signals(await self.items.read(lambda reader: reader.select(Signal), "operator"))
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
        """Brings events.jsonl up to date once."""
        mirror = self._open_mirror()
        while mirror.copy_page():
            pass

    async def verify(self) -> None:
        """Raises `Damaged` at the first fault in the chain, the database file, the posts, the items or the archive."""
        # The chain comes first, since it names a changed event, of which the file's check would only blame an index.
        await self._database.read(lambda db: check_chain(db, self._database.path))
        await self._database.check_file()
        await self._database.read(self.board.verify)
        await self.items.read(self._check_items)

    async def close(self) -> None:
        await self._database.close()

    def _check_items(self, reader: ItemReader) -> None:
        check_against_journal(reader, self._database.path)
        for artifact in reader.select(Artifact, "body -> 'weights' IS NULL"):
            load_bundle(reader, artifact)

    def _open_mirror(self) -> Mirror:
        return Mirror(self.journal, self.context.layout.state("commons") / "events.jsonl")
