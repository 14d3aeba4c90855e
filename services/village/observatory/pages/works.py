"""The pages about what the village has made: tasks, teams and signals."""

from dataclasses import dataclass
from typing import Annotated, Generic

from fastapi import Query, Response

from village.commons.schemas.agenda import AnItem
from village.commons.schemas.notices import Signal
from village.commons.schemas.tasks import Task
from village.commons.schemas.teams import Team
from village.core.errors import Unavailable
from village.observatory.activity import ActivityQuery, fetch_activity
from village.observatory.renderer import load_templates
from village.observatory.site import AVisit, SiteVisit
from village.runtime.app import Position, create_router
from village.runtime.database import MAX_ROW_ID

routes = create_router(include_in_schema=False)
State = Annotated[str, Query(max_length=40)]
_PAGE = 30
_SIGNALS = 10


@dataclass(frozen=True)
class ItemListing(Generic[AnItem]):
    """A page of items, newest first, with the state that they were chosen by."""

    items: list[AnItem]
    older: int | None
    """The `before` of the next page."""
    state: str


async def fetch_listing(
    visit: SiteVisit, kind: type[AnItem], before: int, state: str = "", size: int = _PAGE
) -> ItemListing[AnItem]:
    items = (await visit.commons.newest(kind, size + 1, before=before, state=state or None))[::-1]
    return ItemListing(items[:size], items[size - 1].number if len(items) > size else None, state)


async def _render_with_history(visit: SiteVisit, item: Task | Team, before: int) -> Response:
    history = await fetch_activity(visit, ActivityQuery(before=before), item.id)
    return visit.render("item", item=item, history=history, is_newest=before == MAX_ROW_ID)


@routes.get("/tasks")
async def tasks(visit: AVisit, before: Position = 0, state: State = "") -> Response:
    return visit.render("tasks", listing=await fetch_listing(visit, Task, before, state))


@routes.get("/teams")
async def teams(visit: AVisit, before: Position = 0, state: State = "") -> Response:
    return visit.render("teams", listing=await fetch_listing(visit, Team, before, state))


@routes.get("/tasks/{name}")
async def task(visit: AVisit, name: str, before: Position = MAX_ROW_ID) -> Response:
    return await _render_with_history(visit, await visit.commons.item(Task, name), before)


@routes.get("/teams/{name}")
async def team(visit: AVisit, name: str, before: Position = MAX_ROW_ID) -> Response:
    return await _render_with_history(visit, await visit.commons.item(Team, name), before)


@routes.get("/signals")
async def signals(visit: AVisit, before: Position = 0) -> Response:
    return visit.render("signals", listing=await fetch_listing(visit, Signal, before, size=_SIGNALS))


@routes.get("/signals/{name}")
async def signal(visit: AVisit, name: str) -> Response:
    return visit.render("signal", item=await visit.commons.item(Signal, name))


@routes.get("/signals.atom")
async def atom(visit: AVisit) -> Response:
    """Always the public view. Its ids come from the journal's first hash, and so outlast a move."""
    newest = await visit.public_commons.newest(Signal, 2 * _SIGNALS)
    first = await visit.commons.events(limit=1)
    if not first:
        raise Unavailable("The village has not been founded yet.")
    feed = load_templates(True).get_template("signals.atom")
    text = feed.render(signals=newest[::-1], founding=first[0], origin=visit.origin)
    return Response(text, media_type="application/atom+xml; charset=utf-8")
