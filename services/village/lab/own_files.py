"""Reads a file or folder of the operator's, so that it can be sent to a worker or put into a sandbox."""

import os
from collections.abc import Iterator
from pathlib import Path

from village.contracts.bundles import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES, Bundle, File, is_plain_path
from village.core.errors import BadSettings

_LEFT_OUT = {"__pycache__", ".git", ".DS_Store"}


def resolve_typed(typed: str, start: Path) -> Path:
    """Returns a path that was typed into a file in the folder `start`. It may begin with `~`."""
    return start / os.path.expanduser(typed)  # noqa: PTH111 - never raises


def read_bundle(path: Path) -> Bundle:
    """Returns a file, or the files in a folder, under its own name. Whatever is wrong is raised as BadSettings."""
    top = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name
    files: list[File] = []
    room = MAX_BUNDLE_BYTES
    try:
        for file in _list_files(top):
            name = file.relative_to(top.parent).as_posix()
            if not is_plain_path(name):
                raise BadSettings(path, [f"The name {name!a} is too long, or has a control character. Rename it."])
            room -= file.stat().st_size
            if room < 0 or len(files) == MAX_BUNDLE_FILES:
                limits = f"{MAX_BUNDLE_BYTES >> 20} MiB in {MAX_BUNDLE_FILES} files"
                raise BadSettings(path, [f"It may hold {limits}. Leave some out."])
            files.append(File(path=name, executable=bool(file.stat().st_mode & 0o100), content=file.read_bytes()))
    except OSError as error:
        raise BadSettings(error.filename or path, [f"{error.strerror}. Check the path and its permissions."]) from None
    if not files:
        raise BadSettings(path, ["It holds no plain file. Check the path."])
    return Bundle(path=top.name, files=files)


def _list_files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
        return
    for child in sorted(path.iterdir()):
        if child.is_symlink():  # it may lead to something that the operator does not mean to hand over
            raise BadSettings(child, ["It is a symbolic link. Put a copy in its place, or leave it out."])
        if child.name not in _LEFT_OUT:
            yield from _list_files(child)
