"""Rebuilds the tables of the commons from its events alone."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from village.commons.artifacts import note_copy
from village.commons.board import index_post
from village.commons.item_store import ItemReader
from village.commons.schemas import models  # noqa: F401 - so that its events are among the subclasses
from village.commons.schemas.artifacts import ArtifactAdopted, ArtifactRegistered
from village.commons.schemas.board import BoardPosted
from village.commons.schemas.items import ItemChange
from village.contracts.events import Draft
from village.contracts.ids import resident_key
from village.core.errors import Damaged
from village.runtime.database import open_scratch_database
from village.text.plain import to_json

MIGRATIONS = Path(__file__).parent / "migrations"


def _list_change_types(base: type[ItemChange] = ItemChange) -> Iterator[type[ItemChange]]:
    """Yields every kind of event that changes an item."""
    for kind in base.__subclasses__():
        yield from [kind] if hasattr(kind, "kind") else _list_change_types(kind)


class Rebuilder:
    """Applies the journal's events, in order, to the tables of posts, items and copies."""

    def __init__(self, reader: ItemReader) -> None:
        self._reader = reader
        self.kinds = {change.kind: change for change in _list_change_types()}

    def take(self, seq: int, event: Draft) -> None:
        if event.kind == BoardPosted.kind:
            index_post(self._reader.db, seq, event)
        elif kind := self.kinds.get(event.kind):
            change = kind.model_validate(event.data, context={"id_of": self._find_current_id})
            self._reader.apply(change, self._find_current_id(event.actor), event.at, seq)
            if isinstance(change, ArtifactRegistered | ArtifactAdopted):
                note_copy(self._reader.db, event.actor, change.path, change.artifact)

    def _find_current_id(self, former_id: str) -> str:
        return self._reader.directory.resolve_id(resident_key(former_id))


def check_against_journal(reader: ItemReader, where: object) -> None:
    """Rebuilds the items in a scratch database, and raises `Damaged` at the first stored one that differs."""
    everything = "SELECT * FROM items ORDER BY kind, number"
    with closing(open_scratch_database(MIGRATIONS)) as db:
        rebuilder = Rebuilder(replace(reader, db=db))
        query = "SELECT seq, body FROM events WHERE kind IN (SELECT value FROM json_each(?)) ORDER BY seq"
        for seq, body in reader.db.execute(query, [to_json(list(rebuilder.kinds))]):
            rebuilder.take(seq, Draft(**json.loads(body)))
        stored_rows = map(tuple, reader.db.execute(everything))
        expected_rows = map(tuple, db.execute(everything))
        for stored, expected in zip_longest(stored_rows, expected_rows):
            if stored != expected:
                kind, number = min(row[:2] for row in (stored, expected) if row)
                raise Damaged(f"{where}: {kind} {number} differs from the journal.")
