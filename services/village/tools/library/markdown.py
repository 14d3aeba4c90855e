"""Splits a note into its front matter, its sections and its tags."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from village.tools.library.front_matter import read_properties

BOM = "\ufeff"
NEWLINE = re.compile(r"\r\n|\r|\n")
_FRONT_MATTER = re.compile(r"\ufeff?---[ \t]*(?:\r\n|\r|\n)(.*?)(?<=[\r\n])---[ \t]*(?:\r\n|\r|\n|\Z)", re.DOTALL)
MAX_HEADING_CHARS = 200
CODE_SPAN = re.compile(r"(?<!`)(`{1,4})(?!`)[^\r\n]{1,1000}?(?<!`)\1(?!`)")
# Any script's letters and marks, emoji, and - _ /
_TAG = re.compile(r"(?<!\S)#([^\s!-,.:-@\[-^`{-~\u2010-\u206f\u3001\u3002]{1,100})")
_BLOCKS = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).disable(["inline", "text_join"])


def normalise_text(raw: str) -> str:
    """Removes a text's BOM, and makes all its line ends newlines."""
    return NEWLINE.sub("\n", raw.removeprefix(BOM))


@dataclass(frozen=True)
class Section:
    """A heading with the text that follows it, up to the next heading of any level."""

    heading: str | None
    level: int
    text: str


class Note:
    """A Markdown note, parsed as needed. `raw` is the file as it is, with any BOM and its own line ends."""

    def __init__(self, raw: str) -> None:
        self.raw = raw
        front = _FRONT_MATTER.match(raw)
        self.front_source = front[1] if front else ""
        self.front_start = front.start(1) if front else 0
        self.body_start = front.end() if front else len(raw) - len(raw.removeprefix(BOM))

    @cached_property
    def front_matter(self) -> tuple[dict[str, Any], str | None]:
        """The note's properties, and a sentence that says why if they could not be read."""
        return read_properties(self.front_source)

    @cached_property
    def sections(self) -> list[Section]:
        """The note's sections, of which the first is what stands before any heading."""
        headings = [
            (token, name) for token, name in pairwise(self.blocks) if token.type == "heading_open" and not token.level
        ]
        starts = [
            self.body_start,
            *(self._line_starts[token.map[0]] for token, _ in headings if token.map),
            len(self.raw),
        ]
        heads = [
            (None, 0),
            *((" ".join(name.content.split())[:MAX_HEADING_CHARS], int(token.tag[1])) for token, name in headings),
        ]
        texts = (normalise_text(self.raw[start:end]) for start, end in pairwise(starts))
        return [Section(heading, level, text) for (heading, level), text in zip(heads, texts, strict=True)]

    @cached_property
    def outside_blocks(self) -> str:
        """The note with its code blocks blanked out. It is as long as `raw`, so that positions hold for both."""
        pieces = list[str]()
        end = 0
        for block in self.blocks:
            if block.type in ("fence", "code_block") and block.map:
                start, stop = (self._line_starts[min(line, len(self._line_starts) - 1)] for line in block.map)
                pieces += [self.raw[end:start], "\n" * (stop - start)]
                end = stop
        return "".join([*pieces, self.raw[end:]])

    def list_facets(self) -> Iterator[tuple[str, str]]:
        """Yields each property with each of its values.

        A tag in the text counts too, and a nested tag also counts as each of its parents.
        """
        prose = CODE_SPAN.sub(" ", self.outside_blocks[self.body_start :])
        tags = [tag for tag in _TAG.findall(prose) if not tag.isdigit()]
        for name, value in self.front_matter[0].items():
            values = [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
            if name.casefold() in ("tags", "tag"):
                tags += [tag.lstrip("#") for item in values for tag in re.findall(r"[^\s,]+", item)]
            else:
                yield from ((name, item) for item in values)
        for tag in tags:
            yield from (("tags", parent) for parent in accumulate(tag.split("/")[:10], "{}/{}".format))

    @cached_property
    def blocks(self) -> list[Token]:
        """The tokens of the blocks below the front matter, whose lines are counted from there."""
        return _BLOCKS.parse(self.raw[self.body_start :])

    @cached_property
    def _line_starts(self) -> list[int]:
        """The position at which each line of the body starts."""
        return [
            self.body_start,
            *(newline.end() for newline in NEWLINE.finditer(self.raw, self.body_start)),
            len(self.raw),
        ]
