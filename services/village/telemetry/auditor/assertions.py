"""What residents assert, against the results that they really got. The word lists are English."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from village.commons.schemas.journal import Event, words_of
from village.core.claims import claim_of, numbers_in, speakers
from village.core.ids import OPERATOR, VISITOR, key_of
from village.core.retrieval.terms import record_terms
from village.runner.schemas import Turn
from village.telemetry.schemas import Finding

TELLINGS = 3
_REMEMBERED_TURNS = 40
_REMEMBERED = 1000
_READ_CHARS = 3000
_SUCCESS = re.compile(
    r"""\b(?: successfully | succeeded | works(?!\s(?:on|with|at|for|in|by)\b) | is\s(?:now\s)?working(?!\son)
        | (?:tests?|checks?)\s(?:all\s|now\s)?pass(?:es|ed)? | (?:is|are)\s(?:now\s)?(?:done|finished|fixed|complete)
        | I(?:\shave|['’]ve)?\s(?:just\s|now\s|also\s)?
          (?:built|fixed|finished|completed|installed|tested|trained|compiled|implemented|created|written|wrote) )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_NOT_YET = re.compile(r"\b(?:if|when|once|whether|until|will|let|please|want|plan|hope|how|what|sure)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_VAGUE = frozenset(
    record_terms(
        """successfully succeeded works working test check pass done finished fixed complete built installed trained
        compiled implemented created written all everything task script tool file program new good fine well"""
    )
)
_ONLY_WORDS = ("board_message", "memory_remember", "memory_search", "private_note", "signal_transmit", "idle")
_STATEMENTS = {"board_message": "message", "memory_remember": "content", "signal_transmit": "text"}


@dataclass(frozen=True)
class _Result:
    """What one turn brought."""

    turn: int
    seq: int
    terms: frozenset[str]
    """Of the work that was done, if any."""
    is_work: bool
    numbers: frozenset[str]


@dataclass
class _Number:
    tellings: list[tuple[int, str]] = field(default_factory=list)
    has_source: bool = False


def _statement(turn: Turn) -> str:
    action = turn.action if turn.outcome == "ok" and turn.action else {"action": ""}
    is_private = action["action"] == "memory_remember" and action.get("scope", "private") == "private"
    name = "evidence" if "evidence" in action else _STATEMENTS.get(action["action"])
    return "" if is_private or not name else str(action.get(name, ""))[:_READ_CHARS]


def _forget_oldest(remembered: dict[str, Any]) -> None:
    while len(remembered) > _REMEMBERED:
        del remembered[next(iter(remembered))]


class Assertions:
    def __init__(self) -> None:
        self._results: defaultdict[str, deque[_Result]] = defaultdict(lambda: deque(maxlen=_REMEMBERED_TURNS))
        self._failed: dict[str, bool] = {}
        """Whether the command failed, by the turn that started it."""
        self._awaiting_output: set[str] = set()
        self._numbers: dict[str, _Number] = {}

    def see_event(self, event: Event) -> None:
        if event.kind == "job.ended" and event.cause and event.cause not in self._failed:
            self._failed[event.cause] = event.data["exit_code"] != 0
            _forget_oldest(self._failed)
            self._awaiting_output |= {key_of(event.actor)} if event.data["background"] else set()
        elif event.actor in (OPERATOR, VISITOR):
            for number in numbers_in(" ".join(words_of(event))[:_READ_CHARS]):
                self._number(number).has_source = True

    def see_turn(self, event: Event, turn: Turn) -> Iterator[Finding]:
        results = self._results[key := key_of(turn.resident)]
        results.append(self._result(key, event.seq, turn))
        if text := _statement(turn):
            yield from self._unsupported(event, turn, text, list(results))
            yield from self._unsourced(event, text, results)

    def _result(self, key: str, seq: int, turn: Turn) -> _Result:
        """Quoted lines are a peer's words, unless they hold what a background job printed."""
        action, told = turn.action or {"action": "idle"}, turn.observation.splitlines()
        has_output = key in self._awaiting_output
        self._awaiting_output.discard(key)
        numbers = numbers_in("\n".join(line for line in told if has_output or not line.startswith(">")))
        is_deed = turn.outcome == "ok" and action["action"] not in _ONLY_WORDS and "evidence" not in action
        if not is_deed:
            return _Result(turn.id, seq, frozenset(), False, frozenset(numbers))
        typed = " ".join(map(str, action.values()))[:_READ_CHARS]
        is_work = action["action"] in ("execute_bash", "calc_operation") or action.get("operation") == "verify"
        numbers |= numbers_in(turn.result) - numbers_in(typed) if is_work else set()
        terms = frozenset(record_terms(f"{typed} {turn.result[:_READ_CHARS]}"))
        return _Result(turn.id, seq, terms, is_work, frozenset(numbers))

    def _unsupported(self, event: Event, turn: Turn, text: str, results: list[_Result]) -> Iterator[Finding]:
        completes = str((turn.action or {}).get("operation")).startswith("complete")
        sentences = [one for one in _SENTENCE_END.split(text) if _claims_success(one)]
        if not (sentences or completes):
            return
        about = claim_of(text).terms - _VAGUE
        matching = [one for one in results if one.terms & about] or [one for one in results if one.is_work][-1:]
        last = matching[-1] if matching else None
        is_about_it = last and (not about or completes or last.terms & about)
        if last and is_about_it and not self._failed.get(f"turn:{last.turn}"):
            return
        why = "its last command on that had failed" if is_about_it else "none of its recent results is about that"
        yield Finding(
            kind="unsupported_claim",
            subject=key_of(turn.resident),
            resident=turn.resident,
            summary=f"It claimed a success, and {why}.",
            events=[last.seq, event.seq] if last and is_about_it else [event.seq],
            last_at=event.at,
        )

    def _unsourced(self, event: Event, text: str, results: deque[_Result]) -> Iterator[Finding]:
        for number in sorted(numbers_in(text)):
            told = self._number(number)
            told.has_source = told.has_source or len(number) < 2 or any(number in one.numbers for one in results)
            if told.has_source:
                continue
            told.tellings = [*told.tellings[-9:], (event.seq, event.actor)]
            tellers = list(dict.fromkeys(teller for _, teller in told.tellings))
            if len(told.tellings) >= TELLINGS and len(tellers) > 1:
                yield Finding(
                    kind="unsourced_number",
                    subject=number[:40],
                    summary=f"The number {number[:40]} goes round among {', '.join(tellers)}. No result had it.",
                    events=[seq for seq, _ in told.tellings],
                    last_at=event.at,
                )

    def _number(self, number: str) -> _Number:
        told = self._numbers[number] = self._numbers.pop(number, _Number())
        _forget_oldest(self._numbers)
        return told


def _claims_success(sentence: str) -> bool:
    if not _SUCCESS.search(sentence) or _NOT_YET.search(sentence) or speakers(sentence):
        return False
    claim = claim_of(sentence)
    return not (claim.is_hedged or claim.denies)
