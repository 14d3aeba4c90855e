"""Reads the YAML at the top of a note, which in a template has placeholders where values will be."""

import re
from typing import Any

import yaml

from village.tools.library.quoting import Quoting, StoredText

_MAX_CHARS = 20_000
# Obsidian's {{date}}, and the Templater plug-in's <% code %>.
_PLACEHOLDER = re.compile(r"\{\{[^\r\n]{0,500}?}}+|<%(?s:.{0,5000}?)%>")
# In a placeholder, each character that means something to YAML gets a stand-in from Unicode's private use area.
_SYNTAX = "{}[]:,#&*!|>'\"%@`?\t\r\n"
_HIDE = {ord(character): 0x10FF00 + ord(character) for character in _SYNTAX}
_REVEAL = {hidden: shown for shown, hidden in _HIDE.items()}
_ESCAPE = re.compile(r"(\\.|'')")
_OWN_LINE = re.compile(f"(?<![^\r\n])(?:<{'%'.translate(_HIDE)}|{'{{'.translate(_HIDE)})(?![^\r\n]*:)")
_UNQUOTED_LINK = re.compile(r"\[\[[^\[\]\r\n]+]]")
_QUOTING: dict[str | None, Quoting] = {'"': "double", "'": "single", "|": "none", ">": "folded", None: "plain"}


class _Loader(yaml.BaseLoader):
    """A YAML loader that leaves every value as the text that was typed, and refuses aliases."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="a value that starts with * needs quotes")  # aliases can multiply
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> Any:
        return str(super().construct_scalar(node)).translate(_REVEAL)


def read_properties(source: str) -> tuple[dict[str, Any], str | None]:
    """Returns a note's properties, and a sentence that says why if they could not be read."""
    try:
        if len(source) > _MAX_CHARS:
            problem = f"it has more than {_MAX_CHARS:,} characters"
        else:
            properties = (source and yaml.load(_hide_placeholders(source), _Loader)) or {}
            if not isinstance(properties, dict):
                problem = "it is no list of `name: value`"
            elif source.count("[") + source.count("{") < 100 or _measure_depth(properties) < 20:
                return properties, None
            else:
                problem = "it is nested too deeply"
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"{f'line {mark.line + 2}: ' if mark else ''}{getattr(error, 'problem', 'it is not YAML')}"
    return {}, f"Its front matter is skipped, and the rest is read ({problem}). Correct the YAML."


def list_texts(source: str, start: int) -> list[StoredText]:
    """Lists the names and values in front matter that begins at `start` in its file.

    If it is not YAML as a whole, each line is tried by itself, so that one mistake hides no link.
    """
    if (tokens := _scan(source)) is None:
        lines = list(re.finditer(r"[^\r\n]+", source))
        if len(lines) == 1:
            return [StoredText(start, source)]
        return [text for line in lines for text in list_texts(line[0], start + line.start())]
    texts = []
    end = 0
    for token in tokens:
        first = token.start_mark.index
        if first < end:
            continue
        if isinstance(token, yaml.ScalarToken):
            quotes = int(token.style in ('"', "'"))
            inside = source[first + quotes : token.end_mark.index - quotes]
            texts.append(StoredText(start + first + quotes, inside, _QUOTING[token.style]))
        elif isinstance(token, yaml.FlowSequenceStartToken) and (link := _UNQUOTED_LINK.match(source, first)):
            texts.append(StoredText(start + first, link[0], "brackets"))
            end = link.end()
    return texts


def _scan(source: str) -> list[Any] | None:
    """Splits YAML into its tokens, or returns None if it is not YAML or would take too long."""
    if len(source) > _MAX_CHARS or "[" * 20 in source:
        return None
    try:
        return list(yaml.scan(_hide_placeholders(source), yaml.BaseLoader))
    except (yaml.YAMLError, ValueError, OverflowError):
        return None


def _hide_placeholders(source: str) -> str:
    """Makes each placeholder plain text to YAML, or a comment if it stands in place of a property.

    The result is as long as the source, so that positions hold for both.
    """

    def hide(placeholder: re.Match[str]) -> str:
        pieces = _ESCAPE.split(placeholder[0])
        pieces[::2] = [piece.translate(_HIDE) for piece in pieces[::2]]
        return "".join(pieces)

    return _OWN_LINE.sub("# ", _PLACEHOLDER.sub(hide, source))


def _measure_depth(value: Any) -> int:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_measure_depth, inside), default=0)
