"""Where things lie in an export."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from village.commons.schemas.journal import Head

FORMAT = 1
SUMMARY, CARD, SUMS = "export.json", "README.md", "SHA256SUMS"


class Summary(BaseModel):
    format: int = FORMAT
    version: str
    village: str
    parent: str | None
    view: Literal["public", "private"]
    head: Head
    rows: dict[str, int]
    masked_manifests: list[str]
    """They no longer match their hashes."""


def lines_of(table: str) -> str:
    return f"jsonl/{table}.jsonl"


def parquet_of(table: str) -> str:
    return f"parquet/{table}.parquet"


def manifest_of(digest: str) -> str:
    return f"manifests/{digest}.json"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hashes_of(folder: Path, summary: Summary) -> str:
    """What a publisher states elsewhere, for readers to compare. Only the second covers what is redacted."""
    return f"Journal hash: {summary.head.hash}\nExport hash: {sha256_of(folder / SUMS)}"
