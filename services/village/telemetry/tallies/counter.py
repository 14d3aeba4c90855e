"""Adds events and turns to the tallies."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from village.commons.schemas.journal import Event, list_texts
from village.contracts.actions import read_label
from village.contracts.events import digest
from village.contracts.ids import BUILT_INS, EVERYONE, OPERATOR, resident_key, resident_name
from village.runner.schemas import Call, Turn
from village.runtime.database import Connection
from village.telemetry.tallies.topics import Topics
from village.text.plain import to_json

Bucket = tuple[str, str, str]
"""An hour, a resident's key and a model."""
HOUR_CHARS = len("2000-01-01T00")
_WITH_A_TOPIC = ("board.posted", "memory.saved", "task.created", "artifact.registered", "signal.transmitted")


class RecordProgress(BaseModel):
    """How far the record has been read, and what the counting must remember from there."""

    seq: int = 0
    hash: str | None = None
    aside: int = 0
    models: dict[str, str] = {}
    """What each resident runs on at `seq`, by key."""
    topics: Topics = Topics()
    in_scenario: bool = False


def fingerprint_action(action: dict[str, Any]) -> str:
    """Returns a text that is the same for two actions that differ only in spacing or in the order of their fields."""
    return repr(sorted((name, str(value).split()) for name, value in action.items()))


def map_names_to_keys(ids: Iterable[str]) -> dict[str, str]:
    """Maps residents' ids and names to their keys. Of two with one name, the later one has it."""
    return {
        name: resident_key(resident)
        for resident in ids
        for name in (resident, resident_name(resident))
        if name not in BUILT_INS
    }


