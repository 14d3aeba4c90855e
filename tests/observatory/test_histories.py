"""The histories of teams and tasks, old links, searches, and the words in which events are told."""

import re
import sqlite3
from contextlib import closing
from itertools import product
from typing import get_args

import pytest

from tests.observatory.reading import words_of
from tests.stage import task, team
from tests.support import bash, fault, note, post
from tests.watching import OPERATORS_PAGES, PUBLIC_PAGES
from village.commons import event_index
from village.commons.rebuild import MIGRATIONS
from village.commons.schemas.journal import Event, Selection
from village.commons.schemas.tasks import NoteProgress, TaskChecked, TaskReleased
from village.commons.schemas.teams import TeamEnded
from village.contracts.actions import Action
from village.observatory.activity import describe_event
from village.observatory.excerpts import mark_hits
from village.observatory.vocabulary import put_in_words
from village.runner.schemas.events import LaneDown, TurnEnded
from village.sandbox.schemas import JobEnded
from village.tools.schemas.research import LookedUp

CODE = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b|\b(?:task|team|motion|board|turn|artifact|village)\.[a-z]+|\w+Error\b")


def list_steps(page):
    """The first line of each event on a page, oldest first."""
    return [words_of(line) for line in re.findall(r'<p class="meta">\s*<span>(.*)</span>', page)][::-1]


async def vote_and_work_in_a_team(stage):
    await stage.does("ada", team("create", project="Mill", goal="Grind", coordination="Board", expires_in_hours=2))
    await stage.does("bo", team("join", team="G1"), team("create_subtask", team="G1", title="Oil", criterion="Quiet"))
    await stage.does("cy", team("join", team="G1"), team("claim_subtask", task="T1"))
    await stage.does("ada", team("propose_role", team="G1", resident="cy", role="miller", reason="Keen"))
    for name in ("ada", "bo"):
        await stage.does(name, team("vote", motion="V1", choice="yes"))
    await stage.does("cy", team("leave", team="G1"))


async def test_a_teams_history_has_every_step_under_the_right_name(watched):
    stage = watched.stage
    await vote_and_work_in_a_team(stage)
    await stage.does("cy", task("create", title="No team's", criterion="None"), task("claim", task="T2"))
    stage.wait(hours=3)
    await stage.turn("ada")
    assert list_steps(await watched.page("/teams/G1")) == [
        "01-ada started team G1",
        "02-bo joined team G1",
        "02-bo created task T1",
        "03-cy joined team G1",
        "03-cy claimed task T1",
        "01-ada made motion V1, on the role of 03-cy in team G1",
        "01-ada voted yes on motion V1",
        "02-bo voted yes on motion V1",
        "Motion V1 passed",
        "03-cy got a new role in team G1 by motion V1",
        "03-cy left team G1",
        "Task T1 is open again, since its holder left the team",
        "Team G1 ended, since its time ran out",
        "Task T1 was dropped, since its team ended",
    ]


async def test_the_votes_that_an_earlier_release_indexed_are_found_under_their_team(stage, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(event_index, "_list_owning_teams", lambda db, event: [])
        await vote_and_work_in_a_team(stage)
    events = await stage.events("team.created", "team.joined", "team.left", "team.role_changed")
    steps = await stage.events("motion.made", "motion.voted", "motion.decided", "task.created", "task.claimed")
    expected = sorted(event.seq for event in (*events, *steps, *await stage.events("task.released")))
    stored = stage.village.configuration.layout.database("commons")
    with closing(sqlite3.connect(stored)) as source, closing(sqlite3.connect(":memory:")) as db:
        source.backup(db)
        assert len(event_index.find(db, Selection(item="G1"))) == len(expected) - 5
        db.executescript(next(MIGRATIONS.glob("*_team_histories.sql")).read_text())
        db.execute("INSERT INTO finder (finder) VALUES ('optimize')")
        db.execute("INSERT INTO finder (finder) VALUES ('integrity-check')")
        assert event_index.find(db, Selection(item="G1", public=True))[::-1] == expected
        assert len(event_index.find(db, Selection(item="G1", kind=["motion.voted"], actor="02-bo"))) == 1


async def test_a_long_history_is_paged_to_its_first_event(watched):
    stage = watched.stage
    await vote_and_work_in_a_team(stage)
    await stage.does("bo", team("claim_subtask", task="T1"))
    as_bo = stage.commons.acting_as(stage.village.clients.keyring.token("02"))
    for number in range(50):
        await as_bo.change_task(NoteProgress(task="T1", progress=f"Step {number}", next_step="More"), 60)
    for path, first, count in (("/tasks/T1", "02-bo created task T1", 54), ("/teams/G1", "01-ada started team G1", 63)):
        newest = await watched.page(path)
        older = await watched.page(path + re.search(r'rel="next" href="(.*?)"', newest)[1])
        steps = list_steps(older) + list_steps(newest)
        assert (steps[0], len(steps), 'rel="next"' in older) == (first, count, False)


async def test_old_links_find_a_renamed_resident(watched):
    await watched.stage.does("bo", post("Before the change."))
    for name in ("bob", "robert"):
        await watched.set(OLLAMA_AGENT_2_NAME=name)
    await watched.catch_up()
    for former in ("bo", "02-bo", "Bob", "02-bob"):
        assert "<h1>02-robert</h1>" in await watched.page(f"/residents/{former}")
        for path in ("/activity", "/api/activity", "/turns"):
            assert "Before the change." in await watched.page(f"{path}?resident={former}", "operator")
    for unknown in ("nobody", "09-bo", "runner"):
        await watched.page(f"/residents/{unknown}", status=404)
    await watched.set(OLLAMA_AGENT_3_NAME="bo")
    assert "<h1>03-bo</h1>" in await watched.page("/residents/bo")


async def test_a_hit_shows_a_word_from_late_in_a_long_post_and_nothing_hidden(watched):
    await watched.stage.does("ada", post("Some words go first. " * 45 + "The <b>herons</b> nest at 192.0.2.7 now."))
    page = await watched.page("/activity?q=heron")
    assert re.search(r">…[^<]*&lt;b&gt;<mark>herons</mark>&lt;/b&gt; nest at \[hidden\] now\.</p>", page)


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        (
            "A mill, and milling in the café",
            "MILL cafe",
            "A <mark>mill</mark>, and <mark>milling</mark> in the <mark>café</mark>",
        ),
        (
            "ox" + "." * 90 + "hen" + "." * 90,
            "hen ox",
            f"<mark>ox</mark>{'.' * 10}…{'.' * 10}<mark>hen</mark>{'.' * 10}…",
        ),
        ("." * 90 + "ox hen", "hen ox", f"…{'.' * 10}<mark>ox</mark> <mark>hen</mark>"),
        ("水車が回る", "水車", "<mark>水</mark><mark>車</mark>が回る"),
        ("a < b & amp", "amp lt", "a &lt; b &amp; <mark>amp</mark>"),
        ("<" * 50, "ox", "&lt;" * 39 + "…"),
    ],
)
def test_each_word_of_a_search_is_shown_and_marked(text, words, expected):
    assert mark_hits(text, 40, words) == expected


