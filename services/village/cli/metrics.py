"""`village metrics` and `village findings`. Both first have telemetry read the record to its end."""

import csv
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

from rich.box import SIMPLE_HEAD
from rich.table import Table

from village.cli.filters import FilterOptions, RecordFilter
from village.console.output import console, errors, format_local_time, print_json_lines, say
from village.contracts.ids import OBSERVER
from village.core.clock import stamp
from village.core.layout import Layout
from village.embedded.clients import Clients
from village.embedded.configuration import load_leniently
from village.embedded.connection import ask_village, is_running
from village.embedded.requests import build_request
from village.runner.schemas.usage import LATEST
from village.runtime.sockets import is_listening
from village.telemetry.client import TelemetryClient
from village.telemetry.schemas import Finding, FindingQuery, Metrics, MetricsQuery
from village.text.plain import one_line, to_json

T = TypeVar("T")
_LONG_BACKLOG = 20_000
_FORMULA_STARTS = ("=", "+", "-", "@")
_MOST_NAMED = 4


@asynccontextmanager
async def connect_telemetry(layout: Layout, clients: Clients) -> AsyncIterator[TelemetryClient]:
    """Yields a client for the running telemetry service or, if there is none, for one opened in this process."""
    if is_running(layout) and is_listening(layout.socket("telemetry")):
        yield TelemetryClient(clients.http("telemetry"), clients.keyring.token(OBSERVER))
        return
    from village.embedded.observers import open_telemetry

    async with open_telemetry(layout, clients) as observers:
        yield observers.client


def _ask_telemetry(
    env: Path, options: FilterOptions, request: Callable[[TelemetryClient, RecordFilter], Awaitable[list[T]]]
) -> list[T]:
    """Has telemetry catch up with the journal, then runs the request. A village that has never run has no rows."""
    configuration = load_leniently(env)
    layout = configuration.layout

    async def ask(clients: Clients) -> list[T]:
        wanted = await options.resolve(clients)
        async with connect_telemetry(layout, clients) as telemetry:
            last = (await clients.commons.head()).seq
            reached = await telemetry.read_next_page()
            if last - reached > _LONG_BACKLOG:
                errors.print(f"Reading {last - reached:,} events that have not been counted yet. This is done once.")
            while reached < last:
                reached = await telemetry.read_next_page()
            return await request(telemetry, wanted)

    return ask_village(configuration, ask) if layout.founded else []


def show_metrics(env: Path, form: str, options: FilterOptions, **choices: str) -> None:
    """Prints the metrics in the form "json", "csv" or "table". `choices` are further fields of the query."""

    async def fetch_rows(telemetry: TelemetryClient, wanted: RecordFilter) -> list[Metrics]:
        query = build_request(MetricsQuery, since=wanted.span.since, until=wanted.span.until, **choices)
        return (await telemetry.metrics(query)).items

    rows = _ask_telemetry(env, options, fetch_rows)
    if form == "json":
        print_json_lines(rows)
    elif form == "csv":
        writer = csv.writer(sys.stdout)
        writer.writerow(Metrics.model_fields)
        writer.writerows([_format_csv_cell(value) for _, value in row] for row in rows)
    elif rows:
        for table in _build_tables(rows):
            console.print(table, soft_wrap=False)
    else:
        say("No turn has been taken in that time.")


def _format_csv_cell(value: Any) -> Any:
    """Puts an apostrophe before text that starts like a formula, which a spreadsheet would otherwise run."""
    text = to_json(value) if isinstance(value, dict) else value
    return f"'{text}" if isinstance(text, str) and text.lstrip().startswith(_FORMULA_STARTS) else text


def _format_commonest(counts: dict[str, int]) -> str:
    named = [f"{name} {count}" for name, count in list(counts.items())[:_MOST_NAMED]]
    return one_line(", ".join(named)) + (", …" if len(counts) > _MOST_NAMED else "") or "-"


def _format_number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


