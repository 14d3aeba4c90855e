"""The logic behind the memory gateway's routes."""

import re
from collections.abc import Callable
from pathlib import Path

from village.core.errors import NotFound
from village.memory import imports, index, records
from village.memory.access import SHARED, TAKEN_BACK, ReadAccess
from village.memory.links import Graph, SqliteGraph
from village.memory.projections.setup import ProjectionConfig, Projections
from village.memory.relations import GraphWalker, Relations
from village.memory.schemas import (
    Evidence,
    Filter,
    Hit,
    Hits,
    ImportedMemory,
    ImportResult,
    Listing,
    Memory,
    Rebuild,
    Related,
    Revision,
    Search,
    Stats,
    WitnessedWrite,
)
from village.memory.search import SQLITE, run_search
from village.memory.writer import MemoryWriter, find_record
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import MAX_ROW_ID, Connection, Database, Row
from village.runtime.outbox import Outbox, OutboxJournal
from village.runtime.refusals import RefusalStore
from village.runtime.tokens import Caller
from village.settings.groups import MemorySettings
from village.settings.storage import save_settings

MAX_PAGE = 1000


class Gateway:
    """The memory service. It owns the database, the projections, and the outbox of events for the journal."""

    def __init__(
        self, settings: MemorySettings, context: ServiceContext, journal: OutboxJournal, config: ProjectionConfig
    ) -> None:
        self.settings = settings
        self.context = context
        self._database = Database(context.layout.database("memory"), Path(__file__).parent / "migrations")
        self.refusals = RefusalStore(self._database)
        self.outbox = Outbox(self._database, journal)
        self.projections = Projections(self._database, config)

    def configure(self, settings: MemorySettings) -> None:
        save_settings(self.context.layout.state("memory"), settings)
        self.settings = settings

    async def write(
        self, writer: Caller, origin: Origin, change: Callable[[MemoryWriter], Row], evidence: Evidence | None = None
    ) -> Memory:
        """Makes one caller's change in a transaction, and returns the record that it made or changed."""

        def store(db: Connection) -> Row:
            return change(MemoryWriter(db, self.settings, self.context, writer, origin, evidence))

        return self._to_memory(await self._database.write(store))

    async def write_witnessed(self, witnessed: WitnessedWrite, origin: Origin) -> Memory:
        """Writes for a resident, with the runner's evidence of what that resident was shown."""

        def change(memories: MemoryWriter) -> Row:
            if witnessed.corrects:
                return memories.correct(witnessed.corrects, witnessed.memory.content)
            if witnessed.disputes:
                return memories.dispute(witnessed.disputes, witnessed.memory.content)
            return memories.remember(witnessed.memory)

        if not (resident := self.context.directory.find(witnessed.resident)):
            raise NotFound("There is no such resident.")
        return await self.write(resident, origin, change, witnessed.evidence)

    async def import_memories(self, operator: Caller, memories: list[ImportedMemory]) -> list[ImportResult]:
        """Stores memories from elsewhere in one transaction, and returns what became of each."""

        def store(db: Connection) -> list[ImportResult]:
            writer = MemoryWriter(db, self.settings, self.context, operator, Origin(), None)
            return imports.import_memories(writer, memories)

        return await self._database.write(store)

    async def search(self, reader: Caller, search: Search) -> Hits:
        limit = min(search.limit or MAX_PAGE, self.settings.memory_max_results)
        result = await run_search(self._database, self.projections, self._make_access(reader, search), search, limit)
        hits = [
            Hit(
                **records.to_fields(ranked.row, self.context.directory),
                score=ranked.score,
                snippet=snippet,
                copies=[f"M{number}" for number in sorted(ranked.copies)],
            )
            for ranked, snippet in result.hits
        ]
        return Hits(items=hits, backend=result.backend)

    def get(self, reader: Caller, memory_id: str) -> Memory:
        return self._to_memory(
            self._database.read_at_once(lambda db: find_record(db, self._make_access(reader), memory_id))
        )

    async def list_newest(self, reader: Caller, listing: Listing) -> list[Memory]:
        access = self._make_access(reader, listing)
        query = f"SELECT * FROM records WHERE id < :before AND {access.condition} ORDER BY id DESC LIMIT :limit"
        page = {
            "before": int(listing.before[1:]) if listing.before else MAX_ROW_ID,
            "limit": min(listing.limit, MAX_PAGE),
        }
        rows = await self._database.read(lambda db: db.execute(query, access.parameters | page).fetchall())
        return list(map(self._to_memory, rows))

    async def find_related(self, reader: Caller, subject: str) -> Related:
        """Finds what is related to a memory, a task or an artifact. SQLite answers if Neo4j does not."""
        access = self._make_access(reader)
        subject = subject.strip().upper()
        is_item = re.fullmatch("[TA][0-9]{1,18}", subject)
        row = None if is_item else self._database.read_at_once(lambda db: find_record(db, access, subject))

        async def walk(graph: Graph) -> Relations:
            walker = GraphWalker(self._database, graph, access)
            return await (walker.walk_from_record(row) if row else walker.walk_from_item(subject))

        from_neo4j = await self.projections.walk(walk)
        lists = vars(from_neo4j or await walk(SqliteGraph(self._database)))
        shown = {
            name: [
                self._to_shown_memory(relative)
                for relative in rows
                if name == "origin" or relative["state"] not in TAKEN_BACK
            ]
            for name, rows in lists.items()
        }
        backend = "neo4j" if from_neo4j else SQLITE
        return Related(subject=subject, record=self._to_shown_memory(row) if row else None, backend=backend, **shown)

    def list_revisions(self, reader: Caller, after: int, limit: int) -> list[Revision]:
        """Lists the revisions of readable memories, oldest first. A dispute that was taken back is left out."""
        access = self._make_access(reader).with_taken_back
        query = f"""SELECT * FROM revisions WHERE id > :after AND EXISTS (SELECT 1 FROM affected WHERE revision = id)
            AND EXISTS (SELECT 1 FROM records WHERE id = memory AND {access.condition}) ORDER BY id LIMIT :limit"""

        def describe(db: Connection, row: Row) -> Revision:
            named = {
                record["id"]: self._to_memory(record)
                for record in access.select(db, [row["memory"], row["reason"] or 0])
            }
            affected_ids = [
                number for (number,) in db.execute("SELECT memory FROM affected WHERE revision = ?", [row["id"]])
            ]
            affected = access.select(db, affected_ids, "id, owner")
            return Revision(
                **{name: row[name] for name in ("id", "state", "at")},
                agent=self.context.directory.resolve_id(row["reviser"]),
                memory=named[row["memory"]],
                reason=named.get(row["reason"]),
                affected=[f"M{record['id']}" for record in affected],
                has_own=any(record["owner"] == reader.key for record in affected),
            )

        parameters = access.parameters | {"after": after, "limit": limit}
        return self._database.read_at_once(
            lambda db: [describe(db, row) for row in db.execute(query, parameters).fetchall()]
        )

    async def stats(self, reader: Caller) -> Stats:
        access = self._make_access(reader)
        query = f"SELECT count(*), count(*) FILTER (WHERE audience = '{SHARED}') FROM records WHERE {access.condition}"
        total, shared = await self._database.read(lambda db: db.execute(query, access.parameters).fetchone())
        projections = await self.projections.stats(access)
        return Stats(records=total, shared=shared, private=total - shared, projections=projections)

    async def rebuild(self) -> Rebuild:
        """Makes the lexical index anew, and empties the projections, which then fill again in the background."""
        await index.rebuild(self._database)
        await self.projections.rebuild()
        return Rebuild(changes=self._database.value("SELECT count(*) FROM changes"))

    async def verify(self) -> None:
        """Checks the stored memories and revisions against the journal."""
        await self.outbox.verify(*records.LEDGERS)

    async def close(self) -> None:
        await self.projections.close()
        await self._database.close()

    def _make_access(self, reader: Caller, filters: Filter | None = None) -> ReadAccess:
        return ReadAccess.for_caller(reader, filters or Filter(), self.context.directory, self.context.now())

    def _to_memory(self, row: Row) -> Memory:
        return Memory(**records.to_fields(row, self.context.directory))

    def _to_shown_memory(self, row: Row) -> Memory:
        """Converts a row, leaving out its text and output if it was taken back."""
        return self._to_memory(row).model_copy(
            update={"content": "", "output": None} if row["state"] in TAKEN_BACK else {}
        )
