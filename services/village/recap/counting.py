"""Makes a recap from the journal's events and the runner's sums."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from village.commons.client import CommonsClient
from village.commons.schemas.journal import Event, Selection
from village.commons.schemas.tasks import Task
from village.contracts.ids import OPERATOR
from village.core.clock import stamp
from village.recap.schemas import Recap, RecapEntry
from village.recap.spans import Span, select_in_span
from village.runner.client import RunnerClient
from village.runner.schemas.usage import ResidentUsage

_STARTED = "village.started"
# A restored or forked village begins from a copy, which may have been taken while it ran.
_STARTS_AND_STOPS = (_STARTED, "village.stopped", "intervention.restored", "intervention.forked")
_VERDICTS = ("artifact.checked", "artifact.compared", "artifact.tested", "artifact.evaluated")
# Each of these comes with another event, which tells of the same act.
_SIDE_EVENTS = ("intervention.cases_hidden", "intervention.goal_started")
_INTERVENTION_LABELS = {
    "board.posted": "posted",
    "intervention.applied": "set-up changed",
    "intervention.client_wrote": "a client wrote",
}
_ITEM_FIELDS = ("task", "goal", "artifact", "memory")
_DETAIL_FIELDS = ("resident", "to", "client", "capability", "name", "title", "text", "message", "reason", "count")


async def count_recap(commons: CommonsClient, runner: RunnerClient, since: datetime, until: datetime) -> Recap:
    """Sums up the time from `since` up to `until`. Private events count, so the result is for the operator's eyes."""
    events = [event async for event in select_in_span(commons, Span(since, until), Selection(notable=True))]
    cost = await runner.usage(since, until)
    verified, rejected = await _sort_verdicts(commons, events)
    troubles = [*await _find_crashes(commons, events), *_list_troubles(events), *_list_failed_turns(cost)]
    return Recap(
        since=stamp(since),
        until=stamp(until),
        built=list(_list_built(events)),
        verified=verified,
        reused=list(_list_reused(events)),
        trainings=list(_list_trainings(events)),
        broke=sorted([*troubles, *rejected], key=lambda entry: entry.at, reverse=True),
        messages=list(_list_messages(events)),
        interventions=list(_list_interventions(events)),
        cost=cost,
    )


def _make_entry(event: Event, label: str, text: str = "", item: str | None = None) -> RecapEntry:
    return RecapEntry(id=item or f"event {event.seq}", at=event.at, who=event.actor, label=label, text=text)


def _list_built(events: list[Event]) -> Iterator[RecapEntry]:
    for event in events:
        if event.kind == "artifact.registered":
            data = event.data
            label = f"{data['form']} from another village" if data.get("village") else data["form"]
            yield _make_entry(event, label, data["purpose"] or data["path"], data["artifact"])


def _list_reused(events: list[Event]) -> Iterator[RecapEntry]:
    for event in events:
        data = event.data
        if event.kind == "artifact.adopted":
            yield _make_entry(event, "adopted", f"as {data['path']}", data["artifact"])
        elif event.kind == "artifact.registered":
            for needed in data.get("relies_on", []):
                yield _make_entry(event, "relied on", f"to make {data['artifact']}", needed)
            if data["parent"]:
                yield _make_entry(event, "built on", f"to make {data['artifact']}", data["parent"])


async def _sort_verdicts(commons: CommonsClient, events: list[Event]) -> tuple[list[RecapEntry], list[RecapEntry]]:
    """Returns the artifacts and tasks whose last verdict among the events was `verified`, and then the others."""
    last_verdicts: dict[str, Event] = {}
    for event in events:
        if event.kind in _VERDICTS:
            last_verdicts.setdefault(event.data["artifact"], event)
        elif event.kind == "task.checked":
            last_verdicts.setdefault(event.data["task"], event)
    verified = []
    rejected = []
    for item, event in last_verdicts.items():
        entry = await _describe_verdict(commons, item, event)
        if event.data["verdict"] == "verified":
            verified.append(entry)
        else:
            rejected.append(entry)
    return verified, rejected


