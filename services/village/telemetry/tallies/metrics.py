"""Sums the tallies up into metrics."""

import json
import math
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from village.core.clock import stamp
from village.runtime.database import Connection
from village.telemetry.schemas import Metrics, MetricsQuery, Pulse
from village.telemetry.tallies.counter import HOUR_CHARS
from village.telemetry.tallies.programs import CountedProgram, count_programs

KeyToId = Callable[[str], str]
_GROUPS = {"resident": "resident, model", "model": "NULL, model", "village": "NULL, NULL"}
_PERIODS = {
    "all": "NULL",
    "hour": "hour || ':00Z'",
    "day": "substr(hour, 1, 10)",
    "week": "date(substr(hour, 1, 10), 'weekday 0', '-6 days')",
    "month": "substr(hour, 1, 7)",
}
_MAPS = {"action": "actions", "talks_to": "talks_to"}


def _format_hour(moment: datetime) -> str:
    return stamp(moment)[:HOUR_CHARS]


def compute_metrics(db: Connection, query: MetricsQuery, key_to_id: KeyToId) -> list[Metrics]:
    """Returns the metrics of each group and period. `key_to_id` turns a resident's key into what is shown."""
    group = f"{_PERIODS[query.period]}, {_GROUPS[query.by]}"
    within = "hour BETWEEN :first AND :last"
    hours = {
        "first": _format_hour(query.since) if query.since else "0",
        "last": _format_hour(query.until - timedelta(milliseconds=1)) if query.until else "A",
    }
    is_total = query.period == "all" and not (query.since or query.until)
    rows: defaultdict[tuple[Any, ...], dict[str, Any]] = defaultdict(lambda: {"actions": {}, "talks_to": {}})
    summed = f"SELECT {group}, name, sum(value) FROM tallies WHERE {within} GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC"
    for *key, name, value in db.execute(summed, {"first": "", "last": ""} if is_total else hours):
        category, _, member = name.partition(":")
        if member:
            rows[tuple(key)][_MAPS[category]][key_to_id(member)] = value
        else:
            rows[tuple(key)][name] = round(value, 3)
    _add_programs(db, rows, group, within, hours)
    texts: defaultdict[tuple[Any, ...], list[int]] = defaultdict(list)
    if query.topics:
        for *key, _, count in db.execute(
            f"SELECT {group}, topic, sum(texts) FROM topics WHERE {within} GROUP BY 1, 2, 3, 4", hours
        ):
            texts[tuple(key)].append(count)
    results = []
    for key in sorted(rows.keys() | texts.keys(), key=lambda key: (key[0] or "", int(key[1] or 0), key[2] or "")):
        period, resident, model = key
        spread = {"topics": len(texts[key]), "topic_spread": _measure_spread(texts[key])} if query.topics else {}
        row = Metrics(resident=resident and key_to_id(resident), model=model, period=period, **rows[key], **spread)
        results.append(_add_ratios(row))
    return results


def _add_programs(
    db: Connection, rows: dict[tuple[Any, ...], dict[str, Any]], group: str, within: str, hours: dict[str, str]
) -> None:
    """Adds the counts of programs to each group's row. They cannot be kept as sums, since a family counts once."""
    query = f"""SELECT item, resident, family, basis, relies_on, {within}, {group} FROM credits
        WHERE family IS NOT NULL ORDER BY length(item), item"""
    programs = []
    groups = {}
    for item, author, family, basis, relies_on, is_within, *key in db.execute(query, hours):
        programs.append(CountedProgram(item, author, family, basis, json.loads(relies_on)))
        if is_within:
            groups[item] = tuple(key)
    for item, counts in count_programs(programs).items():
        if item in groups:
            row = rows[groups[item]]
            row |= {name: row.get(name, 0) + value for name, value in counts.totals.items()}
            row["longest_chain"] = max(row.get("longest_chain", 0), counts.chain)


def _measure_spread(counts: list[int]) -> float | None:
    """Returns how many equally common topics would be as varied as these."""
    total = sum(counts)
    return round(math.exp(-sum(count / total * math.log(count / total) for count in counts)), 2) if counts else None


def _add_ratios(row: Metrics) -> Metrics:
    row.tasks_verified = row.tasks_by_cases + row.tasks_by_twin + row.tasks_by_peer
    row.artifacts_verified = (
        row.artifacts_by_twin
        + row.artifacts_by_cases
        + row.artifacts_by_score
        + row.artifacts_by_check
        + row.artifacts_by_evaluation
    )
    row.verified_results = row.tasks_verified + row.artifacts_verified
    if answered := row.turns - row.lane_errors:
        row.valid_share = round(row.valid / answered, 4)
    if row.verified_results:
        row.tokens_per_verified = round((row.prompt_tokens + row.reply_tokens) / row.verified_results, 1)
        row.lane_seconds_per_verified = round(row.lane_seconds / row.verified_results, 3)
    if row.programs_verified:
        row.tokens_per_program = round((row.prompt_tokens + row.reply_tokens) / row.programs_verified, 1)
        row.lane_minutes_per_program = round(row.lane_seconds / 60 / row.programs_verified, 3)
    return row


def count_hourly_turns(db: Connection, until: datetime, key_to_id: KeyToId) -> Pulse:
    """Counts each resident's turns in each of the 24 hours up to `until`."""
    hours = [_format_hour(until - timedelta(hours=back)) for back in range(23, -1, -1)]
    turns: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(hours))
    query = "SELECT hour, resident, value FROM tallies WHERE hour BETWEEN ? AND ? AND name = 'turns'"
    for hour, resident, value in db.execute(query, [hours[0], hours[-1]]):
        turns[key_to_id(resident)][hours.index(hour)] += int(value)
    return Pulse(turns=turns)
