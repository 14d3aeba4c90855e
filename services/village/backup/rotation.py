"""The commands `village backup --keep` and `--scheduled`, which add a backup to a folder and delete the oldest."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from village.backup.creation import write_verified
from village.backup.destinations import check_out_of_reach
from village.backup.ledger import Attempt, ListedBackup, load_ledger, make_backup_lock
from village.backup.schedule import get_backup_folder, is_backup_due
from village.backup_format.writer import make_backup_name
from village.console.output import say
from village.core.errors import NotFound, VillageError
from village.core.layout import Layout
from village.core.signals import ending_as_on_ctrl_c
from village.embedded.configuration import load_founded_village
from village.embedded.connection import is_running
from village.settings.configuration import Configuration
from village.text.plain import one_line, shorten


def back_up_and_keep(env: Path, folder: Path, keep: int) -> None:
    """Adds a backup to the folder, and keeps the newest `keep` of those that are in the ledger."""
    configuration = load_founded_village(env)
    with make_backup_lock(configuration.layout):
        _rotate(configuration, Path(os.path.realpath(folder)), keep)


def back_up_if_due(env: Path) -> None:
    """Makes the scheduled backup if one is due, and notes any failure for `village status`.

    A stopped village gets none, since equal copies would push out the older ones.
    """
    configuration = load_founded_village(env)
    layout = configuration.layout
    folder = get_backup_folder(configuration)
    if not folder:
        say("No backups are scheduled. VILLAGE_BACKUP_DIR names a folder for them.")
        return
    with make_backup_lock(layout):
        if not is_running(layout):
            say("No backup is due while the village is stopped.")
        elif not is_backup_due(configuration):
            say("No backup is due yet.")
        else:
            _rotate_and_note_failure(configuration, folder)


def _rotate_and_note_failure(configuration: Configuration, folder: Path) -> None:
    layout = configuration.layout
    earlier_attempt = load_ledger(layout).attempt
    attempt = Attempt(folder=folder, at=datetime.now(UTC))
    _note_attempt(layout, attempt)  # beforehand, since a command that is killed can note nothing
    try:
        with ending_as_on_ctrl_c():  # here too, so that a stop arrives below as KeyboardInterrupt
            _rotate(configuration, folder, configuration.settings.backups_kept)
    except KeyboardInterrupt:  # it was told to stop, which is no failure
        _note_attempt(layout, earlier_attempt)
        raise
    except (VillageError, OSError) as error:
        attempt.problem = shorten(one_line(str(error)), 600)
        _note_attempt(layout, attempt)
        raise


def _note_attempt(layout: Layout, attempt: Attempt | None) -> None:
    ledger = load_ledger(layout)
    ledger.attempt = attempt
    ledger.save()


def _rotate(configuration: Configuration, folder: Path, keep: int) -> None:
    """Writes and verifies a backup, lists it, and only then deletes the oldest. The caller holds the backup lock."""
    if not folder.is_dir():
        raise NotFound(f"There is no folder {folder}. Make it, or mount its disk.")
    check_out_of_reach(configuration, folder)
    ledger = load_ledger(configuration.layout)
    while (target := folder / make_backup_name(f"village-{ledger.tag}")).exists():
        time.sleep(0.2)  # names differ only by the second
    started_at = datetime.now(UTC)
    write_verified(configuration, target, keep_unverified=False)  # or each retry would leave a useless copy

    ledger.backups.append(ListedBackup(path=target, size=target.stat().st_size, at=started_at))
    if ledger.get_attempt_in(folder):
        ledger.attempt = None
    ledger.save()

    present = [backup for backup in ledger.list_backups_in(folder) if backup.is_present()]
    for backup in present[:-keep]:
        backup.path.unlink()
        ledger.backups.remove(backup)
        ledger.save()
        say(f"Deleted the older backup {backup.path.name}.")
