"""Cuts a text down to the parts that hold the words of a search, and marks those words."""

import re
import unicodedata
from dataclasses import dataclass

import Stemmer
from markupsafe import Markup, escape

from village.commons.schemas.journal import UNSPACED_LETTERS
from village.text.plain import shorten

_WORD = re.compile(f"[{UNSPACED_LETTERS}]|[^\\W_{UNSPACED_LETTERS}]+")
_GAP = "…"


@dataclass(frozen=True)
class _Hit:
    """A word of the text that a search has found."""

    start: int
    end: int
    stem: str


def mark_hits(text: str, limit: int, words: str) -> Markup:
    """Returns about `limit` characters of a text as HTML. They show each of the searched words that it has, marked."""
    hits = _find_hits(text, words)
    if not hits:
        return escape(shorten(text, limit))
    parts = []
    shown_to = 0
    for start, end in _choose_windows(len(text), limit, hits):
        parts.append(escape(_GAP if start > shown_to else ""))
        parts.append(_mark(text, max(start, shown_to), end, hits))
        shown_to = end
    return Markup("").join([*parts, _GAP if shown_to < len(text) else ""])


def _find_hits(text: str, words: str) -> list[_Hit]:
    """Finds the words as the journal's index does: by Porter's stems, whatever their case and accents."""
    if not words:
        return []
    stemmer = Stemmer.Stemmer("porter")

    def find_stem(word: str) -> str:
        letters = unicodedata.normalize("NFD", word.lower())
        return str(stemmer.stemWord("".join(letter for letter in letters if not unicodedata.combining(letter))))

    wanted = set(map(find_stem, _WORD.findall(words)))
    candidates = (_Hit(*word.span(), find_stem(word[0])) for word in _WORD.finditer(text))
    return [hit for hit in candidates if hit.stem in wanted]


def _choose_windows(length: int, limit: int, hits: list[_Hit]) -> list[tuple[int, int]]:
    """Returns the start and end of each part to show: the text's start if that has every word, or else one for each."""
    firsts = sorted({hit.stem: hit for hit in reversed(hits)}.values(), key=lambda hit: hit.start)
    if firsts[-1].end <= limit:
        return [(0, min(limit, length))]
    margin = limit // (2 * len(firsts))
    return [(max(hit.start - margin, 0), min(hit.end + margin, length)) for hit in firsts]


def _mark(text: str, start: int, end: int, hits: list[_Hit]) -> Markup:
    """Returns a part of the text as HTML, with the hits marked as far as they are within it."""
    parts: list[str] = []
    place = start
    for hit in hits:
        if hit.start < end and hit.end > start:
            parts.append(text[place : hit.start])
            place = min(hit.end, end)
            parts.append(Markup("<mark>{}</mark>").format(text[max(hit.start, start) : place]))
    return Markup("").join([*parts, text[place:end]])