async def test_a_turn_leads_to_the_previous_and_the_next_of_its_resident(watched):
    for name in ("ada", "bo", "ada", "bo", "ada"):
        await watched.stage.turn(name)
    pages = [await watched.page(f"/turns/{number}", "operator") for number in (1, 3, 5)]
    assert [re.findall(r'rel="(prev|next)" href="/turns/(\d)"', page) for page in pages] == [
        [("next", "3")],
        [("prev", "1"), ("next", "5")],
        [("prev", "3")],
    ]


def list_codes(annotation):
    return [code for part in get_args(annotation) for code in ([part] if isinstance(part, str) else list_codes(part))]


@pytest.mark.parametrize("kind", [TaskReleased, TaskChecked, TeamEnded, LaneDown, TurnEnded, JobEnded, LookedUp])
def test_no_code_of_an_event_is_shown(kind):
    fields = {name: list_codes(field.annotation) or ["T1"] for name, field in kind.model_fields.items()}
    for values in product(*fields.values()):
        data = dict(zip(fields, values, strict=True))
        entry = describe_event(Event.model_construct(kind=kind.kind, actor="01-ada", data=data))
        assert entry.summary
        assert not CODE.search(f"{entry.summary} {entry.texts}"), data


def is_of_the_open_village(action):
    return action.__module__.startswith("village.") and not action.__module__.startswith("village.scenarios")


def test_every_action_has_words():
    def list_actions(base):
        for action in base.__subclasses__():
            yield from [action] * is_of_the_open_village(action)
            yield from list_actions(action)

    labels = {
        action.label() for action in list_actions(Action) if all(isinstance(tag, str) for tag in action.tags().values())
    }
    assert "team_operation.vote" in labels
    assert {label for label in labels if put_in_words(label, "action") == put_in_words(label)} == set()


async def test_no_page_shows_a_code_in_place_of_words(watched):
    stage = watched.stage
    await vote_and_work_in_a_team(stage)
    await stage.does("ada", post("Hello."), note("Later."), {"action": "signal_transmit", "title": "Hi", "text": "Hi"})
    for reply in (*[bash("true")] * 5, fault("only_thinking")):
        await stage.turn("bo", reply)
    for _ in range(5):
        await stage.turn("cy", fault("crash"))
    await watched.catch_up()
    await watched.sample()
    paths = [path for path in PUBLIC_PAGES if "A2" not in path]
    paths += ["/residents/cy", "/activity?kind=all&limit=200", "/activity?kind=motion.voted", "/events/5"]
    for who, extra in ((None, []), ("operator", [*OPERATORS_PAGES, "/findings/1", "/findings/2"])):
        for path in (*paths, *extra):
            prose = re.sub(r"(?s)<(pre|code|samp)\b.*?</\1>", "", await watched.page(path, who))
            assert CODE.findall(words_of(prose)) == [], (who, path)
    assert "a wrong value for “before”" in await watched.page("/activity?before=x", status=422)
