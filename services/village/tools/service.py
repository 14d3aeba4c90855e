"""The tools service, which puts all the tools together and keeps the Library indexed."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from village.authority.client import AuthorityClient
from village.core.clock import LogicalClock
from village.core.errors import VillageError
from village.core.tasks import in_background
from village.judges.schemas import JudgeQuestion
from village.lanes.hosts import ModelHosts
from village.memory.client import MemoryClient
from village.runtime.refusals import RefusalStore
from village.settings.briefs import ToolsBrief
from village.text.plain import one_line
from village.tools import catalogue, judges
from village.tools.library import changes
from village.tools.library.folder import format_path
from village.tools.library.service import Library
from village.tools.library.setup import LibrarySetup
from village.tools.research import service as research
from village.tools.schemas.base import Offerings
from village.tools.sign_ins import SignIns
from village.tools.store import ToolsStore
from village.tools.toolset import Toolset
from village.tools.view import ViewClient, VillageReader

log = logging.getLogger(__name__)
_CLOCK_CHECK_SECONDS = 60
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True)
class VillageClients:
    """The clients by which the tools reach the village's other services."""

    memory: MemoryClient
    authority: AuthorityClient
    open_view_client: Callable[[str], ViewClient]


class Tools(Toolset):
    """Every tool of a village. Without `clients`, it serves only calculators, a Library and look-ups."""

    def __init__(
        self,
        setup: LibrarySetup,
        brief: Callable[[], ToolsBrief],
        store: ToolsStore,
        clients: VillageClients | None = None,
        relay: Path | None = None,
    ) -> None:
        self._brief = brief
        self._index_hour = setup.settings.library_index_hour
        self._store = store
        self._index_command = "`village library index`" if clients else "The tool library_index"
        hosts = ModelHosts(brief, setup.state, relay)
        self.library = Library(setup, self._store, hosts)
        self.research = research.Research(self._store, brief, relay)
        self.judges = judges.Judges(self._store, brief, hosts)
        self.sign_ins = SignIns(self._store)
        self.refusals = RefusalStore(self._store)
        self._indexed_at = store.clock.now()
        tools = [
            *catalogue.build_calculator_tools(),
            *catalogue.build_library_tools(self.library, clients.authority if clients else None),
            *catalogue.build_research_tools(self.research, brief),
        ]
        if clients:
            tools += catalogue.build_judge_tools(self.judges)
            tools += catalogue.build_memory_tools(clients.memory, lambda: brief().memory_gateway_enabled)
            tools += catalogue.build_village_tools(VillageReader(clients.open_view_client))
        super().__init__(tools)

    def offerings(self) -> Offerings:
        """Tells the runner which tools a resident could use now."""
        brief = self._brief()
        return Offerings(
            has_notes=self.library.has_files,
            wikipedia=brief.has_wikipedia,
            datasets=brief.huggingface_enabled,
            kinds=self.judges.list_offered(),
        )

    @asynccontextmanager
    async def indexing(self) -> AsyncIterator[None]:
        """Indexes the Library at the start, whenever a file changes, and nightly, for the length of the block.

        Under `rounds` it indexes only once, and finishes before the block begins, so that a run can be repeated.
        """
        if isinstance(self._store.clock, LogicalClock):
            await self._index()
            yield
            return
        async with in_background(self._keep_indexed(), self.library.upkeep.follow_files()):
            yield

    async def index_if_due(self) -> None:
        """Indexes the Library if the hour for that has come round since the last time."""
        now = self._store.clock.now()
        due = now.replace(hour=self._index_hour, minute=0, second=0, microsecond=0)
        if self._indexed_at < (due if due <= now else due - timedelta(days=1)):
            await self._index()

    async def verify(self) -> None:
        """Checks the service's tables against the journal."""
        await self._store.outbox.verify(changes.LEDGER, research.LEDGER, judges.LEDGER)

    async def close(self) -> None:
        await self.library.close()

    async def _list_kinds(self) -> list[JudgeQuestion]:
        await self.judges.check_model()
        return self.judges.list_offered()

    async def _keep_indexed(self) -> None:
        await self._index()
        while True:
            await asyncio.sleep(_CLOCK_CHECK_SECONDS)
            await self.index_if_due()

    async def _index(self) -> None:
        self._indexed_at = self._store.clock.now()
        try:
            report = await self.library.upkeep.run()
        except Exception as error:  # the next night may go better
            log.warning("The Library was not indexed: %s", error, exc_info=not isinstance(error, VillageError))
            return
        for notice in report.notices:
            log.warning(notice)
        if report.added + report.changed:
            for file in report.skipped[:_PROBLEMS_SHOWN]:
                log.warning("In the Library, %s: %s", format_path(file.path), one_line(file.problem))
            if len(report.skipped) > _PROBLEMS_SHOWN:
                log.warning("%d files have problems. %s names them all.", len(report.skipped), self._index_command)
