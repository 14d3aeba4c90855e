"""Copies files out of a home and into one.

Everything goes through descriptors and follows no link, since the resident's commands may change its home meanwhile.
"""

import errno
import io
import os
import posixpath
import re
import shutil
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from village.contracts.bundles import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES, MAX_PATH_CHARS, Bundle, File, is_plain_path
from village.contracts.models import WEIGHT_SUFFIXES
from village.core.errors import Refused, TooLarge, VillageError
from village.core.trees import remove_tree
from village.text.plain import encodable, one_line, shorten

_LEFT_OUT = (".git", "__pycache__")
_NOT_LISTED = ("__pycache__", "node_modules", "venv")
_MOST_LISTED = 100
_MOST_READ = 2000
# A lane compiles these names into a grammar.
_LISTABLE = re.compile(r"\w[\w .+-]{0,59}")
_STAGING = ".adopting"
_TRIES = 9
_MAX_REWRITTEN_BYTES = 8000
_PIECE_BYTES = 2**20
_TOO_LARGE = (
    f"An artifact may hold {MAX_BUNDLE_BYTES >> 20} MiB in {MAX_BUNDLE_FILES} files and folders. "
    "Register less, and keep large data in /commons."
)
_BAD_NAME = f"has a control character, or more than {MAX_PATH_CHARS} characters. Rename it."


@dataclass(frozen=True)
class OpenFile:
    """A file that is open for reading. Its path starts with the name of the artifact that it belongs to."""

    path: str
    executable: bool
    stream: BinaryIO


@dataclass(frozen=True)
class Tree:
    """The files of an artifact that is to be copied into a home, and the path that it had in its author's."""

    path: str
    files: list[OpenFile]
    empty_folders: list[str] = field(default_factory=list)
    is_shared: bool = False
    """Whether its group may change the copy."""

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Tree":
        files = [OpenFile(file.path, file.executable, io.BytesIO(file.content)) for file in bundle.files]
        return cls(bundle.path, files, bundle.empty_folders)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


def list_files(home: int) -> dict[str, int]:
    """Lists the files that are not empty, and the folders that hold them, shallowest first.

    Each path comes with the time of its last change, in nanoseconds.
    """
    changed_at: dict[str, int] = {}
    folders = deque([""])
    for _ in range(_MOST_LISTED - 1):
        if not folders or len(changed_at) >= _MOST_LISTED:
            break
        path = folders.popleft()
        with suppress(OSError), _descend(home, path) as folder:
            for name in _list_names(folder):
                if _LISTABLE.fullmatch(name) and name not in _NOT_LISTED:
                    status = os.lstat(name, dir_fd=folder)
                    child = posixpath.join(path, name)
                    if stat.S_ISDIR(status.st_mode) and child.count("/") < 2:
                        folders.append(child)
                    elif stat.S_ISREG(status.st_mode) and _can_be_registered(name, status.st_size):
                        for listed in filter(None, [path.partition("/")[0], path, child]):
                            changed_at[listed] = max(changed_at.get(listed, 0), status.st_ctime_ns)
    return dict(list(changed_at.items())[:_MOST_LISTED])


def _can_be_registered(name: str, size: int) -> bool:
    return size > 0 and (size <= MAX_BUNDLE_BYTES or name.lower().endswith(WEIGHT_SUFFIXES))


def resolve(home_path: str, typed_path: str) -> str:
    """Returns the path from the home that a resident means, or refuses one that is not a plain path inside it."""
    path = posixpath.relpath(posixpath.join(home_path, typed_path.strip().removeprefix("~/")), home_path)
    if path in (".", "~"):
        raise Refused("That is your whole home. Name one file or folder in it.")
    if not is_plain_path(path):
        is_outside = path.partition("/")[0] == ".."
        raise Refused(
            f"{_quote(typed_path)} " + ("is outside your home. Copy it there first." if is_outside else _BAD_NAME)
        )
    return path


def pack(home: int, home_path: str, typed_path: str) -> Bundle:
    """Reads the file or folder that a resident has named in its home, and returns it as a bundle."""
    path = resolve(home_path, typed_path)
    parent, name = posixpath.split(path)
    with _explain_errors(path, "read"), _descend(home, parent) as folder:
        return _read_bundle(folder, name, path)


