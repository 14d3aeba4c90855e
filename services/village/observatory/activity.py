"""Selects the events that a viewer may see, and puts each in words."""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from village.commons.schemas.journal import Event, Selection, extract_texts, list_texts
from village.commons.schemas.notices import GoalSet
from village.commons.schemas.tasks import CasesHidden
from village.contracts.ids import OPERATOR
from village.core.errors import NotFound
from village.memory.schemas import MemorySaved
from village.observatory.consequences import choose_telling, has_coded_reason
from village.observatory.redaction import redact
from village.observatory.site import SiteVisit
from village.observatory.vocabulary import fill_in
from village.runner.schemas.scenario import Revised
from village.runtime.database import MAX_ROW_ID
from village.text.plain import printable, to_json

FILTERS = {
    "": "All but turns",
    "board": "The Board",
    "artifact": "Artifacts",
    "task": "Tasks",
    "team,motion": "Teams",
    "memory": "Memories",
    "library,research": "The Library and look-ups",
    "signal,proposal": "Signals and proposals",
    "letter,parcel,peer": "Visitors and other villages",
    "intervention,capability": "Interventions and rulings",
    "village,environment,gpu,training,manifest": "The environment",
    "turn,job,browser": "Turns and commands",
    "scenario,tick": "A scenario",
    "all": "Everything",
}
_WITH_A_PAGE = ("task", "artifact", "team", "signal")
# What stands before an item's id, and what after it. Other kinds are told in `consequences`.
_PHRASES = {
    "board.posted": "to {to}",
    "task.created": "created task|",
    "task.claimed": "claimed task|",
    "task.progressed": "noted progress on task|",
    "task.completed": "asserted task|done",
    "task.checked": "checked task|as {verdict}",
    "task.scored": "tried for the best score of task|",
    "task.released": "handed back task|",
    "artifact.registered": "registered artifact|",
    "artifact.checked": "found artifact|{verdict}",
    "artifact.compared": "wrote a twin, and found program|{verdict}",
    "artifact.tested": "saw program|pass {cases[passed]} of {cases[total]:case/cases}",
    "artifact.evaluated": "had model|tested on held-out items: {verdict}",
    "artifact.adopted": "adopted artifact|",
    "artifact.retired": "retired artifact|",
    "team.created": "started team|",
    "team.joined": "joined team|",
    "team.left": "left team|",
    "team.role_changed": "got a new role in team|by motion {motion}",
    "motion.made": "made motion {motion}, on the role of {resident} in team|",
    "motion.voted": "voted {choice} on motion {motion}",
    "room.joined": "joined {name}",
    "room.left": "left {name}",
    "proposal.made": "made proposal {proposal}",
    "signal.transmitted": "published signal|",
    "letter.received": "sent letter {letter}",
    "letter.from_peer": "brought letter {letter} from the village {village}",
    "letter.settled": "left the offer in letter {letter} {state}",
    "parcel.posted": "wrote {parcel} to the village {village}",
    "parcel.ended": "saw {parcel} {state}",
    "peer.witnessed": "witnessed the journal of {name}, up to event {witnessed[seq]}",
    "peer.rewrote": "found the journal of {name} rewritten, at or before event {witnessed[seq]}",
    "intervention.peer_added": "added the village {name} as a peer",
    "intervention.peer_removed": "removed the peer {name}",
    "memory.saved": "saved the {scope} memory {memory}, as {standing}",
    "memory.revised": "left memory {memory} {state}",
    "note.written": "wrote a private note",
    "digest.written": "had its digest {how}",
    "capability.granted": "granted {resident} the {capability} capability",
    "capability.revoked": "revoked the {capability} capability of {resident}",
    "gpu.requested": "asked for a GPU",
    "gpu.leased": "got card {card}",
    "gpu.released": "gave back a GPU",
    "training.started": "started training {training}, from {terms[base]}",
    "training.ended": "ended training {training}: {state}",
    "job.started": "started command {job}",
    "job.kept": "made command {job} last",
    "job.ended": "saw command {job} {state:job}",
    "browser.used": "used its browser to {operation:browser}",
    "turn.decided": "chose in turn {turn} to {action:action}",
    "turn.ended": "ended turn {turn}: {outcome:outcome}",
    "village.founded": "founded the village",
    "intervention.applied": "changed the set-up",
    "intervention.paused": "paused {resident}",
    "intervention.resumed": "resumed {resident}",
    "intervention.restarted": "restarted {resident}",
    "intervention.restored": "restored a backup of {events:event/events}",
    "intervention.forked": "forked this village from {parent}, after event {events}",
    "manifest.written": "wrote manifest {manifest:.12}",
    "intervention.slept": "put the village to sleep",
    "intervention.woke": "woke the village",
    "intervention.task_added": "added task|",
    "intervention.task_dropped": "dropped task|",
    "intervention.memories_imported": "imported {count:memory/memories}",
    "intervention.base_added": "added the base model {name}",
    "intervention.training_stopped": "stopped training {training}",
    "intervention.base_removed": "removed the base model {name}",
    "intervention.model_imported": "loaded model|into a lane, as {name}",
    "intervention.placed": "changed whether {resident} is in {name}",
    "intervention.files_given": "gave files to {to}",
    "intervention.job_stopped": "stopped command {job}",
    "intervention.files_seeded": "put files into the habitat",
    "intervention.cases_hidden": "hid the cases of task|",
    "intervention.hidden": "hid {item} from the public",
    "intervention.unhidden": "made {item} public again",
    "intervention.goal_set": "set a goal",
    "intervention.goal_started": "posted the goal",
    "intervention.goal_ended": "ended the goal",
    "intervention.client_wrote": "let {client} write",
    "intervention.library_indexed": "changed the Library's files: {added} new, {changed} changed, {removed} gone",
    "intervention.judge_evaluated": "tested the judge {model} on {name}",
    "intervention.judge_changed": "changed the kind of question {name}",
    "intervention.whispered": "whispered to {to}",
    "intervention.unwatched": "stopped the world, since nobody watches",
    "intervention.watched": "let the world go on",
    "scenario.happened": "",
    "scenario.chose": "chose to",
    "scenario.revised": "finds {about}",
    "library.changed": "used the Library to {operation:library} a file",
    "research.requested": "looked something up, {outcome:lookup}",
}
_IF_NONE = {"resident": "everyone", "action": "no action"}
_SELF_EVIDENT = ("title", "project", "path", "message", "content", "text")
_MOST_CHANGES = 8
_MOST_TRIES = 4


