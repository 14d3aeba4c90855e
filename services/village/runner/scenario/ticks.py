"""A scenario's world from tick to tick. A tick is stored whole, with its turns and its events, or not at all."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from village.commons.schemas.journal import Event
from village.contracts.events import Draft, digest
from village.contracts.ids import ENVIRONMENT
from village.core.clock import LogicalClock, SystemClock, stamp
from village.core.errors import Damaged, NotFound, VillageError
from village.runner.admin.roster import Roster
from village.runner.config import RunnerConfig
from village.runner.decisions.model_caller import ModelCaller
from village.runner.recording.recorder import InputRecorder
from village.runner.scenario import catalogue
from village.runner.scenario.base import Scenario
from village.runner.scenario.calls import TickCalls
from village.runner.scenario.cast import NAME_KEY, extract_options
from village.runner.scenario.stage import Stage
from village.runner.schemas.scenario import Chart, ScenarioStatus, Scene, TickEnded
from village.runner.store.turns import Decision, TurnStore
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database, insert, next_id
from village.runtime.outbox import Ledger, enqueue

LEDGER = Ledger("tick", "ticks", TickEnded, lambda row: TickEnded.model_validate_json(row["ended"]))
UNWATCHED = "unwatched"
_POINTS = 200
_DAYS = 14


@dataclass(frozen=True)
class PlayedTick:
    """A tick that has been played and is not yet stored."""

    at: str
    decisions: list[Decision]
    drafts: list[Draft]
    world: str
    ended: TickEnded


@dataclass
class TickPlayer:
    """Plays and stores the ticks of the village's scenario."""

    database: Database
    context: ServiceContext
    config: RunnerConfig
    roster: Roster
    store: TurnStore
    caller: ModelCaller
    new_recorder: Callable[[int], InputRecorder] = lambda turn: InputRecorder()
    blocks: Mapping[str, int] = field(default_factory=dict)

    def last(self) -> TickEnded | None:
        ended = self.database.value("SELECT ended FROM ticks ORDER BY id DESC LIMIT 1")
        return TickEnded.model_validate_json(ended) if ended else None

    def last_at(self) -> str | None:
        at: str | None = self.database.value("SELECT at FROM ticks ORDER BY id DESC LIMIT 1")
        return at

    async def play(self, whispers: Sequence[Event]) -> PlayedTick:
        """Plays the next tick. Nothing changes until it is passed to `keep`."""
        last = self.last()
        name, world = self._load_world()
        number = last.tick + 1 if last else 1
        at = stamp(self.context.clock.now() + world.span)
        first_turn = self.database.read_at_once(lambda db: next_id(db, "turns"))
        calls = TickCalls(self.caller, self.context.entropy, at, first_turn, self.new_recorder, self.blocks)
        heard: dict[str, list[str]] = defaultdict(list)
        for whisper in whispers:
            heard[whisper.data["to"]].append(whisper.data["message"])
        stage = Stage(number, dict(heard), last.events if last else 0, self.config, self.roster, calls)
        try:
            await world.play(stage)
            when = world.when(number)
            stored = world.model_dump_json(exclude={"options"})
            ended = TickEnded(
                tick=number,
                when=when,
                world=digest(stored),
                events=stage.events,
                heard=whispers[-1].seq if whispers else last.heard if last else 0,
                figures=world.figures(),
                is_over=world.is_over(),
            )
        except Exception as error:
            reason = str(error) if isinstance(error, VillageError) else repr(error)
            raise VillageError(f"The scenario {name} failed in tick {number}, which is not kept: {reason}") from error
        return PlayedTick(at, calls.make_decisions(), stage.drafts, stored, ended)

    async def keep(self, played: PlayedTick) -> None:
        """Stores a tick with its turns and its events, and moves the clock on to it."""
        number = played.ended.tick
        day = SystemClock().now().date().isoformat()
        calls = [decision.call for decision in played.decisions]
        tokens = sum((call.prompt_tokens or 0) + (call.reply_tokens or 0) for call in calls)

        def store(db: Connection) -> None:
            insert(db, "ticks", id=number, at=played.at, ended=played.ended.model_dump_json(), day=day, tokens=tokens)
            db.execute("INSERT OR REPLACE INTO world VALUES (1, ?)", [played.world])
            for draft in (*played.drafts, played.ended.draft(played.at, ENVIRONMENT, f"tick:{number}")):
                enqueue(db, draft)

        assert isinstance(self.context.clock, LogicalClock)
        self.context.clock.time = datetime.fromisoformat(played.at)
        await self.store.save_decisions(played.decisions, number, store)

    def status(self) -> ScenarioStatus:
        if not self.roster.applied_settings.get(NAME_KEY):
            raise NotFound("This village plays no scenario. `village scenarios` lists them.")
        last = self.last()
        name, world = self._load_world()
        count = last.tick if last else 0
        step = math.ceil(count / _POINTS) or 1
        charted_ticks = json.dumps(sorted(range(count, 0, -step)))
        query = "SELECT ended -> 'figures' FROM ticks WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        figures = [json.loads(row[0]) for row in self.database.rows(query, [charted_ticks])]
        days = self.database.rows("SELECT day, sum(tokens) FROM ticks GROUP BY day ORDER BY day DESC LIMIT ?", [_DAYS])
        return ScenarioStatus(
            name=name,
            about=world.about(),
            options=world.options.model_dump(mode="json"),
            takes_whispers=world.takes_whispers,
            is_unwatched=bool(self.roster.fact(UNWATCHED)),
            last=last,
            scene=world.scene() if last else Scene(),
            charts=[
                Chart(title=title, values=[point.get(key) for point in figures], step=step)
                for key, title in world.charts.items()
            ],
            tokens={day: tokens for day, tokens in days},  # noqa: C416 - rows are no pairs to a type checker
        )

    def check_world(self, db: Connection) -> None:
        """Raises Damaged unless the stored world has the hash that the last tick recorded."""
        expected = db.execute("SELECT ended ->> 'world' FROM ticks ORDER BY id DESC LIMIT 1").fetchone()
        stored = db.execute("SELECT body FROM world").fetchone()
        if (expected and expected[0]) != (stored and digest(stored[0])):
            raise Damaged(f"{self.database.path}: the scenario's world is not the one that its last tick left.")

    def _load_world(self) -> tuple[str, Scenario]:
        applied = self.roster.applied_settings
        name = applied[NAME_KEY]
        fields = json.loads(self.database.value("SELECT body FROM world") or "{}")
        options = catalogue.validate_options(name, extract_options(applied))
        return name, catalogue.find(name).model_validate(fields | {"options": options})