def open_files(home: int, path: str, opened: ExitStack) -> list[OpenFile]:
    """Opens the file at a path, or all those in that folder, whatever their size. `opened` closes them."""
    parent, name = posixpath.split(path)
    with _explain_errors(path, "read"), _descend(home, parent) as folder:
        return _open_tree(folder, name, path, opened).files


def read_text(home: int, path: str) -> str:
    """Returns the text of a file that is to be rewritten, or nothing if there is none.

    A file that a model could not be shown whole is refused, since writing it afresh would lose what it holds.
    """
    parent, name = posixpath.split(path)
    with _explain_errors(path, "written"), suppress(FileNotFoundError), _descend(home, parent) as folder:
        status = os.lstat(name, dir_fd=folder)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_REWRITTEN_BYTES:
            with suppress(UnicodeDecodeError):
                return _read_bundle(folder, name, path).files[0].content.decode()
        raise Refused(f"{_quote(path)} is there already, and is no short text file. Choose another path.")
    return ""


def write_text(home: int, path: str, text: str) -> None:
    """Writes a file whole or not at all, in place of any that is there. One that could be run still can."""
    parent, name = posixpath.split(path)
    with _explain_errors(path, "written"), _descend(home, parent, make=True) as folder:
        is_executable = _exists(folder, name) and bool(os.lstat(name, dir_fd=folder).st_mode & stat.S_IXUSR)
        remove_tree(Path(_STAGING), dir_fd=home)
        with _descend(home, _STAGING, make=True) as staging:
            _create_file(staging, name, OpenFile(name, is_executable, io.BytesIO(text.encode())))
            os.rename(name, name, src_dir_fd=staging, dst_dir_fd=folder)
        os.rmdir(_STAGING, dir_fd=home)


def unpack(home: int, tree: Tree, label: str, place: str = "Your home") -> str:
    """Writes an artifact's files into a home, and returns its path there.

    That is its own path if it is free, or else one under `label`. Nothing is ever overwritten. A refusal calls
    the home `place`.
    """
    other_folders = [label, *(f"{label}-{number}" for number in range(2, _TRIES))]
    try:
        for path in filter(is_plain_path, [tree.path, *(f"{folder}/{tree.path}" for folder in other_folders)]):
            with (
                suppress(NotADirectoryError),
                _descend(home, posixpath.dirname(path), make=True, shared=tree.is_shared) as folder,
            ):
                if _put(home, folder, tree):
                    return path
    except OSError as error:
        with suppress(OSError):
            remove_tree(Path(_STAGING), dir_fd=home)
        raise Refused(f"{place} could not take it ({error.strerror}). Fix that, and try again.") from None
    raise Refused(f"{place} has many changed copies of it under {label}. Delete one first.")


def _quote(path: str) -> str:
    return repr(shorten(one_line(encodable(path)), 80))


@contextmanager
def _explain_errors(path: str, verb: str) -> Iterator[None]:
    """Turns an error of the system into a refusal that says why the path cannot be `verb`, such as "read"."""
    try:
        yield
    except FileNotFoundError:
        raise Refused(f"Your home has no {_quote(path)}. Look with ls, and give the path from your home.") from None
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            raise Refused(f"{_quote(path)} leads through a link or a file. Give its real path.") from None
        raise Refused(f"{_quote(path)} cannot be {verb} ({error.strerror}). Fix that, and try again.") from None


def _list_names(folder: int) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(entry.name for entry in islice(entries, _MOST_READ))


@contextmanager
def _descend(folder: int, path: str, *, make: bool = False, shared: bool = False) -> Iterator[int]:
    """Yields the descriptor of a folder below `folder`, following no link."""
    with ExitStack() as opened:
        for name in filter(None, path.split("/")):
            if make:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
            if shared:
                with suppress(PermissionError):  # a resident has made it
                    os.fchmod(folder, 0o2775)
        yield folder


def _walk(folder: int, name: str, path: str, opened: ExitStack) -> Iterator[OpenFile | str]:
    """Yields every file at or below `name`, and the path of every folder."""
    if not is_plain_path(path):
        raise Refused(f"{_quote(path)} {_BAD_NAME}")
    mode = os.lstat(name, dir_fd=folder).st_mode
    if stat.S_ISDIR(mode):
        yield path
        with _descend(folder, name) as inside:
            for child in _list_names(inside):
                if child not in _LEFT_OUT:
                    yield from _walk(inside, child, f"{path}/{child}", opened)
        return
    if not stat.S_ISREG(mode):
        kind = "a symbolic link" if stat.S_ISLNK(mode) else "a device, a pipe or a socket"
        raise Refused(f"{_quote(path)} is {kind}. An artifact holds only plain files, so put a copy in its place.")
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    yield OpenFile(path, bool(mode & stat.S_IXUSR), opened.enter_context(os.fdopen(descriptor, "rb")))


