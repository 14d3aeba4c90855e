"""Fetches the files that an artifact's page shows, and works out how they differ from its parent's."""

from dataclasses import dataclass
from typing import Literal

from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.showing import ListedFile
from village.observatory.code_views import PART_CHARS, Line, decode_text, view_changes, view_whole
from village.observatory.site import SiteVisit

_SHOWN_FILES = 20


@dataclass(frozen=True)
class ShownFile:
    """A file by its number, counted from 1. It has lines if it is a text that there is room for."""

    number: int
    path: str
    size: int
    lines: list[Line] | None


@dataclass(frozen=True)
class FileChange:
    """A file that differs from the parent's. It has stretches of lines if there is room for both of its texts."""

    path: str
    change: Literal["new", "changed", "removed"]
    stretches: list[list[Line]]


async def fetch_first_files(visit: SiteVisit, artifact: Artifact) -> list[ListedFile]:
    """Lists all of an artifact's files, with the content of as many as one page has room for."""
    return await visit.commons.list_files(artifact, range(_SHOWN_FILES), PART_CHARS)


def show_files(files: list[ListedFile], is_public: bool) -> list[ShownFile]:
    """Highlights the files whose texts were fetched."""
    shown = []
    for number, file in enumerate(files, 1):
        text = _read_text(file)
        lines = view_whole(text, file.path, is_public) if text else None
        shown.append(ShownFile(number, file.path, file.size, lines))
    return shown


def compare_files(before: list[ListedFile], after: list[ListedFile], is_public: bool) -> list[FileChange]:
    """Lists the files that are new, changed or removed. The name of the artifact itself makes no difference."""
    old_files = {file.path.partition("/")[2]: file for file in before}
    new_files = {file.path.partition("/")[2]: file for file in after}
    changes = []
    for name, file in (old_files | new_files).items():
        old = old_files.get(name)
        new = new_files.get(name)
        if old and new and old.digest == new.digest:
            continue
        old_text = _read_text(old) if old else ""
        new_text = _read_text(new) if new else ""
        stretches = []
        if old_text is not None and new_text is not None:
            stretches = view_changes(old_text, new_text, file.path, is_public)
        changes.append(FileChange(file.path, "changed" if old and new else "new" if new else "removed", stretches))
    return changes


def _read_text(file: ListedFile) -> str | None:
    return None if file.content is None else decode_text(file.content)
