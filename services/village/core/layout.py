"""The folders and files under VILLAGE_ROOT."""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from village.core.errors import Damaged
from village.core.files import write_private

WITH_DATABASES = ("commons", "memory", "authority", "sandbox", "tools", "runner")
CACHES = ("commons/events.jsonl", "memory/chroma", "memory/models", "tools/models", "chroma", "neo4j/data")
"""What is made again from the record, or downloaded again, if it is deleted."""


@dataclass(frozen=True)
class Layout:
    """Knows the path of everything under one village's root."""

    root: Path

    def state(self, service: str) -> Path:
        return self.root / service

    def database(self, service: str) -> Path:
        return self.state(service) / f"{service}.db"

    def socket(self, service: str) -> Path:
        """Returns a service's socket. Each has its own folder, so that a container is given only those it calls."""
        return self.run / service / "api.sock"

    @property
    def secrets(self) -> Path:
        return self.root / "secrets"

    @property
    def run(self) -> Path:
        return self.root / "run"

    @property
    def resident_sockets(self) -> Path:
        """The folder of the sockets by which residents' commands reach the village."""
        return self.run / "doors"

    @property
    def egress_counts(self) -> Path:
        return self.run / "egress/counts.json"

    @property
    def bases(self) -> Path:
        """The folder of the base models, which has a folder for each."""
        return self.state("sandbox") / "bases"

    @property
    def trainings(self) -> Path:
        """The folder in which each running training has its plan and its checkpoint."""
        return self.state("sandbox") / "training"

    @property
    def weights(self) -> Path:
        """The weights store, in which each file of a model is named by its SHA-256."""
        return self.state("sandbox") / "weights"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def backup_ledger(self) -> Path:
        """The file that lists the backups which the village may delete again."""
        return self.root / "backups.json"

    @property
    def restoring_mark(self) -> Path:
        """The file that is there from a restore until the next start, which puts the restore on record."""
        return self.state("runner") / "restored.json"

    @property
    def image_ids(self) -> Path:
        """The file of image ids for the manifests, since a container cannot see what it was made from."""
        return self.state("runner") / "images.json"

    @property
    def founded(self) -> bool:
        """Whether a village has been founded here.

        A first run that was killed among its new databases has founded nothing, and the next one starts over.
        """
        return self._founding_mark.exists() or self._has_residents()

    def _has_residents(self) -> bool:
        if not self.database("runner").exists():
            return False
        try:
            with closing(sqlite3.connect(self.database("runner"), timeout=10)) as db:
                has_table = db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'residents'").fetchone()
                return bool(has_table and db.execute("SELECT 1 FROM residents").fetchone())
        except sqlite3.DatabaseError:
            return True  # whoever opens it next names the damage

    def mark_founded(self) -> None:
        if not self._founding_mark.exists():
            write_private(self._founding_mark, "The state of an AI Village. Its databases belong together.\n")

    def check_whole(self) -> None:
        """Raises Damaged if a database is gone or empty, since opening it would quietly make a new one."""
        for path in map(self.database, WITH_DATABASES if self.founded else ()):
            if not path.exists() or not path.stat().st_size:
                problem = "empty" if path.exists() else "missing"
                raise Damaged(f"{path} is {problem}. Restore a backup, or choose another VILLAGE_ROOT.")

    @property
    def _founding_mark(self) -> Path:
        return self.root / "village.txt"


def list_resident_folders(layout: Layout) -> list[Path]:
    """Returns every home, and each folder that residents share."""
    sandbox = layout.state("sandbox")
    return [*(sandbox / "homes").glob("*"), *filter(Path.exists, (sandbox / "commons", sandbox / "stewardship"))]


def list_stack_owned_folders(layout: Layout) -> list[Path]:
    """Returns the residents' folders that belong to the stack's subordinate ids, which only root can reach."""
    if os.geteuid() == 0:
        return []
    our_ids = (os.geteuid(), os.getegid())
    folders = filter(Path.exists, list_resident_folders(layout))  # a home may be a link to a disk that is away
    return [path for path in folders if (path.stat().st_uid, path.stat().st_gid) != our_ids]


def make_owner_prefix(layout: Layout) -> tuple[str, ...]:
    """Returns the words to put before a command, so that it can read the residents' files whoever owns them."""
    return ("podman", "unshare") if list_stack_owned_folders(layout) else ()
