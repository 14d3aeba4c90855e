"""Takes into the index what other programs do to the files. That reaches residents, so it is recorded."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager

from village.contracts.ids import OPERATOR
from village.contracts.progress import Progress
from village.core.errors import OutOfReach, VillageError
from village.core.tasks import in_background
from village.tools.library.changes import ChangeWriter
from village.tools.library.folder import LibraryFolders
from village.tools.library.indexer import Indexer, is_quick
from village.tools.library.spaces import VectorSpace
from village.tools.library.watching import watch_folders
from village.tools.schemas.library import IndexReport, LibraryIndexed
from village.tools.store import ToolsStore

log = logging.getLogger(__name__)


class IndexUpkeep:
    """Keeps the index in line with the files, by whole runs and by watching them."""

    def __init__(
        self,
        folders: LibraryFolders,
        indexer: Indexer,
        spaces: list[VectorSpace],
        changes: ChangeWriter,
        store: ToolsStore,
    ) -> None:
        self._folders = folders
        self._indexer = indexer
        self._spaces = spaces
        self._changes = changes
        self._store = store
        self._running = asyncio.Lock()
        self._has_slow_work = asyncio.Event()
        self._has_slow_files = False
        self.progress = Progress()

    @property
    def is_running(self) -> bool:
        return self._running.locked()

    @asynccontextmanager
    async def holding_writes(self) -> AsyncIterator[None]:
        """Keeps other writers out, once any write that a crash cut short is finished and indexed."""
        async with self._changes.locking() as unfinished:
            await self._indexer.update(unfinished, IndexReport())
            yield

    async def run(self) -> IndexReport:
        """Brings the index up to date with all the files, and embeds those that lack vectors."""
        async with self._running:
            async with self.holding_writes():
                pass
            async with self._recording() as report:
                await self._indexer.catch_up(report, self.progress)
            await self._embed(report)
            return report

    async def catch_up_quickly(self) -> None:
        """Indexes every change to a file that is quick to read."""
        async with self._recording() as report:
            await self._indexer.catch_up(report, Progress(), "quick")

    async def follow_files(self) -> None:
        """Indexes each change as it happens, until it is cancelled.

        Documents, pictures and vectors can take minutes, so a task of their own keeps them from holding notes back.
        """
        async with in_background(self._do_slow_work()), aclosing(watch_folders(self._folders.all)) as changes:
            async for paths in changes:
                with _logging_failure():
                    await self._take_in(paths)
                self._has_slow_files |= paths is None or not all(map(is_quick, paths))
                if self._has_slow_files or self._spaces:
                    self._has_slow_work.set()

    async def _take_in(self, paths: set[str] | None) -> None:
        """Indexes these paths, or all if None, as far as they are quick to read."""
        if paths is None:
            await self._indexer.wait_for_scan()  # writes need not wait for it too
        async with self.holding_writes():  # or a write that is under way would be recorded as another program's
            if paths is None:
                await self.catch_up_quickly()
            else:
                async with self._recording() as report:
                    await self._indexer.update(filter(is_quick, sorted(paths)), report)

    async def _do_slow_work(self) -> None:
        while True:
            await self._has_slow_work.wait()
            async with self._running:
                self._has_slow_work.clear()
                with _logging_failure():
                    if self._has_slow_files:
                        self._has_slow_files = False
                        async with self._recording() as report:
                            await self._indexer.catch_up(report, Progress(), "slow")
                    await self._embed(IndexReport())

    async def _embed(self, report: IndexReport) -> None:
        for space in self._spaces:
            try:
                await space.fill(self.progress, report)
            except OutOfReach as error:
                report.notices.append(str(error))

    @asynccontextmanager
    async def _recording(self) -> AsyncIterator[IndexReport]:
        """Yields a report to count changes in, and records them as an intervention even if the block fails."""
        report = IndexReport()
        try:
            yield report
        finally:
            counts = report.model_dump(include={"added", "changed", "removed"})
            if any(counts.values()):
                event = LibraryIndexed(**counts).draft(self._store.now(), OPERATOR)
                await self._store.write(lambda db: self._store.record(db, event))


@contextmanager
def _logging_failure() -> Iterator[None]:
    """Logs an error instead of raising it, so that later changes are still taken in."""
    try:
        yield
    except Exception as error:
        log.warning("A change in the Library was not indexed: %s", error, exc_info=not isinstance(error, VillageError))
