"""The record of turns and episodes. A resident's state in memory changes only after its write is on disk."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from village.contracts.events import digest, seal
from village.core.errors import Damaged, NotFound
from village.lanes.errors import Failure
from village.lanes.types import Message
from village.runner.digests.store import note_shown, store_aside, store_digest, store_state
from village.runner.recording.recorder import InputRecorder
from village.runner.resident import Resident, UnfinishedTurn, UnsavedMemoryWork
from village.runner.schemas import Call, Outcome, PastPrompt, Turn
from village.runner.schemas.events import TurnDecided, TurnEnded
from village.runner.schemas.usage import FailedTurns, ResidentUsage
from village.runner.store.action_schemas import Branch, pack_branches, unpack_branches
from village.runner.store.environment import note_lane
from village.runner.store.state import ResidentState
from village.runtime.context import ServiceContext
from village.runtime.database import MAX_ROW_ID, Connection, Database, Row, insert, next_id
from village.runtime.outbox import Ledger, enqueue
from village.text.plain import defuse, to_json

_TURNS = """SELECT turns.*, purpose, calls.at AS called_at, model, waited_seconds, seconds, reading_seconds,
    prompt_tokens, reply_tokens, error, rejected, prose
    FROM turns JOIN calls ON turn = turns.id WHERE outcome IS NOT NULL"""
_USAGE = """SELECT calls.resident, failure, count(turn) AS turns, max(turn) AS last_turn, max(calls.at) AS last_at,
    total(prompt_tokens) AS prompt_tokens, total(reply_tokens) AS reply_tokens, total(seconds) AS seconds
    FROM calls LEFT JOIN turns ON turns.id = turn WHERE calls.at >= ? AND calls.at < ?
    GROUP BY calls.resident, failure ORDER BY calls.resident, failure"""


@dataclass(frozen=True)
class TurnResult:
    """How a turn ended, and what the resident is told of that."""

    outcome: Outcome
    text: str
    ends_episode: bool = False


@dataclass(frozen=True)
class Decision:
    """A turn up to the point where its action would be carried out."""

    resident: Resident
    opening: str | None
    """The system message, if this turn opens an episode."""
    observation: str
    branches: list[Branch]
    call: Call
    state: ResidentState
    action: dict[str, Any] | None
    reply: str | None
    """The action as later prompts show it."""
    failure: Failure | None
    result: TurnResult | None
    """The turn's result, if it has ended with no action to carry out."""
    recorder: InputRecorder | None

    @property
    def was_answered(self) -> bool:
        return not self.result or self.result.outcome != "lane_error"


def format_cause(turn: int) -> str:
    """Returns the name by which events cite a turn as their cause."""
    return f"turn:{turn}"


def _make_decided_event(row: Row) -> TurnDecided:
    sealed = seal(row["salt"], *(row[column] for column in ("resident_id", "at", "observation", "action", "reply")))
    action = json.loads(row["action"])["action"] if row["action"] else None
    return TurnDecided(turn=row["id"], episode=row["episode"], action=action, seal=sealed)


def _make_ended_event(row: Row) -> TurnEnded:
    return TurnEnded(
        turn=row["id"], outcome=row["outcome"], failure=row["failure"], seal=seal(row["salt"], row["result"])
    )


def _parse_turn(row: Row) -> Turn:
    fields = dict(row)
    call = Call.model_validate(fields | {"at": row["called_at"]})
    action = row["action"] and json.loads(row["action"])
    return Turn.model_validate(fields | {"resident": row["resident_id"], "action": action, "call": call})


def _store_text(db: Connection, text: str) -> int:
    """Stores a text unless it is there already. Returns its id."""
    text_digest = digest(text)
    row = db.execute("SELECT id FROM texts WHERE digest = ?", [text_digest]).fetchone()
    return int((row or insert(db, "texts", digest=text_digest, text=text))["id"])


def _store_branches(db: Connection, branches: list[Branch]) -> str:
    """Stores the forms that are new, and returns the JSON by which a turn refers to its branches."""
    query = "SELECT digest, id FROM texts WHERE digest IN (SELECT value FROM json_each(?))"
    ids = dict(db.execute(query, [to_json([form.digest for form, _ in branches])]).fetchall())
    ids |= {form.digest: _store_text(db, form.text) for form, _ in branches if form.digest not in ids}
    return to_json(pack_branches(branches, ids))


def _store_inputs(db: Connection, turn: int, step: str, recorder: InputRecorder | None) -> None:
    if recorder and recorder.entries:
        insert(
            db, "tapes", turn=turn, step=step, inputs=to_json([_store_text(db, entry) for entry in recorder.entries])
        )


def _make_messages(observation: str, reply: str | None) -> list[Message]:
    """Returns the messages that one turn adds to its episode."""
    messages = [Message("user", observation)] if observation else []
    return [*messages, Message("assistant", reply)] if reply else messages


LEDGERS = (
    Ledger("turn", "turns", TurnDecided, _make_decided_event),
    Ledger("turn", "turns", TurnEnded, _make_ended_event, "outcome IS NOT NULL"),
)


