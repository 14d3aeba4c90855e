import json
import math
import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from village.core.client import Origin
from village.core.clock import stamp
from village.core.database import MAX_ROW_ID, Connection, Database, Row, insert, next_id
from village.core.errors import Conflict, Forbidden, NotFound, RateLimited, TooLarge
from village.core.events import seal
from village.core.kept import keep_settings
from village.core.outbox import Journal, Ledger, Outbox, enqueue
from village.core.settings import MemorySettings
from village.core.surroundings import Surroundings
from village.core.text import to_json
from village.core.tokens import Caller
from village.memory import index
from village.memory.access import SHARED, Access
from village.memory.schemas import Filter, Hit, Hits, Listing, Memory, MemorySaved, NewMemory, Scope, Search, Stats

MAX_PAGE = 1000
_HOUR = timedelta(hours=1)
_AS_STORED = ("kind", "content", "source_event", "confidence", "thread", "created_at", "expires_at")


def _scope(row: Row) -> Scope:
    return "shared" if row["audience"] == SHARED else "private"


def _saved(row: Row) -> MemorySaved:
    sealed = seal(row["salt"], *(row[column] for column in ("owner", "audience", *_AS_STORED, "metadata")))
    content = row["content"] if row["audience"] == SHARED else None
    return MemorySaved(memory=f"M{row['id']}", scope=_scope(row), content=content, seal=sealed)


class Gateway:
    def __init__(self, settings: MemorySettings, surroundings: Surroundings, journal: Journal) -> None:
        self.settings = settings
        self.surroundings = surroundings
        self._database = Database(surroundings.layout.database("memory"), Path(__file__).parent / "migrations")
        self.outbox = Outbox(self._database, journal)

    def configure(self, settings: MemorySettings) -> None:
        keep_settings(self.surroundings.layout.state("memory"), settings)
        self.settings = settings

    async def remember(self, writer: Caller, new: NewMemory, origin: Origin) -> Memory:
        if new.agent and self.surroundings.directory.find(new.agent) != writer:
            raise Forbidden(f"This token writes as {writer.id}. Leave `agent` out, or use that resident's token.")
        if len(new.content) > (limit := self.settings.memory_max_content_chars):
            raise TooLarge(f"A memory holds at most {limit} characters, and this has {len(new.content)}. Split it.")

        def store(db: Connection) -> Row:
            repeated = "SELECT * FROM memories WHERE owner = ? AND request_key = ?"
            row: Row | None = db.execute(repeated, [writer.key, origin.key]).fetchone()
            if row:
                if (row["content"], _scope(row)) != (new.content, new.scope):
                    raise Conflict("That Idempotency-Key was used for another memory. Send a new key.")
                return row
            self._check_quota(db, writer)
            number = next_id(db, "memories")
            row = insert(
                db,
                "memories",
                **new.model_dump(include={"kind", "content", "source_event", "confidence", "thread"}),
                id=number,
                owner=writer.key,
                audience=SHARED if new.scope == "shared" else writer.key,
                metadata=to_json(new.metadata),
                created_at=self.surroundings.now(),
                expires_at=new.expires_at and stamp(new.expires_at),
                salt=self.surroundings.entropy.salt(f"memory:{number}"),
                request_key=origin.key,
            )
            index.add(db, number, row["audience"], new.content)
            saved = _saved(row)
            enqueue(
                db, saved.draft(row["created_at"], writer.id, origin.cause, "public" if saved.content else "private")
            )
            return row

        return Memory(**self._fields(await self._database.write(store)))

    async def search(self, reader: Caller, search: Search) -> Hits:
        access, most = self._access(reader, search), self.settings.memory_max_results
        found = await self._database.read(
            lambda db: index.search(db, access, search.query, min(search.limit or most, most))
        )
        return Hits(items=[Hit(**self._fields(row), score=score) for row, score in found], backend=index.BACKEND)

    def get(self, reader: Caller, memory_id: str) -> Memory:
        access = self._access(reader, Filter())
        number = int(memory_id[1:]) if re.fullmatch(r"[Mm][0-9]{1,18}", memory_id) else None
        query = f"SELECT * FROM memories WHERE id = :id AND {access.condition}"
        if row := self._database.row(query, {**access.parameters, "id": number}):
            return Memory(**self._fields(row))
        raise NotFound("No memory that you may read has this id. An id looks like M12.")

    async def newest(self, reader: Caller, listing: Listing) -> list[Memory]:
        access = self._access(reader, listing)
        query = f"SELECT * FROM memories WHERE id < :before AND {access.condition} ORDER BY id DESC LIMIT :limit"
        page = {
            "before": int(listing.before[1:]) if listing.before else MAX_ROW_ID,
            "limit": min(listing.limit, MAX_PAGE),
        }
        rows = await self._database.read(lambda db: db.execute(query, access.parameters | page).fetchall())
        return [Memory(**self._fields(row)) for row in rows]

    async def stats(self, reader: Caller) -> Stats:
        access = self._access(reader, Filter())
        query = f"SELECT count(*), count(*) FILTER (WHERE audience = '{SHARED}') FROM memories WHERE {access.condition}"
        records, shared = await self._database.read(lambda db: db.execute(query, access.parameters).fetchone())
        return Stats(records=records, shared=shared, private=records - shared, projections={})

    async def verify(self) -> None:
        await self.outbox.verify(Ledger("memory", "memories", MemorySaved, _saved))

    async def close(self) -> None:
        await self._database.close()

    def _check_quota(self, db: Connection, writer: Caller) -> None:
        if not (quota := self.settings.memory_writes_per_hour):
            return
        now = self.surroundings.clock.now()
        oldest_counted = db.execute(
            "SELECT created_at FROM memories WHERE owner = ? AND created_at > ? ORDER BY 1 DESC LIMIT 1 OFFSET ?",
            [writer.key, stamp(now - _HOUR), quota - 1],
        ).fetchone()
        if oldest_counted:
            wait = math.ceil((datetime.fromisoformat(oldest_counted[0]) + _HOUR - now).total_seconds())
            raise RateLimited(f"You can save {quota} memories an hour, and have. Save this one later.", wait)

    def _access(self, reader: Caller, wanted: Filter) -> Access:
        return Access.of(reader, wanted, self.surroundings.directory, self.surroundings.now())

    def _fields(self, row: Row) -> dict[str, Any]:
        return {column: row[column] for column in _AS_STORED} | {
            "id": f"M{row['id']}",
            "agent": self.surroundings.directory.id_of(row["owner"]),
            "scope": _scope(row),
            "metadata": json.loads(row["metadata"]),
        }