_TABLES: dict[str, dict[str, Callable[[Metrics], str]]] = {
    "Decisions": {
        "turns": lambda row: _format_number(row.turns),
        "valid": lambda row: "-" if row.valid_share is None else f"{row.valid_share:.0%}",
        "refused": lambda row: _format_number(row.refused),
        "lane errors": lambda row: _format_number(row.lane_errors),
        "new": lambda row: _format_number(row.new_work),
        "repeated": lambda row: _format_number(row.repeated_work),
    },
    "Tasks": {
        "asserted": lambda row: _format_number(row.tasks_asserted),
        "verified by code": lambda row: _format_number(row.tasks_by_cases + row.tasks_by_twin),
        "vouched for": lambda row: _format_number(row.tasks_by_peer),
    },
    "Artifacts": {
        "made": lambda row: _format_number(row.artifacts_registered),
        "verified": lambda row: _format_number(row.artifacts_verified),
        "adopted": lambda row: _format_number(row.artifacts_adopted),
    },
    "Distinct verified programs": {
        "by twin": lambda row: _format_number(row.programs_by_twin),
        "by cases": lambda row: _format_number(row.programs_by_cases),
        "by score": lambda row: _format_number(row.programs_by_score),
        "rely on a peer's": lambda row: _format_number(row.programs_relying),
        "longest chain": lambda row: _format_number(row.longest_chain),
        "tokens each": lambda row: _format_number(row.tokens_per_program),
        "lane minutes each": lambda row: _format_number(row.lane_minutes_per_program),
    },
    "Cost": {
        "tokens": lambda row: _format_number(row.prompt_tokens + row.reply_tokens),
        "lane seconds": lambda row: _format_number(row.lane_seconds),
        "tokens per verified": lambda row: _format_number(row.tokens_per_verified),
        "seconds per verified": lambda row: _format_number(row.lane_seconds_per_verified),
    },
    "Actions": {"commonest": lambda row: _format_commonest(row.actions)},
    "Talk": {
        "topics": lambda row: _format_number(row.topics),
        "spread": lambda row: _format_number(row.topic_spread),
        "talks to": lambda row: _format_commonest(row.talks_to),
    },
}


def _build_tables(rows: list[Metrics]) -> Iterator[Table]:
    keys = [key for key in ("period", "resident", "model") if getattr(rows[0], key)]
    for title, columns in _TABLES.items():
        table = Table(title=title, title_justify="left", title_style="bold", box=SIMPLE_HEAD, collapse_padding=True)
        for name in (*keys, *columns):
            is_text = name in (*keys, "commonest", "talks to")
            is_one_word = name in ("period", "resident")
            table.add_column(name, justify="left" if is_text else "right", overflow="fold", no_wrap=is_one_word)
        for row in rows:
            table.add_row(*(getattr(row, key) for key in keys), *(cell(row) for cell in columns.values()))
        yield table
        if len({(row.period, row.resident) for row in rows}) == len(rows) and "resident" in keys:
            keys = [key for key in keys if key != "model"]  # it has been said once


def _is_wanted(finding: Finding, wanted: RecordFilter) -> bool:
    """Says whether the trouble was there at some time in the span. One that still holds has no end."""
    last_at = stamp(LATEST) if finding.lasts else finding.last_at
    return wanted.span.overlaps(finding.first_at, last_at) and wanted.names_any(finding.resident, *finding.residents)


def show_findings(env: Path, options: FilterOptions, limit: int, as_json: bool) -> None:
    async def fetch_newest(telemetry: TelemetryClient, wanted: RecordFilter) -> list[Finding]:
        query = build_request(FindingQuery, since=wanted.span.since)
        found: list[Finding] = []
        while len(found) < limit and (page := await telemetry.findings(query)):
            found += [finding for finding in page if _is_wanted(finding, wanted)]
            query.before = page[-1].id
        return found[:limit]

    findings = _ask_telemetry(env, options, fetch_newest)
    for finding in reversed(findings):
        if as_json:
            print(to_json(finding.model_dump()))
            continue
        state = " (still so)" if finding.lasts else ""
        source = f", in the view of the model {finding.model}" if finding.model else ""
        verdict = f"  [{finding.verdict}, by the {finding.sorted_by}]" if finding.verdict else ""
        say(
            f"{format_local_time(finding.last_at)}  {finding.kind}{state}  "
            f"{finding.resident or 'the village'}{source}{verdict}"
        )
        events = f"Events: {', '.join(map(str, finding.events))}" if finding.events else ""
        for line in filter(None, (finding.summary, finding.advice, events)):
            say(f"  {line}")
    if not findings and not as_json:
        say("No finding matches." if options.are_set else "The auditor has found nothing.")
