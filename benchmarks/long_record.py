"""Months of a village of nine, written straight into its databases. The journal is real; the turns' seals are not."""

import json
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import accumulate, count
from pathlib import Path

from village.commons import artifacts, board, journal
from village.commons.item_store import ItemWriter
from village.commons.schemas.artifacts import Artifact, NewArtifact, NewVerification, Run
from village.commons.schemas.board import BoardPosted
from village.commons.schemas.notices import Signal, SignalTransmitted
from village.commons.schemas.tasks import Task, TaskChecked, TaskClaimed, TaskCompleted, TaskCreated
from village.commons.schemas.teams import Team, TeamCreated
from village.contracts.bundles import Bundle, File
from village.core.clock import stamp
from village.core.layout import Layout
from village.runner.schemas.events import Resumed, TurnDecided, TurnEnded
from village.runtime.database import insert
from village.runtime.tokens import CallerDirectory
from village.sandbox.schemas import JobEnded, JobStarted
from village.telemetry.samples import series
from village.telemetry.schemas import Sample

WORDS = [
    a + b + c
    for a in "bdfgklmnprstvz"
    for b in ("al", "er", "ib", "om", "ur", "ex", "an")
    for c in ("a", "on", "um", "ic", "et", "ork", "ul", "id", "ax", "y")
]
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
SECONDS_AN_EVENT = 3
_EPISODE_TURNS = 60
_SEAL = "0" * 64


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA cache_size = -400000")
    return db


def text(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=_WEIGHTS, k=words))


def mark_as_counted(layout: Layout) -> None:
    """Telemetry would have kept up with a record that grew over months."""
    with closing(_connect(layout.database("commons"))) as db:
        head = dict(db.execute("SELECT seq, hash FROM head").fetchone())
    with closing(_connect(layout.database("telemetry"))) as db, db:
        db.execute("UPDATE progress SET body = json_patch(body, ?)", [json.dumps(head)])


def fill(layout: Layout, events: int) -> None:
    chance, directory, posts = random.Random(0), CallerDirectory(layout.secrets), count(1)
    residents, start = directory.residents(), datetime.now(UTC) - timedelta(seconds=events * SECONDS_AN_EVENT)

    with (
        closing(_connect(layout.database("commons"))) as commons,
        closing(_connect(layout.database("runner"))) as runner,
    ):
        opening = insert(runner, "texts", digest="opening", text=text(chance, 600))["id"]
        episodes, seq = {}, 0
        for turn in count(1):
            if seq >= events:
                break
            who, peer = chance.sample(residents, 2)
            at, cause, luck = stamp(start + timedelta(seconds=seq * SECONDS_AN_EVENT)), f"turn:{turn}", chance.random()
            if who.key not in episodes or chance.random() < 1 / _EPISODE_TURNS:
                episodes[who.key] = insert(runner, "episodes", resident=who.key, opening=opening)["id"]
            action = {
                "action": "board_message",
                "to": "everyone" if luck < 0.2 else peer.id,
                "message": text(chance, 30),
            }
            action = action if luck < 0.3 else {"action": "execute_bash", "command": text(chance, 6)}
            decided = TurnDecided(turn=turn, episode=episodes[who.key], action=action["action"], seal=_SEAL)
            journal.append(commons, decided.draft(at, who.id))
            if luck < 0.3:
                posted = BoardPosted(post=next(posts), to=action["to"], message=action["message"], salt=None)
                board.add_post(commons, posted.draft(at, who.id, cause, "public" if luck < 0.2 else "private"))
            else:
                ended = JobEnded(job=f"J{turn}", state="exited", exit_code=0, background=False, seal=_SEAL)
                for event in (JobStarted(job=f"J{turn}", place="habitat", seal=_SEAL), ended):
                    journal.append(commons, event.draft(at, who.id, cause))
            if turn % 50 == 1:
                _make_things(
                    ItemWriter(commons, directory, who.id, at, cause), peer.id, turn // 50, text(chance, 8), chance
                )
            seq = journal.append(
                commons, TurnEnded(turn=turn, outcome="ok", failure=None, seal=_SEAL).draft(at, who.id, cause)
            )
            row = {"resident": who.key, "at": at}
            reply = json.dumps(action)
            texts = {
                "observation": text(chance, 60),
                "action": reply,
                "reply": reply,
                "result": text(chance, 20),
                "salt": "",
                "outcome": "ok",
            }
            insert(
                runner, "turns", id=turn, resident_id=who.id, episode=episodes[who.key], offered="[]", **row, **texts
            )
            cost = {"waited_seconds": 0, "seconds": 9, "prompt_tokens": 3000, "reply_tokens": 60, "prose": 0}
            insert(runner, "calls", turn=turn, purpose="decision", model="well", **row, **cost)
        commons.commit()
        runner.commit()


def _make_things(desk: ItemWriter, peer: str, number: int, words: str, chance: random.Random) -> None:
    task = desk.next_id(Task)
    desk.record(Task, TaskCreated(task=task, title=words, criterion=words, team=None))
    desk.record(Task, TaskClaimed(task=task, lease_until=desk.now))
    desk.record(Task, TaskCompleted(task=task, evidence=words))
    desk.acting_as(peer).record(Task, TaskChecked(task=task, verdict="verified", evidence=words))
    name, parent = f"tool{number}.sh", f"A{max(number - chance.randrange(6), 1)}" if number % 7 else None
    bundle = Bundle(path=name, files=[File(path=name, executable=True, content=words.encode())])
    made: Artifact = artifacts.register(
        desk, NewArtifact(bundle=bundle, check="true", purpose=words, parent=parent)
    ).artifact
    whole, emptied = (Run(job="J1", state="exited", exit_code=code) for code in (0, 1))
    artifacts.record_verification(
        desk.acting_as(peer),
        made.id,
        NewVerification(resident=peer, whole=whole, emptied=emptied, decoys={"junk": emptied}),
    )
    if number % 20 == 0:
        desk.record(Signal, SignalTransmitted(signal=desk.next_id(Signal), title=words, text=f"- **{words}**\n" * 30))
        plan = {"project": words, "goal": words, "coordination": words, "expires_at": None}
        desk.record(Team, TeamCreated(team=desk.next_id(Team), **plan))
        journal.append(desk.db, Resumed(resident=None).draft(desk.now, "operator"))


def fill_charts(layout: Layout) -> None:
    """Every step of every span, from the latest sample with four GPUs added."""
    sample, now = json.loads((layout.state("telemetry") / "latest.json").read_bytes()), datetime.now(UTC)
    card = {"name": "M10", "busy_percent": 40, "used_mib": 900, "memory_mib": 8192, "celsius": 60, "watts": 30}
    sample["resident_gpus"] = [card | {"card": number} for number in range(4)]
    ages = {step * back for step in (30, 600, 3600, 21_600, 259_200) for back in range(168)}
    with closing(_connect(layout.database("telemetry"))) as db:
        for age in sorted(ages, reverse=True):
            series.add(db, Sample.model_validate(sample | {"at": stamp(now - timedelta(seconds=age))}), None)
        db.commit()
