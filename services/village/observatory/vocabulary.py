"""The words that a reader is shown in place of the record's codes."""

from collections.abc import Mapping
from string import Formatter
from typing import Any

from village.contracts.actions import describe_action, read_label
from village.contracts.ids import ENVIRONMENT, FEDERATION, OPERATOR, VISITOR
from village.lanes.errors import FAILURES_IN_WORDS
from village.text.plain import format_count

# A code that is an ordinary word already, such as `verified`, needs no entry.
_WORDS: dict[str, Mapping[str, str]] = {
    "actor": {
        OPERATOR: "the operator",
        ENVIRONMENT: "the village",
        VISITOR: "a visitor",
        FEDERATION: "the village",
        "runner": "the village",
    },
    "failure": FAILURES_IN_WORDS,
    "health": {
        "timed_out": "too slow",
        "model_missing": "lacks a model",
        "server_error": "gives errors",
        "mixed": "up part of the time",
    },
    "outcome": {"ok": "done", "invalid": "unusable reply", "lane_error": "failed call"},
    "phase": {
        "observing": "looking",
        "queued": "waiting for its lane",
        "backing_off": "lane trouble",
        "pulling": "fetching its model",
        "disk_full": "waiting for disk space",
    },
    "job": {
        "exited": "finish",
        "timed_out": "run out of time",
        "out_of_memory": "run out of memory",
        "out_of_disk": "run out of disk space",
        "flooded": "end for printing too much",
        "displaced": "end to make room for another",
        "stopped": "end on request",
        "interrupted": "end in an interruption",
        "revoked": "end with its capability",
        "lease_expired": "end with its lease on a GPU",
        "running": "go on",
    },
    "lookup": {
        "fetched": "and got an answer",
        "cached": "and got a stored answer",
        "not_found": "and found nothing",
        "failed": "which failed",
        "held_back": "which was held back",
    },
    "browser": {
        "open": "open a page",
        "click_at": "click a point",
        "back": "go back",
        "look": "look at the page",
    },
    "library": {"append": "add to", "append_daily": "add to"},
    "option": {"keep_plan": "keep to its plan"},
    "action": {
        "execute_bash": "run a command",
        "board_message": "write a message",
        "board_read": "read the Board",
        "build": "build a program",
        "train": "train a model",
        "classify": "ask a judge",
        "propose": "make a proposal",
        "signal_transmit": "publish a signal",
        "private_note": "write a private note",
        "gpu_inventory": "list the GPUs",
        "history_search": "search the Board",
        "idle": "wait",
        "memory_remember": "save a memory",
        "memory_search": "search its memory",
        "memory_related": "trace a memory",
        "memory_correct": "correct a memory",
        "memory_withdraw": "withdraw a memory",
        "memory_dispute": "dispute a memory",
        "memory_consolidate": "add to its digest",
        "artifact_operation": "work with the artifacts",
        "artifact_operation.register": "register an artifact",
        "artifact_operation.register_model": "register a model",
        "artifact_operation.verify": "check an artifact",
        "artifact_operation.adopt": "adopt an artifact",
        "artifact_operation.retire": "retire an artifact",
        "authority_operation": "see to capabilities",
        "authority_operation.grant": "grant a capability",
        "authority_operation.revoke": "revoke a capability",
        "browser_operation": "use its browser",
        "calc_operation": "calculate",
        "federation_operation": "deal with another village",
        "job_operation": "see to its commands",
        "library_operation": "use the Library",
        "research_request": "look something up",
        "room_operation": "change rooms",
        "task_operation": "work on a task",
        "task_operation.create": "create a task",
        "task_operation.claim": "claim a task",
        "task_operation.hand_back": "hand a task back",
        "task_operation.complete": "complete a task",
        "task_operation.check": "check a task",
        "team_operation": "work with a team",
        "team_operation.create": "start a team",
        "team_operation.join": "join a team",
        "team_operation.leave": "leave a team",
        "team_operation.propose_role": "propose a role",
        "team_operation.vote": "vote",
        "no action": "do nothing",
    },
}
# `describe_action` has a form of its own for each of these. For any other it begins with the action's name.
_DESCRIBED = ("execute_bash", "board_message", "memory_remember", "memory_search", "private_note", "build", "train")


def put_in_words(code: str, topic: str = "") -> str:
    """Returns the words for a code of this topic. A code with a dot, such as an action's, may get its first part's."""
    known = _WORDS.get(topic, {})
    return known.get(code) or known.get(code.partition(".")[0]) or code.replace("_", " ").replace(".", " ")


def count_by_words(counts: Mapping[str, int], topic: str) -> dict[str, int]:
    """Adds up the counts of the codes that have the same words, the largest sum first."""
    sums: dict[str, int] = {}
    for code, count in counts.items():
        words = put_in_words(code, topic)
        sums[words] = sums.get(words, 0) + count
    return dict(sorted(sums.items(), key=lambda item: -item[1]))


def describe_choice(action: dict[str, Any]) -> str:
    """Returns a stored action as one line, with words in place of its name."""
    line = describe_action(action)
    if action["action"] in _DESCRIBED:
        return line
    values = line.partition(": ")[2]
    return f"chose to {put_in_words(read_label(action), 'action')}: {values}".removesuffix(": ")


class _PhraseFormatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> Any:
        if format_spec in _WORDS:
            return put_in_words(value, format_spec)
        if "/" in format_spec:
            return format_count(value, *format_spec.split("/"))
        return super().format_field(value, format_spec)


def fill_in(phrase: str, data: Mapping[str, Any]) -> str:
    """Fills in a phrase. `{state:job}` gives a code's words for that topic, and `{count:file/files}` a count."""
    return _PhraseFormatter().vformat(phrase, (), data)
