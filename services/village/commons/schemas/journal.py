from pydantic import BaseModel

from village.core.events import Draft, Numbered


class _Place(BaseModel):
    seq: int


class Event(Draft, _Place):
    """Its fields come out in the order that was hashed: `seq`, then the draft's."""

    prev: str
    hash: str


class Head(BaseModel):
    seq: int
    hash: str


class EventPage(BaseModel):
    items: list[Event]


class Delivery(BaseModel):
    entries: list[Numbered]


class Receipt(BaseModel):
    received: int
