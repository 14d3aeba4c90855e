import asyncio
import os
import shutil
import sqlite3
import stat
import tarfile
import time
from contextlib import closing, nullcontext
from itertools import count

import pytest

from tests.support import Site, bash, note, post, remember, wait_until
from village.backup import creation, mirror, restoration
from village.backup_format.writer import write_backup
from village.core.errors import VillageError
from village.runtime import database
from village.settings.configuration import load_configuration

ODD_FILES = "mkdir -p 'a b/c'; echo kept > 'a b/c/d'; chmod +x 'a b/c/d'; ln -s /etc/passwd link; mkfifo pipe"


@pytest.fixture
def lived(site):
    asyncio.run(site.settle(ada=[post("first words"), remember("a secret"), bash(ODD_FILES), note("plan")]).run(4))
    return site


@pytest.fixture
def archive(lived):
    creation.back_up(lived.env, path := lived.folder / "copy.tar.gz")
    return path


def move_and_link(path, target):
    path.symlink_to(path.rename(target))


def elsewhere(site):
    (folder := site.folder / "elsewhere").mkdir()
    return Site(folder, site.stack)


@pytest.mark.thorough
def test_a_busy_village_comes_back_on_another_path_with_its_homes_and_carries_on(site):
    numbers, forms = count(), [post, lambda text: remember(text, "shared"), lambda text: bash(f"echo {text} >> ran")]
    site.settle(ada=[], bo=[], cy=[]).set(MEMORY_WRITES_PER_HOUR=0, VILLAGE_LANE_CONCURRENCY=3)
    site.policy(pairing=True, foreground_seconds=600)  # a backup does not wait for a job in the background
    site.lane.decide = lambda request: forms[(number := next(numbers)) % 3](f"text-{number}")
    process, other = site.start("run", "--no-observers"), elsewhere(site)
    wait_until(lambda: len(site.lane.requests) > 30)
    site.cli("backup", archive := site.folder / "copy.tar.gz")
    taken = len(site.lane.requests)
    wait_until(lambda: len(site.lane.requests) > taken + 10)
    process.terminate()
    process.wait()
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600

    other.cli("restore", archive, "--root", other.root)
    assert (other.folder / "runtime-policy.local.json").read_text() == '{"pairing": true, "foreground_seconds": 600}'
    other.cli("run", "--turns", 2, "--no-observers")
    other.cli("verify")
    turns = other.lines("turns")
    commands = [turn["action"]["command"].split()[1] for turn in turns if "command" in turn["action"]]
    in_homes = [word for path in other.root.glob("sandbox/homes/*/ran") for word in path.read_text().split()]
    assert {turn["outcome"] for turn in turns} == {"ok"}
    assert sorted(in_homes) == sorted(commands) != [], {turn["result"] for turn in turns if "command" in turn["action"]}
    assert [event["actor"] for event in other.lines("events") if event["kind"] == "intervention.restored"] == [
        "operator"
    ]


@pytest.mark.thorough
def test_a_restore_keeps_the_journal_the_tokens_and_odd_files(lived, archive):
    other = elsewhere(lived).settle(ada=[])
    (other.root / "sandbox/etc").mkdir(parents=True)  # as `village init` leaves it on a host with Podman
    (other.root / "secrets").mkdir()
    (other.root / "secrets/mine").write_text("kept")
    restoration.restore(archive, other.env, None)
    assert (other.root / "secrets/mine").read_text() == "kept"
    home = other.root / "sandbox/homes/01"
    assert (home / "a b/c/d").stat().st_mode & stat.S_IXUSR
    assert (home / "link").readlink().as_posix() == "/etc/passwd"
    assert (other.root / "secrets/village.key").read_text() == (lived.root / "secrets/village.key").read_text()
    assert other.lines("events") == lived.lines("events")


