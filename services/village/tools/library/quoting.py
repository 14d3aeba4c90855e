"""Reads and edits a text that a file holds in quotes, as YAML and JSON do, and keeps the rest of its bytes."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import yaml

Quoting = Literal["none", "double", "single", "folded", "plain", "brackets"]
"""How a text is stored. "brackets" is a `[[link]]` in YAML with no quotes, which YAML takes for a list in a list."""
_FOLD = r"(?<![ \t])[ \t]*+(?:\r\n?|\n)[ \t]*+"
_ESCAPES = {
    "double": re.compile(
        rf"\\u[dD][89abAB]\w\w\\u\w{{4}}|\\(?:u\w{{4}}|U\w{{8}}|x\w\w|(?:\r\n?|\n)[ \t]*|.)|{_FOLD}", re.ASCII
    ),
    "single": re.compile(f"''|{_FOLD}"),
    "folded": re.compile(_FOLD),
    "plain": re.compile(_FOLD),
}


class Edit(NamedTuple):
    """A new text for the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Returns the text with the edits made. They must not overlap."""
    pieces = []
    end = 0
    for edit in sorted(edits):
        pieces += [text[end : edit.start], edit.text]
        end = edit.end
    return "".join([*pieces, text[end:]])


@dataclass(frozen=True)
class StoredText:
    """A text inside a file. `source` is what the file has from `start` on, without the quotes around it."""

    start: int
    source: str
    quoting: Quoting = "none"

    @cached_property
    def text(self) -> str:
        """What the source means once its escapes are read."""
        return apply_edits(self.source, self._escapes)

    def rewrite(self, edits: list[Edit]) -> Edit:
        """Turns edits of the text into one edit of the file. A YAML value gets quotes if it now needs them."""
        escaped = (Edit(self._locate(edit.start), self._locate(edit.end), self._escape(edit.text)) for edit in edits)
        source = apply_edits(self.source, escaped)
        if (self.quoting == "plain" and ": " in source) or (self.quoting == "brackets" and not _is_one_item(source)):
            source = json.dumps(apply_edits(self.text, edits), ensure_ascii=False)
        return Edit(self.start, self.start + len(self.source), source)

    @cached_property
    def _escapes(self) -> list[Edit]:
        """Each escape in the source, with what it means."""
        if self.quoting not in _ESCAPES:
            return []
        return [Edit(*escape.span(), _unescape(escape[0])) for escape in _ESCAPES[self.quoting].finditer(self.source)]

    def _locate(self, position: int) -> int:
        """Returns the position in the source that goes with one in the text."""
        for escape in self._escapes:
            if escape.start >= position:
                break
            position += escape.end - escape.start - len(escape.text)
        return position

    def _escape(self, text: str) -> str:
        if self.quoting == "double":
            return json.dumps(text, ensure_ascii=False)[1:-1]
        return text.replace("'", "''") if self.quoting == "single" else text


def _unescape(escape: str) -> str:
    """Returns what one escape means. A line break inside a YAML value means a space."""
    if not escape.startswith("\\"):
        return "'" if escape == "''" else " "
    with suppress(ValueError):
        return str(json.loads(f'"{escape}"'))
    with suppress(yaml.YAMLError, ValueError, OverflowError):
        return str(yaml.load(f'"{escape}"', yaml.BaseLoader))
    return escape


def _is_one_item(link: str) -> bool:
    """Tells whether YAML reads an unquoted `[[link]]` as a single value, which a comma or a `%` can prevent."""
    try:
        return bool(yaml.load(link, yaml.BaseLoader) == [[link[2:-2].strip()]])
    except (yaml.YAMLError, RecursionError):
        return False
