"""Writes Markdown that GitHub and MkDocs show in the same way."""

import re
from collections.abc import Iterable, Sequence

_CODE_SPAN = re.compile(r"(`[^`]+`)")
_OPTION_OR_KEY = re.compile(r"(?<![\w-])(--[a-z][a-z-]*|[A-Z]+(?:_[A-Z]+)+)")
_ESCAPES = str.maketrans({"|": r"\|", "<": "&lt;", "[": r"\[", "]": r"\]", "*": r"\*"})


class MissingDescription(Exception):
    """Something that a page lists has no description. The message says where to write one."""


def require_description(text: str | None, remedy: str) -> str:
    """Returns the text, or raises MissingDescription with the remedy if there is none."""
    if not text:
        raise MissingDescription(remedy)
    return text


def code(text: object) -> str:
    return f"`{text}`" if text != "" else ""


def escape(text: str) -> str:
    """Returns plain text as one line of Markdown. Code spans stay, and options and settings become code spans."""
    parts = _CODE_SPAN.split(" ".join(text.split()))
    for index in range(0, len(parts), 2):
        parts[index] = _OPTION_OR_KEY.sub(r"`\1`", parts[index].translate(_ESCAPES))
    return "".join(parts)


def paragraphs(text: str) -> list[str]:
    """Returns the paragraphs of a docstring, each as one line of Markdown."""
    return [escape(paragraph) for paragraph in re.split(r"\n\s*\n", text.strip())]


def list_alternatives(words: Sequence[str]) -> str:
    """Returns words such as "a, b or c"."""
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} or {words[-1]}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Returns a table whose cells are already Markdown."""
    lines = [_format_row(headings), "|" + "---|" * len(headings)]
    lines += [_format_row(row) for row in rows]
    return "\n".join(lines)


def _format_row(cells: Sequence[str]) -> str:
    for cell in cells:
        if any("|" in span for span in _CODE_SPAN.findall(cell)):
            raise ValueError(f"GitHub and MkDocs disagree about a | inside code in a table. Reword this: {cell}")
    return f"| {' | '.join(cells)} |"
