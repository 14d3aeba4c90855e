"""Makes one caller's change to the memories, inside its transaction."""

import math
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta

from village.contracts.events import EventData, Visibility
from village.contracts.outside_clients import ClientWrote, draft_outside_write
from village.core.clock import stamp
from village.core.errors import Conflict, Forbidden, NotFound, RateLimited, Refused, TooLarge
from village.memory import index, links, records, revisions
from village.memory.access import SHARED, TAKEN_BACK, ReadAccess
from village.memory.schemas import WITH_A_RESULT, Evidence, Filter, NewMemory, Scope, State, parse_memory_number
from village.memory.standing import Provenance, find_provenance
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Row, insert, next_id
from village.runtime.outbox import enqueue
from village.runtime.tokens import Caller
from village.settings.groups import MemorySettings
from village.text.credentials import holds_credential
from village.text.plain import to_json

DISPUTE = "dispute"
_HOUR = timedelta(hours=1)


def find_record(db: Connection, access: ReadAccess, memory_id: str) -> Row:
    """Returns a readable record, even one that was taken back, or raises NotFound."""
    if rows := access.with_taken_back.select(db, [parse_memory_number(memory_id) or 0]):
        return rows[0]
    raise NotFound("No memory that you may read has this id. An id looks like M12.")


def store_derived(db: Connection, row: Row) -> None:
    """Stores all that is derived from a new record: its terms, its links and the revisions that it inherits."""
    index.add(db, row)
    links.add(db, row)
    revisions.inherit(db, row)


