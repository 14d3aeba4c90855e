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


def lines_of(table: str) -> str:
    return f"jsonl/{table}.jsonl"


def parquet_of(table: str) -> str:
    return f"parquet/{table}.parquet"


def manifest_of(digest: str) -> str:
    return f"manifests/{digest}.json"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