async def _describe_verdict(commons: CommonsClient, item: str, event: Event) -> RecapEntry:
    """Puts a verdict under the name of whoever did the work. Release 0.1.0 had one basis for each, and named none."""
    verdict = event.data["verdict"]
    if event.kind == "task.checked":
        task = await commons.item(Task, item)
        noun = "task"
        # A task that is reopened forgets who had worked on it.
        author = task.holder if task.holder and verdict == "verified" else event.actor
        about = task.title
        basis = event.data.get("basis", "peer")
    else:
        artifact = await commons.artifact(item)
        noun = "artifact"
        author = artifact.author
        about = artifact.purpose or artifact.path
        basis = event.data.get("basis", "emptied")
    label = f"{noun} by {basis}" if verdict == "verified" else f"{noun} {verdict}"
    text = about if event.actor == author else f"({event.actor} checked) {about}"
    return RecapEntry(id=item, at=event.at, who=author, label=label, text=text)


def _list_trainings(events: list[Event]) -> Iterator[RecapEntry]:
    """Yields the last that is known of each training."""
    latest: dict[str, Event] = {}
    for event in events:
        if event.kind in ("training.started", "training.ended"):
            latest.setdefault(event.data["training"], event)
    for training, event in latest.items():
        data = event.data
        if event.kind == "training.started":
            yield _make_entry(event, "started", f"from {data['terms']['base']}", training)
        else:
            yield _make_entry(event, data["state"], data["artifact"] or data["reason"] or "", training)


async def _find_crashes(commons: CommonsClient, events: list[Event]) -> list[RecapEntry]:
    """Finds each start that has no stop before it, even if the start before that one is outside the span."""
    marks = [event for event in events if event.kind in _STARTS_AND_STOPS]
    if marks:
        marks += await commons.select(Selection(kind=list(_STARTS_AND_STOPS), before=marks[-1].seq, limit=1))
    return [
        _make_entry(mark, "crash", "it started again with no stop before")
        for mark, earlier in pairwise(marks)
        if mark.kind == earlier.kind == _STARTED
    ]


def _list_troubles(events: list[Event]) -> Iterator[RecapEntry]:
    lanes_back: set[str] = set()
    for event in events:
        data = event.data
        match event.kind:
            case "environment.lane_up":
                lanes_back.add(data["lane"])
            case "environment.lane_down":
                end = "came back" if data["lane"] in lanes_back else "not back"
                yield _make_entry(event, "lane down", f"{data['lane']}, {data['failure']}, {end}")
            case "environment.disk_freed":
                yield _make_entry(event, "disk full", f"since {data['since']}")
            case "environment.rebooted":
                yield _make_entry(event, "reboot")
            case "environment.updated" if not data["succeeded"]:
                yield _make_entry(event, "update failed")
            case "training.ended" if data["state"] == "failed":
                yield _make_entry(event, "training failed", data["reason"] or "", data["training"])
            case "peer.rewrote":
                yield _make_entry(event, "peer's journal rewritten", data["name"])


def _list_failed_turns(cost: list[ResidentUsage]) -> Iterator[RecapEntry]:
    for usage in cost:
        for failed in usage.failed_turns:
            yield RecapEntry(
                id=f"turn {failed.last_turn}",
                at=failed.last_at,
                who=usage.resident,
                label="turn failed",
                text=f"{failed.failure}, in {failed.count} of {usage.turns} turns",
                count=failed.count,
            )


def _list_messages(events: list[Event]) -> Iterator[RecapEntry]:
    for event in events:
        if event.kind == "board.posted" and event.data["to"] == OPERATOR:
            yield _make_entry(event, "wrote", event.data["message"], f"post {event.data['post']}")


def _list_interventions(events: list[Event]) -> Iterator[RecapEntry]:
    goal_posts = {event.data["post"] for event in events if event.kind == "intervention.goal_started"}
    for event in events:
        data = event.data
        is_imported_memory = event.kind == "memory.saved" and data["standing"] == "imported"
        is_goal_post = event.kind == "board.posted" and data["post"] in goal_posts
        if event.kind in _SIDE_EVENTS or is_imported_memory or is_goal_post:
            continue
        if event.actor == OPERATOR or event.kind.startswith("intervention."):
            words = event.kind.removeprefix("intervention.").replace(".", " ").replace("_", " ")
            item = next((data[name] for name in _ITEM_FIELDS if isinstance(data.get(name), str)), None)
            yield _make_entry(event, _INTERVENTION_LABELS.get(event.kind, words), _describe_details(event), item)


def _describe_details(event: Event) -> str:
    details = [str(event.data[name]) for name in _DETAIL_FIELDS if event.data.get(name)]
    for change in event.data.get("changes", []):
        details.append(f"{change['resident'] or ''} {change['setting'] or change['change']}".strip())
    return ", ".join(details)
