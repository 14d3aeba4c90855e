"""Keeps the record of every command that a resident has run."""

import re
from pathlib import Path
from typing import get_args

from village.contracts.events import EventData, Visibility, seal
from village.contracts.ids import OPERATOR
from village.core.errors import Conflict, NotFound, Refused
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database, Row, insert, next_id
from village.runtime.outbox import Ledger, Outbox, OutboxJournal, enqueue
from village.runtime.refusals import RefusalStore
from village.runtime.tokens import Caller
from village.sandbox.browser import visits
from village.sandbox.schemas import Job, JobEnded, JobKept, JobStarted, JobState, NewCheck, NewJob, Place
from village.sandbox.training import bases
from village.sandbox.training import store as training_store
from village.sandbox.verified_programs import VerifiedPrograms
from village.text.plain import Excerpt, one_line, shorten

UIDS = range(2001, 5000)
_LASTING = "owner = ? AND lasting = 'yes'"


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


class RestartedJob(NewJob):
    """A lasting job that is started again."""

    replaces: int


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
            request: dict[str, object] = {
                "command": new_job.command,
                "place": new_job.place,
                "cause": origin.cause,
                "request_key": origin.key,
            }
            if isinstance(new_job, RestartedJob):
                hand_on = "UPDATE jobs SET lasting = 'restarted' WHERE id = ? AND lasting = 'yes'"
                if not db.execute(hand_on, [new_job.replaces]).rowcount:
                    raise Conflict("It has been stopped.")
                request |= {"lasting": "yes", "background": 1}
            row = insert(db, "jobs", id=number, owner=owner.key, salt=salt, started_at=now, **request)
            enqueue(db, _to_started_event(row).draft(now, owner.id, origin.cause, _choose_visibility(row)))
            return number, True

        return await self._database.write(store)

    async def send_to_background(self, number: int) -> None:
        update = "UPDATE jobs SET background = 1 WHERE id = ? AND state = 'running'"
        await self._database.write(lambda db: db.execute(update, [number]).rowcount)

    async def end(self, number: int, state: JobState, exit_code: int | None, output: Excerpt, *, lasts: bool) -> None:
        """Stores how a job ended. A background job also gets the next of its owner's `ending` numbers.

        With `lasts`, a lasting job stays so, and waits to be started again.
        """

        def store(db: Connection) -> None:
            now = self._context.now()
            row = db.execute(
                """UPDATE jobs SET state = ?, ended_at = ?, exit_code = ?, head = ?, tail = ?, cut = ?,
                       lasting = iif(?, lasting, NULL),
                       ending = CASE WHEN background THEN 1 + (SELECT coalesce(max(ending), 0) FROM jobs AS other
                           WHERE other.owner = jobs.owner AND ending IS NOT NULL) END
                   WHERE id = ? RETURNING *""",
                [state, now, exit_code, output.head, output.tail, output.cut, lasts, number],
            ).fetchone()
            owner = self._context.directory.resolve_id(row["owner"])
            enqueue(db, _to_ended_event(row).draft(now, owner, row["cause"], _choose_visibility(row)))

        await self._database.write(store)

    async def keep(self, number: int, most: int, origin: Origin) -> None:
        """Marks a running background job as lasting, unless its owner has `most` of those already."""

        def store(db: Connection) -> None:
            row = db.execute("SELECT owner, state, background FROM jobs WHERE id = ?", [number]).fetchone()
            if row["state"] != "running" or not row["background"]:
                raise Conflict(f"J{number} does not run in the background. Start the command, and then keep it.")
            if db.execute(f"SELECT count(*) FROM jobs WHERE {_LASTING}", [row["owner"]]).fetchone()[0] >= most:
                raise Refused(f"You may have {most} lasting jobs. Stop one first.")
            db.execute("UPDATE jobs SET lasting = 'yes' WHERE id = ?", [number])
            owner = self._context.directory.resolve_id(row["owner"])
            enqueue(db, JobKept(job=f"J{number}").draft(self._context.now(), owner, origin.cause))

        await self._database.write(store)

    async def let_go(self, number: int) -> bool:
        """Keeps a lasting job from being started again, and returns whether it would have been."""
        update = "UPDATE jobs SET lasting = NULL WHERE id = ? AND lasting = 'yes'"
        return bool(await self._database.write(lambda db: db.execute(update, [number]).rowcount))

    async def record_intervention(self, event: EventData, visibility: Visibility = "public") -> None:
        await self._database.write(lambda db: enqueue(db, event.draft(self._context.now(), OPERATOR, None, visibility)))

    def find(self, caller: Caller, typed: str) -> Job:
        """Returns the job whose id was typed. A resident finds only its own.

        For a lasting job that has been started again, it returns the one that runs in its place.
        """
        match = re.fullmatch("J?([0-9]{1,15})", typed.strip().upper())
        row = match and self._database.row("SELECT * FROM jobs WHERE id = ?", [int(match[1])])
        if not row or caller.key not in (row["owner"], OPERATOR) or row["place"] not in get_args(Place):
            raise NotFound(
                f"There is no job {shorten(one_line(typed), 40)!r}. List the jobs, and use an id from there."
            )
        if row["lasting"] == "restarted":
            successor = f"SELECT * FROM jobs WHERE {_LASTING} AND command = ?"
            row = self._database.row(successor, [row["owner"], row["command"]]) or row
        return self._to_job(row)

    def list_live(self, caller: Caller) -> list[Job]:
        """Lists the jobs that run or wait to be started again: a resident's in the background, or else everyone's."""
        mine = "owner = :me AND background" if caller.kind == "resident" else "place NOT IN ('clean_room', 'trial')"
        query = f"""SELECT * FROM jobs WHERE state = 'running' AND {mine}
            UNION SELECT * FROM jobs WHERE lasting = 'yes' AND {mine}"""
        jobs = map(self._to_job, self._database.rows(query, {"me": caller.key}))
        return sorted(jobs, key=lambda job: job.number)

    def list_to_restart(self) -> list[Job]:
        rows = self._database.rows("SELECT * FROM jobs WHERE lasting = 'yes' AND state != 'running'")
        return list(map(self._to_job, rows))

    def get(self, number: int) -> Job:
        return self._to_job(self._database.rows("SELECT * FROM jobs WHERE id = ?", [number])[0])

    def list_unfinished(self) -> list[int]:
        return sorted(row[0] for row in self._database.rows("SELECT id FROM jobs WHERE state = 'running'"))

    def count_ended(self, owner: Caller) -> int:
        """Returns how many of the resident's background jobs have ended."""
        query = "SELECT max(ending) FROM jobs WHERE owner = ? AND ending IS NOT NULL"
        return self._database.value(query, [owner.key]) or 0

    def list_ended_after(self, owner: Caller, ending: int, limit: int) -> list[Job]:
        """Lists the resident's background jobs in the order that they ended, leaving out the first `ending`."""
        query = "SELECT * FROM jobs WHERE owner = ? AND ending > ? ORDER BY ending LIMIT ?"
        return [self._to_job(row) for row in self._database.rows(query, [owner.key, ending, limit])]

    async def verify(self) -> None:
        await self.outbox.verify(
            Ledger("job", "jobs", JobStarted, _to_started_event),
            Ledger("job", "jobs", JobEnded, _to_ended_event, "state != 'running'"),
            visits.LEDGER,
            *bases.LEDGERS,
            *training_store.LEDGERS,
        )

    def _to_job(self, row: Row) -> Job:
        return Job(
            id=f"J{row['id']}",
            output=Excerpt(row["head"], row["tail"], row["cut"]),
            resident=self._context.directory.resolve_id(row["owner"]),
            lasting=row["lasting"] is not None,
            **{column: row[column] for column in ("command", "place", "state", "exit_code", "ending")},
        )

    async def close(self) -> None:
        await self._database.close()
