"""Sums up what was built and verified in a span of time, or on each day."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta

from village.commons.item_store import ItemReader
from village.commons.schemas.artifacts import (
    Artifact,
    ArtifactChecked,
    ArtifactCompared,
    ArtifactRegistered,
    ArtifactTested,
)
from village.commons.schemas.board import BoardPosted
from village.commons.schemas.models import ArtifactEvaluated
from village.commons.schemas.showing import Day, Works
from village.commons.schemas.tasks import Task, TaskChecked, TaskScored
from village.core.clock import stamp
from village.runtime.database import Connection
from village.text.plain import to_json

_DAY = timedelta(days=1)
# SQLite uses the index only for a query that repeats its expression and its condition.
_AT = """substr(body, instr(body, '"at":"') + 6, 24)"""
_TIMED_EVENTS = "events INDEXED BY events_by_time WHERE kind NOT GLOB 'turn.*' AND kind NOT GLOB 'job.*'"
_IN_SPAN = f"{_TIMED_EVENTS} AND {_AT} >= ? AND {_AT} < ?"
_LISTED = "IN (SELECT value FROM json_each(?))"
_VERDICTS = [ArtifactChecked.kind, ArtifactCompared.kind, ArtifactTested.kind, ArtifactEvaluated.kind]


def sum_up(reader: ItemReader, since: datetime, until: datetime, limit: int) -> Works:
    """Counts the work from `since` up to `until`, and lists up to `limit` each of its artifacts and tasks."""
    span = [stamp(since), stamp(until)]
    built = set()
    improved = set()
    last_verdicts = {}
    query = f"""SELECT kind, coalesce(body ->> '$.data.artifact', body ->> '$.data.task'),
        coalesce(body ->> '$.data.verdict', body ->> '$.data.best.program') FROM {_IN_SPAN} AND kind {_LISTED}"""
    kinds = [ArtifactRegistered.kind, *_VERDICTS, TaskChecked.kind, TaskScored.kind]
    for kind, item, result in reader.db.execute(f"{query} ORDER BY seq", [*span, to_json(kinds)]):
        if kind == ArtifactRegistered.kind:
            built.add(item)
        elif kind != TaskScored.kind:
            last_verdicts[item] = result
        elif result:
            improved.add(item)
    verified = {item for item, verdict in last_verdicts.items() if verdict == "verified"}
    verified_by_prefix = Counter(item[0] for item in verified)
    artifacts = _list_numbers(Artifact.prefix, built | verified)
    tasks = _list_numbers(Task.prefix, improved | verified)
    totals = f"SELECT count(*) FILTER (WHERE kind = ?), coalesce(max(seq), 0) FROM {_IN_SPAN}"
    posts, last_event = reader.db.execute(totals, [BoardPosted.kind, *span]).fetchone()
    return Works(
        artifacts=_select_verified_first(reader, artifacts, limit),
        tasks=reader.select(Task, f"number {_LISTED}", to_json(tasks), limit=limit)[::-1],
        artifact_count=len(artifacts),
        last_artifact=max(artifacts, default=0),
        task_count=len(tasks),
        built=len(built),
        verified=verified_by_prefix[Artifact.prefix],
        tasks_verified=verified_by_prefix[Task.prefix],
        posts=posts,
        last_event=last_event,
    )


def read_day(reader: ItemReader, day: date, limit: int) -> Day:
    """Sums up one day, with up to `limit` each of its artifacts and tasks."""
    start = datetime.combine(day, time(), UTC)
    return Day(
        date=day,
        works=sum_up(reader, start, start + _DAY, limit),
        earlier=_find_day_before(reader.db, day),
        later=_find_day_after(reader.db, day),
    )


def list_days(reader: ItemReader, before: date, count: int, limit: int) -> list[Day]:
    """Lists up to `count` days before a date on which something happened, newest first."""
    days: list[Day] = []
    day = _find_day_before(reader.db, before)
    while day and len(days) < count:
        days.append(read_day(reader, day, limit))
        day = days[-1].earlier
    return days


def _list_numbers(prefix: str, ids: set[str]) -> list[int]:
    return [int(item.removeprefix(prefix)) for item in ids if item.startswith(prefix)]


def _select_verified_first(reader: ItemReader, numbers: list[int], limit: int) -> list[Artifact]:
    # The plus sign makes SQLite look the numbers up, and not walk through all artifacts in that state.
    verified = reader.select(Artifact, f"number {_LISTED} AND +state = 'verified'", to_json(numbers), limit=limit)
    room = limit - len(verified)
    others = reader.select(Artifact, f"number {_LISTED} AND +state != 'verified'", to_json(numbers), limit=room)
    return [*reversed(verified), *reversed(others)]


def _find_day_before(db: Connection, day: date) -> date | None:
    query = f"SELECT {_AT} FROM {_TIMED_EVENTS} AND {_AT} < ? ORDER BY {_AT} DESC LIMIT 1"
    row = db.execute(query, [day.isoformat()]).fetchone()
    return datetime.fromisoformat(row[0]).date() if row else None


def _find_day_after(db: Connection, day: date) -> date | None:
    query = f"SELECT {_AT} FROM {_TIMED_EVENTS} AND {_AT} >= ? ORDER BY {_AT} LIMIT 1"
    row = db.execute(query, [(day + _DAY).isoformat()]).fetchone()
    return datetime.fromisoformat(row[0]).date() if row else None
