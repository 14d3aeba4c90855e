"""Stores and reads findings. One trouble is one finding, however often it is seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from village.core.clock import stamp
from village.runtime.database import Connection, next_id
from village.telemetry.schemas import Finding, FindingKind, FindingQuery, Verdict

_CITED_AT_EACH_END = 10
_MOST_NAMED = 5
_MERGE_WITHIN = timedelta(days=1)


@dataclass(frozen=True)
class FindingEnded:
    """Says that the trouble of a lasting finding is over."""

    kind: FindingKind
    subject: str


FindingUpdate = Finding | FindingEnded


def list_names(residents: list[str]) -> str:
    """Names several residents in a summary, and only counts those after the first few."""
    more = len(residents) - _MOST_NAMED
    *first, last = [*residents[:_MOST_NAMED], *([f"{more} more"] if more > 0 else [])]
    return f"{', '.join(first)} and {last}"


def apply_updates(db: Connection, updates: Iterable[FindingUpdate]) -> None:
    """Stores new findings, merges each further sighting into its finding, and closes those that have ended."""
    lasting = set(map(tuple, db.execute("SELECT kind, subject FROM findings WHERE lasts")))
    for update in updates:
        key = (update.kind, update.subject)
        if isinstance(update, Finding):
            _store(db, _merge(db, update))
            if update.lasts:
                lasting.add(key)
        elif key in lasting and (last := _find_latest(db, *key)):
            _store(db, last.model_copy(update={"lasts": False}))
            lasting.remove(key)


def list_lasting(db: Connection) -> list[Finding]:
    """Returns the findings that still hold."""
    return _load(db, "SELECT body FROM findings WHERE lasts")


def select(db: Connection, query: FindingQuery) -> list[Finding]:
    recent = "AND id IN (SELECT id FROM findings WHERE lasts UNION SELECT id FROM findings WHERE last_at >= :since)"
    only = "AND lasts" if query.lasting else recent if query.since else ""
    return _load(
        db,
        f"SELECT body FROM findings WHERE id < :before {only} ORDER BY id DESC LIMIT :limit",
        {"before": query.before, "limit": query.limit, "since": query.since and stamp(query.since)},
    )


def list_unnotified(db: Connection, since: str, verdict: Verdict | None) -> list[Finding]:
    """Returns the findings with this verdict that the operator has not been told of, oldest first."""
    query = """SELECT body FROM findings WHERE body ->> 'verdict' IS ? AND body ->> 'notified_at' IS NULL
        AND id IN (SELECT id FROM findings WHERE lasts UNION SELECT id FROM findings WHERE last_at >= ?)
        ORDER BY id LIMIT 100"""
    return _load(db, query, [verdict, since])


def update_fields(db: Connection, number: int, fields: dict[str, Any]) -> None:
    """Changes some fields of a stored finding."""
    for finding in _load(db, "SELECT body FROM findings WHERE id = ?", [number]):
        _store(db, finding.model_copy(update=fields))


def _load(db: Connection, query: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> list[Finding]:
    return [Finding.model_validate_json(row[0]) for row in db.execute(query, parameters)]


def _find_latest(db: Connection, kind: str, subject: str) -> Finding | None:
    query = "SELECT body FROM findings WHERE kind = ? AND subject = ? ORDER BY id DESC LIMIT 1"
    return next(iter(_load(db, query, [kind, subject])), None)


def _merge(db: Connection, sighting: Finding) -> Finding:
    """Merges a sighting into the last finding of its trouble, or numbers it as new if that ended over a day ago."""
    earlier = _find_latest(db, sighting.kind, sighting.subject)
    if not earlier or not (
        earlier.lasts or earlier.last_at > stamp(datetime.fromisoformat(sighting.last_at) - _MERGE_WITHIN)
    ):
        return sighting.model_copy(update={"id": next_id(db, "findings"), "first_at": sighting.last_at})
    # A state is shown by the events that its summary counts now. Earlier ones may be of another loop.
    events = sorted({*sighting.events, *([] if sighting.lasts else earlier.events)})
    del events[_CITED_AT_EACH_END:-_CITED_AT_EACH_END]
    sightings = earlier.sightings if earlier.lasts else earlier.sightings + 1
    kept = {"id", "first_at"}
    if earlier.lasts or earlier.verdict == "notify":  # else it has come back, and the guard looks at it again
        kept |= {"verdict", "sorted_by", "notified_at"}
    return sighting.model_copy(update=earlier.model_dump(include=kept) | {"events": events, "sightings": sightings})


def _store(db: Connection, finding: Finding) -> None:
    row = [finding.id, finding.kind, finding.subject, finding.lasts, finding.last_at, finding.model_dump_json()]
    db.execute("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?)", row)
