"""Tells a crash from a stop, by a file in the folder of a service's socket.

A service locks the file while it runs, and removes it when it is told to stop. So a file that nobody has locked is what
a crash leaves. The next start keeps it under another name, for a watcher that had no time to look.
"""

import fcntl
import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

_RUNNING = "running"
_CRASHED = "crashed"


@dataclass(frozen=True)
class Crash:
    """The last crash of a service."""

    number: int = 0
    """It differs for each crash, and is 0 if there has been none."""
    is_still_down: bool = False


class RunningMark:
    """The file that says that a service is running. A service that cannot write it runs without."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _RUNNING
        self._held = ExitStack()
        with suppress(OSError):
            self._path.replace(folder / _CRASHED)
        with suppress(OSError):
            draft = folder / f".{_RUNNING}"  # nobody may see it under its name before it is locked
            fcntl.flock(self._held.enter_context(draft.open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.replace(self._path)

    def close(self, *, was_told_to_stop: bool) -> None:
        if was_told_to_stop:
            with suppress(OSError):
                self._path.unlink()
        self._held.close()


def find_last_crash(folder: Path) -> Crash:
    """Returns the last crash of the service whose socket is in this folder."""
    with suppress(OSError), (folder / _RUNNING).open() as mark:
        fcntl.flock(mark, fcntl.LOCK_SH | fcntl.LOCK_NB)
        status = os.fstat(mark.fileno())
        if status.st_nlink:  # or else the service has stopped since the file was opened
            return Crash(status.st_mtime_ns, is_still_down=True)
    with suppress(OSError):
        return Crash((folder / _CRASHED).stat().st_mtime_ns)
    return Crash()
