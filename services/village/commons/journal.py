"""The journal: the append-only, hash-chained record of everything."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from village.commons import event_index
from village.commons.hidden import find_hidden
from village.commons.schemas.journal import Event, Head, Selection
from village.contracts.events import Draft, NumberedDraft
from village.core.errors import Conflict, Damaged
from village.core.tasks import wait_at_most
from village.runtime.database import Connection, Database, Row
from village.text.plain import to_json

GENESIS = "0" * 64
_EVENTS = """SELECT seq, CAST(body AS BLOB) AS body, hash, (SELECT hash FROM events WHERE seq = event.seq - 1) AS prev
    FROM events AS event"""


def link(prev: str, body: bytes) -> str:
    """Returns an event's hash, from its body and the hash of the event before it."""
    return link_digest(prev, hashlib.sha256(body).hexdigest())


def link_digest(prev: str, digest: str) -> str:
    """Returns an event's hash from the digest of its body, so that a chain can be checked without the bodies."""
    return hashlib.sha256((prev + digest).encode()).hexdigest()


def append(db: Connection, draft: Draft) -> int:
    """Adds an event to the end of the chain, and returns its seq."""
    last, prev = db.execute("SELECT seq, hash FROM head").fetchone()
    seq: int = last + 1
    body = to_json({"seq": seq, **draft.model_dump()})
    chained = link(prev, body.encode())
    db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", [seq, draft.kind, body, chained])
    event_index.add(db, seq, draft)
    db.execute("UPDATE head SET seq = ?, hash = ?", [seq, chained])
    return seq


def _describe_damage(path: Path, seq: int, problem: str) -> Damaged:
    return Damaged(f"{path}: event {seq} {problem}.")


def check_chain(db: Connection, path: Path) -> None:
    """Raises `Damaged` at the first event that is missing or altered."""
    last = 0
    prev = GENESIS
    rows = db.execute("SELECT seq, CAST(kind AS BLOB), CAST(body AS BLOB), CAST(hash AS BLOB) FROM events")
    for seq, kind, body, stored in rows:
        if seq != last + 1:
            raise _describe_damage(path, last + 1, "is missing")
        last = seq
        prev = link(prev, body)
        if stored != prev.encode():
            raise _describe_damage(path, seq, "does not match its hash")
        if b'"kind":"%s"' % kind not in body:
            raise _describe_damage(path, seq, "is filed under the wrong kind")
    head = db.execute("SELECT seq, hash FROM head").fetchone()
    if head["seq"] > last:
        raise _describe_damage(path, last + 1, "is missing")
    if tuple(head) != (last, prev):
        raise _describe_damage(path, last, "is not the recorded end of the chain")


class Journal:
    """Reads the journal, and takes in the events that other services deliver."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def head(self) -> Head:
        return Head(**self._database.rows("SELECT seq, hash FROM head")[0])

    def page(self, after: int, limit: int, kinds: Sequence[str] = ()) -> list[Event]:
        """Returns the events after the seq `after`, oldest first."""
        kind_filter = f"AND kind IN ({', '.join('?' * len(kinds))})" if kinds else ""
        rows = self._database.rows(
            f"{_EVENTS} WHERE seq > ? {kind_filter} ORDER BY seq LIMIT ?", [after, *kinds, limit]
        )
        return [self._read_event(row) for row in rows]

    async def select(self, selection: Selection) -> list[Event]:
        """Returns the events that match, newest first."""

        def find(db: Connection) -> list[Row]:
            query = f"{_EVENTS} WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq DESC"
            hidden = find_hidden(db).events if selection.public else set()
            return db.execute(query, [to_json(event_index.find(db, selection, hidden))]).fetchall()

        return [self._read_event(row) for row in await self._database.read(find)]

    async def wait_for_page(self, after: int, limit: int, kinds: Sequence[str], seconds: float) -> list[Event]:
        """Returns a page, first waiting for the next commit if there is nothing yet. It may still be empty."""
        changed = self._database.changed
        events = self.page(after, limit, kinds)
        if events or not seconds:
            return events
        await wait_at_most(changed, seconds)
        return self.page(after, limit, kinds)

    async def receive(self, service: str, entries: list[NumberedDraft]) -> int:
        """Appends the new entries of a service's outbox, and returns how many have arrived from it in all."""
        if not entries:
            return self._database.value("SELECT received FROM sources WHERE service = ?", [service]) or 0

        def store(db: Connection) -> int:
            row = db.execute("SELECT received FROM sources WHERE service = ?", [service]).fetchone()
            received: int = row[0] if row else 0
            for entry in entries:
                if entry.number > received + 1:
                    raise Conflict(f"The journal has {received} events from {service}, and cannot take {entry.number}.")
                if entry.number > received:
                    append(db, entry.draft)
                    received = entry.number
            db.execute("INSERT OR REPLACE INTO sources VALUES (?, ?)", [service, received])
            return received

        return await self._database.write(store)

    def _read_event(self, row: Row) -> Event:
        try:
            return Event(**json.loads(row["body"]), prev=row["prev"] or GENESIS, hash=row["hash"])
        except (ValueError, TypeError):
            raise _describe_damage(self._database.path, row["seq"], "cannot be read") from None
