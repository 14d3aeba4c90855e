"""Reads and writes files below one root.

Every step to a file is opened without following links, so that none can be swapped in meanwhile.
"""

import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path, PurePosixPath

from village.core.errors import Conflict, Forbidden, NotFound, Refused
from village.core.trees import FOLDER_FLAGS
from village.text.plain import encodable, one_line, shorten
from village.tools.schemas.library import DOCUMENTS

_DRAFT = ".village-draft"
_BARRED_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_MAX_DEPTH = 40


def format_path(path: str) -> str:
    """Makes a path safe and short enough to quote in a message."""
    return shorten(one_line(encodable(path)), 200)


def is_usable(path: str) -> bool:
    """Tells whether a path on disk is one that a caller could type."""
    return not _BARRED_CHARACTERS.search(path) and "\\" not in path


def fold_name(text: str) -> str:
    """Normalises a name so that it can be compared.

    macOS writes an accent as two characters, and Obsidian takes no notice of capitals or hard spaces.
    """
    return unicodedata.normalize("NFC", text).casefold().replace("\xa0", " ")


@dataclass(frozen=True)
class ConfinedFolder:
    """One folder of the Library, which no path can lead out of."""

    root: Path
    prefix: str = ""
    """The text with which each of its paths begins."""

    def locate(self, typed: str) -> str:
        """Returns a typed path as it is on disk, or would be. Links that stay inside are resolved."""
        parts = PurePosixPath(typed.removeprefix(self.prefix)).parts
        if typed.startswith("/") or ".." in parts:
            raise Forbidden("That path leaves the Library. Give one from its top, such as Ideas/Garden.md.")
        if _BARRED_CHARACTERS.search(typed) or len(parts) > _MAX_DEPTH:
            raise Refused(f"A path has no control characters, and at most {_MAX_DEPTH} parts.")
        place = root = Path(os.path.realpath(self.root))
        with self._translating_errors(typed):
            for part in parts:
                place = Path(os.path.realpath(place / _match_spelling(place, part)))
                if not place.is_relative_to(root):
                    raise Forbidden(
                        f"{format_path(typed)} has a link that leaves the Library. Copy the file into it instead."
                    )
        if any(part.startswith(".") for part in place.relative_to(root).parts):
            raise Forbidden("Names that start with a dot are hidden from the Library. Choose another.")
        return self.prefix + "/".join(place.relative_to(root).parts)

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.root / path.removeprefix(self.prefix))

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self.root / path.removeprefix(self.prefix))  # noqa: PTH113 - never raises

    def read_status(self, path: str) -> os.stat_result | None:
        """Returns the status of a plain file that no link leads to, and None for anything else."""
        with suppress(Refused), self._opening_parent(path) as (folder, name):
            status = os.lstat(name, dir_fd=folder)
            return status if stat.S_ISREG(status.st_mode) else None
        return None

    @contextmanager
    def open(self, path: str) -> Iterator[BufferedReader]:
        with self._opening_parent(path) as (folder, name):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.close(descriptor)
                raise Refused(f"{format_path(path)} is not a plain file. If it is a folder, list it.")
            with os.fdopen(descriptor, "rb") as file:
                yield file

    def put(self, path: str, content: bytes) -> None:
        """Writes a whole file or nothing. A file that was there keeps its permissions."""
        with self._opening_parent(path, make=True) as (folder, name):
            with suppress(FileNotFoundError):
                os.unlink(_DRAFT, dir_fd=folder)
            try:
                with os.fdopen(
                    os.open(_DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb"
                ) as file:
                    with suppress(FileNotFoundError):
                        os.fchmod(file.fileno(), os.lstat(name, dir_fd=folder).st_mode & 0o777)
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                os.rename(_DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(_DRAFT, dir_fd=folder)
            os.fsync(folder)

    def rename(self, path: str, to: str) -> None:
        if self.exists(to):
            raise Conflict(f"{format_path(to)} is there already. Choose another name.")
        with (
            self._opening_parent(path) as (folder, name),
            self._opening_parent(to, make=True) as (new_folder, new_name),
        ):
            os.rename(name, new_name, src_dir_fd=folder, dst_dir_fd=new_folder)
            os.fsync(new_folder)

    def list_entries(self, folder: str) -> list[tuple[str, os.stat_result]]:
        """Lists the path and status of each entry that is not hidden. Links are not followed."""
        start = folder.rstrip("/") + "/" if folder else ""
        visible = []
        with self._opening_parent(start + "_") as (descriptor, _), os.scandir(descriptor) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if not entry.name.startswith("."):
                        visible.append((start + entry.name, entry.stat(follow_symlinks=False)))
        return visible

    def walk(self) -> tuple[dict[str, os.stat_result], dict[str, str]]:
        """Returns the status of each plain file, and what is wrong with the rest.

        A link that stays inside adds nothing.
        """
        files = {}
        problems = {}
        waiting = self.list_entries(self.prefix)
        while waiting:
            path, status = waiting.pop()
            try:
                if not is_usable(path):
                    raise Refused("Its name is not UTF-8, or has a backslash or a control character. Rename it.")
                if stat.S_ISLNK(status.st_mode) or path.count("/") >= _MAX_DEPTH:
                    self.locate(path)
                elif stat.S_ISDIR(status.st_mode):
                    waiting += self.list_entries(path)
                elif stat.S_ISREG(status.st_mode):
                    files[path] = status
            except Refused as error:
                problems[format_path(path)] = str(error)
        return files, problems

    def walk_names(self) -> Iterator[tuple[str, list[str]]]:
        """Yields how the paths in each folder start, and its files' names. It reads no status, so it is quick."""
        for place, folders, names in os.walk(self.root):
            parts = Path(place).relative_to(self.root).parts
            if not self.prefix and parts == (DOCUMENTS.rstrip("/"),):
                folders.clear()
                continue
            is_too_deep = len(parts) >= _MAX_DEPTH
            folders[:] = [] if is_too_deep else [name for name in folders if is_usable(name) and name[0] != "."]
            yield self.prefix + "".join(f"{part}/" for part in parts), [name for name in names if name[0] != "."]

    @contextmanager
    def _opening_parent(self, path: str, *, make: bool = False) -> Iterator[tuple[int, str]]:
        """Opens the folder that holds a path, and yields its descriptor and the path's last part."""
        *folders, name = path.removeprefix(self.prefix).split("/")
        try:
            descriptor = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            setting = "VILLAGE_LIBRARY_DOCUMENTS" if self.prefix else "VILLAGE_LIBRARY_DIR"
            raise NotFound(f"The Library's folder cannot be opened: {error.strerror}. Check {setting}.") from None
        try:
            with self._translating_errors(path):
                for folder in folders:
                    if make:
                        with suppress(FileExistsError):
                            os.mkdir(folder, dir_fd=descriptor)
                    outer = descriptor
                    descriptor = os.open(folder, FOLDER_FLAGS, dir_fd=descriptor)
                    os.close(outer)
                yield descriptor, name
        finally:
            os.close(descriptor)

    @contextmanager
    def _translating_errors(self, path: str) -> Iterator[None]:
        """Turns the system's errors into refusals that name the path."""
        try:
            yield
        except FileNotFoundError:
            raise NotFound(f"There is no {format_path(path)}. Search the Library, or list it.") from None
        except OSError as error:
            raise Refused(
                f"{format_path(path)}: {error.strerror}. Check the path, its permissions and its disk."
            ) from None


def _match_spelling(folder: Path, name: str) -> str:
    """Returns a name as this folder spells it, which may be with other capitals or another Unicode form."""
    if os.path.lexists(folder / name) or not folder.is_dir():
        return name
    folded_name = fold_name(name)
    return min((other for other in os.listdir(folder) if fold_name(other) == folded_name), default=name)  # noqa: PTH208


@dataclass(frozen=True)
class LibraryFolders:
    """The Library's folder of notes and, if it has one, its folder of documents."""

    notes: ConfinedFolder
    documents: ConfinedFolder | None
    max_file_bytes: int

    @property
    def all(self) -> list[ConfinedFolder]:
        return [self.notes, self.documents] if self.documents else [self.notes]

    def get_folder(self, path: str) -> ConfinedFolder:
        """Returns the folder to which a path belongs."""
        return self.documents if self.documents and f"{path}/".startswith(DOCUMENTS) else self.notes

    def locate_folder(self, typed: str) -> str:
        return self.locate("" if typed.strip() == "/" else typed)

    def locate(self, typed: str) -> str:
        """Returns a typed path as it is on disk, or would be, in whichever folder it belongs to."""
        typed = typed.strip().replace("\\", "/").removeprefix("./")
        folder = self.get_folder(typed)
        path = folder.locate(DOCUMENTS if f"{typed}/" == folder.prefix else typed)
        if not folder.prefix and f"{path}/".startswith(DOCUMENTS):
            raise NotFound(f"{DOCUMENTS} is only for the folder that VILLAGE_LIBRARY_DOCUMENTS names.")
        return path
