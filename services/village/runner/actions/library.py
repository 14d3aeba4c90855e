"""The actions on the Library.

The runner keeps the version of each note that a resident has read, so that the resident need not copy it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import PurePosixPath

from village.core.errors import Refused
from village.runner.actions.base import ActionContext, Offer
from village.runner.config import RunnerConfig
from village.runner.prompt.view import VillageView
from village.runner.repetition import RepetitionGuard
from village.runner.store.state import SeenState
from village.tools.client import ToolsClient
from village.tools.schemas import library as schemas
from village.tools.schemas.library import (
    AppendToDaily,
    AppendToNote,
    DeleteNote,
    EditNote,
    ListLibrary,
    MoveNote,
    ReadDaily,
    ReadNote,
    RelatedNotes,
    SearchLibrary,
    WriteNote,
)

_MOST_CHOICES = 20
_HITS = 4
# Left to itself, a small model writes /Library/errors.txt.
_NEW_PATH = "^[A-Za-z0-9][A-Za-z0-9 _/-]{0,79}([.]md)?$"
_HIDDEN = ("properties", "medium", "by", "limit", "after", "version", "date")


@dataclass
class LibraryHandler:
    """Searches and reads the Library for a resident, and lets a steward write to it."""

    config: RunnerConfig
    tools: ToolsClient
    repetition: RepetitionGuard
    actions = (
        *(SearchLibrary, ListLibrary, ReadNote, RelatedNotes, ReadDaily),
        *(WriteNote, AppendToNote, AppendToDaily, EditNote, MoveNote, DeleteNote),
    )

    async def list_offers(self, view: VillageView) -> list[Offer]:
        """Offers the paths that have been shown. Any other is allowed, for replies that no schema binds."""
        shown = view.seen.shown
        read_paths = list(shown.library_versions)[-_MOST_CHOICES:]

        def offer_paths(action: type[schemas.LibraryOperation], paths: list[str]) -> Offer:
            return Offer(action, {"path": paths}, (*_HIDDEN, "start"), is_listed=bool(paths))

        def drop_repeats(action: type[schemas.LibraryOperation], field: str, values: list[str]) -> list[str]:
            """Returns the values, less those that would only be refused as a repeat."""
            state = view.resident.state
            return [
                value
                for value in values
                if not self.repetition.is_repeat(action.model_validate({field: value}), state, view.seen)
            ]

        offers = []
        if view.offerings.has_notes:
            folders = drop_repeats(ListLibrary, "folder", ["/", *shown.library_folders])
            cut_paths = [shown.library_cut_text] if shown.library_cut_text else []
            offers += [
                Offer(SearchLibrary, hidden=(*_HIDDEN, "folder"), example={"query": "<a few words>"}, needs=("query",)),
                Offer(ListLibrary, {"folder": folders}, _HIDDEN, needs=("folder",), is_listed=bool(folders)),
                offer_paths(ReadNote, drop_repeats(ReadNote, "path", shown.library_links)),
                Offer(ReadNote, {"path": cut_paths}, _HIDDEN, needs=("start",), is_listed=bool(cut_paths)),
                offer_paths(RelatedNotes, drop_repeats(RelatedNotes, "path", read_paths)),
                Offer(ReadDaily, is_listed=False),
            ]
            if next_page := shown.library_next_page:
                choices = {name: [value] for name, value in zip(("folder", "after"), next_page, strict=True)}
                offers.append(Offer(ListLibrary, choices, ("limit",), needs=tuple(choices)))
        if "steward" in view.held.capabilities:
            offers += [
                Offer(WriteNote, hidden=_HIDDEN, narrowed=(("path", "pattern", _NEW_PATH),)),
                Offer(AppendToDaily, hidden=_HIDDEN, is_listed=view.offerings.has_notes),
                offer_paths(AppendToNote, shown.library_notes),
                offer_paths(EditNote, read_paths),
                replace(offer_paths(MoveNote, read_paths), narrowed=(("to", "pattern", _NEW_PATH),)),
                offer_paths(DeleteNote, read_paths),
            ]
        return offers

    async def perform(self, action: schemas.LibraryOperation, context: ActionContext) -> str:
        tools = self.tools.acting_as(context.resident.token)
        say = self.config.wording.say
        seen = context.seen
        room = self.config.room(context.resident)
        match action:
            case SearchLibrary():
                hits = (await tools.use(action.model_copy(update={"limit": _HITS}), schemas.LibraryHits)).items
                lines = _fit_lines([f"{hit.link}: {hit.snippet}" for hit in hits], room)
                _mark_shown(seen, [hit.link for hit in hits[: len(lines)] if hit.medium != "picture"])
                return say("library_found", text="\n".join(lines))
            case ListLibrary():
                entries = await tools.use(action.model_copy(update={"limit": _MOST_CHOICES}), schemas.Entries)
                lines = _fit_lines(entries.items, room)
                _mark_shown(seen, lines)
                more = entries.more + len(entries.items) - len(lines)
                seen.shown.library_next_page = (action.folder or "/", lines[-1]) if more else None
                return say("library_listed", text="\n".join(lines), more=more)
            case RelatedNotes():
                related = await tools.use(action.model_copy(update={"limit": _HITS}), schemas.Relatives)
                _mark_shown(seen, filter(_has_text, [*related.links, *related.backlinks, *related.alike]))
                return say("library_related", found=related)
            case ReadNote() | ReadDaily():
                note = await tools.use(action.model_copy(update={"limit": room}), schemas.NoteText)
                next_page = [f"{note.path}#page={note.page + 1}"] if note.page and note.page != note.pages else []
                _mark_shown(seen, [note.path, *next_page])
                _keep_version(seen, note.path, note.version)
                seen.shown.library_cut_text = getattr(action, "path", note.path) if note.next_start else None
                return say("library_read", found=note, text=f"{note.path}\n{note.text}")
        return await self._write(action, context)

    async def _write(self, action: schemas.LibraryOperation, context: ActionContext) -> str:
        seen = context.seen
        path = getattr(action, "path", "")
        if isinstance(action, EditNote | MoveNote | DeleteNote):
            versions = seen.shown.library_versions
            path = path if path in versions else f"{path}.md"
            if path not in versions:
                raise Refused(self.config.wording.say("library_unread"))
            action = action.model_copy(update={"path": path, "version": versions[path]})
        written = await self.tools.acting_as(context.resident.token).use(action, schemas.Written, context.origin)
        if isinstance(action, MoveNote | DeleteNote):
            _keep_version(seen, path, None)
            for links in (seen.shown.library_links, seen.shown.library_notes):
                links[:] = [link for link in links if link.partition("#")[0] != path]
        if not isinstance(action, DeleteNote):
            _mark_shown(seen, [written.path])
            # After an append, the note may hold lines that the resident has not seen.
            _keep_version(
                seen, written.path, None if isinstance(action, AppendToNote | AppendToDaily) else written.version
            )
        return self.config.wording.say("library_written", operation=action.operation, written=written)


def _has_text(path: str) -> bool:
    """Tells whether a file can be read, which a picture or a recording cannot."""
    return schemas.FORMS.get(PurePosixPath(path).suffix.lower()) not in (None, "picture")


def _fit_lines(lines: list[str], room: int) -> list[str]:
    """Returns as many of the first lines as fit in `room` characters, and at least one."""
    return lines[: max(sum(total <= room for total in accumulate(map(len, lines))), 1)]


def _mark_shown(seen: SeenState, links: Iterable[str]) -> None:
    """Notes links as shown, so that they are offered. What is shown again counts as the latest."""
    for link in links:
        path = link.partition("#")[0]
        _put_last(seen.shown.library_folders if link.endswith("/") else seen.shown.library_links, link)
        if path.lower().endswith(".md") and not path.startswith(schemas.DOCUMENTS) and not link.endswith("/"):
            _put_last(seen.shown.library_notes, path)


def _put_last(names: list[str], name: str) -> None:
    names[:] = [*(other for other in names if other != name), name][-_MOST_CHOICES:]


def _keep_version(seen: SeenState, path: str, version: str | None) -> None:
    """Keeps the version of a note that the resident has read, or forgets it if `version` is None."""
    seen.shown.library_versions.pop(path, None)
    if version and not path.startswith(schemas.DOCUMENTS):
        seen.shown.library_versions[path] = version
