"""The journal's events, and the requests and answers that carry them."""

from typing import Annotated

from pydantic import BaseModel, Field

from village.contracts.events import Draft, NumberedDraft
from village.runtime.database import MAX_ROW_ID

UNSPACED_LETTERS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""The ranges of the scripts that are written without spaces. A search takes each of their letters for a word."""
_TEXT_FIELDS = (
    *("title", "project", "path", "purpose", "message", "content", "text", "criterion", "goal", "coordination"),
    *("check", "progress", "next_step", "evidence", "role", "reason", "source", "resources", "evaluation", "cleanup"),
    "query",
)


class _Position(BaseModel):
    seq: int


class Event(Draft, _Position):
    """An event in the chain. Its fields come out in the order that was hashed: `seq`, then the draft's."""

    prev: str
    hash: str


def extract_texts(event: Draft) -> dict[str, str]:
    """Returns what somebody wrote in an event, by field, leaving out its ids, states and hashes."""
    values = {name: event.data.get(name) for name in _TEXT_FIELDS}
    return {name: text for name, text in values.items() if isinstance(text, str) and text}


def list_texts(event: Draft) -> list[str]:
    """Lists the texts that somebody wrote in an event."""
    return list(extract_texts(event).values())


class Head(BaseModel):
    """The last event of a journal, by its seq and its hash."""

    seq: int
    hash: str


class EventPage(BaseModel):
    """One page of a listing of events."""

    items: list[Event]


class Selection(BaseModel):
    """A filter on events. An event must meet every condition that is set."""

    before: int = Field(MAX_ROW_ID, ge=0, le=MAX_ROW_ID)
    limit: int = Field(50, ge=1, le=500)
    kind: list[Annotated[str, Field(max_length=60)]] = Field(
        [], max_length=20, description="Kinds, or their first parts, such as `task`."
    )
    actor: str = Field("", max_length=60, description="An id, which also finds what was done under an earlier name.")
    item: str = Field("", max_length=40, description="A task's, an artifact's or a team's id.")
    words: str = Field("", max_length=200)
    public: bool = Field(False, description="Leave out what is private, and what the operator has hidden.")
    notable: bool = Field(False, description="Leave out what every turn or command brings.")


class Delivery(BaseModel):
    """Entries of a service's outbox, on their way to the journal."""

    entries: list[NumberedDraft]


class DeliveryReceipt(BaseModel):
    """How many of a service's events the journal has received in all."""

    received: int