class TallyCounter:
    """Collects the tallies of one transaction, which `store` then writes.

    `to_period` can file a time under something other than its hour.
    """

    def __init__(
        self,
        db: Connection,
        progress: RecordProgress,
        names: Mapping[str, str],
        to_period: Callable[[str], str] = lambda at: at[:HOUR_CHARS],
    ) -> None:
        self._db = db
        self._progress = progress
        self._to_period = to_period
        self._names = names
        """Each resident's key, by the words that name it."""
        self._added: defaultdict[tuple[Bucket, str], float] = defaultdict(float)
        self._topics: Counter[tuple[Bucket, int]] = Counter()

    def turn(self, turn: Turn) -> bool:
        """Counts a turn, and returns whether it was new work."""
        bucket = self.call(turn.resident, turn.call)
        is_valid = turn.outcome not in ("invalid", "lane_error")
        self._add(
            bucket, turns=1, valid=is_valid, refused=turn.outcome == "refused", lane_errors=turn.outcome == "lane_error"
        )
        if turn.outcome != "ok" or not turn.action:
            return False
        self._added[bucket, f"action:{read_label(turn.action)}"] += 1
        if turn.action["action"] == "idle":
            return False
        fingerprint = int(digest(ascii([bucket[1], fingerprint_action(turn.action)]))[:15], 16)
        is_new = bool(self._db.execute("INSERT OR IGNORE INTO deeds VALUES (?)", [fingerprint]).rowcount)
        self._add(bucket, new_work=is_new, repeated_work=not is_new)
        return is_new

    def call(self, resident: str, call: Call) -> Bucket:
        """Counts the tokens and the time of a call to a model, and returns the bucket that they went to."""
        bucket = (self._to_period(call.at), resident_key(resident), call.model)
        self._add(
            bucket,
            prompt_tokens=call.prompt_tokens or 0,
            reply_tokens=call.reply_tokens or 0,
            lane_seconds=call.seconds,
        )
        return bucket

    def event(self, event: Event) -> None:
        """Counts a resident's event. Any event may also change which model a resident runs on."""
        self._note_models(event)
        key = resident_key(event.actor)
        if key not in self._progress.models:
            return
        bucket = (self._to_period(event.at), key, self._progress.models[key])
        data = event.data
        is_topical = event.kind in _WITH_A_TOPIC and event.visibility == "public"
        if is_topical and (topic := self._progress.topics.assign(" ".join(list_texts(event)))):
            self._topics[bucket, topic] += 1
        match event.kind:
            case "board.posted":
                for hearer in self._find_hearers(data["to"], data["message"]) - {key}:
                    self._added[bucket, f"talks_to:{hearer}"] += 1
            case "task.created":
                self._add(bucket, tasks_created=1)
            case "task.completed":
                self._credit(data["task"], bucket, "tasks_asserted")
            case "task.checked":
                self._set_basis(data["task"], "tasks", data, "peer")
            case "artifact.registered":
                self._credit(data["artifact"], bucket, "artifacts_registered")
                self._db.execute(
                    "UPDATE credits SET family = ?, relies_on = ? WHERE item = ?",
                    [data.get("family"), to_json(data.get("relies_on", [])), data["artifact"]],
                )
            case "artifact.checked" | "artifact.compared" | "artifact.tested" | "artifact.evaluated":
                self._set_basis(data["artifact"], "artifacts", data, "emptied")
            case "artifact.adopted":
                self._count_adoption(data["artifact"], key)

    def store(self) -> None:
        rows = [(*bucket, name, value) for (bucket, name), value in self._added.items() if value]
        self._db.executemany(
            "INSERT INTO tallies VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value",
            [*rows, *(("", *row[1:]) for row in rows)],
        )
        self._db.executemany(
            "INSERT INTO topics VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET texts = texts + excluded.texts",
            [(*bucket, topic, texts) for (bucket, topic), texts in self._topics.items()],
        )

    def _add(self, bucket: Bucket, **values: float) -> None:
        for name, value in values.items():
            self._added[bucket, name] += value

    def _find_hearers(self, to: str, message: str) -> set[str]:
        """Returns whom a post addresses: the one that it was sent to, or else everyone and those that it names."""
        if to == OPERATOR:  # that is no talk among residents, and no peer has seen it
            return set()
        if resident_key(to).isdigit():
            return {resident_key(to)}
        return {
            EVERYONE,
            *(self._names[word] for word in re.findall(r"[\w-]+", message.lower()) if word in self._names),
        }

    def _note_models(self, event: Event) -> None:
        models = self._progress.models
        if event.kind == "village.founded":
            self._progress.in_scenario = bool(event.data["settings"].get("VILLAGE_SCENARIO"))
            models |= {resident_key(resident): genome["model"] for resident, genome in event.data["residents"].items()}
        for change in event.data["changes"] if event.kind == "intervention.applied" else ():
            if change["change"] == "joined":
                models[resident_key(change["resident"])] = change["new"]["model"]
            elif change["resident"] and change["setting"] == "MODEL":
                models[resident_key(change["resident"])] = change["new"]

    def _credit(self, item: str, bucket: Bucket, name: str) -> None:
        """Counts a new item, and remembers its bucket so that a later verdict counts there too."""
        self._db.execute(
            "INSERT OR REPLACE INTO credits (item, hour, resident, model) VALUES (?, ?, ?, ?)", [item, *bucket]
        )
        self._added[bucket, name] += 1

    def _set_basis(self, item: str, noun: str, verdict: dict[str, Any], unstated_basis: str) -> None:
        """Counts an item under the basis of its latest verdict, once however many confirm it."""
        basis = verdict.get("basis", unstated_basis) if verdict["verdict"] == "verified" else None
        credit = self._db.execute("SELECT hour, resident, model, basis FROM credits WHERE item = ?", [item]).fetchone()
        if not credit:
            return
        hour, resident, model, earlier_basis = credit
        self._db.execute("UPDATE credits SET basis = ? WHERE item = ?", [basis, item])
        for changed_basis, change in ((earlier_basis, -1), (basis, 1)):
            if changed_basis:
                self._added[(hour, resident, model), f"{noun}_by_{changed_basis}"] += change

    def _count_adoption(self, artifact: str, adopter: str) -> None:
        """Counts the first adoption by someone other than the author."""
        update = """UPDATE credits SET adopted = 1 WHERE item = ? AND NOT adopted AND resident != ?
            RETURNING hour, resident, model"""
        for hour, resident, model in self._db.execute(update, [artifact, adopter]).fetchall():
            self._added[(hour, resident, model), "artifacts_adopted"] += 1
