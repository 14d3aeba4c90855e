"""The command `village prune`, which deletes what no seal or hash covers and is old or can be made again.

It goes by lists of what may go, so whatever they do not name stays.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import filelock
from rich.filesize import decimal as format_bytes

from village.backup.disk_use import measure_disk_use
from village.backup.schedule import get_backup_folder
from village.backup_format.writer import read_last_backup_folder
from village.console.output import say, warn
from village.core.errors import Conflict
from village.core.layout import CACHES, WITH_DATABASES, Layout
from village.core.staging_folders import remove_abandoned
from village.core.trees import remove_tree, walk
from village.embedded.configuration import load_founded_village
from village.embedded.connection import take_run_lock
from village.runtime.locks import StateLock
from village.settings.configuration import Configuration
from village.text.plain import printable

# The logs that are held open are not named. They have bounds of their own.
_LOGS = ("logs/services.log.[0-9]", "logs/build.log", "logs/revive.log")
_UPGRADE_BACKUPS = (
    "backups/before-*-????????T??????Z.tar.gz",
    *(f"{name}/{name}.db.format-{digits}" for name in (*WITH_DATABASES, "telemetry") for digits in ("?", "??")),
)
_STAGING_PREFIXES = (".backup-", ".base-", ".export-", ".import-", ".restoring-")
_STAGING_MARK = ".village-staging"


def prune(env: Path, *, days: int, caches: bool, dry_run: bool) -> None:
    """Deletes leftovers, whatever may go once it is `days` old and, if asked, the caches. It says what that freed."""
    configuration = load_founded_village(env)
    layout = configuration.layout
    cutoff = datetime.now(UTC) - timedelta(days=days)
    with ExitStack() as locks:
        if caches and not dry_run:
            _keep_village_stopped(layout, locks)
        groups: list[tuple[str, Iterator[Path], Callable[[Path], None]]] = [
            ("leftovers of killed commands", _list_leftovers(configuration), _remove_leftover),
            ("old logs", _list_old_files(layout, _LOGS, cutoff), remove_tree),
            ("old samples", _list_old_samples(layout, cutoff), remove_tree),
            ("backups from before an upgrade", _list_old_files(layout, _UPGRADE_BACKUPS, cutoff), remove_tree),
        ]
        if caches:
            groups.append(("caches", _list_caches(layout), remove_tree))
        freed = [_prune_group(title, sorted(paths), remove, dry_run) for title, paths, remove in groups]
    if not any(freed):
        say(f"There is nothing to free. Logs, samples and backups from before an upgrade stay for {days} days.")
    elif dry_run:
        say(f"That would free {format_bytes(sum(freed))}. Nothing was deleted.")
    else:
        say(f"Freed {format_bytes(sum(freed))}.")
    if dry_run:
        say(f"\n{measure_disk_use(layout).describe()}")


def _keep_village_stopped(layout: Layout, locks: ExitStack) -> None:
    refusal = "The village is using its caches. Stop it first, or leave out --caches."
    locks.enter_context(take_run_lock(layout, refusal))
    state_lock = StateLock(layout)
    if not state_lock.take():
        raise Conflict(refusal)
    locks.callback(state_lock.release)


def _prune_group(title: str, paths: list[Path], remove: Callable[[Path], None], dry_run: bool) -> int:
    """Removes the paths unless this is a dry run, says what they were, and returns the bytes that it frees."""
    if not paths:
        return 0
    freed = sum(map(_measure, paths))
    if dry_run:
        say("\n  ".join([f"Would delete {title}: {format_bytes(freed)}", *(printable(str(path)) for path in paths)]))
        return freed
    for path in paths:
        remove(path)
        if os.path.lexists(path):
            freed -= _measure(path)
            warn(f"Not all of {printable(str(path))} could be deleted. Check its permissions.")
    say(f"Deleted {title}: {format_bytes(freed)}")
    return freed


def _measure(path: Path) -> int:
    with suppress(OSError):
        return sum(entry.status.st_blocks * 512 for entry in walk(path) if not entry.is_leaving)
    return 0


def _list_old_files(layout: Layout, patterns: tuple[str, ...], cutoff: datetime) -> Iterator[Path]:
    for pattern in patterns:
        for path in layout.root.glob(pattern):
            with suppress(FileNotFoundError):  # a log may be rotated meanwhile
                if path.is_file() and path.lstat().st_mtime < cutoff.timestamp():
                    yield path


def _list_old_samples(layout: Layout, cutoff: datetime) -> Iterator[Path]:
    """Yields the files of the days before the cutoff's. It goes by their names, since thinning writes them anew."""
    for path in layout.state("telemetry").glob("samples/????-??-??*.jsonl"):
        if path.name[:10] < cutoff.date().isoformat():
            yield path


def _list_caches(layout: Layout) -> Iterator[Path]:
    """Yields what the caches hold. Their folders stay, since containers mount them.

    One that is a link is left alone, since other programs may use what it leads to.
    """
    for path in (layout.root / name for name in CACHES):
        if path.exists() and not path.is_symlink():
            yield from path.glob("*") if path.is_dir() else [path]


def _list_leftovers(configuration: Configuration) -> Iterator[Path]:
    """Yields the staging folders that no command holds, in the root and where backups go."""
    layout = configuration.layout
    places = (layout.root, layout.root / "backups", read_last_backup_folder(layout), get_backup_folder(configuration))
    for place in {place.resolve() for place in places if place}:
        for prefix in _STAGING_PREFIXES:
            yield from filter(_is_abandoned, place.glob(f"{prefix}*"))


def _is_abandoned(folder: Path) -> bool:
    with suppress(OSError):  # a lock that is held raises one too
        if (folder / _STAGING_MARK).exists():
            with filelock.FileLock(folder / f"{_STAGING_MARK}.lock", blocking=False):
                return True
    return False


def _remove_leftover(folder: Path) -> None:
    remove_abandoned(folder.parent, folder.name)
