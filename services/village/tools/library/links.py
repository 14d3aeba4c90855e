"""Finds the references that notes, canvases and bases make to other files."""

import html
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from urllib.parse import parse_qs, unquote

from markdown_it.common.utils import unescapeAll
from markdown_it.helpers import parseLinkDestination

from village.tools.library import canvas, front_matter
from village.tools.library.markdown import CODE_SPAN, Note
from village.tools.library.quoting import StoredText
from village.tools.library.resolver import LinkResolver

Syntax = Literal["wikilink", "markdown", "angled", "html", "path", "mention"]
"""How a reference is written.

"angled" is a Markdown link with its target in `<>`, and "path" is a canvas card's whole path.
A "mention" is a name in a query, a setting or the like. Only its program knows what it means, so it is never edited.
"""
_IN_NAME = r"[^\[\]|#\r\n\\]"
# A name may have square brackets in pairs. In a table, the bar before an alias has a backslash.
_WIKILINK = (
    rf"\[\[ *+(?!\[)(?P<wikilink>(?:{_IN_NAME}|\[{_IN_NAME}{{0,100}}+]){{0,500}}+)"
    r"(?:(?:#|\\?\|)(?:(?!\[\[)[^\r\n]){0,1000}?)?]]"
)
_MARKS = re.compile(
    rf"\\.|{CODE_SPAN.pattern}|{_WIKILINK}"
    r"|\[(?P<label>(?!\^)[^\[\]\r\n]{1,1000}+)]:[ \t]*+(?!\[)|(?P<open>\[)|(?P<close>](?:\([ \t\r\n]*+)?)"
    r"|<(?:a|img|audio|video|source|iframe|embed)\s(?:[^<>]{0,1000}?\s)?(?:src|href)=(?P<html>\"[^\"<>]*\"|'[^'<>]*')"
)
_TITLE = r"""(?:[ \t\r\n]++(?:"(?:[^"\\]|\\.){0,1000}+"|'(?:[^'\\]|\\.){0,1000}+'|\([^()]{0,1000}+\)))?"""
_END_OF_LINK = re.compile(rf"{_TITLE}[ \t\r\n]*+\)")
_END_OF_DEFINITION = re.compile(rf"{_TITLE}[ \t]*+(?![^\r\n])")
_START_OF_LINE = re.compile(r"(?:\A|[\r\n])[ \t>]*\Z")
_MAX_ADDRESS_CHARS = 2000
_OUTSIDE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")
_FRAGMENT = re.compile(r"(?<!&)#|#(?!\w{1,7};)")  # but not the # in an entity such as &#39;
_OBSIDIAN_URI = re.compile(r"obsidian://[\w-]+\?([^\s)>\"]+)")
_FILE_NAME = re.compile(r"[^\r\n]{1,500}\.[A-Za-z]\w{1,5}")
_QUOTED = [re.compile(r'(?<=")([^"\r\n]{1,500}+)"'), re.compile(r"(?<=')((?:[^'\r\n]|''){1,500}+)'")]
_QUERY_BLOCKS = ("base", "dataview", "query", "tasks", "ad-")


@dataclass(frozen=True)
class Link:
    """A reference to a file. Its `target`, with no heading or alias, is spelt from `start` to `end` of `within`."""

    target: str
    syntax: Syntax
    within: StoredText
    start: int = 0
    end: int = 0

    def resolve(self, resolver: LinkResolver, source: str) -> str | None:
        """Finds the file that this link means when it stands in the file `source`."""
        return resolver.find_exact(self.target) if self.syntax == "path" else resolver.resolve(self.target, source)


def find_links(path: str, raw: str) -> list[Link]:
    """Finds the references in a note, a canvas, a base or one of Obsidian's settings."""
    match posixpath.splitext(path)[1].lower():
        case ".md":
            return find_in_note(Note(raw))
        case ".canvas":
            return list(_find_in_canvas(raw))
    return list(_find_in_query(raw))


