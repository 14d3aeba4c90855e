"""Reads examples from JSON Lines, which is the format of a task's cases and of training data."""

import io
import json

from village.contracts.programs import Example
from village.text.plain import encodable

_FORM = '{"input": "14", "output": "XIV"}'


def parse_examples(text: str, most_chars: int | None = None) -> list[Example]:
    """Returns the examples, or raises ValueError with a sentence about the first faulty line.

    A number counts as the text that it is written as. `most_chars` bounds one input and its output together.
    """
    examples = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            example = _parse_line(line)
        except ValueError as problem:
            raise ValueError(f"Line {number} {problem}. Write each case on one line, as {_FORM}.") from None
        if most_chars and len(example.input) + len(example.output) > most_chars:
            raise ValueError(f"Line {number} has more than {most_chars} characters of input and output. Shorten it.")
        examples.append(example)
    return examples


def _parse_line(line: str) -> Example:
    try:
        pairs = json.loads(line, parse_int=str, parse_float=str, object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        raise ValueError("is not one whole JSON object") from None
    if not isinstance(pairs, tuple):
        raise ValueError("is not a JSON object")
    if sorted(name for name, _ in pairs) != ["input", "output"]:
        raise ValueError("must have the keys input and output, once each, and no other")
    for name, value in pairs:
        if not isinstance(value, str) or value != encodable(value):
            raise ValueError(f"has an {name} that is no text")
    return Example(**dict(pairs))
