"""Prints who did what, for a person to read, in `village run` and `village logs`."""

import asyncio
import zlib
from datetime import datetime

from rich.text import Text

from village.authority.schemas import Granted, Revoked
from village.cli.scenarios import describe_event
from village.commons.schemas.journal import Event
from village.commons.schemas.notices import GoalEnded, GoalStarted, Whispered
from village.commons.schemas.tasks import TaskAdded, TaskDropped
from village.console.output import console, format_local_time
from village.contracts.actions import describe_action
from village.contracts.ids import ENVIRONMENT, resident_key
from village.embedded.clients import Clients
from village.runner.schemas import Turn
from village.runner.schemas.events import (
    Applied,
    LaneDown,
    LaneUp,
    ModelChanged,
    Paused,
    Rebooted,
    Restarted,
    Resumed,
    Slept,
    TurnEnded,
    Updated,
    Woke,
)
from village.runner.schemas.scenario import Chose, Happened, Revised, TickEnded, Unwatched, Watched
from village.sandbox.schemas import JobEnded
from village.text.plain import one_line, printable, shorten

_KINDS = [
    event.kind
    for event in (
        TurnEnded,
        JobEnded,
        Paused,
        Resumed,
        Restarted,
        Applied,
        Granted,
        Revoked,
        LaneDown,
        LaneUp,
        ModelChanged,
        Rebooted,
        Updated,
        Slept,
        Woke,
        GoalStarted,
        GoalEnded,
        TaskAdded,
        TaskDropped,
        Happened,
        Chose,
        Revised,
        TickEnded,
        Watched,
        Unwatched,
        Whispered,
    )
]
_COLOURS = ("cyan", "green", "magenta", "blue", "yellow", "bright_cyan", "bright_green", "bright_magenta")
_NAME_WIDTH = 13
_INDENT = " " * (9 + _NAME_WIDTH + 1)
_RESULT_LINES = 3
_SHOWN_WITHOUT_RESULT = ("board_message", "memory_remember", "private_note", "idle")


def _render_heading(at: str, who: str) -> Text:
    """Renders the time and the name. Each name always gets the same colour."""
    key = resident_key(who)
    colour = _COLOURS[(int(key) if key.isdigit() else zlib.crc32(key.encode())) % len(_COLOURS)]
    time = datetime.fromisoformat(at).astimezone().strftime("%H:%M:%S")
    return Text.assemble((time, "dim"), " ", (f"{who:{_NAME_WIDTH}}", f"bold {colour}"), " ")


def render_turn(turn: Turn) -> Text:
    """Renders the action, and the first lines of its result if that adds anything."""
    entry = _render_heading(turn.at, turn.resident)
    width = max(console.width - len(_INDENT), 56)
    if turn.action is None:
        return entry.append(f"{turn.outcome} ({turn.failure}): {turn.call.error}", "red")
    lines = Text(shorten(describe_action(turn.action), 3 * width)).wrap(console, width)
    entry.append(f"\n{_INDENT}".join(line.plain.rstrip() for line in lines))
    if turn.outcome != "ok" or turn.action["action"] not in _SHOWN_WITHOUT_RESULT:
        result_lines = printable(turn.result).expandtabs(2).split("\n")
        is_build = turn.action["action"] == "build"  # its result is short, and a second idea comes last
        if len(result_lines) > _RESULT_LINES + 1 and not is_build:
            result_lines[_RESULT_LINES:] = [f"… {len(result_lines) - _RESULT_LINES} more lines"]
        for line in result_lines:
            entry.append(f"\n{_INDENT}{shorten(line, width)}", "dim" if turn.outcome == "ok" else "yellow")
    return entry


def _render_event(event: Event) -> Text | None:
    data = event.data
    entry = _render_heading(event.at, event.actor)
    if description := describe_event(event):
        return entry.append(shorten(one_line(description), 400), "" if event.kind.startswith("scenario.") else "bold")
    if event.kind == JobEnded.kind:
        ending = f"exit code {data['exit_code']}" if data["state"] == "exited" else data["state"].replace("_", " ")
        return entry.append(f"background job {data['job']} ended: {ending}") if data["background"] else None
    if event.kind == Applied.kind:
        return entry.append(f"applied {len(data['changes'])} change(s)", "bold")
    if event.kind == Slept.kind:
        return entry.append(f"the village sleeps until {format_local_time(data['until'])}", "bold")
    if event.kind == Woke.kind:
        return entry.append("the village wakes", "bold")
    if event.kind in (GoalStarted.kind, GoalEnded.kind):
        return entry.append(f"{data['goal']} is {data.get('reason', 'posted')}", "bold")
    if event.kind == TaskAdded.kind:
        return entry.append(f"added {data['task']}: {one_line(data['title'])}", "bold")
    if event.kind == TaskDropped.kind:
        return entry.append(f"dropped {data['task']}", "bold")
    if event.kind == ModelChanged.kind:
        return entry.append(f"{data['model']} on {data['lane']} is now another model", "bold")
    verb = event.kind.rpartition(".")[2].replace("_", " ")
    if event.kind in (Granted.kind, Revoked.kind):
        return entry.append(f"{verb} {data['resident']}'s {data['capability']}: {one_line(data['reason'])}", "bold")
    if event.actor == ENVIRONMENT:
        return entry.append(f"{data['lane']} is {verb.split()[1]}" if "lane" in data else f"the host {verb}", "bold")
    return entry.append(f"{verb} {data['resident'] or 'the village'}", "bold")


class TerminalFeed:
    """Prints the journal's events that come after the event `after`, for one resident or for everyone."""

    def __init__(self, after: int, resident: str | None = None) -> None:
        self._after = after
        self._resident_key = resident and resident_key(resident)
        self._in_scenario: bool | None = None

    async def print_new(self, clients: Clients, wait: float = 0) -> bool:
        """Prints the next page of events, waiting up to `wait` seconds for one. Returns whether there was any."""
        page = await clients.commons.events(self._after, _KINDS, wait)
        events = [
            event
            for event in page
            if self._resident_key in (None, resident_key(event.data.get("resident") or event.actor))
        ]
        ids = [event.data["turn"] for event in events if event.kind == TurnEnded.kind]
        turns = {turn.id: turn for turn in await clients.runner.turns(ids=ids)} if ids else {}
        if turns and self._in_scenario is None:
            self._in_scenario = bool((await clients.runner.status()).scenario)
        entries = [
            self._render_turn(turns[event.data["turn"]]) if event.kind == TurnEnded.kind else _render_event(event)
            for event in events
        ]
        self._after = page[-1].seq if page else self._after
        if shown := [entry for entry in entries if entry]:
            await asyncio.to_thread(console.print, Text("\n").join(shown))  # a slow terminal must not slow the village
        return bool(page)

    def _render_turn(self, turn: Turn) -> Text | None:
        """Leaves out a scenario's successful turns, since its own events tell more."""
        return None if self._in_scenario and turn.outcome == "ok" else render_turn(turn)
