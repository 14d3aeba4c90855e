"""The command `village export`. The folder appears only once it is whole."""

import json
import shutil
import textwrap
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from village import __version__
from village.backup.destinations import check_out_of_reach
from village.console.output import errors, say
from village.contracts.events import digest
from village.core.errors import Conflict, Damaged
from village.core.files import hash_file, make_private_folder
from village.core.staging_folders import staging_folder
from village.embedded.configuration import load_founded_village
from village.embedded.requests import build_request
from village.lab.export import layout
from village.lab.export.mask import Mask
from village.lab.export.programs import summarise_programs
from village.lab.export.rows import Rows, read_rows
from village.lab.export.tables import Column, describe_tables, list_tables
from village.lab.record import Record, open_record
from village.runner.schemas.manifest import Manifest
from village.settings.types import Citation, Licence
from village.text.plain import encodable, printable, to_json

_TYPES = {"int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
_BATCH_CHARS = 8 * 2**20
_LONG_RECORD = 100_000
_LIVE_WEIGHTS = """SELECT DISTINCT file.value ->> 'digest' FROM items JOIN json_each(body, '$.weights') AS file
    WHERE kind = 'artifact' AND state != 'retired'"""


class _Terms(BaseModel):
    """What the card says of using and citing the dataset."""

    licence: Licence
    citation: Citation


def export(env: Path, target: Path, private: bool, licence: str | None = None, citation: str | None = None) -> None:
    """Writes the public or the private view of the record to a new folder."""
    configuration = load_founded_village(env)
    terms = build_request(
        _Terms,
        licence=configuration.settings.dataset_licence if licence is None else licence,
        citation=configuration.settings.dataset_citation if citation is None else citation,
    )
    check_out_of_reach(configuration, target)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise Conflict(f"{target} exists already, and an export replaces nothing. Name a new folder.")
    parent = make_private_folder(target.resolve().parent)
    with open_record(configuration) as record, staging_folder(parent, ".export-") as staging:
        if record.head().seq > _LONG_RECORD:
            errors.print(f"Exporting {record.head().seq:,} events.")
        record.check_chain()
        folder = staging / "export"
        folder.mkdir(0o700 if private else 0o777)
        if private:  # no mask can be applied to weights
            _copy_weights(record, configuration.layout.weights, folder / "weights")
        summary = _write_files(folder, record, Mask(configuration, private), terms)
        folder.rename(target.resolve())
    counts = ", ".join(f"{name} {rows}" for name, rows in summary.rows.items())
    say(f"Wrote the {summary.view} view to {target}: {counts}.\n{layout.describe_hashes(target, summary)}")


def _write_files(folder: Path, record: Record, mask: Mask, terms: _Terms) -> layout.Summary:
    """Writes the manifests, the tables, the card, the summary and the checksums."""
    for name in ("jsonl", "parquet", "manifests"):
        (folder / name).mkdir()
    private = mask.is_private
    manifests = _write_manifests(folder, record, mask)
    summary = layout.Summary(
        version=__version__,
        village=record.fact("id"),
        parent=record.fact("parent"),
        view="private" if private else "public",
        head=record.head(),
        rows={
            table.name: _write_table(folder, table.name, table.list_columns(private), read_rows(table, record, mask))
            for table in list_tables(private)
        },
        programs=summarise_programs(record),
        masked_manifests=sorted(
            manifest_digest for manifest_digest, body in manifests.items() if digest(body) != manifest_digest
        ),
    )
    parsed = list(map(Manifest.model_validate_json, manifests.values()))
    card = jinja2.Template(Path(__file__).with_name("card.md").read_text(encoding="utf-8"), trim_blocks=True).render(
        summary=summary,
        licence=terms.licence,
        citation=textwrap.indent(printable(encodable(terms.citation)).strip(), "    "),
        models=sorted({f"`{genome['model']}`" for manifest in parsed for genome in manifest.residents.values()}),
        seeded=any(manifest.seed is not None for manifest in parsed),
        columns=describe_tables(private),
    )
    (folder / layout.CARD).write_text(card, encoding="utf-8")
    (folder / layout.SUMMARY).write_text(json.dumps(summary.model_dump(), indent=1) + "\n", encoding="utf-8")
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    sums = "".join(f"{hash_file(path)}  {path.relative_to(folder).as_posix()}\n" for path in files)
    (folder / layout.SUMS).write_text(sums, encoding="utf-8")
    return summary


def _copy_weights(record: Record, store: Path, folder: Path) -> None:
    for (name,) in record.connections["commons"].execute(_LIVE_WEIGHTS):
        folder.mkdir(exist_ok=True)
        if hash_file(shutil.copyfile(store / name, folder / name)) != name:
            raise Damaged(f"{store / name} does not match its hash. See `village verify`.")


def _write_manifests(folder: Path, record: Record, mask: Mask) -> dict[str, str]:
    """Writes every manifest that the journal names, masked, and returns their texts by digest."""
    masked = {}
    for manifest_digest, body in record.manifests().items():
        if digest(body) != manifest_digest:
            raise Damaged(f"Manifest {manifest_digest} does not match its hash. See `village verify`.")
        masked[manifest_digest] = mask.mask_json(body)
        (folder / layout.manifest_path(manifest_digest)).write_bytes(masked[manifest_digest].encode())
    return masked


def _write_table(folder: Path, name: str, columns: list[Column], rows: Rows) -> int:
    """Writes a table both as JSON Lines and as Parquet, and returns its number of rows."""
    schema = pa.schema([(column.name, _TYPES.get(column.kind, pa.string())) for column in columns])
    batch = list[dict[str, Any]]()
    batch_chars = 0
    count = 0
    with (
        (folder / layout.jsonl_path(name)).open("w", encoding="utf-8") as lines,
        pq.ParquetWriter(folder / layout.parquet_path(name), schema, compression="zstd") as parquet,
    ):
        for row in rows:
            batch.append(row)
            batch_chars += lines.write(to_json(row) + "\n")
            count += 1
            if batch_chars > _BATCH_CHARS:
                parquet.write_table(pa.Table.from_pylist(batch, schema))
                batch = []
                batch_chars = 0
        parquet.write_table(pa.Table.from_pylist(batch, schema))
    return count
