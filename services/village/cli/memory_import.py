"""`village memory import`, which brings in memories from a file of JSON Lines."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from pydantic import ValidationError

from village.console.output import errors, say, warn
from village.core.clock import SystemClock
from village.core.errors import BadSettings, Refused
from village.core.files import read_typed_file
from village.embedded.clients import Clients
from village.embedded.requests import change_village
from village.memory.schemas import IMPORT_FIELD_NAMES, MOST_IMPORTED_AT_ONCE, ImportedMemory
from village.text.plain import encodable, one_line, shorten

_EXAMPLE = '{"author": "ada", "created_at": "2026-09-30 10:00", "content": "…"}'
# A local time that has no offset is read as UTC, which may put it some hours ahead.
_MOST_AHEAD = timedelta(days=1)


@dataclass
class _MemoryFile:
    """The lines of a file by their numbers: those that hold a memory, and those that are refused, with the reason."""

    memories: dict[int, ImportedMemory] = field(default_factory=dict)
    refusals: dict[int, str] = field(default_factory=dict)
    ignored_fields: set[str] = field(default_factory=set)


def import_memories(env: Path, path: Path) -> None:
    """Stores every line that can be used and names each other one. If there was any other, it then raises Refused."""
    file = _read_file(path)
    counts: Counter[str] = Counter()

    async def send(clients: Clients) -> None:
        numbers = list(file.memories)
        for start in range(0, len(numbers), MOST_IMPORTED_AT_ONCE):
            batch = numbers[start : start + MOST_IMPORTED_AT_ONCE]
            results = await clients.memory.import_memories([file.memories[number] for number in batch])
            for number, result in zip(batch, results, strict=True):
                counts[result.outcome] += 1
                if result.reason:
                    file.refusals[number] = result.reason

    if file.memories:
        change_village(env, send)
    for number, reason in sorted(file.refusals.items()):
        errors.print(f"Line {number}: {one_line(reason)}")
    if file.ignored_fields:
        names = shorten(one_line(encodable(", ".join(sorted(file.ignored_fields)))), 200)
        warn(f"These fields are not imported: {names}.")
    say(f"{counts['stored']} imported, {counts['known']} there already, {len(file.refusals)} refused.")
    if file.refusals:
        raise Refused("Correct the lines that are named above, and import the file again. Nothing is stored twice.")


def _read_file(path: Path) -> _MemoryFile:
    file = _MemoryFile()
    # `splitlines` would also break at characters that a JSON string may hold.
    for number, line in enumerate(re.split(r"\r\n?|\n", read_typed_file(path)), 1):
        # Files that were joined have a byte order mark where each begins.
        if text := line.lstrip("\ufeff").strip():
            try:
                fields = _parse_fields(text)
                file.memories[number] = _build_memory(fields)
                file.ignored_fields |= fields.keys() - IMPORT_FIELD_NAMES
            except Refused as refusal:
                file.refusals[number] = str(refusal)
    if not file.memories and not file.refusals:
        raise BadSettings(path, [f"It is empty. Write one memory on each line, such as {_EXAMPLE}"])
    return file


def _parse_fields(line: str) -> dict[str, object]:
    """Returns the fields of a line, without those that are null."""
    try:
        fields = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise Refused(f"It is no JSON object. Write one on each line, such as {_EXAMPLE}")
    return {name: value for name, value in fields.items() if value is not None}


def _build_memory(fields: dict[str, object]) -> ImportedMemory:
    try:
        memory = ImportedMemory.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0] if problem["loc"] else "line"
        if problem["type"] == "missing":
            raise Refused(f"It has no `{name}`. A line looks like {_EXAMPLE}") from None
        raise Refused(f"`{name}` cannot be used: {problem['msg'].removeprefix('Value error, ')}.") from None
    if memory.created_at > SystemClock().now() + _MOST_AHEAD:
        raise Refused(f"Its date, {memory.created_at.date()}, is in the future. Give the date when it was first saved.")
    return memory
