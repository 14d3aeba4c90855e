"""Says in a sentence what each resident is doing, or did last.

An action is private, and its ids and names are whatever a model typed. So a sentence only ever names the items and
residents that those turn out to mean, as the viewer may see them. Only the operator is shown the action's own words.
"""

import re
from dataclasses import dataclass
from string import Formatter
from typing import Any

from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.hiding import Hidden
from village.commons.schemas.items import Item
from village.commons.schemas.rooms import ROOM_MARK
from village.commons.schemas.showing import MOST_NAMED, Occupation
from village.contracts.actions import read_label
from village.contracts.ids import EVERYONE
from village.contracts.programs import find_language
from village.observatory.site import SiteVisit
from village.observatory.vocabulary import put_in_words
from village.runner.schemas import ResidentStatus

Mention = Item | str
"""An item, the id of a resident, or a word such as a verdict."""
_NAMING_FIELDS = ("task", "parent", "uses", "artifact", "team")
_OWN_WORDS = ("message", "command", "content", "purpose", "query")
# The first sentence whose fields are all known is taken. Any other action is told in general words.
_UNDER_WAY = {
    "build": [
        "Is improving {parent} by {parent_author}, for {task}.",
        "Is writing a program for {task}.",
        "Is improving {parent} by {parent_author}.",
        "Is writing a program that calls {uses} by {uses_author}.",
        "Is writing a new {product}.",
    ],
    "artifact_operation.verify": ["Is testing {artifact} by {artifact_author}.", "Is testing a peer's work."],
    "execute_bash": ["Is running a command."],
    "train": ["Is starting to train a model."],
}
_DONE = {
    "build": [
        "Improved {parent} by {parent_author} into {made}, for {task}.",
        "Built {made} for {task}.",
        "Improved {parent} by {parent_author} into {made}.",
        "Built {made}, which calls {uses} by {uses_author}.",
        "Built {made}.",
        "Wrote a {product} for {task}.",
        "Wrote a {product} in its home.",
    ],
    "artifact_operation.register": ["Shared {made}."],
    "artifact_operation.register_model": ["Shared the model {made}."],
    "artifact_operation.verify": ["Tested {artifact} by {artifact_author}, and found it {verdict}."],
    "artifact_operation.adopt": ["Adopted {artifact} by {artifact_author}."],
    "artifact_operation.retire": ["Retired {artifact}."],
    "task_operation.claim": ["Claimed {task}."],
    "task_operation.progress": ["Noted its progress on {task}."],
    "task_operation.hand_back": ["Handed back {task}."],
    "task_operation.complete": ["Said that it has done {task}."],
    "task_operation.check": ["Checked the work on {task}."],
    "team_operation.join": ["Joined {team}."],
    "team_operation.leave": ["Left {team}."],
    "team_operation.create_subtask": ["Posted a task for {team}."],
    "team_operation.claim_subtask": ["Claimed {task}."],
    "team_operation.complete_subtask": ["Said that it has done {task}."],
    "team_operation.propose_role": ["Proposed a role for {resident} in {team}."],
    "authority_operation.grant": ["Granted {resident} a capability."],
    "authority_operation.revoke": ["Revoked a capability of {resident}."],
    "board_message": ["Wrote to {to}.", "Posted on the Board."],
    "execute_bash": ["Ran a command."],
    "idle": ["Waited."],
}
_FAILED = {
    "build": [
        "Tried to write a program for {task}, without success.",
        "Tried to improve {parent} by {parent_author}, without success.",
    ],
    "artifact_operation.verify": ["Tested {artifact} by {artifact_author}, and came to no verdict."],
}


@dataclass(frozen=True)
class Doing:
    """A sentence about a resident, with what it has in hand."""

    parts: list[tuple[str, Mention | None]]
    """Each is some words, and what is mentioned after them."""
    quotation: str
    """The purpose of the artifact that it made or tested, or else the action's own words if they may be shown."""
    occupation: Occupation

    @property
    def items(self) -> list[str]:
        """The ids of the items that the sentence names."""
        return [mention.id for _, mention in self.parts if isinstance(mention, Item)]


