"""Extracts from a file what the index keeps of it."""

import asyncio
import posixpath
import re
from dataclasses import dataclass, field
from itertools import accumulate

from village.core.errors import Refused
from village.text.plain import encodable
from village.text.terms import record_terms
from village.tools.library import canvas, contents, links
from village.tools.library.folder import LibraryFolders, fold_name
from village.tools.library.markdown import Note, normalise_text
from village.tools.library.resolver import to_link_name
from village.tools.schemas.library import DOCUMENTS, Medium

ANY_VALUE = "*"
_PIECE = re.compile(r".{1,1500}\Z|.{500,1500}\n|.{500,1500}\s|.{1,1500}", re.DOTALL)


@dataclass(frozen=True)
class Passage:
    """A piece of a file that a search can find, with its terms joined by spaces."""

    heading: str | None
    page: int | None
    terms: str
    text: str


@dataclass
class Extract:
    """All that the index keeps of one file. `stamp` holds the size and times by which a change is noticed."""

    path: str
    stamp: str
    digest: str = ""
    is_same: bool = False
    """Whether only its stamp has changed, and not its content."""
    problem: str | None = None
    passages: list[Passage] = field(default_factory=list)
    properties: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)

    @property
    def labels(self) -> list[str]:
        """The labels by which a search can be narrowed to this file: its medium, folders and properties."""
        folders = accumulate(self.path.split("/")[:-1], posixpath.join)
        return [f"medium:{detect_medium(self.path)}", *map(make_folder_label, folders), *sorted(self.properties)]

    def add(self, text: str, heading: str | None = None, page: int | None = None, keywords: str = "") -> None:
        """Splits a text into passages. Each is also found by its file's name and its heading, which count twice."""
        context_terms = record_terms(f"{contents.get_stem(self.path)} {heading or ''}") * 2 + record_terms(keywords)
        for piece in _PIECE.findall(text.strip()) or [""]:
            self.passages.append(Passage(heading, page, " ".join(context_terms + record_terms(piece)), piece))


def detect_medium(path: str) -> Medium:
    return "picture" if contents.detect_form(path) == "picture" else "note" if is_note(path) else "document"


def is_note(path: str) -> bool:
    return contents.detect_form(path) == "markdown" and not path.startswith(DOCUMENTS)


def make_folder_label(folder: str) -> str:
    return f"in:{fold_name(folder).strip('/')}"


def make_property_label(name: str, value: str) -> str:
    name = fold_name(encodable(name)).strip()[:200]
    value = fold_name(encodable(value)).strip()[:200]
    return f"has:tags={value.lstrip('#')}" if name in ("tag", "tags") else f"has:{name}={value}"


def extract_text(folders: LibraryFolders, path: str, stamp: str, known_digest: str | None) -> Extract:
    """Extracts a file that needs no decoder. If it cannot be read, the extract says why.

    Of a file in no form that the Library reads, only the name is kept, so that links can lead to it.
    """
    extract = Extract(path, stamp)
    form = contents.detect_form(path)
    if not form:
        return extract
    try:
        raw = contents.read_raw(folders, path)
    except Refused as error:
        extract.problem = str(error)
        return extract
    extract.digest = contents.compute_version(raw)
    extract.is_same = extract.digest == known_digest
    if extract.is_same:
        return extract
    if form == "markdown":
        _add_note(extract, Note(raw))
    elif form == "text":
        extract.add(normalise_text(raw))
    else:
        _add_links(extract, links.find_links(path, raw))
        extract.add(encodable(canvas.read_words(raw)) if form == "canvas" else "")
    return extract


async def extract_binary(folders: LibraryFolders, path: str, stamp: str, known_digest: str | None) -> Extract:
    """Extracts a PDF or a picture. If it cannot be read, the extract says why."""
    extract = Extract(path, stamp)
    try:
        extract.digest = await asyncio.to_thread(contents.compute_digest, folders, path)
        extract.is_same = extract.digest == known_digest
        if contents.detect_form(path) == "picture":
            extract.add("")
        elif not extract.is_same:
            for number, page in enumerate(await contents.render(folders, path, "text"), 1):
                await asyncio.to_thread(extract.add, normalise_text(page.content), page=number)
    except contents.DecoderStopped as error:
        return Extract(path, stamp="", problem=str(error))  # so the next run tries again
    except Refused as error:
        extract.problem = str(error)
    return extract


def _add_note(extract: Extract, note: Note) -> None:
    """Adds a note's properties, links and sections. Its first section is also found by the properties' values."""
    facets = list(note.list_facets())
    extract.problem = note.front_matter[1]
    extract.properties = {make_property_label(name, match) for name, value in facets for match in (value, ANY_VALUE)}
    _add_links(extract, links.find_in_note(note))
    keywords = encodable(" ".join(dict.fromkeys(value for _, value in facets)))
    for section in [section for section in note.sections if section.text.strip()] or note.sections[:1]:
        extract.add(section.text, section.heading, keywords="" if extract.passages else keywords)


def _add_links(extract: Extract, found: list[links.Link]) -> None:
    extract.links = {to_link_name(link.target) for link in found}
