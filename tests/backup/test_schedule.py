"""Scheduled backups and `--keep`. Most tests write a small file in place of a real backup."""

import asyncio
import shutil
import signal
from datetime import timedelta

import pytest

from tests.support import post, wait_until
from village.backup import creation, rotation, verification
from village.backup.ledger import load_ledger, make_backup_lock
from village.backup.schedule import is_backup_due, read_schedule_status
from village.core.errors import Damaged, NotFound, Refused
from village.core.layout import Layout
from village.lab.forks import ForkChanges, make_fork
from village.settings.configuration import list_shell_overrides, load_configuration, locate_village


@pytest.fixture
def safe(site):
    (folder := site.folder / "safe").mkdir()
    site.settle(ada=[post("first words")]).set(VILLAGE_BACKUP_DIR="safe", VILLAGE_BACKUPS_KEPT=2)
    return folder


@pytest.fixture
def stand_in(site, safe, monkeypatch):
    """A village that passes for running, and whose backups cost nothing."""
    numbers = iter(range(100))
    site.root.mkdir()
    Layout(site.root).mark_founded()
    monkeypatch.setattr(rotation, "is_running", lambda layout: True)
    monkeypatch.setattr(rotation, "make_backup_name", lambda stem: f"{stem}-{next(numbers):02}.tar.gz")
    monkeypatch.setattr(rotation, "write_verified", lambda configuration, target, **options: target.write_text("copy"))
    return site


def list_numbers(folder):
    return sorted(int(path.name[-9:-7]) for path in folder.iterdir())


def let_hours_pass(site, hours):
    ledger = load_ledger(Layout(site.root))
    for entry in filter(None, [*ledger.backups, ledger.attempt]):
        entry.at -= timedelta(hours=hours)
    ledger.save()


def read_status(site):
    return read_schedule_status(locate_village(site.env))


def fail_with(monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(rotation, "write_verified", fail)


def test_the_schedule_goes_by_the_age_of_the_newest_and_keeps_the_newest(stand_in, safe):
    for hours, numbers in [(23, [0]), (2, [0]), (25, [0, 1]), (0, [1, 2])]:
        rotation.back_up_if_due(stand_in.env)
        assert list_numbers(safe) == numbers
        let_hours_pass(stand_in, hours)
    assert (read_status(stand_in).count, read_status(stand_in).is_overdue) == (2, False)
    let_hours_pass(stand_in, 26)
    assert read_status(stand_in).is_overdue


def test_a_backup_that_was_carried_off_counts_and_one_from_the_future_does_not(stand_in, safe):
    rotation.back_up_if_due(stand_in.env)
    next(safe.iterdir()).unlink()
    assert not is_backup_due(load_configuration(stand_in.env))
    let_hours_pass(stand_in, -1000)
    assert is_backup_due(load_configuration(stand_in.env))


def test_a_stopped_village_gets_no_scheduled_backup(stand_in, safe, monkeypatch):
    monkeypatch.setattr(rotation, "is_running", lambda layout: False)
    rotation.back_up_if_due(stand_in.env)
    assert list_numbers(safe) == []


def test_only_what_this_village_listed_in_this_folder_is_deleted(stand_in, safe):
    (other_folder := stand_in.folder / "other").mkdir()
    rotation.back_up_and_keep(stand_in.env, other_folder, 1)
    rotation.back_up_and_keep(stand_in.env, safe, 1)
    (replaced,) = safe.iterdir()
    replaced.write_text("the operator's own file")
    replaced.with_name(replaced.name.replace("-01.", "-99.")).write_text("copy")
    rotation.back_up_and_keep(stand_in.env, safe, 1)
    rotation.back_up_and_keep(stand_in.env, safe, 1)
    assert (list_numbers(other_folder), list_numbers(safe)) == ([0], [1, 3, 99])

    stand_in.set(VILLAGE_ROOT=shutil.copytree(stand_in.root, stand_in.folder / "copied root"))
    rotation.back_up_and_keep(stand_in.env, safe, 1)
    assert list_numbers(safe) == [1, 3, 4, 99]


def test_a_damaged_ledger_deletes_nothing(stand_in, safe):
    rotation.back_up_and_keep(stand_in.env, safe, 1)
    Layout(stand_in.root).backup_ledger.write_bytes(b"\xa5{")
    rotation.back_up_and_keep(stand_in.env, safe, 1)
    assert list_numbers(safe) == [0, 1]


def test_a_failure_is_shown_and_tried_again_after_an_hour(stand_in, safe):
    safe.rmdir()
    with pytest.raises(NotFound):
        rotation.back_up_if_due(stand_in.env)
    safe.mkdir()
    rotation.back_up_if_due(stand_in.env)
    assert "mount its disk" in read_status(stand_in).failure
    let_hours_pass(stand_in, 1.1)
    rotation.back_up_if_due(stand_in.env)
    assert (list_numbers(safe), read_status(stand_in).failure) == ([0], None)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"VILLAGE_CYCLE_SECONDS": "soon"}, "has a mistake"),
        ({"VILLAGE_BACKUP_DIR": "root/sandbox"}, "Residents can reach"),
    ],
)
def test_bad_settings_are_a_failure_that_is_shown(stand_in, keys, said):
    (stand_in.root / "sandbox").mkdir()
    with pytest.raises(Refused):
        rotation.back_up_if_due(stand_in.set(**keys).env)
    assert said in read_status(stand_in).failure


