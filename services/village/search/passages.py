"""Parts of a long text: chunks for a model, and the snippet for a reader."""

import functools
import re
import textwrap
from collections.abc import Mapping
from itertools import pairwise

from village.text.plain import one_line, shorten
from village.text.terms import record_terms

_CHUNK_BYTES = 480
_WORD = re.compile(r"\S{1,20}")


def split_into_chunks(text: str) -> list[str]:
    """Splits a text into chunks that overlap by half, so that no short sentence is only ever seen cut in two."""
    text = one_line(text)
    if len(text.encode()) <= _CHUNK_BYTES:
        return [text]
    halves = textwrap.wrap(text, _CHUNK_BYTES * len(text) // len(text.encode()) // 2)
    return [" ".join(pair) for pair in pairwise(halves)]


def make_snippet(text: str, weights: Mapping[str, float], limit: int) -> str:
    """Returns the `limit` characters that hold the weightiest terms. Of equal passages, the earliest is taken."""
    text = one_line(text)
    if len(text) <= limit:
        return text
    words = [(word.span(), weights.keys() & _list_word_terms(word[0])) for word in _WORD.finditer(text)]
    matches = [(span, terms) for span, terms in words if terms]

    def weigh_window(first: int) -> float:
        end = matches[first][0][0] + limit * 3 // 4
        near = [terms for span, terms in matches[first : first + limit // 2] if span[1] <= end]
        return sum(weights[term] for term in sorted(set[str]().union(*near)))

    best = matches[max(range(len(matches)), key=weigh_window)][0][0] if matches else 0
    start = next(span[0] for span, _ in words if span[0] >= min(best - limit // 5, len(text) - limit + 1, best))
    return shorten(("…" if start else "") + text[start:], limit)


@functools.lru_cache(maxsize=2048)
def _list_word_terms(word: str) -> tuple[str, ...]:
    """Returns one word's terms. They are cached, since most words are common and a search reads hundreds."""
    return tuple(record_terms(word))
