"""Sends the operator's words to the village: posts, goals and visitors' letters, and who is in which room."""

from pathlib import Path

from village.commons.schemas.board import NewPost, Post
from village.commons.schemas.notices import Goal, NewGoal, NewMessage
from village.commons.schemas.rooms import ROOM_MARK, Placement, Room
from village.console.output import format_local_time, say
from village.contracts.ids import find_resident
from village.core.errors import Refused, TooLarge
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village
from village.embedded.connection import ask_village
from village.embedded.requests import build_request, change_village, parse_time
from village.runner.schemas import ResidentStatus
from village.runner.schemas.policy import LOCAL_FILE


def check_fits(text: str, readers: list[ResidentStatus]) -> None:
    """Refuses a text that one of its readers could not be shown whole."""
    for reader in readers:
        if reader.phase != "retired" and len(text) > reader.message_chars:
            raise TooLarge(
                f"That has {len(text):,} characters, and {reader.id} can be shown {reader.message_chars:,} at once. "
                "Shorten it, or hand it over as a file with `village give`."
            )


async def _find_room(clients: Clients, typed: str) -> str:
    """Returns a room's name with its mark. It must be one that the policy names."""
    rooms = [ROOM_MARK + name for name in (await clients.runner.policy()).rooms]
    room = ROOM_MARK + typed.strip().lower().removeprefix(ROOM_MARK)
    if room not in rooms:
        raise Refused(
            f"There is no such room. The policy has {', '.join(rooms) or 'none'}. "
            f'Add one to "rooms" in {LOCAL_FILE}, and run `village policy apply`.'
        )
    return room


def post_message(env: Path, text: str, to: str) -> None:
    request = build_request(NewPost, to=to, message=text)

    async def send(clients: Clients) -> Post:
        if to.strip().startswith(ROOM_MARK):
            await _find_room(clients, to)
        residents = (await clients.runner.status(None)).residents
        addressee = find_resident(to, [resident.id for resident in residents])
        check_fits(text, [resident for resident in residents if addressee in (None, resident.id)])
        return await clients.commons.post(request)

    say(f"Posted to {change_village(env, send).to}, as the operator.")


def show_rooms(env: Path) -> None:
    async def fetch(clients: Clients) -> dict[str, list[str]]:
        members = {room.name: room.members for room in await clients.commons.list_all(Room)}
        return {
            name: members.get(name, []) for name in (ROOM_MARK + name for name in (await clients.runner.policy()).rooms)
        }

    rooms = ask_village(load_founded_village(env), fetch)
    for name, members in rooms.items():
        say(f"{name}: {', '.join(members) or 'nobody'}")
    if not rooms:
        say(f'There is no room. Add one to "rooms" in {LOCAL_FILE}, and run `village policy apply`.')


def place_in_room(env: Path, typed_room: str, typed_residents: list[str], *, inside: bool) -> None:
    async def place(clients: Clients) -> Room:
        name = await _find_room(clients, typed_room)
        residents = [(await clients.runner.status(typed)).residents[0].id for typed in typed_residents]
        placements = [Placement(room=name, resident=resident, inside=inside) for resident in residents]
        return [await clients.commons.place_in_room(placement) for placement in placements][-1]

    room = change_village(env, place)
    say(f"{room.name} now has {', '.join(room.members) or 'nobody'}.")


def post_goal(env: Path, text: str, at: str | None, until: str | None, room: str | None = None) -> None:
    request = build_request(NewGoal, text=text, starts_at=parse_time(at, "--at"), ends_at=parse_time(until, "--until"))

    async def send(clients: Clients) -> Goal:
        request.room = None if room is None else await _find_room(clients, room)
        return await clients.commons.set_goal(request)

    goal = change_village(env, send)
    start = "is posted" if goal.state == "current" else f"starts at {format_local_time(goal.starts_at)}"
    say(f"{goal.id} {start}" + (f", and ends at {format_local_time(goal.ends_at)}." if goal.ends_at else "."))


def end_goal(env: Path, goal: str | None) -> None:
    say(f"{change_village(env, lambda clients: clients.commons.clear_goal(goal)).id} is cleared.")


def pass_on_letter(env: Path, text: str, name: str) -> None:
    request = build_request(NewMessage, message=text, name=name)
    letter = change_village(env, lambda clients: clients.commons.send_letter(request))
    say(f"{letter.id} is in the inbox. Each resident is shown it once, as untrusted.")
