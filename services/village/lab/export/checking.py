"""`village verify EXPORT`, which needs no village."""

import json
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from village.cli.output import say, warn
from village.commons.journal import GENESIS, link_digest
from village.commons.schemas.journal import Head
from village.core.errors import Damaged, NotFound, Refused
from village.core.events import Draft, digest
from village.core.text import one_line, to_json
from village.lab.export import layout
from village.lab.export.tables import EVENTS, tables
from village.runner.schemas import ManifestWritten

_HEADING = ("seq", *(name for name in Draft.model_fields if name != "data"))


def check_export(folder: Path) -> None:
    summary = _summary_of(folder)
    with (path := _present(folder / layout.lines_of(EVENTS.name))).open("rb") as lines:
        redacted = _check_chain(folder, path, map(json.loads, lines), summary.head)
    _check_sums(folder, summary)
    if find_spec("pyarrow"):
        _check_chain(folder, path := folder / layout.parquet_of(EVENTS.name), _rows_in(path), summary.head)
    else:
        warn("Without pyarrow, the Parquet files are checked only by their checksums.")
    say(
        f"The chain of {summary.head.seq} events is whole; {redacted} of them are redacted, and count by their digests."
    )
    say(f"The manifests and the checksums agree.\nJournal hash: {summary.head.hash}")


def _summary_of(folder: Path) -> layout.Summary:
    if not (path := folder / layout.SUMMARY).is_file():
        raise NotFound(f"{folder} is no export: it has no {layout.SUMMARY}. `village export DIR` makes one.")
    try:
        summary = layout.Summary.model_validate_json(path.read_bytes())
    except ValidationError:
        raise Damaged(f"{path} cannot be read. Copy the export again.") from None
    if summary.format > layout.FORMAT:
        raise Refused(f"{folder} was written by a newer AI Village. Upgrade this one.")
    return summary


def _present(path: Path) -> Path:
    if not path.is_file():
        raise Damaged(f"{one_line(str(path))} is missing.")
    return path


def _rows_in(path: Path) -> Iterator[Any]:
    import pyarrow.parquet as pq

    for batch in pq.ParquetFile(path).iter_batches(5000):
        yield from batch.to_pylist()


def _check_chain(folder: Path, path: Path, rows: Iterable[Any], head: Head) -> int:
    """Returns how many events are redacted."""
    seq, prev, redacted = 1, GENESIS, 0
    try:
        for row in rows:
            if row["seq"] != seq:
                raise Damaged(f"{path}: event {seq} is missing.")
            body = to_json({name: row[name] for name in _HEADING})[:-1] + f',"data":{row["data"]}}}'
            is_whole = digest(body) == row["digest"]
            if is_whole == row["redacted"] or (row["prev"], row["hash"]) != (prev, link_digest(prev, row["digest"])):
                raise Damaged(f"{path}: event {seq} does not match its hash.")
            if row["kind"] == ManifestWritten.kind and is_whole:
                named = json.loads(row["data"])["manifest"]
                if layout.sha256_of(manifest := _present(folder / layout.manifest_of(named))) != named:
                    raise Damaged(f"{manifest} is not the manifest that event {seq} names.")
            seq, prev, redacted = seq + 1, row["hash"], redacted + (not is_whole)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Damaged(f"{path}: event {seq} cannot be read.") from None
    if (seq - 1, prev) != (head.seq, head.hash):
        raise Damaged(f"{path} ends at event {seq - 1}, and not with the hash of event {head.seq} in {layout.SUMMARY}.")
    return redacted


def _check_sums(folder: Path, summary: layout.Summary) -> None:
    lines = _present(folder / layout.SUMS).read_text(encoding="utf-8", errors="replace").splitlines()
    sums = {name: stated for stated, _, name in (line.partition("  ") for line in lines)}
    names = [one.name for one in tables(summary.view == "private")]
    for name in (layout.SUMMARY, layout.CARD, *map(layout.lines_of, names), *map(layout.parquet_of, names)):
        if layout.sha256_of(_present(folder / name)) != sums.get(name):
            raise Damaged(f"{folder / name} does not match its checksum.")
