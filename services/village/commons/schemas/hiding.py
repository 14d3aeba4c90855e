"""The requests and events by which the operator hides a post, a signal or an artifact from the public."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from village.contracts.actions import Words
from village.contracts.events import EventData

POST_PREFIX = "post:"


class HidingRequest(BaseModel):
    """The operator's request to hide something, or to make it public again."""

    model_config = ConfigDict(extra="forbid")

    id: Words = Field(max_length=400, description="Such as `post:12`, `S1`, `A7`, `event:90` or a page's address.")
    undo: bool = False


class HidingAnswer(BaseModel):
    """What a request turned out to mean, so that the operator can see whether that was the right thing."""

    item: str
    author: str
    text: str
    """A post's message, a signal's title or an artifact's path."""
    changed: bool = False
    """It is False if the item already was as the request asked."""
    public_children: list[str] = []
    """The artifacts that were made from it, and are not hidden."""


class Hidden(BaseModel):
    """Everything that is hidden from the public now."""

    ids: list[str]
    """The ids of the posts, signals and artifacts, and of the goals whose posts are among them."""
    events: set[int]
    """The seqs of all the events about them."""
    causes: set[str]
    """The turns that caused those events, such as `turn:12`. Their actions hold the same text."""


class ItemHidden(EventData):
    """The operator hid a post, a signal or an artifact from the public."""

    kind: ClassVar[str] = "intervention.hidden"

    item: str
    """The item's id, such as post:12, S1 or A7."""


class ItemUnhidden(EventData):
    """The operator made a hidden item public again."""

    kind: ClassVar[str] = "intervention.unhidden"

    item: str
    """The item's id, such as post:12, S1 or A7."""
