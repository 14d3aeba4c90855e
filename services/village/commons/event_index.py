"""The full-text index behind every filter on events. A kind, an actor or an item is a word in its `tags` column."""

import re
from collections.abc import Iterable

from village.commons.schemas.journal import UNSPACED_LETTERS, Selection, list_texts
from village.contracts.events import Draft
from village.contracts.ids import resident_key
from village.runtime.database import Connection
from village.text.plain import to_json

_ROUTINE = ("peer.witnessed", "turn", "job", "browser", "note", "digest", "manifest", "tick")
_ITEMS = ("task", "artifact", "team", "signal", "proposal", "memory", "parent", "event", "about")
_OWNED_BY_TEAMS = ("task", "motion")
_UNSPACED = re.compile(f"[{UNSPACED_LETTERS}]")
_MOST_WORDS = 12


def _make_tag(sort: str, name: str) -> str:
    """Makes a single token for the index. It ends in a digit, so that the stemmer leaves it alone."""
    return f"{sort}{re.sub('[^a-z0-9]', '', name.lower())}0"


def _space_out(text: str) -> str:
    """Makes a word of each character in the scripts that are written without spaces."""
    return _UNSPACED.sub(r" \g<0> ", text)


def _list_owning_teams(db: Connection, event: Draft) -> list[str]:
    """Lists the team of the task or motion that an event changes, unless it has none or the event names it."""
    noun = event.kind.partition(".")[0]
    if noun not in _OWNED_BY_TEAMS or "team" in event.data:
        return []
    query = "SELECT body ->> 'team' FROM items WHERE kind = ? AND number = ?"
    return [team for (team,) in db.execute(query, [noun, event.data[noun][1:]]) if team]


def add(db: Connection, seq: int, event: Draft) -> None:
    """Indexes an event by its tags and its words."""
    family = event.kind.partition(".")[0]
    items = [event.data[name] for name in _ITEMS if isinstance(event.data.get(name), str)]
    tags = [
        _make_tag("k", event.kind),
        _make_tag("k", family),
        _make_tag("a", resident_key(event.actor)),
        _make_tag("v", event.visibility),
    ]
    tags += [_make_tag("i", item) for item in (*items, *_list_owning_teams(db, event))]
    if {family, event.kind}.isdisjoint(_ROUTINE):
        tags.append(_make_tag("n", ""))  # it is notable
    words = _space_out(" ".join([*items, *list_texts(event)]))
    db.execute("INSERT INTO finder (rowid, tags, words) VALUES (?, ?, ?)", [seq, " ".join(tags), words])


def list_naming(db: Connection, item: str) -> list[int]:
    """Lists the seqs of all the events that name an item."""
    return [row[0] for row in db.execute("SELECT rowid FROM finder WHERE tags MATCH ?", [_make_tag("i", item)])]


def find(db: Connection, selection: Selection, left_out: Iterable[int] = ()) -> list[int]:
    """Returns the seqs of the events that match, newest first. Nothing that was typed is read as query syntax."""
    filters = [
        (selection.kind, " OR ".join(_make_tag("k", kind) for kind in selection.kind)),
        (selection.actor, _make_tag("a", resident_key(selection.actor))),
        (selection.item, _make_tag("i", selection.item)),
        (selection.public, _make_tag("v", "public")),
        (selection.notable, _make_tag("n", "")),
    ]
    words = re.findall(r"[^\W_]+", _space_out(selection.words))[:_MOST_WORDS]
    if selection.words.strip() and not words:
        return []
    terms = [f"tags:({tags})" for is_set, tags in filters if is_set] + [f'words:"{word}"' for word in words]
    source = "finder WHERE finder MATCH :terms AND" if terms else "events WHERE"
    values = {"terms": " AND ".join(terms), "before": selection.before, "limit": selection.limit}
    query = f"""SELECT rowid FROM {source} rowid < :before AND +rowid NOT IN (SELECT value FROM json_each(:left_out))
        ORDER BY rowid DESC LIMIT :limit"""
    return [row[0] for row in db.execute(query, values | {"left_out": to_json(list(left_out))})]
