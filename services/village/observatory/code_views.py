"""Prepares an artifact's texts for a page: whole, in parts, or as the changes from another text.

Each is redacted for the public before it is highlighted, since a secret with markup inside would not be known for one.
"""

import functools
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from markupsafe import Markup

from village.core.errors import NotFound
from village.observatory.highlighting import highlight_lines
from village.observatory.redaction import redact, redact_part
from village.text.plain import encodable, printable

PART_CHARS = 40_000
_LINES_AROUND_A_CHANGE = 3
# The time that a comparison may take grows much faster than its texts.
_MOST_COMPARED_LINES = 1000
_CACHED_TEXTS = 64


@dataclass(frozen=True)
class Line:
    """A line of code as HTML. Among changes, it may have been added or removed."""

    number: int
    html: Markup
    change: Literal["", "added", "removed"] = ""


@dataclass(frozen=True)
class FilePart:
    """The lines of one part of a file, and how many parts the file has."""

    lines: list[Line]
    count: int


def decode_text(content: bytes) -> str | None:
    """Returns a file's content as text, or None if it is no text."""
    return None if b"\0" in content else content.decode(errors="replace")


@functools.lru_cache(_CACHED_TEXTS)
def view_whole(text: str, path: str, is_public: bool) -> list[Line]:
    """Returns all the lines of a text."""
    return _number(highlight_lines(_censor(text, is_public), path), first=1)


def view_part(text: str, path: str, is_public: bool, part: int) -> FilePart:
    """Returns a part of a text, counted from 1. A part ends with a line, unless that line is too long for one."""
    text = printable(text)
    cuts = [0]
    while len(text) - cuts[-1] > PART_CHARS:
        limit = cuts[-1] + PART_CHARS
        cuts.append(text.rfind("\n", limit - PART_CHARS // 2, limit) + 1 or limit)
    cuts.append(len(text))
    if part >= len(cuts):
        raise NotFound("That file has fewer parts.")
    start, end = cuts[part - 1 : part + 1]
    shown = redact_part(text, start, end) if is_public else text[start:end]
    lines = highlight_lines(shown.removesuffix("\n"), path)
    return FilePart(_number(lines, first=text.count("\n", 0, start) + 1), len(cuts) - 1)


@functools.lru_cache(_CACHED_TEXTS)
def view_changes(old: str, new: str, path: str, is_public: bool) -> list[list[Line]]:
    """Returns each stretch in which two texts differ, with a few lines around it, or none if a text is long."""
    if max(old.count("\n"), new.count("\n")) > _MOST_COMPARED_LINES:
        return []
    old_lines = view_whole(old, path, is_public) if old else []
    new_lines = view_whole(new, path, is_public) if new else []
    matcher = SequenceMatcher(None, [line.html for line in old_lines], [line.html for line in new_lines])
    stretches = []
    for steps in matcher.get_grouped_opcodes(_LINES_AROUND_A_CHANGE):
        stretch: list[Line] = []
        for step, old_start, old_end, new_start, new_end in steps:
            if step == "equal":
                stretch += new_lines[new_start:new_end]
            else:
                stretch += [Line(line.number, line.html, "removed") for line in old_lines[old_start:old_end]]
                stretch += [Line(line.number, line.html, "added") for line in new_lines[new_start:new_end]]
        stretches.append(stretch)
    return stretches


def _censor(text: str, is_public: bool) -> str:
    return redact(encodable(text)) if is_public else printable(encodable(text))


def _number(lines: list[Markup], first: int) -> list[Line]:
    return [Line(number, html) for number, html in enumerate(lines, first)]
