"""The ledger: a village's list of the backups that it may delete again, and how the last scheduled one went.

A file's name proves nothing, since a restored village and the operator make the same names. So only a listed file is
ever deleted. No backup holds the ledger, and a village that has lost it deletes nothing from before.
"""

import secrets
from contextlib import suppress
from pathlib import Path

import filelock
from pydantic import AwareDatetime, BaseModel, Field

from village.core.files import make_private_folder, write_private
from village.core.layout import Layout


class ListedBackup(BaseModel):
    """A verified backup that the schedule or `--keep` wrote."""

    path: Path
    size: int
    at: AwareDatetime

    def is_present(self) -> bool:
        """Returns whether the file is still there, and has not been replaced by another."""
        with suppress(OSError):
            return self.path.lstat().st_size == self.size
        return False


class Attempt(BaseModel):
    """A scheduled backup that has not succeeded. One with no `problem` is under way, or was killed."""

    folder: Path
    at: AwareDatetime
    problem: str | None = None


class Ledger(BaseModel):
    """The listed backups of the village at `root`, oldest first."""

    root: Path
    tag: str = Field(default_factory=lambda: secrets.token_hex(4))
    """A part of each file's name, so that two villages with one folder never choose the same."""
    backups: list[ListedBackup] = []
    attempt: Attempt | None = None

    def list_backups_in(self, folder: Path) -> list[ListedBackup]:
        return [backup for backup in self.backups if backup.path.parent == folder]

    def get_attempt_in(self, folder: Path) -> Attempt | None:
        return self.attempt if self.attempt and self.attempt.folder == folder else None

    def save(self) -> None:
        write_private(Layout(self.root).backup_ledger, self.model_dump_json(indent=1) + "\n")


def load_ledger(layout: Layout) -> Ledger:
    """Returns the village's ledger, or an empty one if it is missing, damaged or copied from another root."""
    root = layout.root.resolve()
    with suppress(FileNotFoundError, ValueError):
        ledger = Ledger.model_validate_json(layout.backup_ledger.read_bytes())
        if ledger.root == root:
            return ledger
    return Ledger(root=root)


def make_backup_lock(layout: Layout) -> filelock.BaseFileLock:
    """Returns the lock that is held while a backup is made, and while the ledger is changed.

    Of two backups at once, the first to finish would end the other's hold on the runner.
    """
    return filelock.FileLock(make_private_folder(layout.run) / "backup.lock")