@dataclass(frozen=True)
class MemoryWriter:
    """Saves and revises memories for one caller. Each public method returns the record that it made or changed."""

    db: Connection
    settings: MemorySettings
    context: ServiceContext
    writer: Caller
    origin: Origin
    evidence: Evidence | None

    def remember(self, draft: NewMemory) -> Row:
        if draft.agent and self.context.directory.find(draft.agent) != self.writer:
            raise Forbidden(f"This token writes as {self.writer.id}. Leave `agent` out, or use that resident's token.")
        return self._find_earlier_write(draft.content, draft.scope) or self._store(draft)

    def correct(self, memory_id: str, content: str) -> Row:
        if row := self._find_earlier_write(content):
            return row
        old = self._find_own(memory_id)
        if old["content"].split() == content.split():
            raise Refused("That is what it says already. Give the text that is true.")
        kept = {name: old[name] for name in ("kind", "thread", "expires_at")}
        row = self._store(NewMemory(content=content, scope=records.get_scope(old), **kept), answers=old["id"])
        self._revise(old, "corrected", row)
        return row

    def withdraw(self, memory_id: str) -> Row:
        """Takes back one of the caller's memories. Doing so again changes nothing."""
        row = self._find(memory_id)
        if row["state"] != "withdrawn" or row["owner"] != self.writer.key:
            self._revise(self._find_own(memory_id), "withdrawn", None)
        return self._find(memory_id)

    def dispute(self, memory_id: str, reason: str) -> Row:
        """Saves the reason as a shared record, and marks a peer's memory as disputed or refuted."""
        if row := self._find_earlier_write(reason):
            return row
        claim = self._find(memory_id)
        if claim["owner"] == self.writer.key:
            raise Refused("That memory is your own. Correct it, or withdraw it.")
        if claim["state"] in (*TAKEN_BACK, "refuted"):
            raise Conflict(f"That memory is {claim['state']} already.")
        if claim["audience"] != SHARED:
            raise Refused("Only a shared memory can be disputed.")
        row = self._store(NewMemory(content=reason, scope="shared", kind=DISPUTE), answers=claim["id"])
        self._revise(claim, revisions.judge_dispute(claim, row), row)
        return row

    def store_imported(self, draft: NewMemory, owner: str, created_at: str, request_key: str) -> Row:
        """Saves a memory from elsewhere under its author's key. Nothing that happened here bears it out."""
        self._check_content(draft)
        found = find_provenance(self.db, replace(self._access, reader=owner), owner, draft, None)
        provenance = Provenance("imported", found.hedged, repeats=found.repeats)
        return self._insert(draft, provenance, owner, created_at, request_key)

    @property
    def _access(self) -> ReadAccess:
        return ReadAccess.for_caller(self.writer, Filter(), self.context.directory, self.context.now())

    def _find(self, memory_id: str) -> Row:
        return find_record(self.db, self._access, memory_id)

    def _find_own(self, memory_id: str) -> Row:
        """Finds a record that belongs to the caller and has not been taken back, or raises."""
        row = self._find(memory_id)
        if row["owner"] != self.writer.key:
            raise Forbidden("That memory is another's. You can dispute it.")
        if row["state"] in TAKEN_BACK:
            raise Conflict(f"That memory is {row['state']} already.")
        return row

    def _find_earlier_write(self, content: str, scope: Scope | None = None) -> Row | None:
        """Returns the record that this request's key has made before, if any.

        It must have the same content and scope.
        """
        query = "SELECT * FROM records WHERE owner = ? AND request_key = ?"
        row: Row | None = self.db.execute(query, [self.writer.key, self.origin.key]).fetchone()
        if row and (row["content"] != content or (scope and records.get_scope(row) != scope)):
            raise Conflict("That Idempotency-Key was used for another memory. Send a new key.")
        return row

    def _store(self, draft: NewMemory, answers: int | None = None) -> Row:
        self._check_content(draft)
        self._check_quota()
        key = self.writer.key
        provenance = find_provenance(self.db, replace(self._access, reader=key), key, draft, self.evidence)
        if answers and provenance.standing not in WITH_A_RESULT:  # it may well quote the claim that it is against
            provenance = Provenance("supposed", provenance.hedged)
        return self._insert(draft, provenance, key, self.context.now(), self.origin.key, answers)

    def _insert(
        self,
        draft: NewMemory,
        provenance: Provenance,
        owner: str,
        created_at: str,
        request_key: str | None,
        answers: int | None = None,
    ) -> Row:
        number = next_id(self.db, "memories")
        row = insert(
            self.db,
            "memories",
            **draft.model_dump(include={"kind", "content", "confidence", "thread"}),
            **asdict(provenance),
            id=number,
            owner=owner,
            audience=SHARED if draft.scope == "shared" else owner,
            source_event=self.origin.cause if answers else draft.source_event,
            metadata=to_json(draft.metadata | ({"client": self.origin.client} if self.origin.client else {})),
            created_at=created_at,
            expires_at=draft.expires_at and stamp(draft.expires_at),
            answers=answers,
            salt=self.context.entropy.salt(f"memory:{number}"),
            request_key=request_key,
        )
        store_derived(self.db, row)
        self._publish_change(row, records.to_saved_event(row))
        stored: Row = self.db.execute("SELECT * FROM records WHERE id = ?", [number]).fetchone()
        return stored

    def _revise(self, row: Row, state: State, reason: Row | None) -> None:
        revision = insert(
            self.db,
            "revisions",
            memory=row["id"],
            state=state,
            reason=reason and reason["id"],
            reviser=self.writer.key,
            at=self.context.now(),
        )
        revisions.apply(self.db, revision)
        self._publish_change(row, records.to_revised_event(revision))

    def _publish_change(self, row: Row, event: EventData) -> None:
        """Queues a change for the projections, and its event for the journal."""
        self.db.execute("INSERT INTO changes (memory, mark) VALUES (?, lower(hex(randomblob(6))))", [row["id"]])
        visibility: Visibility = "public" if row["audience"] == SHARED else "private"
        enqueue(self.db, event.draft(self.context.now(), self.writer.id, self.origin.cause, visibility))
        if self.origin.client:
            enqueue(
                self.db,
                draft_outside_write(ClientWrote(client=self.origin.client, memory=f"M{row['id']}"), self.context.now()),
            )

    def _check_content(self, draft: NewMemory) -> None:
        """Refuses a memory that is too long or holds a credential."""
        limit = self.settings.memory_max_content_chars
        if len(draft.content) > limit:
            raise TooLarge(f"A memory holds at most {limit} characters, and this has {len(draft.content)}. Split it.")
        if holds_credential(draft.content) or holds_credential(
            draft.model_dump_json(exclude={"content", "scope"}, exclude_defaults=True)
        ):
            raise Refused("That looks like a password, a key or a token, which no memory may hold. Leave it out.")

    def _check_quota(self) -> None:
        """Refuses a memory that exceeds the caller's hourly quota. What the operator imported does not count."""
        if not (quota := self.settings.memory_writes_per_hour):
            return
        now = self.context.clock.now()
        oldest_counted = self.db.execute(
            """SELECT created_at FROM memories WHERE owner = ? AND created_at > ? AND created_at <= ?
               AND standing != 'imported' ORDER BY 1 DESC LIMIT 1 OFFSET ?""",
            [self.writer.key, stamp(now - _HOUR), stamp(now), quota - 1],
        ).fetchone()
        if oldest_counted:
            wait = math.ceil((datetime.fromisoformat(oldest_counted[0]) + _HOUR - now).total_seconds())
            raise RateLimited(f"You can save {quota} memories an hour, and have. Save this one later.", wait)
