"""`village recap`, which fits what happened in a span of time onto one screen."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from rich.text import Text

from village.cli.filters import FilterOptions
from village.console.output import console, print_json_lines, say
from village.core.errors import Refused
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village
from village.embedded.connection import ask_village
from village.recap.counting import count_recap
from village.recap.schemas import Recap, RecapEntry
from village.runner.schemas.usage import EARLIEST, ResidentUsage
from village.text.plain import one_line

_DAY = timedelta(days=1)
_LEAST_HEIGHT = 24
_LEAST_WIDTH = 80
_FOOTER = "More: village artifacts ID, tasks, inbox messages, prompt TURN, or recap --json"


@dataclass
class _Section:
    """A heading with the counts, and as many lines of entries as the screen has room for."""

    title: str
    entries: list[RecapEntry]
    counts_people: bool
    """Whether the heading counts by who did it, and not by the label."""
    lines: int = 0


def show_recap(env: Path, options: FilterOptions, as_json: bool) -> None:
    async def fetch(clients: Clients) -> tuple[Recap, str | None]:
        now = await clients.runner.now()
        span = options.find_span(now)
        # A logical clock stands at the time of the last round, which belongs to the day.
        present = now + timedelta(milliseconds=1)
        until = min(span.until or present, present)
        since = span.since or max(min(until, now) - _DAY, EARLIEST)
        if since >= until:
            raise Refused(f"The village's clock is only at {_format_time(now.isoformat())}. Give an earlier --since.")
        newest = await clients.runner.turns(limit=1, newest=True)
        return await count_recap(clients.commons, clients.runner, since, until), newest[0].at if newest else None

    recap, last_turn_at = ask_village(load_founded_village(env), fetch)
    if as_json:
        print_json_lines([recap])
        return
    # One line of a terminal is left for the shell's prompt.
    height = max(console.height - 1, _LEAST_HEIGHT) if console.is_terminal else _LEAST_HEIGHT
    for line in lay_out(recap, last_turn_at, height):
        line.truncate(max(console.width, _LEAST_WIDTH), overflow="ellipsis")
        say(line)


def lay_out(recap: Recap, last_turn_at: str | None, height: int) -> list[Text]:
    """Returns at most `height` lines. `last_turn_at` is told only if the span had no turn."""
    sections = [
        _Section("To you", recap.messages, counts_people=True),
        _Section("Built", recap.built, counts_people=True),
        _Section("Verified", recap.verified, counts_people=False),
        _Section("Reused", recap.reused, counts_people=True),
        _Section("Broke", recap.broke, counts_people=False),
        _Section("Trainings", recap.trainings, counts_people=False),
        _Section("Interventions", recap.interventions, counts_people=False),
    ]
    top = [Text(f"From {_format_time(recap.since)} to {_format_time(recap.until)}", "bold")]
    bottom = [*_describe_cost(recap.cost, last_turn_at), Text(_FOOTER, "dim")]
    _share_lines(sections, height - len(top) - len(sections) - len(bottom))
    is_one_day = (datetime.fromisoformat(recap.until) - datetime.fromisoformat(recap.since)).days < 2
    time_form = "%H:%M" if is_one_day else "%m-%d"
    return [*top, *(line for section in sections for line in _describe_section(section, time_form)), *bottom]


def _share_lines(sections: list[_Section], spare: int) -> None:
    """Gives out the spare lines one at a time, so that a long section cannot crowd out a short one."""
    while spare > 0 and (wanting := [section for section in sections if section.lines < len(section.entries)]):
        min(wanting, key=lambda section: section.lines).lines += 1
        spare -= 1


def _describe_section(section: _Section, time_form: str) -> list[Text]:
    counts: Counter[str] = Counter()
    for entry in section.entries:
        counts[entry.who if section.counts_people else entry.label] += entry.count
    summary = f"{counts.total():,} ({_list_counts(counts.most_common())})" if counts else "nothing"
    lines = [Text.assemble((f"{section.title}: ", "bold"), summary)]
    is_whole = section.lines == len(section.entries)
    shown = section.lines if is_whole else max(section.lines - 1, 0)
    for entry in section.entries[:shown]:
        what = ": ".join(filter(None, (entry.label, entry.text)))
        lines.append(Text("  " + one_line(f"{_format_time(entry.at, time_form)} {entry.id} {entry.who}, {what}")))
    if section.lines > shown:
        rest = ", ".join(dict.fromkeys(entry.id for entry in section.entries[shown:]))
        lines.append(Text(f"  {'also' if shown else 'see'} {rest}"))
    return lines


def _describe_cost(cost: list[ResidentUsage], last_turn_at: str | None) -> list[Text]:
    title = ("Cost: ", "bold")
    if not cost:
        last_turn = f" The village's last turn was at {_format_time(last_turn_at)}." if last_turn_at else ""
        return [Text.assemble(title, f"nothing.{last_turn}")]
    turns = sum(usage.turns for usage in cost)
    read = sum(usage.prompt_tokens for usage in cost)
    written = sum(usage.reply_tokens for usage in cost)
    minutes = sum(usage.lane_seconds for usage in cost) / 60
    lane_time = f"{minutes / 60:,.1f} lane hours" if minutes >= 60 else f"{minutes:.1f} lane minutes"
    tokens = Counter({usage.resident: usage.prompt_tokens + usage.reply_tokens for usage in cost})
    return [
        Text.assemble(title, f"{turns:,} turns, {read:,} tokens in and {written:,} out, {lane_time}"),
        Text(f"  tokens in and out: {_list_counts(tokens.most_common())}"),
    ]


def _list_counts(counts: Iterable[tuple[str, int]]) -> str:
    return one_line(", ".join(f"{name} {count:,}" for name, count in counts))


def _format_time(at: str, form: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(at).astimezone().strftime(form)
