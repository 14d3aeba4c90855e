"""The base models that the operator has made available. The command line copies their files, and this records them."""

import asyncio
import shutil
from pathlib import Path

from village.contracts.ids import OPERATOR
from village.contracts.models import StoredFile, digest_files
from village.core.errors import Conflict, Damaged, NotFound
from village.core.files import hash_file
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database, Row, insert
from village.runtime.outbox import Ledger, enqueue
from village.sandbox.schemas.training import Base, BaseAdded, BaseRemoved
from village.text.plain import one_line, shorten


def _to_added_event(row: Row) -> BaseAdded:
    return BaseAdded(base=row["id"], name=row["name"], digest=row["digest"], parameters=row["parameters"])


def _to_removed_event(row: Row) -> BaseRemoved:
    return BaseRemoved(base=row["id"], name=row["name"])


LEDGERS = (
    Ledger("base", "bases", BaseAdded, _to_added_event),
    Ledger("base", "bases", BaseRemoved, _to_removed_event, "removed"),
)


def digest_base(folder: Path) -> str:
    """Returns the digest of a base model's files, which does not depend on the folder's name."""
    files = filter(Path.is_file, folder.glob("*"))
    return digest_files(StoredFile(path=file.name, size=0, digest=hash_file(file)) for file in files)


class Bases:
    """Keeps the list of bases in the sandbox's database, beside a folder of files for each."""

    def __init__(self, database: Database, context: ServiceContext) -> None:
        self._database = database
        self._context = context
        self._folder = context.layout.bases

    def list_all(self) -> list[Base]:
        rows = self._database.rows("SELECT name, digest, parameters FROM bases WHERE NOT removed ORDER BY id")
        return [Base(**dict(row)) for row in rows]

    def find(self, typed: str) -> Base:
        bases = {base.name: base for base in self.list_all()}
        if base := bases.get(typed.strip().lower()):
            return base
        remedy = f"Choose from {', '.join(bases)}." if bases else "The operator adds one: `village nursery base add`."
        raise NotFound(f"There is no base {shorten(one_line(typed), 60)!r}. {remedy}")

    def open_to_commands(self, name: str) -> None:
        """Lets every user read a base, which a restore leaves private."""
        folder = self._folder / name
        for path in (self._folder, folder, *folder.iterdir()):
            path.chmod(0o755 if path.is_dir() else 0o644)

    async def add(self, base: Base) -> None:
        def store(db: Connection) -> None:
            if db.execute("SELECT 1 FROM bases WHERE name = ? AND NOT removed", [base.name]).fetchone():
                raise Conflict(f"There is a base called {base.name} already. Choose another --name.")
            row = insert(db, "bases", **dict(base))
            enqueue(db, _to_added_event(row).draft(self._context.now(), OPERATOR))

        if not (self._folder / base.name).is_dir():
            raise NotFound(f"The files of {base.name} are not there. `village nursery base add` copies them.")
        self.open_to_commands(base.name)
        await self._database.write(store)

    async def remove(self, base: Base) -> None:
        def store(db: Connection) -> None:
            update = "UPDATE bases SET removed = 1 WHERE name = ? AND NOT removed RETURNING *"
            for row in db.execute(update, [base.name]).fetchall():
                enqueue(db, _to_removed_event(row).draft(self._context.now(), OPERATOR))

        await self._database.write(store)
        await asyncio.to_thread(shutil.rmtree, self._folder / base.name, ignore_errors=True)

    async def verify(self) -> None:
        for base in self.list_all():
            if await asyncio.to_thread(digest_base, self._folder / base.name) != base.digest:
                raise Damaged(f"{self._folder / base.name} is missing, or does not match its hash.")
