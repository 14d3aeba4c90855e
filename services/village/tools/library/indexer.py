"""Brings the index in line with the files. Only a file whose size or times have changed is read."""

import asyncio
import os
import posixpath
from collections.abc import Iterable
from typing import Literal

from village.contracts.progress import Progress
from village.runtime.database import Connection, Database
from village.text.plain import to_json
from village.tools.library import extraction, index
from village.tools.library.contents import detect_form, needs_decoder
from village.tools.library.extraction import Extract
from village.tools.library.folder import LibraryFolders, is_usable
from village.tools.schemas.library import DOCUMENTS, IndexReport, Skipped

_BATCH_FILES = 100
_BATCH_BYTES = 2**19


class Indexer:
    """Reads the files that have changed into the index."""

    def __init__(self, folders: LibraryFolders, database: Database) -> None:
        self._folders = folders
        self._database = database
        self._batch_lock = asyncio.Lock()
        self._scan_lock = asyncio.Lock()

    async def catch_up(
        self, report: IndexReport, progress: Progress, part: Literal["all", "quick", "slow"] = "all"
    ) -> None:
        """Finds and indexes every change, or only those to the files that are quick to read, or only the others."""

        def is_wanted(path: str) -> bool:
            return part == "all" or is_quick(path) == (part == "quick")

        async with self._scan_lock:
            files, problems = await asyncio.to_thread(self._walk, part == "quick")
            known_stamps = await self._database.read(
                lambda db: dict(map(tuple, db.execute("SELECT path, stamp FROM files")))
            )
            gone = list(filter(is_wanted, known_stamps.keys() - files.keys()))
            stale = sorted(path for path, status in files.items() if self._make_stamp(status) != known_stamps.get(path))
            report.unchanged = len(files) - len(stale)
            quick = [path for path in stale if is_wanted(path) and is_quick(path)]
            slow = sorted((path for path in stale if is_wanted(path) and not is_quick(path)), key=needs_decoder)
            progress.step = "Reading"
            progress.done = 0
            progress.total = len(gone) + len(quick) + len(slow)
            await self._update_in_batches([*gone, *quick], files, report, progress)
        await self._update_in_batches(slow, files, report, progress)
        problems |= await self._database.read(_read_problems)
        report.skipped = [Skipped(path=path, problem=problem) for path, problem in sorted(problems.items())]

    async def wait_for_scan(self) -> None:
        """Waits until a scan that is under way has indexed the files that are quick to read."""
        async with self._scan_lock:
            pass

    async def update(self, paths: Iterable[str], report: IndexReport) -> None:
        """Indexes these paths, removes those that are gone, and counts both in the report."""
        paths = list(filter(_belongs_in_index, paths))
        query = "SELECT path, digest, stamp FROM files WHERE path IN (SELECT value FROM json_each(?))"
        stamps: dict[str, str] = {}
        digests: dict[str, str] = {}
        reusable: dict[str, str] = {}

        def note_stamps(group: list[str]) -> None:
            for path, digest, stamp in self._database.rows(query, [to_json(group)]):
                digests[path] = digest
                if stamp:  # without one, what the index has of the file is incomplete
                    reusable[path] = digest
            for path in group:
                if status := self._folders.get_folder(path).read_status(path):
                    stamps[path] = self._make_stamp(status)

        def read_texts() -> list[Extract]:
            return [
                extraction.extract_text(self._folders, path, stamps[path], reusable.get(path))
                for path in stamps
                if not needs_decoder(path)
            ]

        note_stamps(list(filter(needs_decoder, paths)))
        extracts = [
            await extraction.extract_binary(self._folders, path, stamps[path], reusable.get(path)) for path in stamps
        ]
        async with self._batch_lock:  # or a slow run could put an older text over the one that was just written
            note_stamps([path for path in paths if not needs_decoder(path)])
            extracts += await asyncio.to_thread(read_texts)
            gone = digests.keys() - stamps.keys()
            await self._database.write(lambda db: index.update(db, extracts, gone))
        report.removed += len(gone)
        report.added += sum(extract.path not in digests for extract in extracts)
        report.changed += sum(extract.digest != digests.get(extract.path, extract.digest) for extract in extracts)
        report.unchanged += sum(extract.digest == digests.get(extract.path) for extract in extracts)

    async def _update_in_batches(
        self, paths: list[str], files: dict[str, os.stat_result], report: IndexReport, progress: Progress
    ) -> None:
        for batch in _split_into_batches(paths, files):
            await self.update(batch, report)
            progress.done += len(batch)

    def _walk(self, only_notes: bool) -> tuple[dict[str, os.stat_result], dict[str, str]]:
        """Lists the files and their problems. A missing folder is an error, since its disk may only be unplugged."""
        files, problems = self._folders.notes.walk()
        if any(path.startswith(DOCUMENTS) for path in files):
            files = {path: status for path, status in files.items() if not path.startswith(DOCUMENTS)}
            problems[DOCUMENTS] = "This name is kept for VILLAGE_LIBRARY_DOCUMENTS. Rename the folder."
        if self._folders.documents and not only_notes:
            documents, document_problems = self._folders.documents.walk()
            files |= documents
            problems |= document_problems
        return {path: status for path, status in files.items() if _belongs_in_index(path)}, problems

    def _make_stamp(self, status: os.stat_result) -> str:
        """Sums up a file's size and times in a text that changes when the file does."""
        fits = status.st_size <= self._folders.max_file_bytes  # so that a new limit is noticed
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {fits:d}"


def is_quick(path: str) -> bool:
    """Tells whether a file is quick to index. PDFs, pictures and the documents may take long."""
    return not needs_decoder(path) and not path.startswith(DOCUMENTS)


def _belongs_in_index(path: str) -> bool:
    """Tells whether the index holds a file. Among the notes, a link can lead to any file that has a suffix."""
    if path.startswith(".") or not is_usable(path):
        return False
    suffix = posixpath.splitext(path)[1]
    is_attachment = suffix[1:].isalnum() and not path.startswith(DOCUMENTS)  # an editor's backup, a.md~, is none
    return is_attachment or bool(detect_form(path))


def _read_problems(db: Connection) -> dict[str, str]:
    return dict(map(tuple, db.execute("SELECT path, problem FROM files WHERE problem IS NOT NULL")))


def _split_into_batches(paths: list[str], files: dict[str, os.stat_result]) -> list[list[str]]:
    """Groups paths into batches. A PDF is a batch of its own."""
    batches: list[list[str]] = []
    size = _BATCH_BYTES
    for path in paths:
        weight = 0 if path not in files else _BATCH_BYTES if detect_form(path) == "pdf" else files[path].st_size
        size += weight
        if size >= _BATCH_BYTES or len(batches[-1]) == _BATCH_FILES:
            batches.append([])
            size = weight
        batches[-1].append(path)
    return batches
