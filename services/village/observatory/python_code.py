"""Tells the strings and comments of a Python program from its code."""

import ast
import io
import tokenize
import warnings
from bisect import bisect_left
from itertools import accumulate

Span = tuple[int, int]
"""The start and the end of a part of a text."""
_LONGEST_PROGRAM_CHARS = 100_000
_CODE_TOKENS = (tokenize.NAME, tokenize.NUMBER, tokenize.OP)


def find_literals(text: str) -> list[Span] | None:
    """Returns the spans of a Python program's strings and comments in their order, or None for any other text."""
    if len(text) > _LONGEST_PROGRAM_CHARS or not _is_program(text):
        return None
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    return [
        (line_starts[token.start[0] - 1] + token.start[1], line_starts[token.end[0] - 1] + token.end[1])
        for token in tokenize.generate_tokens(io.StringIO(text).readline)
        if token.type not in _CODE_TOKENS and token.string.strip()
    ]


def overlaps(span: Span, others: list[Span]) -> bool:
    """Returns whether a span shares a character with one of some others, which are in order and apart."""
    starting_earlier = bisect_left(others, span[1], key=lambda other: other[0])
    return starting_earlier > 0 and others[starting_earlier - 1][1] > span[0]


def _is_program(text: str) -> bool:
    """Returns whether a text is a Python program. Settings such as `host = nas.local` parse too, but are none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return any(map(_is_only_in_programs, ast.walk(tree)))


def _is_only_in_programs(node: ast.AST) -> bool:
    is_print = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "print"
    return is_print or isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)
