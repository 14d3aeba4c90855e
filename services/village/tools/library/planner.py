"""Works out what a write is to do to the files. Nothing is touched here."""

import posixpath
import re
from collections import defaultdict
from itertools import count, islice

from pydantic import BaseModel

from village.core.errors import Conflict, Forbidden, Refused, TooLarge
from village.runtime.database import Connection
from village.tools.library import contents, index
from village.tools.library.contents import compute_version
from village.tools.library.extraction import is_note
from village.tools.library.folder import LibraryFolders, format_path
from village.tools.library.markdown import BOM, NEWLINE, normalise_text
from village.tools.library.reader import LibraryReader
from village.tools.library.repointing import Move
from village.tools.library.resolver import LinkResolver, to_link_name
from village.tools.schemas.library import DOCUMENTS, AppendToNote, DeleteNote, EditNote, MoveNote, WriteNote

TRASH = ".trash"
# Obsidian cannot link to the last five, and Windows cannot store the others.
_BARRED = re.compile(r'[*"<>:?|#^\[\]]')
_SETTINGS_WITH_PATHS = [
    f".obsidian/{name}.json" for name in ("bookmarks", "daily-notes", "note-composer", "zk-prefixer")
]


class WriteStep(BaseModel):
    """One change to a file: a move, or a new text that is written only if the file still has `old_version`."""

    path: str
    to: str | None = None
    old_version: str | None = None
    text: str = ""


class WritePlan(BaseModel):
    """The steps of one write. The first is the write itself, and the others repoint links."""

    steps: list[WriteStep]
    version: str | None
    unread: list[str] = []
    """The notes that could not be read, and so may have links that were not repointed."""
    unmended: list[str] = []
    """The files with a reference that the move breaks, and that cannot be repointed."""


def build_conflict_error(path: str) -> Conflict:
    return Conflict(f"{format_path(path)} has changed since it was read. Read it again, and then repeat the change.")


