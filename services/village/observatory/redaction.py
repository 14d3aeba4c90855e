"""Hides from the public the credentials in a text, and the addresses of machines and people."""

import functools
import re
from typing import Any

from village.observatory.addresses import find_named_addresses, find_numeric_addresses
from village.observatory.python_code import Span, find_literals, overlaps
from village.text.credentials import find_credentials
from village.text.plain import printable

HIDDEN = "[hidden]"
_CACHED_CHARS = 300
_PIECE_CHARS = 40_000
# This is more than the longest private key has.
_CONTEXT_CHARS = 16_000
_LIKE_A_KEY = re.compile(r"\b(?=\w{0,60}\d)\w{6,}+(?!\()")


def _find_private(text: str) -> list[Span]:
    """Finds what must be hidden. In a Python program, a name such as `config.home` is no address or password."""
    certain = find_numeric_addresses(text)
    doubtful = find_named_addresses(text)
    for start, end in find_credentials(text):
        has_key = _LIKE_A_KEY.search(text, start, end)
        (certain if has_key else doubtful).append((start, end))
    if doubtful and (literals := find_literals(text)) is not None:
        doubtful = [span for span in doubtful if overlaps(span, literals)]
    return sorted([*certain, *doubtful])


def redact_part(text: str, start: int, end: int) -> str:
    """Returns a part of a printable text, redacted. What lies across an end of the part is hidden too."""
    offset = max(start - _CONTEXT_CHARS, 0)
    pieces: list[str] = []
    place = start
    for left, right in _find_private(text[offset : end + _CONTEXT_CHARS]):
        left += offset
        right += offset
        if right > place and left < end:
            if left >= place or not pieces:
                pieces += [text[place:left], HIDDEN]
            place = right
    return "".join([*pieces, text[place:end]])


def _redact(text: str) -> str:
    shown = printable(text)
    return redact_part(shown, 0, len(shown))


_redact_short = functools.lru_cache(maxsize=2000)(_redact)


def redact(text: str) -> str:
    return _redact_short(text) if len(text) <= _CACHED_CHARS else _redact(text)


def redact_file(text: str) -> str:
    """Redacts a file's text, which stays the same to the byte if it has nothing to hide.

    It goes piece by piece, since no other thread can run while a regular expression searches.
    """
    shown = printable(text)
    redacted = "".join(redact_part(shown, start, start + _PIECE_CHARS) for start in range(0, len(shown), _PIECE_CHARS))
    return text if redacted == shown else f"{redacted}\n"


def redact_json(value: Any) -> Any:
    """Redacts every text in a JSON value.

    Seals are dropped, since under `rounds` the journal holds their salts' seed.
    """
    if isinstance(value, dict):
        return {redact(name): redact_json(member) for name, member in value.items() if name != "seal"}
    if isinstance(value, list):
        return list(map(redact_json, value))
    return redact(value) if isinstance(value, str) else value
