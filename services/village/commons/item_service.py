"""Runs reads and changes of items against the database."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel

from village.commons import goals, tasks, teams
from village.commons.agenda import build_agenda
from village.commons.item_store import ItemReader, ItemWriter
from village.commons.item_views import View, open_reader
from village.commons.schemas.agenda import Agenda, Interest
from village.contracts.events import short_digest
from village.contracts.ids import ENVIRONMENT, OPERATOR
from village.core.errors import Conflict
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database
from village.runtime.tokens import Caller

T = TypeVar("T")
Answer = TypeVar("Answer", bound=BaseModel)
_NEXT_DUE = """SELECT min(due) FROM (
    SELECT json_extract(body, '$.lease_until') AS due FROM items WHERE kind = 'task' AND state = 'claimed'
    UNION ALL SELECT json_extract(body, '$.expires_at') FROM items WHERE kind = 'team' AND state = 'active'
    UNION ALL SELECT json_extract(body, '$.starts_at') FROM items WHERE kind = 'goal' AND state = 'scheduled'
    UNION ALL SELECT json_extract(body, '$.ends_at') FROM items WHERE kind = 'goal' AND state = 'current')"""
_LATEST_START = f"""SELECT max(start) FROM (
    SELECT {tasks.LEASED_AT} AS start FROM items WHERE kind = 'task' AND state = 'claimed'
    UNION ALL SELECT json_extract(body, '$.at') FROM items WHERE kind = 'team' AND {teams.WITH_A_TERM})"""


class ItemService:
    """Makes each change in one transaction, only once, and after whatever has fallen due in the meantime."""

    def __init__(self, database: Database, context: ServiceContext) -> None:
        self._database = database
        self._context = context
        self._retired: set[str] = set()
        self._catching_up = asyncio.Lock()

    async def read(self, work: Callable[[ItemReader], T], view: View = "village") -> T:
        return await self._database.read(lambda db: work(open_reader(db, self._context.directory, view)))

    async def read_agenda(self, resident: Caller, interest: Interest) -> Agenda:
        await self._catch_up()
        return self._database.read_at_once(
            lambda db: build_agenda(ItemReader(db, self._context.directory), resident, interest)
        )

    async def change(
        self,
        caller: Caller,
        origin: Origin,
        request: str,
        answer_type: type[Answer],
        work: Callable[[ItemWriter], Answer],
    ) -> Answer:
        """Runs `work` in a transaction, or returns the stored answer if the idempotency key was used before.

        `request` describes the request, which tells a retry from another request with the same key.
        """

        def apply_once(db: Connection) -> Answer:
            query = "SELECT request, answer FROM answers WHERE caller = ? AND request_key = ?"
            if earlier := db.execute(query, [caller.key, origin.key]).fetchone():
                if earlier["request"] != request_digest:
                    raise Conflict("That Idempotency-Key was used for another request. Send a new key.")
                return answer_type.model_validate_json(earlier["answer"])
            result = work(self._make_writer(db, caller.id, origin.cause))
            if origin.key:
                db.execute(
                    "INSERT INTO answers VALUES (?, ?, ?, ?)",
                    [caller.key, origin.key, request_digest, result.model_dump_json()],
                )
            return result

        request_digest = short_digest(request)
        await self._catch_up()
        return await self._database.write(apply_once)

    async def _catch_up(self) -> None:
        """Ends the leases and teams that have run out, takes retired residents out of teams, and updates the goals."""

        def store(db: Connection) -> None:
            writer = self._make_writer(db, ENVIRONMENT, None)
            tasks.expire_leases(writer)
            teams.expire(writer)
            if retired != self._retired:
                teams.remove_retired(writer, retired)
            goals.keep_schedule(writer.acting_as(OPERATOR))

        async with self._catching_up:
            retired = self._context.directory.retired()
            due = self._database.value(_NEXT_DUE)
            latest_start = self._database.value(_LATEST_START)
            now = self._context.now()
            if retired != self._retired or (due and due <= now) or (latest_start and latest_start > now):
                await self._database.write(store)
                self._retired = retired

    def _make_writer(self, db: Connection, actor: str, cause: str | None) -> ItemWriter:
        return ItemWriter(db, self._context.directory, actor, self._context.now(), cause)
