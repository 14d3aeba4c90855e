"""Reads each table's rows one at a time, so that memory does not grow with the record."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from village.commons.hidden import find_hidden, list_hidden_ids
from village.commons.journal import GENESIS
from village.lab.export.mask import Mask
from village.lab.export.tables import EVENTS, SAMPLES, Table
from village.lab.record import Record
from village.text.plain import to_json

Rows = Iterator[dict[str, Any]]


def read_rows(table: Table, record: Record, mask: Mask) -> Rows:
    if table is EVENTS:
        return _read_events(record, mask)
    return _read_samples(record, mask) if table is SAMPLES else _select_rows(table, record, mask)


def _decode_text(content: bytes) -> str | None:
    """Returns a file's content as text, or None if it is binary."""
    with suppress(UnicodeDecodeError):
        return None if b"\0" in content else content.decode()
    return None


def _select_rows(table: Table, record: Record, mask: Mask) -> Rows:
    db = record.connections[table.service]
    columns = table.list_columns(mask.is_private)
    db.create_function("as_text", 1, _decode_text)
    by_kind: dict[str, Callable[[Any], Any]] = {"text": mask.mask_text, "json": mask.mask_json, "bool": bool}
    converters = {column.name: by_kind[column.kind] for column in columns if column.kind in by_kind}
    selected = ", ".join(f"{column.sql or column.name} AS {column.name}" for column in columns)
    hidden = [] if mask.is_private else list_hidden_ids(record.connections["commons"])
    values = {"private": mask.is_private, "hidden": to_json(hidden)}
    for row in db.execute(f"SELECT {selected} FROM {table.source}", values):
        converted = {name: convert(row[name]) for name, convert in converters.items() if row[name] not in (None, "")}
        yield dict(row) | converted


def _read_events(record: Record, mask: Mask) -> Rows:
    """Yields each event, masked, with the digest and hashes by which a reader checks the chain."""
    prev = GENESIS
    hidden = find_hidden(record.connections["commons"]).events
    for body, event_hash in record.connections["commons"].execute(
        f"SELECT CAST(body AS BLOB), hash FROM {EVENTS.source}"
    ):
        event = json.loads(body)
        is_shown = mask.is_private or (event["visibility"] == "public" and event["seq"] not in hidden)
        shown = {"data": mask.mask_value(event["data"]) if is_shown else None, "cause": mask.mask_value(event["cause"])}
        redacted = shown != {name: event[name] for name in shown}
        chain = {"redacted": redacted, "digest": hashlib.sha256(body).hexdigest(), "prev": prev, "hash": event_hash}
        yield event | shown | {"data": to_json(shown["data"]) if is_shown else None} | chain
        prev = event_hash


def _read_samples(record: Record, mask: Mask) -> Rows:
    for path in sorted(record.layout.state("telemetry").glob("samples/*.jsonl")):
        with suppress(FileNotFoundError), path.open(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                with suppress(ValueError):  # the last line may be half written
                    yield {"at": json.loads(line)["at"], "sample": mask.mask_json(line.strip())}
