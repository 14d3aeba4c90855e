"""The pages about artifacts."""

from fastapi import Response

from village.commons.schemas.artifacts import Artifact
from village.observatory.activity import ActivityQuery, fetch_activity
from village.observatory.pages.works import State, fetch_listing
from village.observatory.pictures.lineage import draw_lineage
from village.observatory.site import AVisit
from village.runtime.app import Position, create_router

routes = create_router(include_in_schema=False)
_MOST_RELATED = 30
_SHOWN_BYTES = 40_000
_SHOWN_FILES = 20


@routes.get("/artifacts")
async def artifacts(visit: AVisit, before: Position = 0, state: State = "") -> Response:
    listing = await fetch_listing(visit, Artifact, before, state)
    ids = {item.id for item in listing.items}
    parents = {item.parent for item in listing.items}
    related = [item for item in reversed(listing.items) if item.id in parents or item.parent in ids]
    return visit.render("artifacts", listing=listing, trees=draw_lineage(related))


@routes.get("/artifacts/{name}")
async def artifact(visit: AVisit, name: str) -> Response:
    item = await visit.commons.artifact(name)
    files = (await visit.commons.files(item)).files if item.size <= _SHOWN_BYTES and not item.weights else []
    texts = {
        file.path: None if b"\0" in file.content else file.content.decode(errors="replace")
        for file in files[:_SHOWN_FILES]
    }
    return visit.render(
        "artifact",
        item=item,
        files=texts,
        more_files=len(files) - len(texts),
        trees=draw_lineage(await visit.commons.lineage(item, _MOST_RELATED)),
        history=await fetch_activity(visit, ActivityQuery(), item.id),
    )
