"""Where items are kept. The only way to change one is to record its event."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import Any

from village.commons import journal
from village.commons.schemas.agenda import AnItem
from village.commons.schemas.items import Change, Item
from village.core.clock import stamp
from village.core.database import Connection
from village.core.errors import Damaged
from village.core.events import Visibility
from village.core.ids import key_of
from village.core.text import to_json
from village.core.tokens import Directory


@dataclass(frozen=True)
class Shelves:
    db: Connection
    directory: Directory

    def select(self, kind: type[AnItem], where: str = "true", *values: Any, limit: int = -1) -> list[AnItem]:
        """The newest that match, oldest first."""
        query = f"SELECT body FROM items WHERE kind = ? AND {where} ORDER BY number DESC LIMIT ?"
        return [self._read(kind, row[0]) for row in self.db.execute(query, [kind.noun, *values, limit])][::-1]

    def in_state(self, kind: type[AnItem], state: str, limit: int = -1) -> list[AnItem]:
        return self.select(kind, "state = ?", state, limit=limit)

    def changed_since(self, kind: type[AnItem], seq: int, limit: int) -> list[AnItem]:
        query = "SELECT body FROM items WHERE kind = ? AND changed > ? ORDER BY changed DESC LIMIT ?"
        return [self._read(kind, row[0]) for row in self.db.execute(query, [kind.noun, seq, limit])]

    def named(self, kind: type[AnItem], ids: Iterable[str]) -> list[AnItem]:
        found = (re.fullmatch(kind.prefix + "([0-9]{1,15})", one.strip().upper()) for one in ids)
        numbers = [int(match[1]) for match in found if match]
        return self.select(kind, "number IN (SELECT value FROM json_each(?))", to_json(numbers)) if numbers else []

    def get(self, kind: type[AnItem], typed: str) -> AnItem:
        if found := self.named(kind, [typed]):
            return found[0]
        raise kind.missing(typed)

    def count(self, kind: type[Item]) -> int:
        return self.db.execute("SELECT max(number) FROM items WHERE kind = ?", [kind.noun]).fetchone()[0] or 0

    def next_id(self, kind: type[Item]) -> str:
        return f"{kind.prefix}{self.count(kind) + 1}"

    def apply(self, change: Change, actor: str, at: str, seq: int) -> Any:
        before = next(iter(self.named(change.about, [change.subject])), None)
        fields = dict(before) if before else {"id": change.subject, "author": actor, "at": at}
        item = change.about.model_validate(fields | change.updates(before, actor) | {"changed": seq})
        row = [item.noun, item.number, item.state, seq, item.model_dump_json(context={"by_key": True})]
        self.db.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?)", row)
        return item

    def _read(self, kind: type[AnItem], body: str) -> AnItem:
        return kind.model_validate_json(body, context={"id_of": self.directory.id_of})


@dataclass(frozen=True)
class Desk(Shelves):
    """The shelves inside a transaction, with who is changing them, when and why."""

    actor: str
    now: str
    cause: str | None

    def record(self, kind: type[AnItem], change: Change, visibility: Visibility = "public") -> AnItem:
        seq = journal.append(self.db, change.draft(self.now, self.actor, self.cause, visibility))
        item = self.apply(change, self.actor, self.now, seq)
        assert isinstance(item, kind)
        return item

    def used_by(self, actor: str) -> "Desk":
        """For what the passing of time brings about, which is no resident's doing."""
        return replace(self, actor=actor, cause=None)

    def in_seconds(self, seconds: float) -> str:
        return stamp(datetime.fromisoformat(self.now) + timedelta(seconds=seconds))


def _changes(base: type[Change] = Change) -> Iterator[type[Change]]:
    for kind in base.__subclasses__():
        yield from [kind] if hasattr(kind, "kind") else _changes(kind)


def check_against_journal(shelves: Shelves, where: object) -> None:
    """Rebuilds every item from its events, in a temporary database."""
    kinds, id_of = {change.kind: change for change in _changes()}, shelves.directory.id_of
    everything = "SELECT * FROM items ORDER BY kind, number"
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE items (kind, number, state, changed, body, PRIMARY KEY (kind, number))")
        rebuilt = replace(shelves, db=db)
        wanted = "SELECT body FROM events WHERE kind IN (SELECT value FROM json_each(?)) ORDER BY seq"
        for event in (json.loads(row[0]) for row in shelves.db.execute(wanted, [to_json(list(kinds))])):
            change = kinds[event["kind"]].model_validate(
                event["data"], context={"id_of": lambda was: id_of(key_of(was))}
            )
            rebuilt.apply(change, id_of(key_of(event["actor"])), event["at"], event["seq"])
        for stored, expected in zip_longest(map(tuple, shelves.db.execute(everything)), db.execute(everything)):
            if stored != expected:
                kind, number = min(row[:2] for row in (stored, expected) if row)
                raise Damaged(f"{where}: {kind} {number} differs from the journal.")