class TurnStore:
    """Writes and reads turns. Each write commits the turn, its event and the resident's state together."""

    def __init__(self, database: Database, context: ServiceContext) -> None:
        self._database = database
        self._context = context

    async def save_decisions(
        self,
        decisions: list[Decision],
        round_number: int | None = None,
        also: Callable[[Connection], None] = lambda db: None,
    ) -> None:
        """Stores the decisions in one transaction, so that a round is on record whole or not at all.

        `also` is called within that transaction.
        """

        def store(db: Connection) -> list[tuple[int, int]]:
            stored = [self._store_decision(db, decision, round_number) for decision in decisions]
            also(db)
            return stored

        turns = await self._database.write(store)
        for decision, (turn, episode) in zip(decisions, turns, strict=True):
            resident = decision.resident
            resident.state = decision.state
            resident.unsaved = UnsavedMemoryWork()
            if decision.opening:
                resident.messages = [Message("system", decision.opening)]
            if resident.messages is not None:
                resident.messages += _make_messages(decision.observation, decision.reply)
            if decision.action and not decision.result:
                resident.unfinished = UnfinishedTurn(turn, episode, decision.action)

    async def save_result(self, resident: Resident, turn: int, result: TurnResult, state: ResidentState) -> None:
        def store(db: Connection) -> None:
            _store_inputs(db, turn, "action", resident.recorder)
            self._store_result(db, resident, turn, result, state)

        await self._database.write(store)
        resident.state = state
        resident.unfinished = None

    async def save_abandoned_call(self, resident: Resident, call: Call) -> None:
        await self._database.write(lambda db: insert(db, "calls", resident=resident.key, **dict(call)))

    def read_unfinished(self) -> dict[str, UnfinishedTurn]:
        """Returns the turns whose actions are still to be done, by their resident's key."""
        rows = self._database.rows("SELECT id, resident, episode, action FROM turns WHERE outcome IS NULL")
        return {row["resident"]: UnfinishedTurn(row["id"], row["episode"], json.loads(row["action"])) for row in rows}

    def read_latest_round(self) -> tuple[int, str | None]:
        """Returns the round and the time of the newest turn."""
        row = self._database.row("SELECT round, at FROM turns ORDER BY id DESC LIMIT 1")
        return (row["round"] or 0, row["at"]) if row else (0, None)

    def _read_messages(self, episode: int, up_to: int = MAX_ROW_ID) -> list[Message]:
        """Returns an episode's messages, up to the observation of the turn `up_to`."""
        opening = "SELECT text FROM episodes JOIN texts ON texts.id = opening WHERE episodes.id = ?"
        messages = [Message("system", self._database.value(opening, [episode]))]
        turns = "SELECT id, observation, reply FROM turns WHERE episode = ? AND id <= ? ORDER BY id"
        for turn, observation, reply in self._database.rows(turns, [episode, up_to]):
            messages += _make_messages(observation, reply if turn < up_to else None)
        return messages

    def read_episode(self, resident: Resident) -> list[Message]:
        """Returns the messages of the resident's present episode, which are read only once and then kept."""
        if resident.messages is None:
            resident.messages = self._read_messages(resident.state.episode) if resident.state.episode else []
        return resident.messages

    def read_prompt(self, turn: int) -> PastPrompt:
        """Rebuilds the prompt that a turn sent to its lane."""
        row = self._database.row("SELECT episode, offered, sent_screenshots FROM turns WHERE id = ?", [turn])
        if row is None:
            raise NotFound(f"There is no turn {turn}. `village turns` lists them.")
        messages = self._read_messages(row["episode"], turn)
        query = "SELECT id, text FROM texts WHERE id IN (SELECT value FROM json_each(?))"
        texts = {form["id"]: form["text"] for form in self._database.rows(query, [row["offered"]])}
        return PastPrompt(
            messages=[{"role": message.role, "content": message.text} for message in messages],
            offered=unpack_branches(json.loads(row["offered"]), texts),
            screenshots=json.loads(row["sent_screenshots"] or "{}"),
        )

    def turns(
        self,
        *,
        after: int,
        limit: int,
        key: str | None,
        newest: bool,
        ids: list[int],
        before: int = MAX_ROW_ID,
        times: tuple[str, str] | None = None,
    ) -> list[Turn]:
        """Returns finished turns, oldest first. With `newest`, the limit keeps the last ones, not the first.

        With `times`, they are from the first of the two up to, but not including, the second.
        """
        query = f"{_TURNS} AND turns.id > :after AND turns.id < :before"
        query += " AND turns.resident = :key" if key else ""
        query += " AND turns.id IN (SELECT value FROM json_each(:ids))" if ids else ""
        values = {"after": after, "before": before, "key": key, "ids": to_json(ids), "limit": limit}
        if times:
            # The index narrows the ids, so that the turns need not be sorted, nor read from the first one on.
            first, last = self._database.rows("SELECT min(id), max(id) FROM turns WHERE at >= ? AND at < ?", times)[0]
            if first is None:
                return []
            query += " AND +turns.at >= :since AND +turns.at < :until"
            values |= {"after": max(after, first - 1), "before": min(before, last + 1)}
            values |= {"since": times[0], "until": times[1]}
        query += f" ORDER BY turns.id {'DESC' if newest else 'ASC'} LIMIT :limit"
        rows = self._database.rows(query, values)
        return [_parse_turn(row) for row in (reversed(rows) if newest else rows)]

    async def sum_usage(self, since: str, until: str) -> list[ResidentUsage]:
        """Sums up each resident's calls from `since` up to `until`, and counts its failed turns."""
        usages: dict[str, ResidentUsage] = {}
        for row in await self._database.read(lambda db: db.execute(_USAGE, [since, until]).fetchall()):
            resident = self._context.directory.resolve_id(row["resident"])
            usage = usages.setdefault(resident, ResidentUsage(resident=resident))
            usage.turns += row["turns"]
            usage.prompt_tokens += int(row["prompt_tokens"])
            usage.reply_tokens += int(row["reply_tokens"])
            usage.lane_seconds += row["seconds"]
            if row["failure"]:
                usage.failed_turns.append(FailedTurns(**dict(row), count=row["turns"]))
        return list(usages.values())

    def list_turns_with(self, actions: Sequence[str], key: str, among_newest: int) -> list[Turn]:
        """Returns those of a resident's newest turns that chose one of these actions, oldest first."""
        newest = "SELECT id, action FROM turns WHERE resident = ? ORDER BY id DESC LIMIT ?"
        query = f"SELECT id FROM ({newest}) WHERE json_extract(action, '$.action') IN (SELECT value FROM json_each(?))"
        ids = [row[0] for row in self._database.rows(query, [key, among_newest, to_json(actions)])]
        return self.turns(after=0, limit=len(ids), key=None, newest=False, ids=ids) if ids else []

    def find_last_turn_id(self, key: str) -> int | None:
        turn: int | None = self._database.value("SELECT max(id) FROM turns WHERE resident = ?", [key])
        return turn

    def find_last_failed(self, key: str) -> Turn | None:
        row = self._database.row(
            f"""{_TURNS} AND turns.id = (SELECT max(id) FROM turns INDEXED BY turns_failed
                WHERE resident = ? AND failure IS NOT NULL)""",
            [key],
        )
        return _parse_turn(row) if row else None

    def check_texts(self, db: Connection) -> None:
        """Raises Damaged if a stored text does not match its hash."""
        for number, text_digest, text in db.execute("SELECT id, digest, text FROM texts"):
            if digest(text) != text_digest:
                raise Damaged(f"{self._database.path}: text {number} does not match its hash.")

    def _store_decision(self, db: Connection, decision: Decision, round_number: int | None) -> tuple[int, int]:
        """Stores one decision, with the memory work that came before it. Returns the ids of its turn and episode."""
        resident = decision.resident
        state = decision.state
        turn = next_id(db, "turns")
        if decision.opening:
            state.episode = insert(db, "episodes", resident=resident.key, opening=_store_text(db, decision.opening))[
                "id"
            ]
        row = insert(
            db,
            "turns",
            id=turn,
            resident=resident.key,
            resident_id=resident.id,
            episode=state.episode,
            round=round_number,
            at=self._context.now(),
            observation=decision.observation,
            offered=_store_branches(db, decision.branches),
            sent_screenshots=to_json(state.seen.screenshots) if state.seen.screenshots else None,
            action=decision.action and to_json(decision.action),
            reply=decision.reply,
            failure=decision.failure,
            salt=self._context.entropy.salt(format_cause(turn)),
        )
        _store_inputs(db, turn, "decision", decision.recorder)
        for aside in resident.unsaved.asides:
            store_aside(db, resident, aside)
        for version in resident.unsaved.digests:
            store_digest(db, self._context, resident, version, format_cause(turn))
        insert(db, "calls", resident=resident.key, turn=turn, **dict(decision.call))
        enqueue(db, _make_decided_event(row).draft(row["at"], resident.id))
        note_lane(db, resident, decision.failure, row["at"], format_cause(turn))
        if decision.result:
            self._store_result(db, resident, turn, decision.result, state)
        else:
            self._store_state(db, resident, state)
        return turn, row["episode"]

    def _store_result(
        self, db: Connection, resident: Resident, turn: int, result: TurnResult, state: ResidentState
    ) -> None:
        row = db.execute(
            "UPDATE turns SET outcome = ?, result = ?, screenshot = ?, ended_at = ? WHERE id = ? RETURNING *",
            [result.outcome, defuse(result.text), state.new_screenshot, self._context.now(), turn],
        ).fetchone()
        enqueue(db, _make_ended_event(row).draft(row["ended_at"], row["resident_id"], format_cause(turn)))
        if result.outcome != "lane_error":
            state.last_result = row["result"]
        if result.ends_episode:
            state.episode = None
        self._store_state(db, resident, state)

    def _store_state(self, db: Connection, resident: Resident, state: ResidentState) -> None:
        store_state(db, resident, state)
        note_shown(db, resident, state.seen)
