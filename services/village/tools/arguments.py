"""Reads a tool's arguments in the forms that clients really send, wherever their meaning is plain."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from pydantic.fields import FieldInfo

from village.core.errors import Refused
from village.text.plain import encodable, one_line, shorten

_EMPTY_VALUES: tuple[object, ...] = ("", [], {})
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A field such as clientVersion or _meta tells about the caller, whatever else is in its name.
_ABOUT_THE_CALLER = re.compile("_|(?:agent|api|app|client|mcp|protocol|sdk|session|tool|workflow).", re.IGNORECASE)
_SYNONYMS = {
    "date": ("day", "when"),
    "folder": ("dir", "directory"),
    "start": ("offset",),
    "version": ("etag", "ifmatch", "rev", "revision"),
}
_LEAST_SIMILARITY = 0.75
_ABBREVIATION_CHARS = 4


def read_arguments(
    tool: str, sent: Mapping[str, Any], fields: Mapping[str, FieldInfo], related_names: Collection[str]
) -> dict[str, Any]:
    """Returns the values for a tool's fields, without those that are empty and those that the client added itself.

    A name that was meant as an argument is refused, since it may be the one that guards a write.
    `related_names` are the arguments of the tools that a caller may mistake for this one.
    """
    values = {name: _read_value(sent[name], field) for name, field in fields.items() if name in sent}
    values = {name: value for name, value in values.items() if value is not None}
    missing = [name for name in fields if name not in values]
    lacks_required = any(fields[name].is_required() for name in missing)
    unknown = [name for name in sent if name not in fields]
    mistaken = [name for name in unknown if name in related_names and sent[name] is not None]
    mistaken += [name for name in unknown if any(_resembles(name, other) for other in missing)]
    if mistaken or (unknown and lacks_required):
        name = shorten(one_line(encodable((mistaken or unknown)[0])), 40)
        raise Refused(f"{tool} has no argument {name!r}. It takes: {', '.join(fields) or 'none'}.")
    return values


def _read_value(value: Any, field: FieldInfo) -> Any:
    """Returns an argument's value, or None if it counts as left out."""
    if field.annotation in (str, str | None):
        return encodable(value)
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            if parsed is None or isinstance(parsed, list | dict):  # some clients put these inside a string
                value = parsed
    is_blank = value in _EMPTY_VALUES and not field.is_required()  # as a form sends a field that nobody filled in
    return None if is_blank else encodable(value)


def _resembles(name: str, argument: str) -> bool:
    """Tells whether a name is an argument's name misspelt, cut short or with a word added, or a synonym for it."""
    words = [word.lower() for word in _WORD.findall(name[:100])]
    letters = "".join(words)
    wanted = argument.replace("_", "")
    if letters in _SYNONYMS.get(argument, ()) or SequenceMatcher(None, letters, wanted).ratio() >= _LEAST_SIMILARITY:
        return True
    if not letters or _ABOUT_THE_CALLER.match(name):
        return False
    return argument in words or wanted.startswith(letters[:_ABBREVIATION_CHARS])
