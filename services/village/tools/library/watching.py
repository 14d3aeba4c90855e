"""Hears from the system when files in the Library's folders change."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from pathlib import Path

from village.tools.library.folder import ConfinedFolder

log = logging.getLogger(__name__)
_QUIET_MS = 200
"""How long an editor must have stopped writing before its changes are reported."""
_CHECK_MS = 1000
_RETRY_SECONDS = 5
_MOST_PATHS = 500
"""With more changes at once, the system may have dropped some."""


async def watch_folders(folders: Sequence[ConfinedFolder]) -> AsyncGenerator[set[str] | None, None]:
    """Yields the paths that have changed, or None when any file may have changed.

    None comes whenever watching begins: at the start, and after a folder was made, moved or removed.
    While the system refuses to watch, it comes every few seconds.
    """
    failures = 0
    while True:
        try:
            async with aclosing(_watch_until_folders_change(folders)) as changes:
                async for paths in changes:
                    failures = 0
                    yield paths
        except Exception as error:  # the watcher raises several kinds, and some of them in groups
            failures += 1
            if failures == 2:  # once may be a folder that went away just then, or a name that is not UTF-8
                log.warning(
                    "The Library cannot be watched, so it is scanned every %d seconds: %s. "
                    "Raising fs.inotify.max_user_watches and max_user_instances may help.",
                    _RETRY_SECONDS,
                    error,
                )
            if failures > 1:
                yield None
                await asyncio.sleep(_RETRY_SECONDS)


async def _watch_until_folders_change(folders: Sequence[ConfinedFolder]) -> AsyncGenerator[set[str] | None, None]:
    """Watches each folder by itself, since a recursive watch would follow links and enter `.git`."""
    import watchfiles  # most commands never watch

    roots = _identify_roots(folders)
    places = await asyncio.to_thread(_list_places, folders)
    if not places:
        await asyncio.sleep(_RETRY_SECONDS)
        return
    batches = watchfiles.awatch(
        *places,
        watch_filter=None,
        recursive=False,
        step=_QUIET_MS,
        rust_timeout=_CHECK_MS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    is_new = True
    async with aclosing(batches):
        async for batch in batches:
            changed = {place for _, place in batch if place in places or not Path(place).name.startswith(".")}
            has_folders = any(place in places or Path(place).is_dir() for place in changed)
            if has_folders or len(batch) > _MOST_PATHS or roots != _identify_roots(folders):
                if is_new:  # or a steady stream of such changes would never be reported
                    yield None
                return
            if is_new:
                is_new = False
                yield None
                if places != await asyncio.to_thread(_list_places, folders):  # made before the watch began
                    return
            elif changed:
                yield {start + name for parent, name in map(os.path.split, changed) for start in places.get(parent, [])}


def _list_places(folders: Sequence[ConfinedFolder]) -> dict[str, list[str]]:
    """Returns each folder's place on disk, with how the paths in it start. The documents may lie among the notes."""
    places = dict[str, list[str]]()
    for folder in folders:
        root = folder.root.resolve()
        for start, _ in folder.walk_names():
            places.setdefault(str(root / start.removeprefix(folder.prefix)), []).append(start)
    return places


def _identify_roots(folders: Sequence[ConfinedFolder]) -> list[tuple[int, int]]:
    """Returns the disk and the inode of each top folder, which differ after it is replaced or mounted again."""
    roots = []
    for folder in folders:
        with suppress(OSError):
            status = folder.root.stat()
            roots.append((status.st_dev, status.st_ino))
    return roots
