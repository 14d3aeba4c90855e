"""Hides a post, a signal or an artifact from the public, and lists what is hidden."""

from pathlib import Path

from village.commons.schemas.hiding import HidingRequest
from village.console.output import say
from village.embedded.configuration import load_founded_village
from village.embedded.connection import ask_village, connect, run_request
from village.embedded.requests import build_request
from village.text.plain import one_line, shorten

_QUOTED_CHARS = 80


def hide(env: Path, typed: str, undo: bool) -> None:
    """Hides something or makes it public again, and quotes its start, so that a wrong number is noticed."""
    request = build_request(HidingRequest, id=typed, undo=undo)
    connection = connect(load_founded_village(env), to_change=True)
    answer = run_request(connection, lambda clients: clients.commons.hide(request))
    say(f"{answer.item}, by {answer.author}: {shorten(one_line(answer.text), _QUOTED_CHARS)}")
    if undo:
        say("It is public again." if answer.changed else "It was not hidden.")
        return
    state = "It is now hidden from the public." if answer.changed else "It was hidden already."
    say(f"{state} Residents still see it. `village hide {answer.item} --undo` brings it back.")
    if answer.public_children:
        say(f"What was made from it is still public, and may have the same text: {', '.join(answer.public_children)}.")


def list_hidden(env: Path) -> None:
    hidden = ask_village(load_founded_village(env), lambda clients: clients.commons.hidden())
    say("\n".join(hidden.ids) or "Nothing is hidden. `village hide ID` hides a post, a signal or an artifact.")
