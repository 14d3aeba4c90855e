"""Reads from the Library. Reads come from the files themselves, so they never wait for the index."""

import json
import re
import stat
from urllib.parse import unquote

from pydantic import JsonValue

from village.core.errors import NotFound, Refused
from village.runtime.database import Database
from village.text.plain import encodable, to_json
from village.tools.library import anchors, contents, index
from village.tools.library.folder import LibraryFolders, fold_name, format_path, is_usable
from village.tools.library.markdown import Note, normalise_text
from village.tools.library.resolver import select_named, to_link_name
from village.tools.schemas.library import DOCUMENTS, Entries, ListLibrary, NoteText, Picture, ReadNote, ShowPicture

_WIKILINK = re.compile(r"!?\[\[(.*?)(?:\\?\|.*)?]]")
_MARKDOWN_LINK = re.compile(r"""!?\[.*]\(<?(.*?)>?(?: +"[^"]*")?\)""")


class LibraryReader:
    """Finds, reads and lists the Library's files."""

    def __init__(self, folders: LibraryFolders, database: Database) -> None:
        self._folders = folders
        self._database = database

    def list_named(self, name: str) -> list[str]:
        """Lists the files that have this name. If the index has none, the notes are looked through, as it may lag."""
        indexed = self._database.read_at_once(lambda db: index.list_named(db, name))
        if paths := [path for path in indexed if self._folders.get_folder(path).is_file(path)]:
            return paths
        notes = self._folders.notes
        paths = [start + other for start, names in notes.walk_names() for other in select_named(names, name)]
        return [path for path in paths if is_usable(path) and notes.read_status(path)]

    def find(self, typed: str, *, by_name: bool = True) -> str:
        """Finds a file by its path, with or without `.md`, or by a name or a path's end that only one file has."""
        paths = []
        for candidate in (typed, f"{typed.strip()}.md"):
            path = self._folders.locate(candidate)
            if self._folders.get_folder(path).is_file(path):
                return path
            paths.append(path)
        endings = tuple(fold_name(f"/{path}") for path in paths)
        namesakes = sorted(
            path for path in self.list_named(to_link_name(paths[0])) if fold_name(path).endswith(endings)
        )
        if by_name and len(namesakes) == 1:
            return self._folders.locate(namesakes[0])
        remedy = (
            f"Give the whole path: {format_path(', '.join(namesakes))}"
            if namesakes
            else "Search the Library, or list it"
        )
        raise NotFound(f"There is no file {format_path(typed)}. {remedy}.")

    async def read(self, request: ReadNote) -> NoteText:
        path, part = self.split_link(request.path)
        result = NoteText(path=path, version=None, properties={}, text="", next_start=None)
        match contents.detect_form(path):
            case "pdf":
                result.page = _parse_page(part)
                ((text, result.pages),) = await contents.render(self._folders, path, "text", result.page)
            case "markdown":
                text = contents.read_raw(self._folders, path)
                note = Note(text)
                result.version = contents.compute_version(text)
                result.properties = _make_storable(note.front_matter[0])
                text = anchors.extract_part(note, part) if part else text
            case "picture":
                raise Refused(f"{format_path(path)} is a picture, and has no text to read.")
            case "text" | "canvas" | "base":
                text = contents.read_raw(self._folders, path)
            case _:
                raise Refused(
                    f"{format_path(path)} is no kind of file that the Library reads. Save it as .txt, .md or .pdf."
                )
        text = normalise_text(text)
        end = request.start + request.limit
        if request.start >= max(len(text), 1):
            raise Refused(f"It has only {len(text)} characters. Start at 0.")
        result.text = text[request.start : end]
        result.next_start = end if end < len(text) else None
        return result

    async def render_picture(self, request: ShowPicture) -> Picture:
        path, part = self.split_link(request.path)
        form = contents.detect_form(path)
        if form not in ("pdf", "picture"):
            raise Refused(f"{format_path(path)} is neither a PDF nor a picture. Read it instead.")
        page = _parse_page(part) if form == "pdf" else None
        return Picture(
            path=path, page=page, jpeg=(await contents.render(self._folders, path, request.pixels, page))[0].content
        )

    def list_entries(self, request: ListLibrary) -> Entries:
        folder = self._folders.locate_folder(request.folder)
        paths = {
            encodable(path) + ("/" if stat.S_ISDIR(status.st_mode) else "")
            for path, status in self._folders.get_folder(folder).list_entries(folder)
            if stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)
        }
        if self._folders.documents and not folder:
            paths.add(DOCUMENTS)
        remaining = sorted(path for path in paths if path > request.after)
        return Entries(items=remaining[: request.limit], more=max(len(remaining) - request.limit, 0))

    def split_link(self, typed: str) -> tuple[str, str]:
        """Returns the file's path, and what follows its `#`. A file's own name may have a `#` too."""
        typed = typed.strip()
        if link := _WIKILINK.fullmatch(typed):
            typed = link[1].strip().removeprefix("/")
        elif link := _MARKDOWN_LINK.fullmatch(typed):
            typed = unquote(link[1]).strip().removeprefix("/")
        if not typed.partition("#")[0]:
            raise Refused("Put the note's name before the #, as in Garden#Soil.")
        cuts = [*(mark.start() for mark in re.finditer("#", typed)), len(typed)][:5]
        errors = []
        for cut in cuts:
            try:
                return self.find(typed[:cut]), typed[cut + 1 :].strip()
            except NotFound as error:
                errors.append(error)
        raise errors[0]


def _make_storable(properties: dict[str, object]) -> dict[str, JsonValue]:
    """Makes properties safe to encode, since YAML can spell half of a surrogate pair."""
    storable: dict[str, JsonValue] = json.loads(encodable(to_json(properties)))
    return storable


def _parse_page(part: str) -> int:
    """Reads a PDF's page from what follows the `#`, where Obsidian also puts a height or a selection."""
    options = [option for option in part.split("&") if not re.match("(height|selection|annotation|offset)=", option)]
    if not (number := re.fullmatch(r"(?:page=)?([0-9]{1,6})", "".join(options[:1]) or "1")):
        raise Refused("Name a PDF's page as in book.pdf#page=3.")
    return int(number[1])
