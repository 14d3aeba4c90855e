"""GPU leases, first come first served. The sandbox ends the work, and only then releases its card."""

import json

from village.authority.schemas import GpuLeased, GpuReleased, GpuRequested, Lease, NewLease, Release
from village.contracts.events import EventData
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database, Row, insert
from village.runtime.outbox import Ledger, enqueue
from village.text.plain import to_json

_OPEN = "SELECT * FROM leases WHERE ending IS NULL ORDER BY id"


def _make_requested_event(row: Row) -> GpuRequested:
    return GpuRequested(lease=row["id"], job=row["job"], seconds=row["seconds"], cards=json.loads(row["cards"]))


def _make_leased_event(row: Row) -> GpuLeased:
    return GpuLeased(lease=row["id"], card=row["card"])


def _make_released_event(row: Row) -> GpuReleased:
    return GpuReleased(lease=row["id"], ending=row["ending"])


LEDGERS = (
    Ledger("lease", "leases", GpuRequested, _make_requested_event),
    Ledger("lease", "leases", GpuLeased, _make_leased_event, "card IS NOT NULL"),
    Ledger("lease", "leases", GpuReleased, _make_released_event, "ending IS NOT NULL"),
)


class LeaseQueue:
    """Queues requests for GPUs, and gives each card to one lease at a time."""

    def __init__(self, database: Database, context: ServiceContext) -> None:
        self._database = database
        self._context = context

    def list_open(self) -> list[Lease]:
        return [self._read_lease(row) for row in self._database.rows(_OPEN)]

    async def request(self, holder_key: str, terms: NewLease, origin: Origin) -> Lease:
        """Queues a lease for a job. Asking again for the same job only tells how its lease stands."""

        def store(db: Connection) -> None:
            if not db.execute("SELECT 1 FROM leases WHERE job = ?", [terms.job]).fetchone():
                row = insert(
                    db,
                    "leases",
                    resident=holder_key,
                    cause=origin.cause,
                    job=terms.job,
                    seconds=terms.seconds,
                    cards=to_json(terms.cards),
                )
                self._record(db, row, _make_requested_event(row))
                self._assign_cards(db)

        query = "SELECT * FROM leases WHERE job = ?"
        if not self._database.row(query, [terms.job]):
            await self._database.write(store)
        return self._read_lease(self._database.rows(query, [terms.job])[0])

    async def release(self, release: Release) -> None:
        """Ends a job's lease, or every open lease, and passes the cards on."""

        def store(db: Connection) -> None:
            for row in db.execute(_OPEN).fetchall():
                if release.job in (None, row["job"]):
                    self._record(db, row, _make_released_event(self._set_column(db, row, "ending", release.ending)))
            self._assign_cards(db)

        if self.list_open():
            await self._database.write(store)

    def _assign_cards(self, db: Connection) -> None:
        """Gives each waiting lease, oldest first, a free card from among those that it can use."""
        rows = db.execute(_OPEN).fetchall()
        taken = {row["card"] for row in rows}
        for row in rows:
            free = [card for card in json.loads(row["cards"]) if card not in taken]
            if row["card"] is None and free:
                taken.add(free[0])
                self._record(db, row, _make_leased_event(self._set_column(db, row, "card", free[0])))

    def _set_column(self, db: Connection, row: Row, column: str, value: object) -> Row:
        changed: Row = db.execute(
            f"UPDATE leases SET {column} = ? WHERE id = ? RETURNING *", [value, row["id"]]
        ).fetchone()
        return changed

    def _record(self, db: Connection, row: Row, event: EventData) -> None:
        actor = self._context.directory.resolve_id(row["resident"])
        enqueue(db, event.draft(self._context.now(), actor, row["cause"]))

    def _read_lease(self, row: Row) -> Lease:
        return Lease.model_validate(dict(row) | {"resident": self._context.directory.resolve_id(row["resident"])})
