"""The runner as a whole: it builds the parts, runs a scheduler, and carries out what the operator asks."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from village.contracts.actions import NewAction
from village.contracts.events import digest
from village.contracts.ids import OPERATOR, resident_key
from village.core.clock import LogicalClock
from village.core.errors import Forbidden, Refused, Unavailable
from village.core.tasks import in_background
from village.lanes.hosts import ModelHosts
from village.runner.actions.executor import ActionExecutor
from village.runner.admin.changes import dump_policy, find_roster_changes, find_setting_changes
from village.runner.admin.manifests import ManifestWriter
from village.runner.admin.roster import Roster, set_fact
from village.runner.clients import RunnerClients
from village.runner.config import RunnerConfig
from village.runner.decisions.decider import Decider
from village.runner.decisions.model_caller import ModelCaller, PullWatcher
from village.runner.decisions.parser import ActionParser
from village.runner.decisions.validator import ReplyValidator
from village.runner.digests.asides import AsideCaller
from village.runner.digests.consolidation import Consolidator
from village.runner.digests.evidence import EvidenceCollector
from village.runner.digests.store import DIGEST_LEDGER, DigestStore
from village.runner.factors.hints import Hints
from village.runner.prompt.builder import PromptBuilder
from village.runner.prompt.preparer import PromptPreparer
from village.runner.prompt.view import ViewFetcher
from village.runner.recording.clients import RecordingModelCaller, add_recording
from village.runner.recording.recorder import InputRecorder
from village.runner.repetition import RepetitionGuard
from village.runner.resident import Resident
from village.runner.scenario.cast import NAME_KEY, cast, load_scenario_phrases
from village.runner.scenario.ticks import LEDGER as TICK_LEDGER
from village.runner.scenario.ticks import TickPlayer
from village.runner.schedulers.base import Scheduler
from village.runner.schedulers.free import FreeScheduler
from village.runner.schedulers.gate import Gate
from village.runner.schedulers.rounds import RoundsScheduler
from village.runner.schedulers.ticks import TickScheduler
from village.runner.schedulers.wake_ups import wake_on_news
from village.runner.schemas import Phase, ResidentStatus, Setup, SetupPlan, Status
from village.runner.schemas.events import Restored, VillageStarted, VillageStopped
from village.runner.schemas.policy import Policy
from village.runner.store import notes
from village.runner.store.environment import BOOT_ID, note_boot
from village.runner.store.turns import LEDGERS, TurnStore
from village.runner.turn import TurnLoop
from village.runner.world import RunnerParts, build_world
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import Database
from village.runtime.outbox import Outbox
from village.runtime.refusals import RefusalStore
from village.runtime.tokens import Caller, RosterMember
from village.settings.groups import key_for

_OWN_WORDING = "own_wording"
_BLOCKS = "blocks"
_READ_AT_START = ("scheduler", "seed", "pull_models", "memory_gateway_enabled", "federation")


@dataclass(frozen=True)
class Deployment:
    """How the village is run: in one process, or as a stack of containers."""

    name: Literal["embedded", "stack"] = "embedded"
    boot_id: Path = BOOT_ID
    relay: Path | None = None
    """The folder of the sockets that lead to the host's loopback."""


