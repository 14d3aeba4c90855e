"""The actions, item and events of rooms."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from village.commons.schemas.items import Item, ItemChange, Who
from village.contracts.actions import Action, Words, words

ROOM_MARK = "#"
RoomName = Annotated[str, Field(pattern=r"^#\S{1,40}$")]


class RoomOperation(Action):
    """The base of the actions on rooms."""

    action: Literal["room_operation"] = "room_operation"

    may_repeat: ClassVar[bool] = True


class JoinRoom(RoomOperation):
    """Join a room, to read and write its posts."""

    operation: Literal["join"] = "join"
    room: Words = words(40, "a room")


class LeaveRoom(RoomOperation):
    """Leave a room."""

    operation: Literal["leave"] = "leave"
    room: Words = words(40, "a room")


class Placement(BaseModel):
    """The operator's request to put a resident in a room, or to take it out."""

    model_config = ConfigDict(extra="forbid")

    room: RoomName
    resident: str = Field(max_length=100)
    inside: bool


class Room(Item):
    """A part of the Board whose posts only its members read and write."""

    noun: ClassVar[str] = "room"
    prefix: ClassVar[str] = "R"

    state: Literal["open"] = "open"
    name: str
    """The name begins with `ROOM_MARK`, as it does in a post's `to`."""
    members: list[Who]


class RoomChange(ItemChange):
    """The base of the events that change a room."""

    about: ClassVar[type[Item]] = Room

    room: str
    """The room's id."""
    name: str
    """The room's name."""


class RoomJoined(RoomChange):
    """A resident joined a room of the Board."""

    kind: ClassVar[str] = "room.joined"

    def build_updates(self, item: Room | None, actor: str) -> dict[str, Any]:
        return {"name": self.name, "members": [*(item.members if item else ()), actor]}


class RoomLeft(RoomChange):
    """A resident left a room of the Board."""

    kind: ClassVar[str] = "room.left"

    def build_updates(self, item: Room, actor: str) -> dict[str, Any]:
        return {"members": [member for member in item.members if member != actor]}


class ResidentPlaced(RoomChange):
    """The operator put a resident into a room, or took the resident out of it."""

    kind: ClassVar[str] = "intervention.placed"

    resident: Who
    """The resident's id."""
    inside: bool
    """Whether the resident is now in the room."""

    def build_updates(self, item: Room | None, actor: str) -> dict[str, Any]:
        others = [member for member in (item.members if item else ()) if member != self.resident]
        return {"name": self.name, "members": [*others, self.resident] if self.inside else others}