async def fetch_doings(visit: SiteVisit, residents: list[ResidentStatus], hidden: Hidden) -> dict[str, Doing]:
    """Returns what each resident is doing, by its id."""
    named = {typed for resident in residents for typed in _list_named(_choose_action(resident)).values()}
    found = await visit.commons.occupations(sorted(named)[:MOST_NAMED])
    items: dict[str, Item] = {item.id: item for item in (*found.artifacts, *found.tasks, *found.teams)}
    doings = {}
    for resident in residents:
        occupation = found.residents.get(resident.id, Occupation())
        action = _choose_action(resident)
        mentions = _find_mentions(visit, resident, occupation, items)
        sentence = next(filter(lambda text: _list_fields(text) <= mentions.keys(), _list_sentences(resident)))
        parts = [(words, mentions[name] if name else None) for words, name, _, _ in Formatter().parse(sentence)]
        quotation = _find_purpose(mentions, _list_fields(sentence))
        if not quotation and (visit.sees_all or _has_posted_in_public(resident, hidden)):
            quotation = next((str(action[name]) for name in _OWN_WORDS if action.get(name)), "")
        doings[resident.id] = Doing(parts, quotation, occupation)
    return doings


def _is_under_way(resident: ResidentStatus) -> bool:
    """Returns whether a resident is at an action that takes long enough to be told of."""
    action = resident.action_under_way
    return action is not None and read_label(action) in _UNDER_WAY


def _choose_action(resident: ResidentStatus) -> dict[str, Any]:
    if _is_under_way(resident):
        return resident.action_under_way or {}
    return (resident.last_turn and resident.last_turn.action) or {}


def _list_sentences(resident: ResidentStatus) -> list[str]:
    """Lists the sentences that could tell of a resident's action. The last one needs nothing to be looked up."""
    turn = resident.last_turn
    if _is_under_way(resident):
        return _UNDER_WAY[read_label(_choose_action(resident))]
    if not turn:
        return ["Has not had a turn yet. The first waits for its model to load."]
    if not turn.action:
        return [f"Gave no decision: {put_in_words(turn.failure or 'invalid', 'failure')}."]
    label = read_label(turn.action)
    if turn.outcome != "ok":
        return [*_FAILED.get(label, []), f"Tried to {put_in_words(label, 'action')}, without success."]
    return [*_DONE.get(label, []), f"Chose to {put_in_words(label, 'action')}."]


def _list_fields(sentence: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(sentence) if name}


def _list_named(action: dict[str, Any]) -> dict[str, str]:
    """Returns the first id that each of an action's fields names. An id in a purpose's brackets counts as `uses`."""
    texts = {name: str(action.get(name)) for name in _NAMING_FIELDS}
    texts["uses"] += str(re.findall(r"\(A[0-9]+\)", str(action.get("purpose"))))
    matches = {name: re.search(r"\b[ATG][0-9]{1,15}\b", text.upper()) for name, text in texts.items()}
    return {name: match[0] for name, match in matches.items() if match}


def _find_mentions(
    visit: SiteVisit, resident: ResidentStatus, occupation: Occupation, items: dict[str, Item]
) -> dict[str, Mention]:
    """Returns all that a sentence may name, by the field that stands for it."""
    action = _choose_action(resident)
    mentions: dict[str, Mention] = {"product": "program" if find_language(str(action.get("path"))) else "file"}
    for name, typed in _list_named(action).items():
        if item := items.get(typed):
            mentions |= {name: item, f"{name}_author": item.author}
    for name in ("to", "resident"):
        if member := visit.site.directory.find(str(action.get(name, ""))):
            mentions[name] = member.id
    tested = mentions.get("artifact")
    if isinstance(tested, Artifact) and resident.id in tested.verdicts:
        mentions["verdict"] = tested.verdicts[resident.id]
    made = occupation.latest
    turn = resident.last_turn
    if made and turn and occupation.latest_cause == f"turn:{turn.id}" and not _is_under_way(resident):
        mentions["made"] = made
        # A call counts only if the program was shown to need it.
        if _list_named(action).get("uses") not in made.relies_on:
            mentions.pop("uses", None)
    return mentions


def _find_purpose(mentions: dict[str, Mention], fields: set[str]) -> str:
    """Returns the purpose of the artifact that a sentence with these fields is about, if there is one."""
    subjects = [mentions[name] for name in ("made", "artifact") if name in fields]
    return next((subject.purpose.strip() for subject in subjects if isinstance(subject, Artifact)), "")


def _has_posted_in_public(resident: ResidentStatus, hidden: Hidden) -> bool:
    """Returns whether the action that is told of was a post which anyone may read."""
    turn = resident.last_turn
    if not turn or _is_under_way(resident) or f"turn:{turn.id}" in hidden.causes:
        return False
    action = turn.performed_action
    to = str(action.get("to")).strip().lower()
    return action.get("action") == "board_message" and (to == EVERYONE or to.startswith(ROOM_MARK))
