"""Finds the part of a note that a link names after its `#`: a heading, a heading below others, or a block."""

import re
from collections.abc import Callable

from markdown_it.token import Token

from village.core.errors import NotFound
from village.tools.library.folder import fold_name, format_path
from village.tools.library.markdown import MAX_HEADING_CHARS, NEWLINE, Note, Section

_FIRST_CHOICES = 10
_BLOCK_ID = re.compile(r"(?<![^\s\]])\^([A-Za-z0-9-]+)[ \t]*$")
# A link leaves out a heading's punctuation. The strictest way that finds one counts, so that C++ is not taken for C.
_COMPARISONS: tuple[Callable[[str], object], ...] = (
    lambda heading: fold_name(" ".join(heading.split())[:MAX_HEADING_CHARS]),
    lambda heading: re.sub(r"[!-/:-@\[-`{-~]", " ", fold_name(heading)).split(),
    lambda heading: "".join(filter(str.isalnum, fold_name(heading))),
)


def extract_part(note: Note, anchor: str) -> str:
    """Returns the block that has this `^id`, or each section that has this heading, with its subsections."""
    sections = _find_sections(note.sections, anchor, _COMPARISONS[:1])
    if not sections and anchor.rpartition("#")[2].startswith("^"):
        return _extract_block(note, anchor.rpartition("^")[2])
    sections = sections or _find_nested(note.sections, anchor) or _find_sections(note.sections, anchor, _COMPARISONS)
    if not sections:
        raise _build_error("heading", [section.heading for section in note.sections if section.heading])
    return "".join(section.text for section in sections)


def _find_nested(sections: list[Section], anchor: str) -> list[Section]:
    """Finds the sections for `Heading#Subheading`, where each heading is looked for below the one before it."""
    *parents, last = [heading for heading in anchor.split("#") if heading.strip()] or [anchor]
    for parent in parents:
        sections = _find_sections(sections, parent, _COMPARISONS, only_below=True)
    return _find_sections(sections, last, _COMPARISONS)


def _find_sections(
    sections: list[Section], heading: str, comparisons: tuple[Callable[[str], object], ...], *, only_below: bool = False
) -> list[Section]:
    """Returns the sections that have this heading, and those below them."""
    for simplify in comparisons:
        wanted = simplify(heading)
        found = []
        level = None
        for section in sections:
            if level is not None and section.level > level:
                found.append(section)
            elif wanted and section.heading and simplify(section.heading) == wanted:
                level = section.level
                found += [] if only_below else [section]
            else:
                level = None
        if found:
            return found
    return []


def _extract_block(note: Note, block_id: str) -> str:
    """Returns the paragraph, list item, quotation or other block that is marked with this id."""
    lines = NEWLINE.split(note.raw[note.body_start :])
    blocks = [block for block in note.blocks if block.map and block.type != "inline"]
    ids = []
    for number, line in enumerate(lines):
        if not (mark := _BLOCK_ID.search(line)):
            continue
        if mark[1].lower() == block_id.strip().lower() and (block := _find_block(blocks, number, lines)):
            start, end = _get_lines(block)
            return "\n".join(lines[start:end]).rstrip() + "\n"
        ids.append(f"^{mark[1]}")
    raise _build_error("block", [other for other in ids if other != f"^{block_id}"])


def _find_block(blocks: list[Token], line: int, lines: list[str]) -> Token | None:
    """Finds the block that an id on this line marks. An id that stands alone marks the block before it."""
    around = [block for block in blocks if line in range(*_get_lines(block))]
    if not around or around[-1].type in ("fence", "code_block"):
        return None
    innermost = around[-1]
    if len(around) == 1 and _get_lines(innermost)[0] == line and _BLOCK_ID.match(lines[line].strip()):
        earlier = [block for block in blocks if not block.level and _get_lines(block)[0] < line]
        return earlier[-1] if earlier else innermost
    containers = [block for block in around if block.type in ("list_item_open", "blockquote_open")]
    return containers[-1] if containers else innermost


def _get_lines(block: Token) -> tuple[int, int]:
    """Returns a block's first line, and the line after its last."""
    start, end = block.map or (0, 0)
    return start, end


def _build_error(kind: str, choices: list[str]) -> NotFound:
    listed = format_path(", ".join(choices[:_FIRST_CHOICES]))
    return NotFound(f"It has no such {kind}. Read it whole{listed and f', or choose among: {listed}'}.")
