"""Joining and leaving rooms. The policy says which rooms there are, so the runner checks that."""

from village.commons.item_store import ItemWriter
from village.commons.schemas.rooms import JoinRoom, LeaveRoom, Placement, ResidentPlaced, Room, RoomJoined, RoomLeft
from village.core.errors import Conflict, NotFound


def carry_out(writer: ItemWriter, operation: JoinRoom | LeaveRoom) -> Room:
    name = operation.room
    room = _find(writer, name)
    is_in = room is not None and writer.actor in room.members
    if is_in == isinstance(operation, JoinRoom):
        raise Conflict(f"You are {'already' if is_in else 'not'} in {name}. Choose something else.")
    change = RoomLeft if is_in else RoomJoined
    return writer.record(Room, change(room=room.id if room else writer.next_id(Room), name=name))


def place(writer: ItemWriter, placement: Placement) -> Room:
    resident = writer.directory.find(placement.resident)
    if resident is None or resident.kind != "resident" or resident.retired:
        raise NotFound("Name a resident who lives here. `village status` lists them.")
    room = _find(writer, placement.room)
    placed = ResidentPlaced(
        room=room.id if room else writer.next_id(Room),
        name=placement.room,
        resident=resident.id,
        inside=placement.inside,
    )
    return room if room and (resident.id in room.members) == placement.inside else writer.record(Room, placed)


def _find(writer: ItemWriter, name: str) -> Room | None:
    return next((room for room in writer.select(Room) if room.name == name), None)