def test_a_stop_is_no_failure_but_a_crash_is(stand_in, monkeypatch):
    fail_with(monkeypatch, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        rotation.back_up_if_due(stand_in.env)
    assert read_status(stand_in).failure is None
    fail_with(monkeypatch, MemoryError)
    with pytest.raises(MemoryError):
        rotation.back_up_if_due(stand_in.env)
    assert "before it had finished" in read_status(stand_in).failure
    with make_backup_lock(Layout(stand_in.root)):
        assert (read_status(stand_in).is_under_way, read_status(stand_in).failure) == (True, None)


def test_a_stop_is_no_failure_even_if_a_library_turns_it_into_an_error(stand_in, monkeypatch):
    def be_stopped_in_a_library(*arguments, **options):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise RuntimeError("Error building `model` serializer") from None

    monkeypatch.setattr(rotation, "write_verified", be_stopped_in_a_library)
    with pytest.raises(KeyboardInterrupt):
        rotation.back_up_if_due(stand_in.env)
    assert read_status(stand_in).failure is None


def test_the_stack_is_told_of_a_folder_that_only_the_shell_names(site, monkeypatch):
    monkeypatch.setenv("VILLAGE_BACKUP_DIR", "/mnt/safe")
    assert list_shell_overrides(site.settle(ada=[]).env) == ["VILLAGE_BACKUP_DIR"]


@pytest.mark.thorough
def test_a_backup_that_fails_its_check_is_dropped_and_deletes_nothing(site, safe, monkeypatch):
    async def find_damage(configuration):
        raise Damaged("Event 5 is missing.")

    asyncio.run(site.run(1))
    rotation.back_up_and_keep(site.env, safe, 1)
    (good,) = safe.iterdir()
    monkeypatch.setattr(verification, "check_record", find_damage)
    with pytest.raises(Damaged, match=r"the older ones stay\. Event 5"):
        rotation.back_up_and_keep(site.env, safe, 1)
    assert list(safe.iterdir()) == [good]


@pytest.mark.thorough
def test_a_fork_does_not_write_to_its_parents_folder(site, safe, monkeypatch):
    asyncio.run(site.set(VILLAGE_BACKUP_DIR=safe).run(0))
    creation.back_up(site.env, snapshot := site.folder / "now.tar.gz", as_snapshot=True)
    make_fork(snapshot, site.folder / "other", ForkChanges([], [], []))
    monkeypatch.setenv("VILLAGE_BACKUP_DIR", str(safe))
    assert load_configuration(site.folder / "other/.env").settings.backup_dir == ""


@pytest.mark.thorough
def test_a_run_backs_up_once_across_a_restart_and_reports_a_failure(site, safe):
    site.cli("run", "--turns", 1, "--no-observers")
    (first,) = safe.iterdir()
    site.cli("run", "--turns", 1, "--no-observers")
    assert list(safe.iterdir()) == [first]
    assert f"Backups: 1 in {safe}" in site.cli("status").stdout

    site.set(VILLAGE_BACKUP_DIR="unmounted").cli("run", "--turns", 1, "--no-observers")
    assert "The scheduled backup failed. There is no folder" in (site.root / "logs/services.log").read_text()
    assert "failed. There is no folder" in site.cli("status").stderr
    assert "Deleted the older backup" in site.cli("backup", safe, "--keep", 1).stdout
    assert "Give it no folder" in site.cli("backup", safe, "--scheduled", status=1).stderr


@pytest.mark.thorough
def test_stopping_a_run_ends_its_backup_and_leaves_no_unpacked_copy(site, safe):
    process = site.start("run", "--no-observers")
    wait_until(lambda: list(safe.glob(".backup-*/content/files")) or list(safe.glob("*.tar.gz")))
    process.terminate()
    assert process.wait() == 0
    assert not list(safe.glob(".backup-*"))
    assert read_status(site).failure is None