class Runner:
    """The service that gives residents their turns."""

    def __init__(
        self,
        config: RunnerConfig,
        context: ServiceContext,
        clients: RunnerClients,
        find_token: Callable[[str], str],
        deployment: Deployment,
        *,
        watch_pull: PullWatcher = lambda resident, done, total: None,
    ) -> None:
        self.config = config
        self.context = context
        self.screenshot = clients.sandbox.screenshot  # not recorded, or the record would keep it for ever
        clients = add_recording(clients)
        self._clients = clients
        self._deployment = deployment
        # Only two turns fit a page of the usual size, which leaves a quarter of it empty.
        migrations = Path(__file__).parent / "migrations"
        self._database = Database(context.layout.database("runner"), migrations, page_bytes=8192)
        self.refusals = RefusalStore(self._database)
        self.outbox = Outbox(self._database, clients.commons)
        self.store = TurnStore(self._database, context)
        self.roster = Roster(self._database, context, find_token)
        config.wording = config.wording.with_own_files(self.roster.fact(_OWN_WORDING) or {})
        self.digests = DigestStore(self._database, context)
        hosts = ModelHosts(lambda: config.wake, context.layout.state("runner"), deployment.relay)
        self.caller: ModelCaller = RecordingModelCaller(config, context.entropy, watch_pull, hosts)
        self.gate = Gate(context, self.roster)
        self.turn_loop = self._build_turn_loop()
        self.manifests = ManifestWriter(
            self._database, context, config, self.roster, self.caller, clients.commons, deployment.name == "stack"
        )
        self.ticks = TickPlayer(self._database, context, config, self.roster, self.store, self.caller)
        self.ticks.blocks = self.roster.fact(_BLOCKS) or {}
        self.viewers: Callable[[], int] = lambda: 0
        """Polled only if a scenario is to stop while nobody watches."""
        self._scheduler: Scheduler | None = None
        self._host_settings: dict[str, object] = {}
        for key, turn in self.store.read_unfinished().items():
            self.roster.everyone[key].unfinished = turn
        if isinstance(context.clock, LogicalClock):
            last_time = self.ticks.last_at() or self.store.read_latest_round()[1]
            if last_time:
                context.clock.time = datetime.fromisoformat(last_time)

    def _build_turn_loop(self) -> TurnLoop:
        config = self.config
        clients = self._clients
        private_notes = notes.NoteStore(self._database, self.context)
        collector = EvidenceCollector(self.store, self.digests, clients.commons, clients.sandbox)
        asides = AsideCaller(config, self.context, self.caller, self.store, self.digests)
        repetition = RepetitionGuard(config)
        parts = RunnerParts(
            self.context.clock, self.context.entropy, private_notes, self.digests, collector, asides, repetition
        )
        world = build_world(config, self.roster, parts, clients)
        parser = ActionParser(action for handler in world.handlers for action in handler.actions)
        fetcher = ViewFetcher(config, clients, private_notes)
        builder = PromptBuilder(config, fetcher, world, self.store, repetition, Hints(config, repetition))
        consolidator = Consolidator(config, self.store, self.digests, collector, asides)
        validator = ReplyValidator(config, parser, world, repetition)
        return TurnLoop(
            prompts=PromptPreparer(builder, self.caller, consolidator),
            decider=Decider(self.context, self.caller, validator, self.store, self.screenshot),
            executor=ActionExecutor(config, parser, world, repetition, self.digests),
            store=self.store,
            gate=self.gate,
            new_recorder=lambda resident: InputRecorder() if config.in_rounds else None,
        )

    async def run(self, turns: int | None, settle: Callable[[], Awaitable[None]], stop: asyncio.Event) -> None:
        """Gives everyone `turns` more turns, or plays that many ticks, or goes on until `stop` is set.

        `settle` brings every service's waiting events into the journal.
        """
        self.config.wording.check()
        commons = self._clients.commons
        clock = self.context.clock
        scheduler: Scheduler
        if self.config.settings.scenario:
            scheduler = TickScheduler(self, self.ticks, turns, settle, self.manifests, commons, lambda: self.viewers())
        elif isinstance(clock, LogicalClock):
            scheduler = RoundsScheduler(self, turns, clock, settle, lambda: self.manifests.refresh(settle), commons)
        else:
            scheduler = FreeScheduler(self, turns)

        async def stop_when_told() -> None:
            await stop.wait()
            scheduler.stop()

        self._scheduler = scheduler
        try:
            if not self.config.in_rounds:
                await self._database.write(lambda db: note_boot(db, self._deployment.boot_id, self.context.now()))
            if (mark := self.context.layout.restoring_mark).exists():
                await self.roster.record_event(Restored.model_validate_json(mark.read_bytes()), OPERATOR)
                mark.unlink()
            await self.roster.record_event(VillageStarted(way=self._deployment.name), "runner")
            await self.manifests.identify_lanes()
            await self.manifests.write("start")
            chores = [self.gate.watch_disk()]
            if not self.config.settings.scenario:
                chores.append(wake_on_news(commons, self.roster, (await commons.head()).seq))
            if not self.config.in_rounds:
                chores.append(self.manifests.keep_refreshing(self.outbox.drain))
            async with in_background(stop_when_told(), *chores):
                await scheduler.run()
            with suppress(Unavailable):  # the next start writes one anyway
                await self.manifests.refresh(settle, at_once=not stop.is_set())
            await self.roster.record_event(VillageStopped(), "runner")
        finally:
            self._scheduler = None

    async def apply(self, setup: Setup, *, dry_run: bool) -> SetupPlan:
        """Brings the village in line with `setup`, and returns what changed. A dry run changes nothing."""
        async with self.manifests.intervening:
            self._check_role_actions(setup.policy)
            casting = cast(setup.runner, setup.residents, self.roster.applied_settings)
            settings = casting.settings
            residents = casting.residents
            next_start = []
            recorded = dict(setup.habitat)
            if self._scheduler:
                kept = {name: getattr(self.config.settings, name) for name in _READ_AT_START}
                next_start = [key_for(name) for name, value in kept.items() if getattr(settings, name) != value]
                next_start += [key for key, value in setup.at_start.items() if self._host_settings.get(key) != value]
                settings = settings.model_copy(update=kept)
                recorded = {key: self.roster.applied_settings.get(key) for key in recorded}
            for group in (settings, setup.sandbox, setup.memory):
                recorded |= group.model_dump(mode="json", by_alias=True, exclude={"scenario_options"})
            phrases = load_scenario_phrases(settings.scenario)
            if phrases.text:
                recorded["phrases"] = digest(phrases.text)[:12]
            recorded |= casting.recorded | setup.tools | dump_policy(setup.policy)
            wording = self.config.wording.with_own_files(
                self.config.wording.own_files if setup.own_wording is None else setup.own_wording
            )
            if wording is not self.config.wording:
                wording.check()
            recorded["wording"] = wording.digest
            changes = list(find_roster_changes(self.roster.everyone, residents))
            changes += find_setting_changes(self.roster.applied_settings, recorded)
            members = {
                key: RosterMember(id=resident.id, retired=True) for key, resident in self.roster.everyone.items()
            }
            members |= {resident.key: RosterMember(id=resident.id, role=resident.role) for resident in residents}
            if not dry_run:
                self.config.settings = settings
                self.config.policy = setup.policy
                self.config.wake = setup.wake
                self._host_settings = self._host_settings if self._scheduler else setup.at_start
                self.config.phrases = phrases
                if casting.blocks != self.ticks.blocks:
                    await self._database.write(lambda db: set_fact(db, _BLOCKS, casting.blocks))
                    self.ticks.blocks = casting.blocks
                if wording is not self.config.wording:
                    await self._database.write(lambda db: set_fact(db, _OWN_WORDING, wording.own_files))
                    self.config.wording = wording
                await self.roster.apply(residents, recorded, changes)
                if changes:
                    if self._scheduler and any(change.resident for change in changes):
                        await self.manifests.identify_lanes()
                    await self.manifests.write("intervention")
                await self._clients.sandbox.configure(setup.sandbox)
                await self._clients.memory.configure(setup.memory)
                for change in changes:
                    if change.change == "retired" and change.resident:
                        await self._clients.sandbox.interrupt(resident_key(change.resident))
            return SetupPlan(changes=changes, next_start=next_start, members=list(members.values()))

    async def apply_policy(self, policy: Policy, *, dry_run: bool) -> SetupPlan:
        """Puts a policy in force, and returns what changed. A dry run changes nothing."""
        async with self.manifests.intervening:
            self._check_role_actions(policy)
            applied = self.roster.applied_settings
            new_settings = dump_policy(policy)
            changes = list(find_setting_changes(applied, new_settings))
            if changes and not dry_run:
                self.config.policy = policy
                await self.roster.apply_settings(applied | new_settings, changes)
                await self.manifests.write("intervention")
            return SetupPlan(changes=changes, next_start=[], members=[])

    def read_applied_policy(self) -> Policy:
        """Returns the policy that is on record, for a start that cannot see the operator's policy file."""
        applied = self.roster.applied_settings
        return Policy.model_validate(
            {name: applied.get(f"policy.{name}", value) for name, value in self.config.policy.model_dump().items()}
        )

    async def act(self, caller: Caller, request: NewAction, origin: Origin) -> str:
        """Carries out an action that a resident sent from its shell. Returns what the command prints."""
        if (caller.id == "sandbox") != (request.resident is not None):
            raise Forbidden("Only the sandbox names a resident, and it must. A resident's token speaks for itself.")
        return await self.turn_loop.executor.perform_from_shell(
            self.roster.find(request.resident or caller.id), request.action, origin
        )

    async def set_paused(self, name: str | None, paused: bool) -> list[Resident]:
        async with self.manifests.intervening:
            chosen = await self.roster.set_paused(None if name is None else self.roster.find(name), paused)
            await self.manifests.write("intervention")
            return chosen

    async def restart(self, name: str | None) -> list[Resident]:
        """Ends the resident's decision, commands and episode. Its home, memory, note and pause stay."""
        async with self.manifests.intervening:
            restarted = await self.roster.restart(None if name is None else self.roster.find(name))
            await self.manifests.write("intervention")
            for resident in restarted:
                await self._clients.sandbox.interrupt(resident.key)
            return restarted

    def status(self, name: str | None) -> Status:
        chosen = self.roster.everyone.values() if name is None else [self.roster.find(name, living_only=False)]
        return Status(
            village=self.roster.fact("id"),
            parent=self.roster.fact("parent"),
            scenario=self.roster.applied_settings.get(NAME_KEY) or None,
            running=self._scheduler is not None,
            paused={resident.paused for resident in self.roster.living} == {True},
            disk_full_since=self.gate.full_since,
            residents=[self._describe_resident(resident) for resident in chosen],
        )

    async def verify(self) -> None:
        """Raises Damaged unless the runner's tables agree with the journal and with their own hashes."""
        await self.outbox.verify(*LEDGERS, notes.LEDGER, DIGEST_LEDGER, TICK_LEDGER)
        await self._database.read(self.ticks.check_world)
        await self._database.read(self.store.check_texts)
        await self.manifests.verify()

    async def close(self) -> None:
        await self.caller.close()
        await self._database.close()

    def _check_role_actions(self, policy: Policy) -> None:
        known = self.turn_loop.executor.parser.names()
        for role, names in policy.role_actions.items():
            if unknown := [name for name in names if name not in known]:
                listing = ", ".join(sorted(name for name in known if "." not in name))
                raise Refused(f"role_actions.{role}: there is no action {unknown[0][:60]!r}. The actions: {listing}.")

    def _describe_resident(self, resident: Resident) -> ResidentStatus:
        last = self.store.turns(after=0, limit=1, key=resident.key, newest=True, ids=[])
        failed = self.store.find_last_failed(resident.key)
        errors = [(failed.at, failed.call.error or "", failed.failure)] if failed else []
        if resident.fault:
            errors.append((*resident.fault, None))
        at, error, failure = max(errors, key=lambda entry: entry[0], default=(None, None, None))
        identity = self.manifests.read_identity(resident)
        return ResidentStatus(
            id=resident.id,
            role=resident.settings.role,
            model=resident.settings.model,
            lane=resident.lane_label,
            block=self.ticks.blocks.get(resident.key, resident.settings.number),
            phase=self._find_phase(resident),
            paused=resident.paused,
            message_chars=self.config.room(resident),
            turns=resident.state.turns,
            last_turn=last[0] if last else None,
            last_error=error,
            last_error_at=at,
            last_failure=failure,
            model_digest=identity.get("digest"),
            parentage=identity.get("parentage"),
            action_under_way=resident.unfinished.action if resident.unfinished else None,
        )

    def _find_phase(self, resident: Resident) -> Phase:
        if resident.retired:
            return "retired"
        if resident.paused and not (self._scheduler and resident.unfinished):
            return "paused"
        if not self._scheduler:
            return "stopped"
        return "disk_full" if self.gate.full_since else resident.phase
