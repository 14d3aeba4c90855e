"""Carries out write plans.

A plan is stored first, so that after a crash it is finished at the next start, and recorded once.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import filelock

from village.contracts.events import Visibility
from village.contracts.ids import resident_key
from village.contracts.outside_clients import ClientWrote, draft_outside_write
from village.core.errors import Refused
from village.core.files import write_if_changed
from village.runtime.database import Connection, Row, insert
from village.runtime.outbox import Ledger
from village.text.plain import to_json
from village.tools.library import contents
from village.tools.library.folder import LibraryFolders
from village.tools.library.planner import WritePlan, WriteStep, build_conflict_error
from village.tools.schemas.library import LibraryChanged, Written
from village.tools.store import ToolsStore
from village.tools.users import User

_AUDITED = ("at", "author", "client", "cause", "operation", "path", "moved_to", "old_version", "version")


def _build_event(row: Row) -> LibraryChanged:
    return LibraryChanged(
        change=row["id"], **{name: row[name] for name in ("operation", "path", "moved_to", "version")}
    )


LEDGER = Ledger("change", "changes", LibraryChanged, _build_event, "steps IS NULL")


class ChangeWriter:
    """Changes the Library's files, and keeps the audit log and the versions that were replaced."""

    def __init__(self, folders: LibraryFolders, store: ToolsStore, state: Path, *, is_villages_own: bool) -> None:
        self._is_villages_own = is_villages_own
        self._folders = folders
        self._store = store
        self._audit = state / "library-audit.jsonl"
        self._versions = state / "library-versions"
        self._task_lock = asyncio.Lock()
        self._file_lock = filelock.FileLock(state / "library.lock", thread_local=False, mode=0o600)

    @asynccontextmanager
    async def locking(self) -> AsyncIterator[list[str]]:
        """Admits one writer at a time, whatever its process.

        It first finishes what an earlier writer left unfinished, and yields the paths that this touched.
        """
        async with self._task_lock:
            while not self._take_lock():  # noqa: ASYNC110 - another process holds it
                await asyncio.sleep(0.05)
            try:
                touched = []
                for row in self._store.rows("SELECT * FROM changes WHERE steps IS NOT NULL ORDER BY id"):
                    with suppress(Refused):
                        touched += list_touched_paths(row["path"], await self._finish(row))
                await self._write_audit()
                yield touched
            finally:
                self._file_lock.release()

    def find_earlier_result(self, user: User) -> Written | None:
        """Returns the result of this user's request if it has been carried out before."""
        result = self._store.value("SELECT result FROM changes WHERE request_key = ?", [user.request_key])
        return Written.model_validate_json(result) if result else None

    async def carry_out(self, user: User, operation: str, plan: WritePlan) -> Written:
        """Stores a plan, and then carries it out."""
        first = plan.steps[0]
        values = {
            "at": self._store.now(),
            "author": user.id,
            "client": user.origin.client,
            "cause": user.origin.cause,
            "request_key": user.request_key,
            "operation": operation,
            "path": first.path,
            "moved_to": first.to,
            "old_version": first.old_version,
            "version": plan.version,
            "steps": plan.model_dump_json(),
        }
        written = await self._finish(await self._store.write(lambda db: insert(db, "changes", **values)))
        await self._write_audit()
        return written

    def _take_lock(self) -> bool:
        with suppress(filelock.Timeout):
            self._file_lock.acquire(blocking=False)
        return self._file_lock.is_locked

    async def _finish(self, row: Row) -> Written:
        """Takes a stored plan's steps.

        If the first is refused the change is dropped, but a later one is only reported.
        """
        plan = WritePlan.model_validate_json(row["steps"])
        first, *links = plan.steps
        written = Written(change=row["id"], path=first.to or first.path, version=row["version"])
        left = {*plan.unread, *plan.unmended}
        try:
            await asyncio.to_thread(self._take_step, first)
        except Refused:
            await self._store.write(lambda db: db.execute("DELETE FROM changes WHERE id = ?", [row["id"]]).rowcount)
            raise
        for step in links:
            try:
                await asyncio.to_thread(self._take_step, step)
                written.repointed.append(step.path)
            except Refused:
                left.add(step.path)
        written.not_repointed = sorted(left)
        await self._store.write(lambda db: self._record(db, row, written))
        return written

    def _take_step(self, step: WriteStep) -> None:
        """Moves or writes one file. A step that has been taken already is passed over."""
        notes = self._folders.notes
        if step.to:
            if notes.exists(step.path) or not notes.exists(step.to):
                notes.rename(step.path, step.to)
            return
        content = contents.read_raw(self._folders, step.path) if notes.exists(step.path) else None
        version = None if content is None else contents.compute_version(content)
        if version == step.old_version:
            if content and not step.text.startswith(content):  # an append loses nothing
                write_if_changed(self._versions / f"{version}.md", content)
            notes.put(step.path, step.text.encode())
        elif version != contents.compute_version(step.text):
            raise build_conflict_error(step.path)

    def _record(self, db: Connection, row: Row, written: Written) -> None:
        """Marks a change as done and records its event. The names in an operator's vault are not for the public."""
        db.execute("UPDATE changes SET steps = NULL, result = ? WHERE id = ?", [written.model_dump_json(), row["id"]])
        is_by_resident = resident_key(row["author"]).isdecimal() and not row["client"]
        visibility: Visibility = "public" if is_by_resident and self._is_villages_own else "private"
        self._store.record(db, _build_event(row).draft(row["at"], row["author"], row["cause"], visibility))
        if row["client"]:
            self._store.record(db, draft_outside_write(ClientWrote(client=row["client"], change=row["id"]), row["at"]))

    async def _write_audit(self) -> None:
        """Adds the newly finished changes to the audit log.

        A log that was deleted, or torn by a crash, is written again.
        """
        size, last_id = map(int, (self._store.read_fact("audit") or "0 0").split())
        if not self._audit.exists() or self._audit.stat().st_size < size:
            size = last_id = 0
        if rows := self._store.rows("SELECT * FROM changes WHERE id > ? AND steps IS NULL ORDER BY id", [last_id]):
            with self._audit.open("ab") as file:
                file.truncate(size)
                for row in rows:
                    line = {"change": row["id"], **{name: row[name] for name in _AUDITED}}
                    file.write(f"{to_json(line | {'repointed': json.loads(row['result'])['repointed']})}\n".encode())
                file.flush()
                os.fsync(file.fileno())
            await self._store.set_fact("audit", f"{self._audit.stat().st_size} {rows[-1]['id']}")


def list_touched_paths(path: str, written: Written) -> list[str]:
    """Lists the paths that a write to `path` has changed."""
    return list(dict.fromkeys([path, written.path, *written.repointed]))
