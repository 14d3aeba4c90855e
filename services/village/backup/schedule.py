"""Says when a scheduled backup is due, and how the schedule stands. A restart resets nothing."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import filelock
from pydantic import BaseModel

from village.backup.ledger import load_ledger, make_backup_lock
from village.core.clock import stamp
from village.core.layout import Layout
from village.settings.configuration import Configuration

_RETRY_AFTER = timedelta(hours=1)
_OVERDUE_AFTER = timedelta(hours=1)
_DID_NOT_FINISH = "It was ended before it had finished. Check the host's memory and its log."


class ScheduleStatus(BaseModel):
    """How the scheduled backups stand, for `village status`."""

    folder: str
    count: int
    bytes: int
    newest_at: str | None = None
    is_under_way: bool = False
    is_overdue: bool = False
    failed_at: str | None = None
    failure: str | None = None


def get_backup_folder(configuration: Configuration) -> Path | None:
    """Returns the folder for scheduled backups, with its links followed, or None if none are scheduled."""
    typed = configuration.settings.backup_dir
    return Path(os.path.realpath(configuration.beside(typed))) if typed else None


def is_backup_due(configuration: Configuration) -> bool:
    """Returns whether the newest backup is old enough, and any failure since then long enough ago."""
    folder = get_backup_folder(configuration)
    if not folder:
        return False
    ledger = load_ledger(configuration.layout)
    interval = timedelta(hours=configuration.settings.backup_hours)
    attempt = ledger.get_attempt_in(folder)
    if attempt and _is_within(attempt.at, min(interval, _RETRY_AFTER)):
        return False
    # One that the operator has carried off counts too, or another would follow at once.
    backups = ledger.list_backups_in(folder)
    return not (backups and _is_within(backups[-1].at, interval))


def read_schedule_status(configuration: Configuration) -> ScheduleStatus | None:
    """Returns how the scheduled backups stand, or None if none are scheduled."""
    folder = get_backup_folder(configuration)
    if not folder:
        return None
    is_locked = _is_backup_locked(configuration.layout)
    ledger = load_ledger(configuration.layout)
    backups = ledger.list_backups_in(folder)
    sizes = [backup.size for backup in backups if backup.is_present()]
    status = ScheduleStatus(folder=str(folder), count=len(sizes), bytes=sum(sizes))
    if backups:
        status.newest_at = stamp(backups[-1].at)

    attempt = ledger.get_attempt_in(folder)
    if attempt and not attempt.problem and (is_locked or _is_backup_locked(configuration.layout)):
        status.is_under_way = True
    elif attempt:
        status.failed_at = stamp(attempt.at)
        status.failure = attempt.problem or _DID_NOT_FINISH
    elif configuration.residents:  # with a mistake in the .env, the interval is unknown
        patience = timedelta(hours=configuration.settings.backup_hours) + _OVERDUE_AFTER
        status.is_overdue = not (backups and _is_within(backups[-1].at, patience))
    return status


def _is_within(moment: datetime, span: timedelta) -> bool:
    """Returns whether a moment lies in the last `span`. One in the future does not: the clock was wrong then."""
    return timedelta(0) <= datetime.now(UTC) - moment < span


def _is_backup_locked(layout: Layout) -> bool:
    try:
        with make_backup_lock(layout).acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True