def test_neither_command_replaces_anything_or_writes_where_residents_read(lived, archive):
    move_and_link(lived.root / "sandbox/commons", lived.folder / "shared disk")
    (other := elsewhere(lived).settle(ada=[])).root.mkdir()
    (other.root / "sandbox").symlink_to(lived.folder / "missing")
    for attempt, said in [
        (lambda: creation.back_up(lived.env, archive), "exists already"),
        (lambda: creation.back_up(lived.env, lived.root / "sandbox/commons"), "Residents can reach"),
        (lambda: creation.back_up(lived.env, lived.folder / "shared disk"), "Residents can reach"),
        (lambda: creation.back_up(lived.env, f"{lived.folder}/unmounted/"), "There is no folder"),
        (lambda: restoration.restore(archive, lived.env, None), "is not empty"),
        (lambda: restoration.restore(archive, other.env, None), "is a link"),
        (lambda: creation.back_up(lived.set(VILLAGE_CYCLE_SECONDS="soon").env, lived.folder), "has a mistake"),
    ]:
        with pytest.raises(VillageError, match=said):
            attempt()


def test_a_bad_archive_is_named_and_leaves_nothing(lived, archive):
    other, whole = elsewhere(lived).settle(ada=[]), archive.read_bytes()
    with tarfile.open(escaping := lived.folder / "escaping.tar", "w") as made:
        made.add(lived.env, "root/../../escaped")
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    for content in (b"", b"plain text", whole[: len(whole) // 2], flipped, escaping.read_bytes()):
        archive.write_bytes(content)
        with pytest.raises(VillageError, match="backup"):
            restoration.restore(archive, other.env, None)
        assert not list(other.root.iterdir())


def test_a_damaged_database_is_named_and_gives_no_backup(lived):
    path = lived.root / "memory/memory.db"
    path.write_bytes((whole := path.read_bytes())[:8192] + b"\xa5" * (len(whole) - 8192))
    with pytest.raises(VillageError, match=r"memory\.db is damaged"):
        creation.back_up(lived.env, lived.folder)
    assert not list(lived.folder.glob("*backup*")) + list(lived.folder.glob("*.gz"))


def test_a_backup_and_a_mirror_of_a_broken_chain_say_so(lived):
    with closing(sqlite3.connect(lived.root / "commons/commons.db")) as db, db:
        db.execute("DELETE FROM events WHERE seq = 5")
    with pytest.raises(VillageError, match=r"cannot be restored.* commons/commons\.db: event 5 is missing"):
        creation.back_up(lived.env, lived.folder)
    with pytest.raises(VillageError, match="Event 5 does not match"):
        mirror.mirror(lived.env, lived.folder / "mirror", follow=False)
    assert not list((lived.folder / "mirror").iterdir())


@pytest.mark.thorough
def test_a_backup_that_is_told_to_end_leaves_nothing(lived):
    (lived.root / "sandbox/homes/01/large").write_bytes(os.urandom(50 * 2**20))
    (safe := lived.folder / "safe").mkdir()
    process = lived.start("backup", safe)
    wait_until(lambda: list(safe.glob(".backup-*/content/draft")))
    process.terminate()
    process.wait()
    assert not list(safe.iterdir())


def test_a_backup_that_is_stopped_while_it_copies_files_leaves_nothing(lived, monkeypatch):
    async def back_up():
        task = asyncio.current_task()

        def stop_and_copy_slowly(source, target):
            monkeypatch.setattr(shutil, "copy", shutil.copyfile)
            task.get_loop().call_soon_threadsafe(task.cancel)
            time.sleep(0.5)

        monkeypatch.setattr(shutil, "copy", stop_and_copy_slowly)
        await write_backup(load_configuration(lived.env), safe / "copy.tar.gz", nullcontext())

    (safe := lived.folder / "safe").mkdir()
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(back_up())
    assert not list(safe.iterdir())


def test_what_lies_behind_a_link_is_kept_and_damaged_telemetry_is_no_obstacle(lived):
    (library := lived.root / "tools/library").mkdir(exist_ok=True)
    (library / (odd := os.fsdecode(b"caf\xe9.md"))).write_text("a note")
    for number, name in enumerate(("sandbox/homes/01", "sandbox/homes", "tools/library", "secrets/village.key")):
        move_and_link(lived.root / name, lived.folder / f"disk {number}")
    (lived.root / "telemetry").mkdir()
    (lived.root / "telemetry/telemetry.db").write_bytes(b"\xa5" * 8192)
    creation.back_up(lived.env, archive := lived.folder / "copy.tar.gz")
    restoration.restore(archive, (other := elsewhere(lived).settle(ada=[])).env, None)
    assert [path.name for path in other.root.rglob("*") if path.is_symlink()] == ["link"]
    assert (other.root / "tools/library" / odd).read_text() == "a note"
    assert (other.root / "secrets/village.key").read_text() == (lived.folder / "disk 3").read_text()
    assert (other.root / "sandbox/homes/01/a b/c/d").read_text() == "kept\n"


def test_a_migration_is_preceded_by_a_backup_of_the_old_format(lived, monkeypatch):
    (later := lived.folder / "003_later.sql").write_text("CREATE TABLE later (id INTEGER);")
    shipped = database._scripts
    with monkeypatch.context() as patch:
        patch.setattr(database, "_scripts", lambda folder: shipped(folder) + [later] * ("memory" in folder.parts))
        for _ in range(2):
            asyncio.run(lived.run(0))
    (archive,) = (lived.root / "backups").iterdir()
    other = elsewhere(lived).settle(ada=[])
    restoration.restore(archive, other.env, None)
    for path in (other.root / "memory/memory.db", lived.root / "memory/memory.db.format-2"):
        with closing(sqlite3.connect(path)) as db:
            assert db.execute("SELECT content, user_version FROM memories, pragma_user_version").fetchall() == [
                ("a secret", 2)
            ]


@pytest.mark.thorough
@pytest.mark.parametrize("ends", [{"events": -20}, {"turns": -20, "events": 0}])
def test_a_mirror_only_grows_and_completes_a_torn_line(lived, ends):
    lived.cli("mirror", mirror := lived.folder / "mirror")
    for name, end in ends.items():
        (mirror / f"{name}.jsonl").write_bytes((mirror / f"{name}.jsonl").read_bytes()[:end])
    before = {path: path.read_bytes() for path in mirror.rglob("*") if path.is_file()}
    lived.cli("run", "--turns", 2)
    lived.cli("mirror", mirror)
    assert all(path.read_bytes().startswith(start) for path, start in before.items())
    for name in ("events", "turns"):
        assert (mirror / f"{name}.jsonl").read_text() == lived.cli(name).stdout
    samples = "".join(path.read_text() for path in sorted(lived.root.glob("telemetry/samples/*")))
    assert "".join(path.read_text() for path in mirror.glob("telemetry.jsonl")) == samples
    assert "The journal begins with" in lived.cli("verify", "--against", mirror).stdout


@pytest.mark.thorough
def test_a_mirror_shows_a_journal_that_was_cut_short_or_rewritten_though_it_agrees_with_itself(lived):
    shutil.copytree(lived.root, older := lived.folder / "older", ignore=shutil.ignore_patterns("pipe", "link"))
    asyncio.run(lived.run(2))
    lived.cli("mirror", mirror := lived.folder / "mirror")
    kept = (mirror / "events.jsonl").read_bytes()
    assert "cut short" in lived.set(VILLAGE_ROOT=older).cli("verify", "--against", mirror, status=1).stderr
    asyncio.run(lived.run(5))
    assert "was rewritten" in lived.cli("verify", "--against", mirror, status=1).stderr
    assert "nothing was added" in lived.cli("mirror", mirror, status=1).stderr
    assert (mirror / "events.jsonl").read_bytes() == kept
    (mirror / "events.jsonl").write_bytes(kept.replace(b"first words", b"other words"))
    assert "mirror itself is damaged" in lived.cli("verify", "--against", mirror, status=1).stderr
