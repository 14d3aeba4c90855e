import asyncio
import shutil
import sqlite3
from contextlib import ExitStack, closing

import pytest

from tests.support import Site, bash, note, post, remember


@pytest.fixture(scope="module")
def _lived_once(tmp_path_factory):
    with ExitStack() as stack:
        site = Site(tmp_path_factory.mktemp("lived"), stack)
        asyncio.run(site.settle(ada=[post("first words"), remember("a secret"), bash("echo out"), note("plan")]).run(4))
        return site.root


@pytest.fixture
def lived(_lived_once, site):
    shutil.copytree(_lived_once, site.root, ignore=shutil.ignore_patterns("run"))
    return site.settle(ada=[])


@pytest.mark.parametrize(
    ("service", "sql", "named"),
    [
        (
            "commons",
            "UPDATE events SET body = replace(body, 'actor', 'agent') WHERE seq >= 5",
            "event 5 does not match",
        ),
        ("commons", "DELETE FROM events WHERE seq = 3", "event 3 is missing"),
        ("commons", "DELETE FROM events WHERE seq > 9", "event 10 is missing"),
        ("commons", "UPDATE posts SET author = '02'", "post 1 differs"),
        ("memory", "UPDATE memories SET content = 'a lie'", "memory M1 differs"),
        ("memory", "UPDATE memories SET owner = '02'", "memory M1 differs"),
        ("memory", "DELETE FROM memories", "memory M1 is missing"),
        ("sandbox", "UPDATE jobs SET head = 'other'", "job J1 differs"),
        ("runner", "UPDATE turns SET result = 'other' WHERE id = 2", "turn 2 differs"),
        ("runner", "UPDATE turns SET action = 'x' WHERE id = 3", "turn 3 differs"),
        ("runner", "UPDATE texts SET text = text || '!'", "text 1"),
        ("runner", "INSERT INTO notes VALUES (2, '01', 'k', 'planted', 's')", "note 2 has no note.written event"),
    ],
)
def test_a_changed_row_is_named(lived, service, sql, named):
    with closing(sqlite3.connect(lived.root / service / f"{service}.db")) as db, db:
        db.execute(sql)
    said = lived.cli("verify", status=1).stderr
    assert f"{service}.db: {named}" in said


@pytest.mark.parametrize("replacement", [b"first wordz", b"first word\xff"])
def test_one_changed_byte_names_its_event(lived, replacement):
    (seq,) = [event["seq"] for event in lived.lines("events") if event["kind"] == "board.posted"]
    path = lived.root / "commons/commons.db"
    path.write_bytes(path.read_bytes().replace(b"first words", replacement))
    assert f"event {seq} does not match its hash" in lived.cli("verify", status=1).stderr


def test_a_changed_time_names_its_event_although_an_index_has_it_too(lived):
    path = lived.root / "commons/commons.db"
    path.write_bytes(path.read_bytes().replace(b'{"seq":3,"v":1,"at":"2', b'{"seq":3,"v":1,"at":""'))
    assert "event 3 does not match its hash" in lived.cli("verify", status=1).stderr


@pytest.mark.parametrize("service", ["commons", "memory", "sandbox", "runner"])
def test_a_damaged_file_is_named_and_not_overwritten(lived, service):
    path = lived.root / service / f"{service}.db"
    whole = path.read_bytes()
    path.write_bytes(damaged := whole[:8192] + b"\xa5" * (len(whole) - 8192))
    assert f"{service}.db is damaged" in lived.cli("verify", status=1).stderr
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("service", ["commons", "memory", "runner"])
def test_a_lost_database_is_named_and_not_made_anew(lived, service):
    shutil.rmtree(lived.root / service)
    for command in ("status", "run", "verify"):
        assert f"{service}.db is missing" in lived.cli(command, status=1).stderr


def test_an_emptied_database_is_named_and_not_made_anew(lived):
    (path := lived.root / "authority/authority.db").write_bytes(b"")
    assert "authority.db is empty" in lived.cli("run", status=1).stderr
    assert path.read_bytes() == b""


@pytest.mark.parametrize(("service", "said"), [("memory", "older than the journal"), ("commons", "journal has lost")])
def test_a_village_with_one_database_from_an_older_copy_does_not_start(lived, service, said):
    path = lived.root / service / f"{service}.db"
    older = path.read_bytes()
    asyncio.run(lived.settle(ada=[remember("newer")] * 5).run(1))
    path.write_bytes(older)
    for command in ("verify", "run"):
        assert said in lived.cli(command, status=1).stderr
