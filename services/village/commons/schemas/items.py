"""The bases of items and their events. Only events change an item, so the journal alone can rebuild it."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, Field, PlainSerializer, SerializationInfo, ValidationInfo

from village.contracts.actions import Words
from village.contracts.events import EventData
from village.contracts.ids import resident_key
from village.core.errors import NotFound
from village.text.plain import one_line, shorten


def _key_to_id(key: str, info: ValidationInfo) -> str:
    return str(info.context["id_of"](key)) if info.context else key


def _id_to_key(resident: str, info: SerializationInfo) -> str:
    return resident_key(resident) if info.context else resident


Who = Annotated[str, AfterValidator(_key_to_id), PlainSerializer(_id_to_key)]
"""A resident's id. The items table stores its key, which outlasts a new name."""
ItemId = Annotated[Words, Field(min_length=1, max_length=40, description="an id")]


def only_if_set(default: Any) -> Any:
    """Declares a field that few items have. The others are stored and shown without it."""
    return Field(default, exclude_if=lambda value: not value)


class Item(BaseModel):
    """Something that the commons keeps under a numbered id, such as the task T1 or the artifact A2."""

    noun: ClassVar[str]
    prefix: ClassVar[str]

    id: str
    author: Who
    at: str
    state: str
    changed: int = 0
    """The seq of its last event."""

    @property
    def number(self) -> int:
        return int(self.id.removeprefix(self.prefix))

    @classmethod
    def make_not_found(cls, typed: str) -> NotFound:
        return NotFound(f"There is no {cls.noun} {shorten(one_line(typed), 40)!r}. Use an id that you were shown.")


class ItemChange(EventData):
    """An event that makes or changes one item, whose id is in the field named after the item's noun."""

    about: ClassVar[type[Item]]

    @property
    def subject(self) -> str:
        return str(getattr(self, self.about.noun))

    def build_updates(self, item: Any, actor: str) -> dict[str, Any]:
        """Returns the item's fields that change. `item` is None for the event that makes it."""
        return dict(self)
