"""Writes a village's databases, files and settings into one backup."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path

from village import __version__
from village.backup_format import archive, databases, homes
from village.commons.schemas.journal import Head
from village.console.output import errors, warn
from village.core.clock import stamp
from village.core.errors import Damaged
from village.core.files import PACKAGE, make_private_folder
from village.core.layout import CACHES, WITH_DATABASES, Layout
from village.core.staging_folders import remove_abandoned, staging_folder
from village.runner.schemas.policy import LOCAL_FILE
from village.runtime.database import is_outdated, translate_sqlite_errors
from village.settings.configuration import Configuration
from village.settings.own_wording import find_own_wording
from village.text.plain import printable

_STAGING = ".backup-"
_LAST_FOLDER_NOTE = "last-backup-folder"

_FOLDERS = (*WITH_DATABASES, "telemetry", "secrets")

# Residents' files are packed apart. The rest is made again from the record, or downloaded again.
_LEFT_OUT = (
    *("sandbox/homes", "sandbox/commons", "sandbox/stewardship", "sandbox/etc", "sandbox/training"),
    *CACHES,
)


async def back_up_if_outdated(configuration: Configuration) -> None:
    """Writes a backup into the root if any database is about to be migrated."""
    layout = configuration.layout
    if any(is_outdated(path, PACKAGE / path.stem / "migrations") for path in databases.list_databases(layout)):
        target = layout.root / "backups" / make_backup_name(f"before-{__version__}")
        errors.print(f"This version stores its data in a newer format. Backing up to {target} first.")
        await write_backup(configuration, target, nullcontext())  # unverified, since opening the copy would migrate it


def make_backup_name(stem: str) -> str:
    return f"{stem}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.tar.gz"


async def write_backup(
    configuration: Configuration,
    target: Path,
    pause: AbstractAsyncContextManager[None],
    *,
    verify: Callable[[Path, Head], Awaitable[None]] | None = None,
    keep_unverified: bool = True,
    with_key: bool = True,
) -> Head:
    """Writes a backup to `target`, and returns the head of its journal.

    `pause` keeps the village from acting while its files are copied. `verify` is given the unpacked copy once the
    archive is written. If it fails, the archive is put in place only with `keep_unverified`.
    """
    layout = configuration.layout
    layout.check_whole()
    _remove_leftovers(layout, target.absolute().parent)
    with staging_folder(target.absolute().parent, _STAGING) as folder, ExitStack() as reading:
        staging = folder / "files"
        taken_at = stamp(datetime.now(UTC))
        _copy_telemetry(layout, make_private_folder(staging))
        async with pause:
            readers = reading.enter_context(databases.freeze(databases.list_databases(layout)))
            # A stop must wait for this thread, which would otherwise fill the folder again after its removal.
            with ThreadPoolExecutor(max_workers=1) as thread:
                await asyncio.wrap_future(thread.submit(_copy_files, configuration, staging))
        for path, reader in readers.items():
            databases.copy(path, reader, staging / archive.STATE / path.relative_to(layout.root))
        journal = layout.database("commons")
        with translate_sqlite_errors(journal):
            seq, last_hash = readers[journal].execute("SELECT seq, hash FROM head").fetchone()
        reading.close()
        if not with_key:
            shutil.rmtree(Layout(staging / archive.STATE).secrets)
        head = Head(seq=seq, hash=last_hash)
        draft = folder / "draft"
        archive.write(staging, archive.BackupContents(version=__version__, at=taken_at, head=head), draft)
        try:
            if verify:
                await verify(staging, head)
        except Exception:
            if keep_unverified:
                _put_in_place(draft, target)
            raise
        _put_in_place(draft, target)
    return head


def _put_in_place(draft: Path, target: Path) -> None:
    """Gives the archive its name in a way that outlasts a power cut, since older backups may be deleted next."""
    draft.rename(target)
    with suppress(OSError):  # not every file system can do this for a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read_last_backup_folder(layout: Layout) -> Path | None:
    """Returns the folder in which the latest backup was begun, if there has been one."""
    note = layout.run / _LAST_FOLDER_NOTE
    return Path(os.fsdecode(note.read_bytes())) if note.exists() else None


def _remove_leftovers(layout: Layout, place: Path) -> None:
    """Removes what a killed backup left behind, and notes this backup's folder for the next to do the same.

    A killed backup leaves a copy with the key beside its target, which may be elsewhere than this one.
    """
    if last_folder := read_last_backup_folder(layout):
        remove_abandoned(last_folder, _STAGING)
    (make_private_folder(layout.run) / _LAST_FOLDER_NOTE).write_bytes(os.fsencode(place))


def _copy_telemetry(layout: Layout, staging: Path) -> None:
    """Copies the telemetry's database unless it is damaged, since a village runs without it.

    It is copied before the others, so that it is never ahead of the journal.
    """
    source = layout.database("telemetry")
    target = staging / archive.STATE / source.relative_to(layout.root)
    try:
        if source.exists():
            with databases.freeze([source]) as readers:
                databases.copy(source, readers[source], target)
    except Damaged:
        target.unlink(missing_ok=True)
        warn(f"{source} is damaged, and is left out. Its tallies are counted again from the record.")


def _copy_files(configuration: Configuration, staging: Path) -> None:
    """Copies all but the databases: the settings, the services' files and the residents' files."""
    layout = configuration.layout
    local_policy = configuration.path.parent / LOCAL_FILE
    sources = {archive.ENV: configuration.path, f"{archive.SETTINGS}/{LOCAL_FILE}": local_policy}
    sources |= {
        f"{archive.SETTINGS}/{name}": path for name, path in find_own_wording(configuration.path.parent).items()
    }
    sources |= {f"{archive.STATE}/{path.relative_to(layout.root)}": path for path in _list_service_files(layout)}
    for name, path in sources.items():
        with suppress(FileNotFoundError):
            shutil.copy(path, make_private_folder((staging / name).parent) / Path(name).name)
    homes.pack(layout, staging / archive.HABITAT)


def _list_service_files(layout: Layout) -> Iterator[Path]:
    """Yields the services' files that belong in a backup, other than databases.

    A link at the top of a service's folder is followed: an operator has moved that part to another disk.
    """
    folders = list(map(layout.state, _FOLDERS))
    left_out = {layout.root / name for name in _LEFT_OUT}
    while folders:
        folder = folders.pop()
        is_at_top = folder.parent == layout.root
        for path in folder.glob("*"):
            if path in left_out or (is_at_top and ".db" in path.name):
                continue
            if path.is_symlink() and not is_at_top:
                warn(f"{printable(str(path))} is a link, and is left out.")
            elif path.is_dir():
                folders.append(path)
            elif path.is_file():
                yield path