class ActivityQuery(BaseModel):
    """A request for a page of events."""

    q: str = Field("", max_length=200, description="Words that must all be in it.")
    kind: str = Field("", max_length=200, description="Kinds or their first parts, with commas; or `all`.")
    resident: str = Field("", max_length=60, description="Who did it: an id, a name or `operator`.")
    before: int = Field(MAX_ROW_ID, ge=0, le=MAX_ROW_ID)
    limit: int = Field(50, ge=1, le=200)


@dataclass(frozen=True)
class ActivityEntry:
    """An event in words: `lead`, the id of the item that it is about, and `tail`, followed by its texts."""

    event: Event
    lead: str
    item: str
    tail: str
    texts: list[tuple[str, str]]
    """Each text comes after its label, which is empty if it needs none."""
    is_hidden: bool
    """Whether the operator has hidden it from the public."""

    @property
    def subject(self) -> str:
        """Whom the words are said of. It is empty if they are a whole sentence."""
        return choose_telling(self.event).subject

    @property
    def summary(self) -> str:
        return " ".join(filter(None, (self.lead, self.item, self.tail)))

    @property
    def turn(self) -> int | None:
        cause = self.event.cause or ""
        return self.event.data.get("turn") or (int(cause[5:]) if re.fullmatch("turn:[0-9]{1,18}", cause) else None)


@dataclass(frozen=True)
class ActivityPage:
    """A page of events in words, newest first."""

    entries: list[ActivityEntry]
    older: int | None
    """The `before` of the next page."""


def _describe_change(change: dict[str, Any]) -> str:
    values = " changed" if change["old"] == change["new"] else f": {to_json(change['old'])} → {to_json(change['new'])}"
    what = f"{change['setting']}{values}" if change["setting"] else change["change"]
    return f"{change['resident'] or ''} {what}".strip()


