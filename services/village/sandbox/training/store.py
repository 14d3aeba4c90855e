"""Keeps the record of every training."""

from village.contracts.ids import OPERATOR
from village.contracts.models import Evaluation, TrainingTerms
from village.core.errors import Conflict, NotFound
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database, Row, insert
from village.runtime.outbox import Ledger, enqueue
from village.runtime.tokens import Caller
from village.sandbox.schemas.training import Training, TrainingEnded, TrainingStarted, TrainingStopped
from village.sandbox.training.items import Items

_SELECT = "SELECT id, owner, terms, state, reason, artifact, evaluation FROM trainings"


def _to_started_event(row: Row) -> TrainingStarted:
    return TrainingStarted(training=f"N{row['id']}", terms=TrainingTerms.model_validate_json(row["terms"]))


def _to_ended_event(row: Row) -> TrainingEnded:
    return TrainingEnded(training=f"N{row['id']}", state=row["state"], reason=row["reason"], artifact=row["artifact"])


LEDGERS = (
    Ledger("training", "trainings", TrainingStarted, _to_started_event),
    Ledger("training", "trainings", TrainingEnded, _to_ended_event, "state != 'running'"),
)


class TrainingStore:
    """The table of trainings in the sandbox's database. Its methods take a training's id, such as `N1`."""

    def __init__(self, database: Database, context: ServiceContext) -> None:
        self._database = database
        self._context = context

    def get(self, training: str) -> Training:
        for found in self._select("WHERE id = ?", training[1:]):
            return found
        raise NotFound(f"There is no training {training}. `village nursery` lists them.")

    def find_requested(self, owner: Caller, origin: Origin) -> Training | None:
        """Returns the training that this request has begun before, which makes it a retry."""
        return next(iter(self._select("WHERE owner = ? AND request_key = ?", owner.key, origin.key)), None)

    def find_latest(self, owner: Caller) -> Training | None:
        return next(iter(self._select("WHERE owner = ? ORDER BY id DESC LIMIT 1", owner.key)), None)

    def list_newest(self, limit: int) -> list[Training]:
        return self._select("ORDER BY id DESC LIMIT ?", limit)[::-1]

    def list_running(self) -> list[Training]:
        return self._select("WHERE state = 'running' ORDER BY id")

    def count(self) -> int:
        return self._database.value("SELECT max(id) FROM trainings") or 0

    def read_items(self, training: str) -> Items:
        return Items.model_validate_json(
            self._database.value("SELECT items FROM trainings WHERE id = ?", [training[1:]])
        )

    def read_cause(self, training: str) -> str | None:
        cause: str | None = self._database.value("SELECT cause FROM trainings WHERE id = ?", [training[1:]])
        return cause

    def check_none_running(self, owner: Caller) -> None:
        latest = self.find_latest(owner)
        if latest and latest.state == "running":
            raise Conflict(f"Your training {latest.id} is still running. Wait for its end.")

    async def begin(self, owner: Caller, terms: TrainingTerms, items: Items, origin: Origin) -> Training:
        def store(db: Connection) -> str:
            request = {"owner": owner.key, "cause": origin.cause, "request_key": origin.key}
            row = insert(db, "trainings", **request, terms=terms.model_dump_json(), items=items.model_dump_json())
            started = _to_started_event(row)
            enqueue(db, started.draft(self._context.now(), owner.id, origin.cause))
            return started.training

        return self.get(await self._database.write(store))

    async def count_start(self, training: str) -> int:
        """Notes that a training's process is about to start, and returns how often it has."""
        update = "UPDATE trainings SET starts = starts + 1 WHERE id = ? RETURNING starts"
        return await self._database.write(lambda db: int(db.execute(update, [training[1:]]).fetchall()[0][0]))

    async def finish(self, training: str, artifact: str, evaluation: Evaluation) -> None:
        await self._end(training, "finished", None, artifact, evaluation.model_dump_json())

    async def fail(self, training: str, reason: str, *, by_operator: bool = False) -> None:
        await self._end(training, "failed", reason, None, None, by_operator=by_operator)

    async def _end(self, training: str, *ending: str | None, by_operator: bool = False) -> None:
        def store(db: Connection) -> None:
            update = """UPDATE trainings SET state = ?, reason = ?, artifact = ?, evaluation = ?, items = NULL
                WHERE id = ? AND state = 'running' RETURNING *"""
            for row in db.execute(update, [*ending, training[1:]]).fetchall():
                if by_operator:
                    enqueue(db, TrainingStopped(training=training).draft(self._context.now(), OPERATOR))
                owner = self._context.directory.resolve_id(row["owner"])
                enqueue(db, _to_ended_event(row).draft(self._context.now(), owner, row["cause"]))

        await self._database.write(store)

    def _select(self, clause: str, *values: object) -> list[Training]:
        return [
            Training(
                id=f"N{row['id']}",
                trainer=self._context.directory.resolve_id(row["owner"]),
                terms=TrainingTerms.model_validate_json(row["terms"]),
                state=row["state"],
                reason=row["reason"],
                artifact=row["artifact"],
                evaluation=row["evaluation"] and Evaluation.model_validate_json(row["evaluation"]),
            )
            for row in self._database.rows(f"{_SELECT} {clause}", values)
        ]
