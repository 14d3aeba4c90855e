"""The views in which items are read, which differ in how they treat what the operator has hidden."""

from dataclasses import dataclass
from typing import Any, Literal

from village.commons.hidden import list_hidden_ids
from village.commons.item_store import ItemReader
from village.commons.schemas.agenda import AnItem
from village.runtime.database import Connection
from village.runtime.tokens import CallerDirectory
from village.text.plain import to_json

View = Literal["village", "operator", "public"]
"""The village knows nothing of hiding. For the operator a hidden item is marked, and for the public it is not there."""


@dataclass(frozen=True)
class _OperatorsReader(ItemReader):
    """Marks the items that are hidden."""

    hidden: frozenset[str]

    def select(self, kind: type[AnItem], where: str = "true", *values: Any, limit: int = -1) -> list[AnItem]:
        items = super().select(kind, where, *values, limit=limit)
        return [item.model_copy(update={"hidden": True}) if item.id in self.hidden else item for item in items]


@dataclass(frozen=True)
class _PublicReader(ItemReader):
    """Leaves out the items that are hidden. It does so in the query, so that a page of items stays full."""

    hidden: frozenset[str]

    def select(self, kind: type[AnItem], where: str = "true", *values: Any, limit: int = -1) -> list[AnItem]:
        is_public = f"({where}) AND ? || number NOT IN (SELECT value FROM json_each(?))"
        return super().select(kind, is_public, *values, kind.prefix, to_json(list(self.hidden)), limit=limit)


def open_reader(db: Connection, directory: CallerDirectory, view: View) -> ItemReader:
    """Returns a reader that shows the items in this view."""
    if view == "village":
        return ItemReader(db, directory)
    reader = _PublicReader if view == "public" else _OperatorsReader
    return reader(db, directory, frozenset(list_hidden_ids(db)))
