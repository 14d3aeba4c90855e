"""The pages about artifacts, with their files and downloads."""

import asyncio
from dataclasses import replace
from typing import Annotated
from urllib.parse import quote

from fastapi import Path, Query, Response

from village.commons.schemas.artifacts import Artifact, ArtifactCompared
from village.commons.schemas.tasks import Task
from village.contracts.bundles import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES
from village.core.errors import NotFound
from village.observatory.activity import ActivityEntry, ActivityQuery, fetch_activity
from village.observatory.artifact_files import compare_files, fetch_first_files, show_files
from village.observatory.code_views import decode_text, view_part, view_whole
from village.observatory.downloads import pack
from village.observatory.family import fetch_family
from village.observatory.pages.works import State, fetch_listing
from village.observatory.pictures.lineage import Tree, draw_lineage
from village.observatory.site import AVisit, SiteVisit, unless_unavailable
from village.runtime.app import Position, create_router
from village.runtime.database import MAX_ROW_ID

routes = create_router(include_in_schema=False)
_MOST_RELATED = 30
_NEWEST_LINKED = 20
_SHOWN_TWINS = 3


@routes.get("/artifacts")
async def artifacts(visit: AVisit, before: Position = 0, state: State = "") -> Response:
    listing = await fetch_listing(visit, Artifact, before, state)
    linked = [] if before or state else await visit.commons.newest_lines(_NEWEST_LINKED)
    return visit.render("artifacts", listing=listing, trees=draw_lineage(linked))


@routes.get("/artifacts/{name}")
async def artifact(visit: AVisit, name: str, before: Position = MAX_ROW_ID) -> Response:
    item = await visit.commons.artifact(name)
    files, relatives, history = await asyncio.gather(
        fetch_first_files(visit, item),
        visit.commons.lineage(item, _MOST_RELATED, with_calls=True),
        fetch_activity(visit, ActivityQuery(before=before), item.id),
    )
    is_public = not visit.sees_all
    # For the public, a hidden parent is not among the relatives.
    parent = next((relative for relative in relatives if relative.id == item.parent), None)
    return visit.render(
        "artifact",
        item=item,
        task=await visit.commons.item(Task, item.task) if item.task else None,
        files=show_files(files, is_public),
        twins=[(twin, view_whole(twin.source, item.path, is_public)) for twin in item.twins[::-1][:_SHOWN_TWINS]],
        parent=parent,
        changes=compare_files(await fetch_first_files(visit, parent), files, is_public) if parent else [],
        trees=await _draw_relatives(visit, item, relatives),
        history=[_leave_out_twin(entry) for entry in history.entries],
        older=history.older,
    )


def _leave_out_twin(entry: ActivityEntry) -> ActivityEntry:
    """Returns an entry of the history without a twin's source, which the page shows already."""
    return replace(entry, texts=[]) if entry.event.kind == ArtifactCompared.kind else entry


async def _draw_relatives(visit: SiteVisit, item: Artifact, relatives: list[Artifact]) -> list[Tree]:
    if item.form == "model":
        return await fetch_family(visit, await unless_unavailable(visit.runner.status()), *relatives)
    return draw_lineage(relatives)


@routes.get("/artifacts/{name}/files/{number}")
async def file(
    visit: AVisit,
    name: str,
    number: Annotated[int, Path(ge=1, le=MAX_BUNDLE_FILES)],
    part: Annotated[int, Query(ge=1, le=MAX_BUNDLE_BYTES)] = 1,
) -> Response:
    """A file goes by its number, since its name may have something in it that the public must not see."""
    item = await visit.commons.artifact(name)
    async with visit.site.large_files:
        files = await visit.commons.list_files(item, range(number - 1, number), MAX_BUNDLE_BYTES)
        if number > len(files):
            raise NotFound(f"{item.id} has fewer files.")
        chosen = files[number - 1]
        text = decode_text(chosen.content or b"")
        shown = await asyncio.to_thread(view_part, text, chosen.path, not visit.sees_all, part) if text else None
    return visit.render("file", item=item, file=chosen, number=number, file_count=len(files), part=part, shown=shown)


@routes.get("/artifacts/{name}/download")
async def download(visit: AVisit, name: str) -> Response:
    item = await visit.commons.artifact(name)
    if item.weights:
        raise NotFound("A model's weights cannot be downloaded here.")
    async with visit.site.large_files:
        packed = await asyncio.to_thread(pack, await visit.commons.files(item), not visit.sees_all)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(packed.name, safe='')}"}
    return Response(packed.content, headers=headers, media_type="application/octet-stream")
