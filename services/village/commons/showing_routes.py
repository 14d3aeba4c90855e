"""The routes from which the Observatory shows the residents' work. Only the operator and observers may call them."""

from datetime import UTC, date, datetime
from typing import Annotated

from fastapi import Path, Query
from pydantic import AwareDatetime

from village.commons import artifacts, days, lineage
from village.commons.item_routes import AView, TheCommons
from village.commons.occupations import list_occupations
from village.commons.schemas.agenda import ItemPage
from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.showing import (
    FIRST_DAY,
    LAST_DAY,
    MOST_NAMED,
    Day,
    DayPage,
    FileListing,
    Occupations,
    Works,
)
from village.runtime.app import ONLOOKERS, PageSize, Position, create_router

showing_routes = create_router(prefix="/v1", dependencies=[ONLOOKERS])
Moment = Annotated[AwareDatetime, Query(ge=datetime(1970, 1, 1, tzinfo=UTC), le=datetime(9999, 1, 1, tzinfo=UTC))]


@showing_routes.get("/works")
async def read_works(commons: TheCommons, view: AView, since: Moment, until: Moment, limit: PageSize = 10) -> Works:
    """Sums up what was built and verified from `since` up to `until`."""
    return await commons.items.read(lambda reader: days.sum_up(reader, since, until, limit), view)


@showing_routes.get("/days")
async def list_days(
    commons: TheCommons,
    view: AView,
    before: Annotated[date, Query(ge=FIRST_DAY, le=LAST_DAY)] = LAST_DAY,
    count: Annotated[int, Query(ge=1, le=31)] = 7,
    limit: PageSize = 10,
) -> DayPage:
    """Sums up the last `count` days before a date on which something happened."""
    return DayPage(items=await commons.items.read(lambda reader: days.list_days(reader, before, count, limit), view))


@showing_routes.get("/days/{day}")
async def read_day(
    commons: TheCommons, view: AView, day: Annotated[date, Path(ge=FIRST_DAY, le=LAST_DAY)], limit: PageSize = 10
) -> Day:
    """Sums up one day in UTC."""
    return await commons.items.read(lambda reader: days.read_day(reader, day, limit), view)


@showing_routes.get("/occupations")
async def read_occupations(
    commons: TheCommons, view: AView, named: Annotated[list[str] | None, Query(max_length=MOST_NAMED)] = None
) -> Occupations:
    """Says what each resident has in hand, and gives the items whose ids are `named`."""
    return await commons.items.read(lambda reader: list_occupations(reader, named or []), view)


@showing_routes.get("/lineage")
async def list_newest_lines(commons: TheCommons, view: AView, limit: PageSize = 20) -> ItemPage[Artifact]:
    """Lists the newest artifacts that are built on others, with up to `limit` that they are built on."""
    return ItemPage(items=await commons.items.read(lambda reader: lineage.list_newest_lines(reader, limit), view))


@showing_routes.get("/artifacts/{artifact}/lineage")
async def list_lineage(
    commons: TheCommons, view: AView, artifact: str, limit: PageSize = 100, with_calls: bool = False
) -> ItemPage[Artifact]:
    """Lists the artifact with up to `limit` each of its nearest ancestors and descendants, oldest first.

    With `with_calls`, the programs that it relies on count as ancestors, and those that rely on it as descendants.
    """
    relatives = await commons.items.read(lambda reader: lineage.list_lineage(reader, artifact, limit, with_calls), view)
    return ItemPage(items=relatives)


@showing_routes.get("/artifacts/{artifact}/listing")
async def list_files(
    commons: TheCommons, view: AView, artifact: str, first: Position = 0, count: PageSize = 0, room: Position = 0
) -> FileListing:
    """Lists an artifact's files. From the place `first`, up to `count` that fit into `room` bytes have content."""
    files = await commons.items.read(
        lambda reader: artifacts.list_files(reader, reader.get(Artifact, artifact), range(first, first + count), room),
        view,
    )
    return FileListing(items=files)
