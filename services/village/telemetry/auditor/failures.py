"""Finds turns that keep giving no decision. Residents whose turns fail for one cause share one finding."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass

from village.commons.schemas.journal import Event
from village.contracts.ids import resident_key
from village.lanes.errors import FAILURES_IN_WORDS, Failure
from village.lanes.remedies import find_remedy
from village.runner.schemas import ResidentStatus, Status, Turn
from village.telemetry.auditor.findings import FindingEnded, FindingUpdate, list_names
from village.telemetry.schemas import Finding, FindingKind

FAILURES = 5
_FAULTS_OF_A_LANE: tuple[Failure, ...] = ("unreachable", "timed_out", "busy", "server_error")
_MOST_CITED = 20


@dataclass(frozen=True)
class _FailedTurn:
    """A turn that gave no decision."""

    seq: int
    resident: str
    failure: Failure


@dataclass(frozen=True)
class _Cause:
    """What failed turns are put down to: a lane, a model that a lane lacks, or one block of settings."""

    kind: FindingKind
    subject: str
    lane: str | None = None


class FailureDetector:
    """Counts the failures in a row for each block of settings.

    A block is one resident, except in a scenario, where many characters play on it and each seldom has a turn.
    """

    def __init__(self) -> None:
        self._living: dict[str, ResidentStatus] = {}
        self._streaks: defaultdict[int, deque[_FailedTurn]] = defaultdict(lambda: deque(maxlen=FAILURES))
        self._causes: dict[int, _Cause] = {}

    @property
    def has_failures(self) -> bool:
        """Whether the last turn on any block failed."""
        return bool(self._streaks)

    def see_status(self, status: Status) -> None:
        """Notes each resident's block and lane, and forgets the blocks that nobody lives on any more."""
        self._living = {
            resident_key(resident.id): resident for resident in status.residents if resident.phase != "retired"
        }
        for block in self._streaks.keys() - {resident.block for resident in self._living.values()}:
            del self._streaks[block]
            self._causes.pop(block, None)

    def see(self, event: Event, turn: Turn) -> Iterator[FindingUpdate]:
        """Yields the news of the causes that this turn bears on."""
        resident = self._living.get(resident_key(turn.resident))
        if not resident:
            return
        block = resident.block
        earlier = self._causes.pop(block, None)
        if turn.failure:
            self._streaks[block].append(_FailedTurn(event.seq, resident.id, turn.failure))
            if len(self._streaks[block]) == FAILURES:
                self._causes[block] = _find_cause(self._find_usual_failure(block), resident)
        else:
            self._streaks.pop(block, None)
        for cause in dict.fromkeys([earlier, self._causes.get(block)]):
            if cause:
                yield self._report(cause, event.at)

    def list_ended(self, lasting: list[Finding]) -> list[FindingEnded]:
        """Returns the end of each stored finding whose cause is gone, as after a retirement or a change of lanes."""
        stored = {
            (finding.kind, finding.subject) for finding in lasting if finding.kind in ("lane_fails", "only_thinks")
        }
        holding = {(cause.kind, cause.subject) for cause in self._causes.values()}
        return [FindingEnded(*key) for key in sorted(stored - holding)]

    def _find_usual_failure(self, block: int) -> Failure:
        return Counter(turn.failure for turn in self._streaks[block]).most_common(1)[0][0]

    def _report(self, cause: _Cause, at: str) -> FindingUpdate:
        blocks = sorted(block for block, other in self._causes.items() if other == cause)
        if not blocks:
            return FindingEnded(cause.kind, cause.subject)
        turns = [turn for block in blocks for turn in self._streaks[block]]
        residents = sorted({turn.resident for turn in turns})
        failure = self._find_usual_failure(blocks[0])
        remedy = find_remedy(failure, blocks[0])
        is_shared = len(residents) > 1
        whose = f"The latest turns of {list_names(residents)}" if is_shared else f"Its last {FAILURES} turns"
        where = f" They are on {cause.lane}." if is_shared and cause.lane else ""
        return Finding(
            kind=cause.kind,
            subject=cause.subject,
            resident=None if is_shared else residents[0],
            residents=residents if is_shared else [],
            lane=cause.lane,
            summary=f"{whose} gave no decision, mostly since {FAILURES_IN_WORDS[failure]}.{where}",
            setting=remedy.setting,
            advice=f"{remedy.advice} `village logs {residents[0]}` shows the errors.",
            events=sorted(turn.seq for turn in turns)[-_MOST_CITED:],
            lasts=True,
            last_at=at,
        )


def _find_cause(failure: Failure, resident: ResidentStatus) -> _Cause:
    if failure in _FAULTS_OF_A_LANE:
        return _Cause("lane_fails", resident.lane, resident.lane)
    if failure == "model_missing":
        return _Cause("lane_fails", f"{resident.model} on {resident.lane}")
    return _Cause("only_thinks" if failure == "only_thinking" else "lane_fails", f"{resident.block:02}")