def _open_tree(folder: int, name: str, path: str, opened: ExitStack) -> Tree:
    """Opens what has this name in a folder, and raises TooLarge if those are more files than an artifact may hold."""
    entries = list(islice(_walk(folder, name, name, opened), MAX_BUNDLE_FILES + 1))
    if len(entries) > MAX_BUNDLE_FILES:
        raise TooLarge(_TOO_LARGE)
    files = [entry for entry in entries if isinstance(entry, OpenFile)]
    folders = [entry for entry in entries if isinstance(entry, str)]
    if not files:
        raise Refused(f"{_quote(path)} holds no files. Put something in it first.")
    parents = set(map(posixpath.dirname, [*folders, *(file.path for file in files)]))
    return Tree(path, files, [inner for inner in folders if inner not in parents])


def _read_bundle(folder: int, name: str, path: str) -> Bundle:
    """Reads what has this name in a folder, and raises TooLarge as soon as that is more than a bundle may hold."""
    files = []
    room = MAX_BUNDLE_BYTES
    with ExitStack() as opened:
        tree = _open_tree(folder, name, path, opened)
        if sum(os.fstat(file.stream.fileno()).st_size for file in tree.files) > room:
            raise TooLarge(_TOO_LARGE)
        for file in tree.files:  # one may grow meanwhile
            content = file.stream.read(room + 1) or b""
            room -= len(content)
            if room < 0:
                raise TooLarge(_TOO_LARGE)
            files.append(File(path=file.path, executable=file.executable, content=content))
    return Bundle(path=path, files=files, empty_folders=tree.empty_folders)


def _create_file(folder: int, name: str, file: OpenFile, *, shared: bool = False) -> None:
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    with os.fdopen(descriptor, "wb") as copy:
        os.fchmod(descriptor, (0o755 if file.executable else 0o644) | (stat.S_IWGRP if shared else 0))
        file.stream.seek(0)
        shutil.copyfileobj(file.stream, copy)


def _are_alike(first: Tree, second: Tree) -> bool:
    """Compares two trees by their names, their modes and, in pieces, their contents."""

    def describe(tree: Tree) -> set[object]:
        return {*tree.empty_folders, *((file.path, file.executable) for file in tree.files)}

    def have_same_content(file: BinaryIO, other: BinaryIO) -> bool:
        other.seek(0)
        while (piece := file.read(_PIECE_BYTES)) == other.read(_PIECE_BYTES):
            if not piece:
                return True
        return False

    streams = {file.path: file.stream for file in second.files}
    return describe(first) == describe(second) and all(
        have_same_content(file.stream, streams[file.path]) for file in first.files
    )


def _exists(folder: int, name: str) -> bool:
    with suppress(FileNotFoundError):
        return bool(os.lstat(name, dir_fd=folder))
    return False


def _put(home: int, folder: int, tree: Tree) -> bool:
    """Writes the tree into `folder`, or returns False if something else has its name.

    It appears whole or not at all, so a retry either finds it or makes it.
    """
    if _exists(folder, tree.name):
        with suppress(OSError, VillageError), ExitStack() as opened:
            return _are_alike(_open_tree(folder, tree.name, tree.path, opened), tree)
        return False
    remove_tree(Path(_STAGING), dir_fd=home)
    for file in tree.files:
        parent, name = posixpath.split(f"{_STAGING}/{file.path}")
        with _descend(home, parent, make=True, shared=tree.is_shared) as inside:
            _create_file(inside, name, file, shared=tree.is_shared)
    for empty_folder in tree.empty_folders:
        parent, name = posixpath.split(f"{_STAGING}/{empty_folder}")
        with _descend(home, parent, make=True) as inside:
            os.mkdir(name, dir_fd=inside)
    with _descend(home, _STAGING) as staging:
        os.rename(tree.name, tree.name, src_dir_fd=staging, dst_dir_fd=folder)
    os.rmdir(_STAGING, dir_fd=home)
    return True