def find_item_field(kind: str, fields: Container[str]) -> str:
    """Returns the name of the field that holds the id of the item which an event is about."""
    family = kind.partition(".")[0]
    return family if family in _WITH_A_PAGE else next(noun for noun in _WITH_A_PAGE if noun in fields)


def describe_event(event: Event, is_hidden: bool = False) -> ActivityEntry:
    """Puts an event in words."""
    if event.kind == CasesHidden.kind:  # no page has the cases, not even the operator's
        event = event.model_copy(update={"data": {"task": event.data["task"]}})
    data: dict[str, Any] = {name: _IF_NONE.get(name) if value is None else value for name, value in event.data.items()}
    if event.kind == MemorySaved.kind:
        data["standing"] = MemorySaved(**event.data).shown_standing
    if data.get("to") == OPERATOR:
        data["to"] = "the operator"
    phrase, has_item, tail = (choose_telling(event).phrase or _PHRASES.get(event.kind, "")).partition("|")
    if event.kind == GoalSet.kind and data.get("room"):
        tail = "for {room}"
    item = data[find_item_field(event.kind, data)] if has_item else ""
    changes = event.data.get("changes", [])
    more = [f"and {len(changes) - _MOST_CHANGES} more"] if len(changes) > _MOST_CHANGES else []
    texts = [("" if name in _SELF_EVIDENT else name, text) for name, text in extract_texts(event).items()]
    texts = [] if has_coded_reason(event) else texts
    texts += [("", line) for line in (*map(_describe_change, changes[:_MOST_CHANGES]), *more)]
    texts += event.data["cites"].items() if event.kind == Revised.kind else ()
    return ActivityEntry(event, fill_in(phrase, data), item, fill_in(tail, data), texts, is_hidden)


async def _describe_events(visit: SiteVisit, events: list[Event]) -> list[ActivityEntry]:
    """Puts events in words, and marks the hidden ones, which only the operator is given."""
    hidden = (await visit.commons.hidden()).events if visit.sees_all else set()
    return [describe_event(event, event.seq in hidden) for event in events]


async def fetch_entry(visit: SiteVisit, seq: int) -> ActivityEntry:
    """Fetches one event, or raises NotFound if the viewer may not see it."""
    events = await visit.commons.select(Selection(before=seq + 1, limit=1, public=not visit.sees_all))
    if not events or events[0].seq != seq:
        raise NotFound("There is no public event with that number.")
    return (await _describe_events(visit, events))[0]


async def fetch_activity(visit: SiteVisit, query: ActivityQuery, item: str = "") -> ActivityPage:
    """Fetches a page of the events that the viewer may see, and only those about `item` if that is given."""
    actor = visit.site.directory.find(query.resident) if query.resident else None
    selection = Selection(
        before=query.before,
        limit=query.limit + 1,
        kind=[kind[:60] for kind in query.kind.replace(",", " ").split()[:20] if kind != "all"],
        actor=actor.id if actor else query.resident,
        item=item,
        words=query.q,
        public=not visit.sees_all,
        notable=not query.kind,
    )
    for _ in range(_MOST_TRIES):
        events = await visit.commons.select(selection)
        shown = [event for event in events[: query.limit] if visit.sees_all or _is_public_hit(event, query.q)]
        if shown or len(events) <= query.limit:
            break
        selection.before = events[-2].seq
    return ActivityPage(
        await _describe_events(visit, shown), shown[-1].seq if shown and len(events) > query.limit else None
    )


def _is_public_hit(event: Event, query: str) -> bool:
    """Returns whether the public may see an event as a hit for this query.

    A search must not confirm a guess at what is hidden. A word's first letters stand for all of its forms.
    """
    whole = "\n".join(list_texts(event)) if query else ""
    text = printable(whole).casefold()
    shown = redact(whole).casefold()
    numbers = re.findall(r"\d+", query)
    stems = [word[:4] for word in re.findall(r"[^\W\d_]+", query.casefold())]
    is_in_sight = set(numbers) <= set(re.findall(r"\d+", shown)) and all(stem in shown for stem in stems)
    return event.visibility == "public" and (shown == text or is_in_sight)
