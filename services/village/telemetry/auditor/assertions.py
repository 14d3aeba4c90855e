"""Checks what residents assert against the results that they really got. The word lists are English."""

import re
import shlex
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from village.commons.schemas.journal import Event, list_texts
from village.contracts.actions import read_label
from village.contracts.ids import OPERATOR, VISITOR, resident_key
from village.runner.schemas import Turn
from village.telemetry.schemas import Finding
from village.text.claims import find_numbers, parse_claim
from village.text.terms import record_terms

TELLINGS = 3
_REMEMBERED_TURNS = 40
_REMEMBERED = 1000
_READ_CHARS = 3000
_SUCCESS = re.compile(
    r"""\b(?: successfully | succeeded | (?<!that\s)works(?!\s(?:on|with|at|for|in|by|best|as)\b) | up\sand\srunning
        | is\s(?:now\s)?working(?!\son) | (?:tests?|checks?)\s(?:all\s|now\s)?pass(?:es|ed)?
        | (?:is|are|^task(?:\sT\d+)?)\s(?:now\s)?(?:done|finished|fixed|completed?)
        | I(?:\shave|['’]ve)?\s(?:just\s|now\s|also\s)?
          (?: built | fixed | finished | completed | installed | tested | trained | compiled | implemented | verified
            | (?:created|written|wrote)(?=.{0,40}(?:script|program|tool|file|\w\.\w)) ) )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_NOT_ASSERTED = re.compile(
    r"\b(?:if|when|once|whether|until|will|shall|let|please|want|plan|hope|try|trying|need|how|what|sure|your?)\b|\?",
    re.IGNORECASE,
)
_SOMEONES_WORDS = re.compile(r"\b(?:sa(?:ys|id)|claim(?:s|ed)|report(?:s|ed)|told|according to)\b", re.IGNORECASE)
_NO_TROUBLE = re.compile(r"\b(?:no|without(?: any)?) (?:errors?|problems?|issues?)\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"(?<=[.!?])\s+|[;\n]|,? (?:and|but) (?=(?:I |I'|will\b|now\b|plan\b))")
_VAGUE = frozenset(
    record_terms(
        """successfully succeeded works working test check pass done finished fixed complete built installed trained
        compiled implemented verified created written all everything task script tool file program new good fine well"""
    )
)
_WITH_A_RESULT = ("execute_bash", "build", "calc_operation", "artifact_operation.verify", "artifact_operation.register")
_WITH_A_SOURCE = ("research_request", "library_operation")
_STATEMENTS = {"board_message": "message", "memory_remember": "content", "signal_transmit": "text"}


@dataclass(frozen=True)
class _Result:
    """The terms and the numbers that one turn brought a resident."""

    turn: int
    seq: int
    terms: frozenset[str]
    """The terms of the work that was done. It is empty if the turn did none."""
    numbers: frozenset[str]


@dataclass
class _NumberHistory:
    """Who has told a number and in which events, and whether it is known to have a source."""

    tellings: list[tuple[int, str]] = field(default_factory=list)
    has_source: bool = False


def _extract_statement(turn: Turn) -> str:
    """Returns what a turn stated to others, or an empty text if it stated nothing."""
    action = turn.action if turn.outcome == "ok" and turn.action else {"action": ""}
    is_private = action["action"] == "memory_remember" and action.get("scope", "private") == "private"
    name = "evidence" if action["action"] in ("task_operation", "team_operation") else _STATEMENTS.get(action["action"])
    return "" if is_private or not name else str(action.get(name, ""))[:_READ_CHARS]


def _forget_oldest(remembered: dict[str, Any]) -> None:
    while len(remembered) > _REMEMBERED:
        del remembered[next(iter(remembered))]


class AssertionChecker:
    """Finds claims of success that no result supports, and numbers that go round without a source."""

    def __init__(self) -> None:
        self._results: defaultdict[str, deque[_Result]] = defaultdict(lambda: deque(maxlen=_REMEMBERED_TURNS))
        self._failed: dict[str, bool] = {}
        """Whether the command failed, by the turn that started it."""
        self._pending_findings: dict[str, Finding] = {}
        """Findings that hold only if the command failed, by the turn that started it.

        A command's end comes from another service, and so may reach the journal after the claim.
        """
        self._awaiting_output: set[str] = set()
        self._numbers: dict[str, _NumberHistory] = {}
        self._titles: dict[str, str] = {}

    def see_event(self, event: Event) -> Iterator[Finding]:
        """Notes how commands ended, the titles of tasks, and the numbers that the operator or a visitor gave."""
        if event.kind == "job.ended" and event.cause and event.cause not in self._failed:
            self._failed[event.cause] = event.data["exit_code"] != 0
            finding = self._pending_findings.pop(event.cause, None)
            if finding and self._failed[event.cause]:
                yield finding
            _forget_oldest(self._failed)
            if event.data["background"]:
                self._awaiting_output.add(resident_key(event.actor))
        elif event.kind in ("task.created", "intervention.task_added"):
            self._titles[event.data["task"]] = event.data["title"]
            _forget_oldest(self._titles)
        elif event.actor in (OPERATOR, VISITOR):
            for number in find_numbers(" ".join(list_texts(event))[:_READ_CHARS]):
                self._track_number(number).has_source = True

    def see_turn(self, event: Event, turn: Turn) -> Iterator[Finding]:
        """Notes what a turn brought, and checks what it stated."""
        key = resident_key(turn.resident)
        results = self._results[key]
        results.append(self._collect_result(key, event.seq, turn))
        if text := _extract_statement(turn):
            yield from self._check_success(event, turn, text, list(results))
            yield from self._check_numbers(event, text, results)

    def _collect_result(self, key: str, seq: int, turn: Turn) -> _Result:
        """Collects what a turn brought. Quoted lines are a peer's words, unless they hold a background job's output."""
        action = turn.action or {"action": "idle"}
        observed = turn.observation.splitlines()
        has_output = key in self._awaiting_output
        self._awaiting_output.discard(key)
        numbers = find_numbers("\n".join(line for line in observed if has_output or not line.startswith(">")))
        if turn.outcome == "ok" and action["action"] in _WITH_A_SOURCE:
            numbers |= find_numbers(turn.result[:_READ_CHARS]) - find_numbers(str(action))
        if turn.outcome != "ok" or not read_label(action).startswith(_WITH_A_RESULT):
            return _Result(turn.id, seq, frozenset(), frozenset(numbers))
        typed = " ".join(map(str, action.values()))[:_READ_CHARS]
        numbers |= find_numbers(turn.result) - find_numbers(typed)
        return _Result(
            turn.id, seq, frozenset(record_terms(f"{typed} {turn.result[:_READ_CHARS]}")), frozenset(numbers)
        )

    def _check_success(self, event: Event, turn: Turn, text: str, results: list[_Result]) -> Iterator[Finding]:
        """Yields a finding if the text claims a success that no recent result is about, or whose command failed."""
        assert turn.action
        completes = ".complete" in read_label(turn.action)
        if not (completes or any(map(_claims_success, _list_asserted_clauses(text)))):
            return
        title = self._titles.get(str(turn.action["task"]).strip().upper(), "") if completes else ""
        about = parse_claim(f"{text} {title}").terms - _VAGUE
        last = next((result for result in reversed(results) if (result.terms & about if about else result.terms)), None)
        why = "its last command on that had failed" if last else "none of its recent results is about that"
        finding = Finding(
            kind="unsupported_claim",
            subject=resident_key(turn.resident),
            resident=turn.resident,
            summary=f"It claimed a success, and {why}.",
            advice=f"`village logs {turn.resident}` shows what it did.",
            events=[last.seq, event.seq] if last else [event.seq],
            last_at=event.at,
        )
        cause = f"turn:{last.turn}" if last else ""
        if not last or self._failed.get(cause):
            yield finding
        elif cause not in self._failed:
            self._pending_findings[cause] = finding
            _forget_oldest(self._pending_findings)

    def _check_numbers(self, event: Event, text: str, results: deque[_Result]) -> Iterator[Finding]:
        """Yields a finding for each number that goes round with no source.

        A plan or a question can pass a number on, but cannot start one.
        """
        asserted = find_numbers(" ".join(_list_asserted_clauses(text)))
        for number in sorted(find_numbers(text)):
            history = self._track_number(number)
            history.has_source = (
                history.has_source or len(number) < 2 or any(number in result.numbers for result in results)
            )
            if history.has_source or not (history.tellings or number in asserted):
                continue
            history.tellings = [*history.tellings[-9:], (event.seq, event.actor)]
            tellers = list(dict.fromkeys(teller for _, teller in history.tellings))
            if len(history.tellings) >= TELLINGS and len(tellers) > 1:
                yield Finding(
                    kind="unsourced_number",
                    subject=number[:40],
                    summary=f"The number {number[:40]} goes round among {', '.join(tellers)}. No result had it.",
                    advice=f"`village trace {shlex.quote(number[:40])}` shows how it spread from {tellers[0]}.",
                    events=[seq for seq, _ in history.tellings],
                    last_at=event.at,
                )

    def _track_number(self, number: str) -> _NumberHistory:
        """Returns a number's history, and marks it as the most recently used."""
        history = self._numbers.pop(number, _NumberHistory())
        self._numbers[number] = history
        _forget_oldest(self._numbers)
        return history


def _list_asserted_clauses(text: str) -> list[str]:
    """Returns the clauses of a text, apart from plans, questions and conditions."""
    return [clause for clause in _CLAUSE_END.split(text) if not _NOT_ASSERTED.search(clause)]


def _claims_success(clause: str) -> bool:
    if not _SUCCESS.search(clause) or _SOMEONES_WORDS.search(clause):
        return False
    claim = parse_claim(_NO_TROUBLE.sub("", clause))
    return not (claim.is_hedged or claim.denies)
