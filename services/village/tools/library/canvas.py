"""Reads the texts in an Obsidian canvas, which is JSON, together with their places in the file."""

import re
from collections.abc import Iterator

from village.tools.library.quoting import StoredText

_STRING = r'"((?:[^"\\]++|\\.)*+)(?:"|\\?\Z)'
_FIELD = re.compile(rf"{_STRING}(?:\s*+:\s*+{_STRING})?", re.DOTALL)


def list_fields(raw: str) -> Iterator[tuple[str, StoredText]]:
    """Yields the name and the value of each field that holds a text."""
    for field in _FIELD.finditer(raw):
        if field[2]:
            yield field[1], StoredText(field.start(2), field[2], "double")


def read_words(raw: str) -> str:
    """Returns what is written on a canvas's cards, groups and arrows."""
    return "\n\n".join(value.text for name, value in list_fields(raw) if name in ("text", "label"))
