"""Hides a post, a signal or an artifact from the public, by whichever name the operator knows it."""

import json
import re

from village.commons import journal
from village.commons.hidden import list_hidden_ids
from village.commons.item_store import ItemReader, ItemWriter
from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.board import BoardPosted
from village.commons.schemas.hiding import POST_PREFIX, HidingAnswer, HidingRequest, ItemHidden, ItemUnhidden
from village.commons.schemas.notices import Goal, Proposal, Signal
from village.core.errors import NotFound, Refused
from village.text.plain import one_line, shorten

_ID = re.compile(r"(?P<sort>[a-z]*)[ :#/-]*(?P<letter>[pas]?)(?P<number>[0-9]{1,15})")
_ADDRESS_BEFORE_AN_ID = re.compile(r"^(?:.*/)?(?=(?:events|signals|artifacts)/)|^.*#(?=[eas][0-9]+$)")
_HOW_TO_NAME = "Name a post as post:12, a signal as S1 or an artifact as A7, or give the address of its page."


def carry_out(writer: ItemWriter, request: HidingRequest) -> HidingAnswer:
    """Records that something is hidden, or public again. Asking for what is already so records nothing."""
    answer = _look_up(writer, request.id)
    hidden = list_hidden_ids(writer.db)
    answer.changed = (answer.item in hidden) == request.undo
    if answer.changed:
        change = ItemUnhidden(item=answer.item) if request.undo else ItemHidden(item=answer.item)
        journal.append(writer.db, change.draft(writer.now, writer.actor, writer.cause))
    children = writer.select(Artifact, "json_extract(body, '$.parent') = ?", answer.item)
    answer.public_children = [child.id for child in children if child.id not in hidden]
    return answer


def _look_up(reader: ItemReader, typed: str) -> HidingAnswer:
    """Finds what a typed id or address means. A number alone is a post's."""
    parts = _ID.fullmatch(_ADDRESS_BEFORE_AN_ID.sub("", one_line(typed).lower().rstrip("/")))
    number = int(parts["number"]) if parts else 0
    match (parts["sort"], parts["letter"]) if parts else None:
        case ("p", "") if reader.select_by_id(Proposal, [f"P{number}"]):
            raise Refused(f"P{number} is a proposal, which cannot be hidden. For the post, write post:{number}.")
        case ("" | "p" | "post", "" | "p"):
            return _look_up_post(reader, number)
        case ("s" | "signal" | "signals", "" | "s"):
            return _look_up_signal(reader, number)
        case ("a" | "artifact" | "artifacts", "" | "a"):
            return _look_up_artifact(reader, number)
        case ("e" | "event" | "events", ""):
            return _look_up_event(reader, number)
        case ("goal", ""):
            goal = reader.get(Goal, f"{Goal.prefix}{number}")
            if goal.post is None:
                raise Refused(f"{goal.id} has not been posted, and only its post can be hidden.")
            return _look_up_post(reader, goal.post)
    raise Refused(f"{shorten(one_line(typed), 60)!r} is nothing that can be hidden. {_HOW_TO_NAME}")


def _look_up_post(reader: ItemReader, number: int) -> HidingAnswer:
    row = reader.db.execute("SELECT author, body FROM posts JOIN events USING (seq) WHERE id = ?", [number]).fetchone()
    if row is None:
        raise NotFound(f"There is no post {number}. The Observatory and `village events` show each post's number.")
    event = json.loads(row["body"])
    if event["visibility"] != "public":
        raise Refused(f"Post {number} is a direct message. The public never sees those, so it needs no hiding.")
    author = reader.directory.resolve_id(row["author"])
    return HidingAnswer(item=f"{POST_PREFIX}{number}", author=author, text=event["data"]["message"])


def _look_up_signal(reader: ItemReader, number: int) -> HidingAnswer:
    for signal in reader.select(Signal, "number = ?", number):
        return HidingAnswer(item=signal.id, author=signal.author, text=signal.title)
    raise NotFound(f"There is no signal S{number}. `village signals` lists them.")


def _look_up_artifact(reader: ItemReader, number: int) -> HidingAnswer:
    for artifact in reader.select(Artifact, "number = ?", number):
        return HidingAnswer(item=artifact.id, author=artifact.author, text=artifact.path)
    raise NotFound(f"There is no artifact A{number}. `village artifacts` lists them.")


def _look_up_event(reader: ItemReader, seq: int) -> HidingAnswer:
    """Finds the post, the signal or the artifact that an event is about."""
    row = reader.db.execute("SELECT kind, body FROM events WHERE seq = ?", [seq]).fetchone()
    if row is None:
        raise NotFound(f"There is no event {seq}. `village events` lists them.")
    data = json.loads(row["body"])["data"]
    if row["kind"] == BoardPosted.kind:
        return _look_up_post(reader, data["post"])
    if item := data.get("artifact") or data.get("signal"):
        return _look_up(reader, item)
    raise Refused(f"Event {seq} is of the kind {row['kind']}, which cannot be hidden. {_HOW_TO_NAME}")
