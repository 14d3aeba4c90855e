"""Finds loops, near repeats and idling in each resident's latest turns."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from village.commons.schemas.journal import Event
from village.contracts.actions import read_label
from village.contracts.ids import resident_key
from village.runner.schemas import Turn
from village.settings.residents import block_key
from village.telemetry.auditor.findings import FindingEnded, FindingUpdate
from village.telemetry.schemas import Finding, FindingKind
from village.telemetry.tallies.counter import fingerprint_action
from village.text.terms import record_terms, without_stop_words

WINDOW = 20
COPIES = 5
_HABITS: tuple[FindingKind, ...] = ("idling", "loop", "near_repeats")
_OVERLAP = 0.5
_READ_CHARS = 600
_REPETITION_ADVICE = "Raise {}, or give it a stronger model. `village restart {}` opens a fresh episode."


@dataclass(frozen=True)
class _Decision:
    """One action that a resident chose, reduced to what is needed to compare it with others."""

    seq: int
    label: str
    choice: int
    fingerprint: int
    """A hash of the choice, and for a command also of what it printed."""
    last_edit: int
    """The seq of the latest new command."""
    terms: frozenset[str]
    is_new: bool
    near: list[int] = field(default_factory=list)
    """The seqs of the decisions with nearly the same words, its own included."""

    def is_near(self, other: "_Decision") -> bool:
        shared = len(self.terms & other.terms)
        return shared > 2 and shared >= _OVERLAP * (len(self.terms) + len(other.terms) - shared)


def _make_decision(seq: int, turn: Turn, is_new: bool, earlier: deque[_Decision]) -> _Decision:
    """Makes a turn's decision, and links it with the earlier ones that are near it.

    A command that is run again after a new one, or that then prints something else, is work, and so gets a new
    fingerprint.
    """
    assert turn.action
    label = read_label(turn.action)
    texts = [str(value) for name, value in turn.action.items() if name not in ("action", "operation", "to", "scope")]
    is_prose = turn.action["action"] not in ("execute_bash", "calc_operation")
    terms = without_stop_words(record_terms(" ".join(texts)[:_READ_CHARS])) if is_prose else ()
    choice = hash(fingerprint_action(turn.action))
    fingerprint = next((other.fingerprint for other in reversed(earlier) if other.choice == choice), choice)
    last_edit = earlier[-1].last_edit if earlier else 0
    if label == "execute_bash" and turn.outcome == "ok":
        last_edit = seq if is_new else last_edit
        fingerprint = hash((choice, turn.result, last_edit))
    decision = _Decision(seq, label, choice, fingerprint, last_edit, frozenset(terms), is_new)
    for other in filter(decision.is_near, earlier) if terms else ():
        other.near.append(seq)
        decision.near.append(other.seq)
    decision.near.append(seq)
    return decision


class HabitDetector:
    """Keeps each resident's latest decisions, and reports the bad habits that they show."""

    def __init__(self) -> None:
        self._decisions: defaultdict[str, deque[_Decision]] = defaultdict(lambda: deque(maxlen=WINDOW))

    def see(self, event: Event, turn: Turn, is_new: bool) -> Iterator[FindingUpdate]:
        """Yields the findings that hold after this turn, and then the end of each kind that no longer does."""
        if turn.failure or not turn.action:
            return
        key = resident_key(turn.resident)
        self._decisions[key].append(_make_decision(event.seq, turn, is_new, self._decisions[key]))
        findings = list(self._find_repetition(key, event))
        yield from findings
        holding = [finding.kind for finding in findings]
        yield from (FindingEnded(kind, key) for kind in _HABITS if kind not in holding)

    def _find_repetition(self, key: str, event: Event) -> Iterator[Finding]:
        recent = self._decisions[key]
        active = [decision for decision in recent if decision.label != "idle"]
        if not active:
            if len(recent) == WINDOW:
                focus = block_key(int(key), "focus")
                summary = f"It has only waited for {WINDOW} turns."
                advice = f"Try another {focus} or model. `village restart {event.actor}` opens a fresh episode."
                yield _make_finding("idling", event, summary, [decision.seq for decision in recent], focus, advice)
            return
        setting = block_key(int(key), "temperature")
        advice = _REPETITION_ADVICE.format(setting, event.actor)
        ((fingerprint, count),) = Counter(decision.fingerprint for decision in active).most_common(1)
        near = _find_largest_cluster(active)
        if count >= COPIES:
            same = [decision for decision in active if decision.fingerprint == fingerprint]
            summary = f"It chose the very same action {count} times in {len(recent)} turns."
            yield _make_finding("loop", event, summary, [decision.seq for decision in same], setting, advice)
        elif _is_going_round(active):
            summary = f"It has gone round the same few actions for {WINDOW} turns, with nothing new."
            yield _make_finding("loop", event, summary, [decision.seq for decision in active], setting, advice)
        elif len(near) >= COPIES:
            summary = f"It wrote nearly the same words {len(near)} times in {len(recent)} turns."
            yield _make_finding("near_repeats", event, summary, near, setting, advice)


def _is_going_round(decisions: list[_Decision]) -> bool:
    """Returns whether a whole window holds nothing new, and at most half of its actions are different ones."""
    different = len({decision.fingerprint for decision in decisions})
    return (
        len(decisions) == WINDOW and 2 * (different - 1) < WINDOW and not any(decision.is_new for decision in decisions)
    )


def _find_largest_cluster(decisions: list[_Decision]) -> list[int]:
    """Returns the seqs of the largest group of decisions that are near one of them."""
    return max(([seq for seq in decision.near if seq >= decisions[0].seq] for decision in decisions), key=len)


def _make_finding(
    kind: FindingKind, event: Event, summary: str, events: list[int], setting: str | None, advice: str
) -> Finding:
    return Finding(
        kind=kind,
        subject=resident_key(event.actor),
        resident=event.actor,
        summary=summary,
        setting=setting,
        advice=advice,
        events=events,
        lasts=True,
        last_at=event.at,
    )
