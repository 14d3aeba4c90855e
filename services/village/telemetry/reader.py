"""Follows the record. Each page is counted, audited and marked as read in one transaction, so none counts twice."""

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping

from village.commons.journal_client import JournalClient
from village.commons.schemas.journal import Event
from village.core.errors import Unauthorized, Unavailable
from village.runner.client import RunnerClient
from village.runner.schemas import StoredAside, Turn
from village.runtime.database import Connection, Database
from village.runtime.tokens import CallerDirectory
from village.telemetry.auditor import findings, peers
from village.telemetry.auditor.assertions import AssertionChecker
from village.telemetry.auditor.failures import FailureDetector
from village.telemetry.auditor.habits import HabitDetector
from village.telemetry.auditor.themes import ThemeDetector
from village.telemetry.tallies.counter import RecordProgress, TallyCounter, fingerprint_action, map_names_to_keys

log = logging.getLogger(__name__)
_PAGE = 150
_WARM_UP_EVENTS = 3000
_PAUSE_SECONDS = 2
_WAIT_SECONDS = 30


class _Auditor:
    """Shows each event and turn to all the detectors.

    What they remember of recent turns is text, and so stays in memory. After a start they read those turns again.
    """

    def __init__(self, seq: int) -> None:
        self.seq = seq
        self.failures = FailureDetector()
        self._habits = HabitDetector()
        self._assertions = AssertionChecker()
        self._themes = ThemeDetector()

    def see(self, event: Event, turn: Turn | None, is_new: bool, in_scenario: bool) -> Iterator[findings.FindingUpdate]:
        self.seq = event.seq
        yield from self._assertions.see_event(event)
        yield from self._themes.see(event)
        yield from peers.see(event)
        if turn:
            yield from self.failures.see(event, turn)
        if turn and not in_scenario:  # there, repeating is no loop
            yield from self._habits.see(event, turn, is_new)
            yield from self._assertions.see_turn(event, turn)


def load_progress(db: Connection) -> RecordProgress:
    """Returns how far the record has been read."""
    return RecordProgress.model_validate_json(db.execute("SELECT body FROM progress").fetchone()[0])


class RecordReader:
    """Reads the journal and the runner's turns page by page, into the tallies and the findings."""

    def __init__(
        self, database: Database, journal: JournalClient, runner: RunnerClient, directory: CallerDirectory
    ) -> None:
        self._database = database
        self._journal = journal
        self._runner = runner
        self._directory = directory
        self._auditor: _Auditor | None = None
        self._lock = asyncio.Lock()

    async def follow(self) -> None:
        """Reads for ever. A backlog gets at most half of the time, since an embedded village shares this process."""
        while True:
            try:
                started = time.monotonic()
                before = self._database.read_at_once(load_progress).seq
                reached = await self.read_next_page()
                await asyncio.sleep(min(time.monotonic() - started, 1) if reached - before >= _PAGE else _PAUSE_SECONDS)
                await self._journal.events(reached, wait=_WAIT_SECONDS, limit=1)
            except Exception as error:
                if not isinstance(error, Unavailable | Unauthorized):  # the samples show a service that is away
                    log.error("The record could not be read: %r", error, exc_info=error)
                await asyncio.sleep(_PAUSE_SECONDS if isinstance(error, Unavailable) else _WAIT_SECONDS)

    async def read_next_page(self) -> int:
        """Reads one more page, and returns the seq of the last event that has been counted."""
        async with self._lock:
            progress = self._database.read_at_once(load_progress)
            events = await self._journal.events(max(progress.seq - 1, 0), limit=_PAGE + 1)
            if progress.seq and (not events or events.pop(0).hash != progress.hash):
                self._auditor = None
                await self._database.write(_forget_record)
                return 0
            auditor = await self._warm_up_auditor(progress)
            self._auditor = auditor
            turns = await self._fetch_turns(events, auditor)
            asides = await self._runner.asides(progress.aside)
            if events or asides:
                await self._database.write(lambda db: self._process_page(db, progress, events, turns, asides, auditor))
            return self._database.read_at_once(load_progress).seq

    async def _warm_up_auditor(self, progress: RecordProgress) -> _Auditor:
        """Returns an auditor that has seen the latest events that were counted, replaying them if it must."""
        seq = progress.seq
        if self._auditor and self._auditor.seq == seq:
            return self._auditor
        auditor = _Auditor(max(seq - _WARM_UP_EVENTS, 0))
        seen = set[object]()
        while auditor.seq < seq:
            events = await self._journal.events(auditor.seq, limit=min(_PAGE, seq - auditor.seq))
            turns = await self._fetch_turns(events, auditor)
            for event in events:
                turn = turns.get(event.seq)
                work = (event.actor, fingerprint_action(turn.action or {})) if turn else None
                list(auditor.see(event, turn, work not in seen, progress.in_scenario))
                seen.add(work)
        return auditor

    async def _fetch_turns(self, events: list[Event], auditor: _Auditor) -> dict[int, Turn]:
        """Fetches the turns that these events end, by seq. While any fail, the auditor is told who is on which lane."""
        seqs = {event.data["turn"]: event.seq for event in events if event.kind == "turn.ended"}
        turns = await self._runner.turns(ids=list(seqs)) if seqs else []
        if events and (auditor.failures.has_failures or any(turn.failure for turn in turns)):
            auditor.failures.see_status(await self._runner.status())
        return {seqs[turn.id]: turn for turn in turns}

    def _process_page(
        self,
        db: Connection,
        progress: RecordProgress,
        events: list[Event],
        turns: Mapping[int, Turn],
        asides: list[StoredAside],
        auditor: _Auditor,
    ) -> None:
        """Counts and audits one page, and stores the new position."""
        if load_progress(db) != progress:  # a command has read the same page meanwhile
            return
        names = map_names_to_keys(resident.id for resident in reversed(self._directory.residents()))
        counter = TallyCounter(db, progress, names)
        updates = list[findings.FindingUpdate]()
        for event in events:
            counter.event(event)
            turn = turns.get(event.seq)
            is_new = bool(turn and counter.turn(turn))
            updates += auditor.see(event, turn, is_new, progress.in_scenario)
            progress.seq = event.seq
            progress.hash = event.hash
        for aside in asides:
            counter.call(aside.resident, aside.call)
            progress.aside = aside.id
        counter.store()
        findings.apply_updates(db, updates)
        findings.apply_updates(db, auditor.failures.list_ended(findings.list_lasting(db)))
        db.execute("UPDATE progress SET body = ?", [progress.model_dump_json()])


def _forget_record(db: Connection) -> None:
    """Forgets all that was derived from a journal that has since been replaced, as by a restore."""
    for table in ("tallies", "topics", "deeds", "credits", "findings"):
        db.execute(f"DELETE FROM {table}")
    db.execute("UPDATE progress SET body = '{}'")
