"""The command `village verify EXPORT`, which checks an export and needs no village."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from village.commons.journal import GENESIS, link_digest
from village.console.output import say, warn
from village.contracts.events import Draft, digest
from village.core.errors import Damaged, NotFound, Refused
from village.core.files import hash_file
from village.lab.export import layout
from village.lab.export.tables import EVENTS, list_tables
from village.runner.schemas.events import ManifestWritten
from village.text.plain import one_line, shorten, to_json

_HEADING = ("seq", *(name for name in Draft.model_fields if name != "data"))


@dataclass
class _RedactedEvents:
    """A tally of an export's redacted events: how many are private or hidden, and which have masked data."""

    withheld: int = 0
    hidden: int = 0
    masked: list[int] = field(default_factory=list)
    shown: str = ""
    """A digest of what is left of them all."""

    def add(self, row: Any, body: str) -> None:
        self.shown = digest(self.shown + body)
        if row["data"] is None and row["visibility"] == "public":
            self.hidden += 1
        elif row["data"] is None:
            self.withheld += 1
        else:
            self.masked.append(row["seq"])


def check_export(folder: Path) -> None:
    """Checks an export's chain of events, its manifests and its checksums, and prints what was found."""
    summary = _read_summary(folder)
    jsonl = _require_file(folder / layout.jsonl_path(EVENTS.name))
    parquet = folder / layout.parquet_path(EVENTS.name)
    with jsonl.open("rb") as lines:
        redacted = _check_chain(folder, jsonl, map(json.loads, lines), summary)
    _check_sums(folder, summary)
    if not find_spec("pyarrow"):
        warn("Without pyarrow, the Parquet files are checked only by their checksums.")
    elif _check_chain(folder, parquet, _read_parquet(parquet), summary) != redacted:
        raise Damaged(f"{parquet} has other redacted events than {layout.jsonl_path(EVENTS.name)}.")
    say(f"The chain of {summary.head.seq} events is whole, and the manifests and the checksums agree.")
    say(f"{redacted.withheld} private events count by their digests.")
    if redacted.hidden:
        say(f"So do the events that the operator has hidden: {redacted.hidden}.")
    if redacted.masked or summary.masked_manifests:
        listed = shorten(", ".join(map(str, redacted.masked)), 200) or "none"
        say(f"Only the export hash covers the masked: {len(summary.masked_manifests)} manifests; events {listed}.")
    say(layout.describe_hashes(folder, summary))


def _read_summary(folder: Path) -> layout.Summary:
    path = folder / layout.SUMMARY
    if not path.is_file():
        raise NotFound(f"{folder} is no export: it has no {layout.SUMMARY}. `village export DIR` makes one.")
    try:
        summary = layout.Summary.model_validate_json(path.read_bytes())
    except ValidationError:
        raise Damaged(f"{path} cannot be read. Copy the export again.") from None
    if summary.format > layout.FORMAT:
        raise Refused(f"{folder} was written by a newer AI Village. Upgrade this one.")
    return summary


def _require_file(path: Path) -> Path:
    if not path.is_file():
        raise Damaged(f"{one_line(str(path))} is missing.")
    return path


def _read_parquet(path: Path) -> Iterator[Any]:
    import pyarrow.parquet as pq

    for batch in pq.ParquetFile(path).iter_batches(5000):
        yield from batch.to_pylist()


def _check_chain(folder: Path, path: Path, rows: Iterable[Any], summary: layout.Summary) -> _RedactedEvents:
    """Checks that the rows form the chain of events that the summary states, and tallies the redacted ones."""
    seq = 1
    prev = GENESIS
    redacted = _RedactedEvents()
    head = summary.head
    try:
        for row in rows:
            if row["seq"] != seq:
                raise Damaged(f"{path}: event {seq} is missing.")
            body = to_json({name: row[name] for name in _HEADING})[:-1] + f',"data":{row["data"]}}}'
            is_whole = digest(body) == row["digest"]
            if is_whole == row["redacted"] or (row["prev"], row["hash"]) != (prev, link_digest(prev, row["digest"])):
                raise Damaged(f"{path}: event {seq} does not match its hash.")
            if row["kind"] == ManifestWritten.kind and is_whole:
                manifest_digest = json.loads(row["data"])["manifest"]
                manifest = _require_file(folder / layout.manifest_path(manifest_digest))
                if manifest_digest not in summary.masked_manifests and hash_file(manifest) != manifest_digest:
                    raise Damaged(f"{manifest} is not the manifest that event {seq} names.")
            if not is_whole:
                redacted.add(row, body)
            seq += 1
            prev = row["hash"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Damaged(f"{path}: event {seq} cannot be read.") from None
    if (seq - 1, prev) != (head.seq, head.hash):
        raise Damaged(f"{path} ends at event {seq - 1}, and not with the hash of event {head.seq} in {layout.SUMMARY}.")
    return redacted


def _check_sums(folder: Path, summary: layout.Summary) -> None:
    lines = _require_file(folder / layout.SUMS).read_text(encoding="utf-8", errors="replace").splitlines()
    sums = {name: stated for stated, _, name in (line.partition("  ") for line in lines)}
    # An earlier release wrote fewer tables.
    names = [table.name for table in list_tables(summary.view == "private") if table.name in summary.rows]
    files = [*map(layout.jsonl_path, names), *map(layout.parquet_path, names)]
    for name in (layout.SUMMARY, layout.CARD, *files, *map(layout.manifest_path, summary.masked_manifests)):
        if hash_file(_require_file(folder / name)) != sums.get(name):
            raise Damaged(f"{folder / name} does not match its checksum.")