def find_in_note(note: Note) -> list[Link]:
    """Finds the references in a note's properties and in its text."""
    links = list[Link]()
    if re.search(r"\[\[|]\(|\.[A-Za-z]|://", note.front_source):  # most have none, and scanning YAML is slow
        for value in front_matter.list_texts(note.front_source, note.front_start):
            links += _find_in_markdown(value, value.text)
            if _FILE_NAME.fullmatch(value.text):
                links.append(Link(value.text, "mention", value))
    body = StoredText(note.body_start, note.raw[note.body_start :])
    return [*links, *_find_in_markdown(body, note.outside_blocks[note.body_start :]), *_find_in_query_blocks(note)]


def _find_in_canvas(raw: str) -> Iterator[Link]:
    for name, value in canvas.list_fields(raw):
        if name in ("file", "background"):
            yield Link(value.text, "path", value, 0, len(value.text))
        elif name == "text":
            card = Note(value.text)
            yield from _find_in_markdown(value, card.outside_blocks)
            yield from _find_in_query_blocks(card)
        elif name == "url":
            yield from _find_obsidian_uris(value)


def _find_in_markdown(within: StoredText, text: str) -> Iterator[Link]:
    """Finds the references in Markdown, from left to right. `text` is that of `within`, less its blocks of code."""
    open_brackets = 0
    position = 0
    while mark := _MARKS.search(text, position):
        position = mark.end()
        if target := (mark["wikilink"] or "").rstrip():
            yield Link(target, "wikilink", within, mark.start("wikilink"), mark.start("wikilink") + len(target))
        elif mark["html"]:
            yield from _read_address(within, "html", mark.start("html") + 1, mark.end("html") - 1)
        elif mark["label"] and _START_OF_LINE.search(text, max(mark.start() - 40, 0), mark.start()):
            yield from _read_destination(within, position, _END_OF_DEFINITION)
        elif mark["open"]:
            open_brackets += 1
        elif mark["close"] and open_brackets:
            open_brackets -= 1
            if "(" in mark["close"]:
                yield from _read_destination(within, position, _END_OF_LINK)
        elif mark[0].startswith(("`=", "`$=")):  # a query of the Dataview plug-in
            yield from _find_in_query(mark[0])
    yield from _find_obsidian_uris(StoredText(0, text))


def _read_destination(within: StoredText, start: int, ending: re.Pattern[str]) -> Iterator[Link]:
    """Yields the Markdown link whose destination begins at `start`, if `ending` follows it."""
    text = within.text
    destination = parseLinkDestination(text, start, min(start + _MAX_ADDRESS_CHARS, len(text)))
    if destination.ok and ending.match(text, destination.pos):
        if text[start] == "<":
            yield from _read_address(within, "angled", start + 1, destination.pos - 1)
        else:
            yield from _read_address(within, "markdown", start, destination.pos)


def _read_address(within: StoredText, syntax: Syntax, start: int, end: int) -> Iterator[Link]:
    """Yields the link for a percent-encoded address, unless it leads out of the vault or only to a heading."""
    address = _FRAGMENT.split(within.text[start:end])[0]
    if address and not _OUTSIDE.match(address):
        target = unquote(html.unescape(address) if syntax == "html" else unescapeAll(address))
        yield Link(target, syntax, within, start, start + len(address))


def _find_query_names(query: str) -> Iterator[str]:
    """Yields whatever may be a file's name in a query: each wikilink's target, and each text in quotes."""
    yield from (link["wikilink"].strip() for link in re.finditer(_WIKILINK, query))
    for pattern in _QUOTED:
        yield from (name.rstrip("\\") for name in pattern.findall(query))


def _find_in_query(query: str) -> Iterator[Link]:
    within = StoredText(0, query)
    names = dict.fromkeys(name.replace("''", "'") for name in _find_query_names(query))
    return (Link(name, "mention", within) for name in names if name)


def _find_in_query_blocks(note: Note) -> Iterator[Link]:
    for block in note.blocks:
        if block.type == "fence" and block.info.strip().startswith(_QUERY_BLOCKS):
            yield from _find_in_query(block.content)


def _find_obsidian_uris(within: StoredText) -> Iterator[Link]:
    """Finds the files that `obsidian://` addresses name. They are mentions, since they may mean another vault."""
    for query in _OBSIDIAN_URI.findall(within.text):
        for name in parse_qs(query.replace("+", "%2B")).get("file", []):
            yield Link(name.partition("#")[0], "mention", within)