class Planner:
    """Checks a request to write, and turns it into a plan."""

    def __init__(self, folders: LibraryFolders, reader: LibraryReader) -> None:
        self._folders = folders
        self._reader = reader

    def plan(self, db: Connection, request: WriteNote | EditNote | AppendToNote | MoveNote | DeleteNote) -> WritePlan:
        if not isinstance(request, MoveNote | DeleteNote):
            return self._plan_text(request)
        path = self._require_writable(self._reader.find(request.path, by_name=False))
        version = compute_version(self._read_checked(path, request.version) or "") if request.version else None
        if isinstance(request, DeleteNote):
            return WritePlan(steps=[self._plan_trash(path)], version=version)
        return self._plan_move(db, path, self._choose_destination(path, request.to), version)

    def _plan_text(self, request: WriteNote | EditNote | AppendToNote) -> WritePlan:
        """Plans a write that gives one note a new text."""
        typed = request.path
        means_existing = request.version or (isinstance(request, AppendToNote) and self._is_known_name(typed))
        path = self._find_note(typed) if means_existing or isinstance(request, EditNote) else self._choose_path(typed)
        raw = self._read_checked(path, request.version)
        if raw is not None and not request.version and not isinstance(request, AppendToNote):
            raise Conflict(f"{format_path(path)} is there already. Read it first: changing it needs its version.")
        before = raw or ""
        match request:
            case EditNote():
                text = _replace_once(before, request.old, request.new)
            case AppendToNote():
                gap = "" if not normalise_text(before) or normalise_text(before).endswith("\n") else "\n"
                text = before + _match_line_ends(gap + normalise_text(request.text).rstrip("\n") + "\n", before)
            case _ if raw is None:
                text = request.text
            case _:
                text = (BOM if before.startswith(BOM) else "") + _match_line_ends(request.text, before)
        if len(text.encode()) > contents.MAX_TEXT_BYTES:
            raise TooLarge(f"A note holds at most {contents.MAX_TEXT_BYTES // 2**20} MiB. Start another.")
        step = WriteStep(path=path, old_version=None if raw is None else compute_version(raw), text=text)
        return WritePlan(steps=[step], version=compute_version(text))

    def _is_known_name(self, typed: str) -> bool:
        """Tells whether this is a name with no folder that some file has."""
        return "/" not in typed and bool(self._reader.list_named(to_link_name(typed.strip())))

    def _read_checked(self, path: str, version: str) -> str | None:
        """Reads a note, or returns None if it is missing. If a version is given, the note must still have it."""
        raw = contents.read_raw(self._folders, path) if self._folders.notes.exists(path) else None
        if version and (raw is None or compute_version(raw) != version.strip()):
            raise build_conflict_error(path)
        return raw

    def _require_writable(self, path: str) -> str:
        if f"{path}/".startswith(DOCUMENTS):
            raise Forbidden("The documents can only be read. Write a note instead.")
        return path

    def _find_note(self, typed: str) -> str:
        path = self._require_writable(self._reader.find(typed))
        if not is_note(path):
            raise Refused(f"{format_path(path)} is no Markdown note, so it can only be read, moved or deleted.")
        return path

    def _choose_path(self, typed: str, suffix: str = ".md") -> str:
        """Returns the path that a file is to be written to, adding the suffix if that is missing."""
        typed = typed.strip()
        path = self._require_writable(
            self._folders.locate(typed if typed.lower().endswith(suffix.lower()) else typed + suffix)
        )
        if not path.lower().endswith(suffix.lower()):
            raise Refused(f"{format_path(typed)} is a link to another kind of file. Choose another name.")
        if not self._folders.notes.exists(path) and (
            _BARRED.search(path) or len(posixpath.basename(path).encode()) > 240
        ):
            raise Refused('A name has at most 240 bytes, and none of * " < > : ? | # ^ [ ]. Choose another.')
        return path

    def _plan_trash(self, path: str) -> WriteStep:
        """Plans a move to the first free name in the trash."""
        stem, suffix = posixpath.splitext(f"{TRASH}/{path}")
        places = (f"{stem} {number}{suffix}" if number > 1 else stem + suffix for number in count(1))
        return WriteStep(path=path, to=next(place for place in places if not self._folders.notes.exists(place)))

    def _choose_destination(self, old_path: str, typed: str) -> str:
        """Returns the path that a file is to be moved to."""
        typed = typed.strip().replace("\\", "/")
        if typed == "/" or (typed[0] != "/" and typed.endswith("/")):  # a folder, so the file keeps its name
            typed = typed.lstrip("/") + posixpath.basename(old_path)
        suffix = posixpath.splitext(old_path)[1]
        new_path = self._choose_path(typed, suffix)
        if new_path == old_path:  # only its capitals are to change
            new_path = posixpath.join(
                posixpath.dirname(old_path), posixpath.basename(typed).removesuffix(suffix) + suffix
            )
        if self._folders.notes.exists(new_path):
            raise Conflict(f"{format_path(new_path)} is there already. Choose another name.")
        return new_path

    def _plan_move(self, db: Connection, old_path: str, new_path: str, version: str | None) -> WritePlan:
        """Plans a move, and the edits that keep each link pointing where it did."""
        move = Move(old_path, new_path, self._build_resolver(db))
        plan = WritePlan(steps=[WriteStep(path=old_path, to=new_path)], version=version)
        linking = index.list_linking_to(db, to_link_name(old_path), to_link_name(new_path))
        sources = filter(contents.can_link, dict.fromkeys([old_path, *linking, *index.list_unreadable(db)]))
        for source in (*sources, *filter(self._folders.notes.exists, _SETTINGS_WITH_PATHS)):
            path = move.follow(source)
            read = contents.read_setting if source.startswith(contents.SETTINGS) else contents.read_raw
            try:
                raw = read(self._folders, source)
            except Refused:
                plan.unread.append(path)
                continue
            text, is_complete = move.repoint(source, raw)
            is_read_only = source.startswith(DOCUMENTS)
            if not is_complete or (is_read_only and text != raw):
                plan.unmended.append(path)
            if text != raw and not is_read_only:
                plan.steps.append(WriteStep(path=path, old_version=compute_version(raw), text=text))
                if source == old_path:
                    plan.version = compute_version(text)
        return plan

    def _build_resolver(self, db: Connection) -> LinkResolver:
        """Returns a resolver for the notes' folder as it is on disk, since the index may lack a new picture."""
        notes = self._folders.notes
        on_disk = defaultdict[str, list[str]](list)
        for start, names in notes.walk_names():
            for name in names:
                on_disk[to_link_name(name)].append(start + name)

        def list_named(name: str) -> list[str]:
            documents = [path for path in index.list_named(db, name) if path.startswith(DOCUMENTS)]
            return [*filter(notes.read_status, on_disk[name]), *documents]

        return LinkResolver(list_named)


def _match_line_ends(text: str, raw: str) -> str:
    """Gives a text the line ends that the file has."""
    first = NEWLINE.search(raw)
    return normalise_text(text).replace("\n", first[0] if first else "\n")


def _replace_once(raw: str, old: str, new: str) -> str:
    """Replaces the only occurrence of `old`, whichever line ends the file has."""
    pattern = "(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, normalise_text(old).split("\n")))
    matches = list(islice(re.finditer(pattern, raw), 2)) if normalise_text(old) else []
    if len(matches) != 1:
        remedy = "more than once. Take in more of its surroundings" if matches else "nowhere. Copy it exactly"
        raise Refused(f"That text occurs in the note {remedy}.")
    return raw[: matches[0].start()] + _match_line_ends(new, raw) + raw[matches[0].end() :]
