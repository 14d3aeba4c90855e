"""The Library as its tools use it."""

import asyncio
from contextlib import suppress
from datetime import date
from itertools import islice

from village.contracts.progress import Progress
from village.core.clock import LogicalClock
from village.core.errors import NotFound, OutOfReach, Refused
from village.core.files import make_private_folder
from village.lanes.embedder import LaneEmbedder
from village.lanes.hosts import ModelHosts
from village.runtime.database import Connection
from village.tools.library import contents, index, links, search
from village.tools.library.changes import ChangeWriter, list_touched_paths
from village.tools.library.daily import build_daily_path
from village.tools.library.folder import format_path
from village.tools.library.indexer import Indexer
from village.tools.library.planner import Planner
from village.tools.library.reader import LibraryReader
from village.tools.library.resolver import LinkResolver, to_link_name
from village.tools.library.setup import LibrarySetup
from village.tools.library.spaces import ImageSpace, MeaningSpace, VectorSpace
from village.tools.library.upkeep import IndexUpkeep
from village.tools.schemas import library as schemas
from village.tools.schemas.library import IndexReport, Written
from village.tools.store import ToolsStore
from village.tools.users import User

_EMBEDDED_AT_ONCE = 5
_SCAN_PATIENCE_SECONDS = 3


class Library:
    """Searches, reads, writes and indexes a folder of notes and a folder of documents."""

    def __init__(self, setup: LibrarySetup, store: ToolsStore, hosts: ModelHosts) -> None:
        settings = setup.settings
        self._folders = folders = setup.folders
        if not setup.notes:
            make_private_folder(folders.notes.root)
        self._store = store
        self._index = index.open_index(setup.state / "index.db")
        self.reader = LibraryReader(folders, self._index)
        self._indexer = Indexer(folders, self._index)
        self._planner = Planner(folders, self.reader)
        self._changes = ChangeWriter(folders, store, setup.state, is_villages_own=not setup.notes)
        self._spaces: list[VectorSpace] = []
        if settings.library_semantic:
            embedder = setup.text_model or LaneEmbedder(setup.embeddings, hosts.relay)
            self._spaces.append(MeaningSpace(self._index, embedder, hosts))
        if model := setup.image_model:
            self._spaces.append(ImageSpace(self._index, model, folders))
        self.upkeep = IndexUpkeep(folders, self._indexer, self._spaces, self._changes, store)
        self._writes = set[asyncio.Task[Written]]()

    @property
    def has_files(self) -> bool:
        return self._index.row("SELECT 1 FROM passages LIMIT 1") is not None

    async def search(self, request: schemas.SearchLibrary) -> schemas.LibraryHits:
        folder = self._folders.locate_folder(request.folder)
        await self._wait_for_scan()
        hits = await search.search(self._index, self._spaces, request.model_copy(update={"folder": folder}))
        hits.items = [hit for hit in hits.items if self._folders.get_folder(hit.path).exists(hit.path)]
        if self.upkeep.is_running:
            hits.notices.append("The Library is being indexed, so some files may be missing.")
        return hits

    async def find_related(self, request: schemas.RelatedNotes) -> schemas.Relatives:
        """Lists what a file links to, the notes that link to it, and the notes that are like it."""
        await self._wait_for_scan()
        path, _ = self.reader.split_link(request.path)
        text = contents.read_raw(self._folders, path) if contents.detect_form(path) == "markdown" else ""
        alike = await search.find_alike(self._index, self._spaces, path, text[:10_000], request.limit)

        def follow_links(db: Connection) -> schemas.Relatives:
            resolver = LinkResolver(lambda name: index.list_named(db, name))
            sources = index.list_linking_to(db, to_link_name(path))
            backlinks = islice(
                (source for source in sources if path in self._list_links(source, resolver)), request.limit
            )
            linked = self._list_links(path, resolver)[: request.limit] if contents.can_link(path) else []
            return schemas.Relatives(path=path, links=linked, backlinks=list(backlinks), alike=alike)

        return await self._index.read(follow_links)

    async def read_daily(self, request: schemas.ReadDaily) -> schemas.NoteText:
        path = self._folders.locate(self._build_daily_path(request.date))
        if not self._folders.notes.is_file(path):
            raise NotFound(f"There is no {format_path(path)} yet. Appending to the daily note makes it.")
        return await self.reader.read(schemas.ReadNote(path=path, limit=request.limit))

    async def write(self, request: schemas.Write, user: User) -> Written:
        """Carries out a write. Once it has begun it is finished, even if the caller goes away."""
        task = asyncio.create_task(self._write(request, user))
        self._writes.add(task)
        task.add_done_callback(self._writes.discard)
        return await asyncio.shield(task)

    async def close(self) -> None:
        await asyncio.gather(*self._writes, return_exceptions=True)
        for space in self._spaces:
            await space.close()
        await self._index.close()

    async def _write(self, request: schemas.Write, user: User) -> Written:
        operation = request.operation
        if isinstance(request, schemas.AppendToDaily):
            path = f"./{self._build_daily_path(request.date)}"  # and no note of that name in another folder
            request = schemas.AppendToNote(path=path, text=request.text)
        async with self.upkeep.holding_writes():
            if written := self._changes.find_earlier_result(user):
                return written
            if isinstance(request, schemas.MoveNote):  # a link may have been typed since the last run
                await self.upkeep.catch_up_quickly()
            plan = await self._index.read(lambda db: self._planner.plan(db, request))
            written = await self._changes.carry_out(user, operation, plan)
            touched = list_touched_paths(plan.steps[0].path, written)
            await self._indexer.update(touched, IndexReport())
        for space in self._spaces:
            with suppress(OutOfReach):  # the next run sees to it
                await space.fill(Progress(), IndexReport(), touched[:_EMBEDDED_AT_ONCE])
        return written

    async def _wait_for_scan(self) -> None:
        """Gives a scan a moment to finish, so that a client's first call sees what changed before it connected."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_SCAN_PATIENCE_SECONDS):
                await self._indexer.wait_for_scan()

    def _list_links(self, source: str, resolver: LinkResolver) -> list[str]:
        """Lists the other files that this file's links lead to."""
        with suppress(Refused):
            found = links.find_links(source, contents.read_raw(self._folders, source))
            paths = (link.resolve(resolver, source) for link in found if link.syntax != "mention")
            return [path for path in dict.fromkeys(paths) if path and path != source]
        return []

    def _build_daily_path(self, day: str) -> str:
        now = self._store.clock.now()
        today = (now if isinstance(self._store.clock, LogicalClock) else now.astimezone()).date()
        return build_daily_path(self._folders, date.fromisoformat(day) if day else today)
