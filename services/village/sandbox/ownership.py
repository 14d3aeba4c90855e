"""Reads and hands over residents' files, with only the rights to change owners and to take on a user's id."""

import ctypes
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_libc = ctypes.CDLL(None)
_DEEPEST = 200


@contextmanager
def acting_as(uid: int, gid: int) -> Iterator[None]:
    """For files, and for this thread alone."""
    _libc.setfsgid(gid)
    _libc.setfsuid(uid)
    try:
        yield
    finally:
        _libc.setfsuid(os.geteuid())
        _libc.setfsgid(os.getegid())


def hand_over(folder: Path, uid: int, gid: int, *, shared: bool = False) -> None:
    """Gives away a whole tree, its top last, so that a crash leaves it to be done again.

    `shared` lets the group write and everyone read.
    """
    _hand_over(str(folder), None, uid, gid, shared, _DEEPEST)


def _hand_over(name: str, parent: int | None, uid: int, gid: int, shared: bool, depth: int) -> None:
    # Through a descriptor, since a resident may swap any name for a link meanwhile.
    handle = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
    try:
        mode, held = os.fstat(handle).st_mode, Path(f"/proc/self/fd/{handle}")
        if stat.S_ISLNK(mode):
            os.chown(name, uid, gid, dir_fd=parent, follow_symlinks=False)
            return
        os.chown(held, os.geteuid(), os.getegid())
        if stat.S_ISDIR(mode):
            held.chmod(0o2775 if shared else stat.S_IMODE(mode) | 0o700)
            for child in held.iterdir() if depth else ():
                with suppress(FileNotFoundError):
                    _hand_over(child.name, handle, uid, gid, shared, depth - 1)
        elif shared:
            held.chmod(0o775 if mode & stat.S_IXUSR else 0o664)
        os.chown(held, uid, gid)
    finally:
        os.close(handle)
