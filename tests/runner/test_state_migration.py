"""The state that 0.1.0 stored for a resident keeps its meaning."""

import json
import sqlite3
from contextlib import closing

from village.core.files import PACKAGE
from village.runner.store.state import Cursors, ResidentState, Shown

OLD_CURSORS = {"board": 1, "board read": 2, "direct": 3, "heard": 4, "items": 5, "letters": 6, "jobs": 7}
OLD_CURSORS |= {"rulings": 8, "revisions": 9, "looked": 10, "failed": 11}
OLD_LISTS = """action, reply, peer, partner, post, village, offer, file, listed, job, place, warning, useful, listing,
    memory, own memory, peer's memory, line, fallen, restored, library link, library note, library folder"""
OLD_SHOWN = {name.strip(): [name.strip(), 'a "b"'] for name in OLD_LISTS.split(",")} | {
    "goal": ["G1"],
    "checkpoint": ["work"],
    "library version": ["v2 b c.md", "v1 a.md"],
    "library text that goes on": ["a.md"],
    "library list that goes on": ["/", "a.md"],
}


def migrate(state):
    first, *later = sorted((PACKAGE / "runner/migrations").glob("*.sql"))
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(first.read_text())
        db.execute("INSERT INTO residents (key, settings, state) VALUES ('01', '{}', ?)", [json.dumps(state)])
        for script in later:
            db.executescript(script.read_text())
        return ResidentState.model_validate_json(db.execute("SELECT state FROM residents").fetchone()[0])


def test_every_cursor_and_all_that_was_shown_is_carried_over():
    attention = {"cursors": OLD_CURSORS, "shown": OLD_SHOWN, "items": {"T1": "open None"}, "began": 3}
    state = migrate({"turns": 7, "attention": attention, "answered": OLD_CURSORS})
    shown = state.seen.shown
    assert state.answered == state.seen.cursors
    assert sorted(state.seen.cursors.model_dump(exclude={"announcements", "training"}).values()) == list(range(1, 12))
    assert (state.answered.direct_messages, state.answered.items_at_failed_test) == (3, 11)
    assert [name for name, value in shown if not value] == ["rooms"]
    assert (shown.peer_memories, shown.home_listing) == (["peer's memory", 'a "b"'], ["listed", 'a "b"'])
    assert (shown.goals, shown.checkpoint_step) == (["G1"], "work")
    assert list(shown.library_versions.items()) == [("b c.md", "v2"), ("a.md", "v1")]
    assert (shown.library_cut_text, shown.library_next_page) == ("a.md", ("/", "a.md"))
    assert (state.turns, state.seen.began, state.seen.items) == (7, 3, {"T1": "open None"})


def test_what_was_empty_stays_empty():
    shown = {"goal": [], "library list that goes on": [], "library text that goes on": []}
    state = migrate({"attention": {"cursors": {}, "shown": shown}, "answered": {}})
    assert (state.seen.cursors, state.seen.shown) == (Cursors(), Shown())
    assert migrate({}) == ResidentState()
