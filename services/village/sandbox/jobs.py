"""Keeps the record of every command that a resident has run."""

from pathlib import Path

from village.contracts.events import Visibility, seal
from village.core.errors import Conflict, Refused
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database, Row, insert, next_id
from village.runtime.outbox import Ledger, Outbox, OutboxJournal, enqueue
from village.runtime.refusals import RefusalStore
from village.runtime.tokens import Caller
from village.sandbox.browser import visits
from village.sandbox.schemas import Job, JobEnded, JobStarted, JobState, NewCheck, NewJob
from village.sandbox.training import bases
from village.sandbox.training import store as training_store
from village.sandbox.verified_programs import VerifiedPrograms
from village.text.plain import Excerpt

UIDS = range(2001, 5000)


def _to_started_event(row: Row) -> JobStarted:
    return JobStarted(job=f"J{row['id']}", place=row["place"], seal=seal(row["salt"], row["owner"], row["command"]))


def _to_ended_event(row: Row) -> JobEnded:
    return JobEnded(
        job=f"J{row['id']}",
        state=row["state"],
        exit_code=row["exit_code"],
        background=row["background"],
        seal=seal(row["salt"], row["head"], row["cut"], row["tail"]),
    )


def _choose_visibility(row: Row) -> Visibility:
    """A trial may have run on hidden cases, and a program could tell of those by the way in which it ends its job."""
    return "private" if row["place"] == "trial" else "public"


def _to_job(row: Row) -> Job:
    stored = {column: row[column] for column in ("command", "place", "state", "exit_code", "ending")}
    return Job(id=f"J{row['id']}", output=Excerpt(row["head"], row["tail"], row["cut"]), **stored)


class Jobs:
    """The sandbox's database: jobs, browser visits, verified programs, trainings and each resident's uid."""

    def __init__(self, context: ServiceContext, journal: OutboxJournal) -> None:
        self._context = context
        self._database = Database(context.layout.database("sandbox"), Path(__file__).parent / "migrations")
        self.refusals = RefusalStore(self._database)
        self.outbox = Outbox(self._database, journal)
        self.visits = visits.Visits(self._database, context)
        self.programs = VerifiedPrograms(self._database)
        self.bases = bases.Bases(self._database, context)
        self.trainings = training_store.TrainingStore(self._database, context)

    async def ensure_uid(self, owner: Caller) -> int:
        """Returns the resident's Unix user id, and gives it one at the first call."""
        query = "SELECT uid FROM accounts WHERE owner = ?"

        def store(db: Connection) -> int:
            if not db.execute(query, [owner.key]).fetchone():
                taken = db.execute("SELECT count(*) FROM accounts").fetchone()[0]
                if taken == len(UIDS):
                    raise Refused(f"The habitat has room for {len(UIDS)} homes, and all are taken.")
                insert(db, "accounts", owner=owner.key, uid=UIDS[taken])
            return int(db.execute(query, [owner.key]).fetchone()[0])

        return int(self._database.value(query, [owner.key]) or await self._database.write(store))

    def was_requested(self, owner: Caller, origin: Origin) -> bool:
        """Returns whether this request has made a job before, which makes it a retry."""
        return bool(
            self._database.row("SELECT 1 FROM jobs WHERE owner = ? AND request_key = ?", [owner.key, origin.key])
        )

    async def begin(self, owner: Caller, new_job: NewJob | NewCheck, origin: Origin) -> tuple[int, bool]:
        """Stores a job, and returns its number and whether it is new.

        A job is on disk before it runs, so it never runs twice.
        """

        def store(db: Connection) -> tuple[int, bool]:
            query = "SELECT id, command, place FROM jobs WHERE owner = ? AND request_key = ?"
            if earlier := db.execute(query, [owner.key, origin.key]).fetchone():
                if (earlier["command"], earlier["place"]) != (new_job.command, new_job.place):
                    raise Conflict("That Idempotency-Key was used for another command. Send a new key.")
                return earlier["id"], False
            number = next_id(db, "jobs")
            now = self._context.now()
            salt = self._context.entropy.salt(f"job:{number}")
            request = {
                "command": new_job.command,
                "place": new_job.place,
                "cause": origin.cause,
                "request_key": origin.key,
            }
            row = insert(db, "jobs", id=number, owner=owner.key, salt=salt, started_at=now, **request)
            enqueue(db, _to_started_event(row).draft(now, owner.id, origin.cause, _choose_visibility(row)))
            return number, True

        return await self._database.write(store)

    async def send_to_background(self, number: int) -> None:
        update = "UPDATE jobs SET background = 1 WHERE id = ? AND state = 'running'"
        await self._database.write(lambda db: db.execute(update, [number]).rowcount)

    async def end(self, number: int, state: JobState, exit_code: int | None, output: Excerpt) -> None:
        """Stores how a job ended. A background job also gets the next of its owner's `ending` numbers."""

        def store(db: Connection) -> None:
            now = self._context.now()
            row = db.execute(
                """UPDATE jobs SET state = ?, ended_at = ?, exit_code = ?, head = ?, tail = ?, cut = ?,
                       ending = CASE WHEN background THEN 1 + (SELECT coalesce(max(ending), 0) FROM jobs AS other
                           WHERE other.owner = jobs.owner AND ending IS NOT NULL) END
                   WHERE id = ? RETURNING *""",
                [state, now, exit_code, output.head, output.tail, output.cut, number],
            ).fetchone()
            owner = self._context.directory.resolve_id(row["owner"])
            enqueue(db, _to_ended_event(row).draft(now, owner, row["cause"], _choose_visibility(row)))

        await self._database.write(store)

    def get(self, number: int) -> Job:
        return _to_job(self._database.rows("SELECT * FROM jobs WHERE id = ?", [number])[0])

    def list_unfinished(self) -> list[int]:
        return sorted(row[0] for row in self._database.rows("SELECT id FROM jobs WHERE state = 'running'"))

    def count_ended(self, owner: Caller) -> int:
        """Returns how many of the resident's background jobs have ended."""
        query = "SELECT max(ending) FROM jobs WHERE owner = ? AND ending IS NOT NULL"
        return self._database.value(query, [owner.key]) or 0

    def list_ended_after(self, owner: Caller, ending: int, limit: int) -> list[Job]:
        """Lists the resident's background jobs in the order that they ended, leaving out the first `ending`."""
        query = "SELECT * FROM jobs WHERE owner = ? AND ending > ? ORDER BY ending LIMIT ?"
        return [_to_job(row) for row in self._database.rows(query, [owner.key, ending, limit])]

    async def verify(self) -> None:
        await self.outbox.verify(
            Ledger("job", "jobs", JobStarted, _to_started_event),
            Ledger("job", "jobs", JobEnded, _to_ended_event, "state != 'running'"),
            visits.LEDGER,
            *bases.LEDGERS,
            *training_store.LEDGERS,
        )

    async def close(self) -> None:
        await self._database.close()
