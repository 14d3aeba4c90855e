"""A page that sums up each day in UTC, the list of those days, and their feed."""

import asyncio
from datetime import UTC, date, datetime, time
from typing import Annotated

from fastapi import Path, Query, Response

from village.commons.schemas.showing import FIRST_DAY, LAST_DAY
from village.core.errors import NotFound, Unavailable
from village.observatory.activity import ActivityQuery, fetch_activity
from village.observatory.renderer import load_templates
from village.observatory.site import DAY, AVisit, SiteVisit, unless_unavailable
from village.runtime.app import create_router
from village.telemetry.schemas import MetricsQuery

routes = create_router(include_in_schema=False)
_LISTED_DAYS = 7
_WORKS_IN_A_LIST = 3
_WORKS_ON_A_PAGE = 12
_OTHER_NEWS = "signal,team,training,capability,intervention,environment,village"
_MOST_OTHER_NEWS = 12


async def _find_today(visit: SiteVisit) -> date:
    """Returns the date by the village's clock, which is a logical one under `rounds`."""
    now = await unless_unavailable(visit.runner.now()) or visit.site.clock.now()
    return now.astimezone(UTC).date()


@routes.get("/days")
async def days(visit: AVisit, before: Annotated[date, Query(ge=FIRST_DAY, le=LAST_DAY)] = LAST_DAY) -> Response:
    today, listed = await asyncio.gather(_find_today(visit), visit.commons.days(before, _LISTED_DAYS, _WORKS_IN_A_LIST))
    return visit.render("days", days=listed, today=today)


@routes.get("/days/{when}")
async def day(visit: AVisit, when: Annotated[date, Path(ge=FIRST_DAY, lt=LAST_DAY)]) -> Response:
    start = datetime.combine(when, time(), UTC)
    today, chosen, figures = await asyncio.gather(
        _find_today(visit),
        visit.commons.day(when, _WORKS_ON_A_PAGE),
        unless_unavailable(visit.telemetry.metrics(MetricsQuery(since=start, until=start + DAY, topics=False))),
    )
    if not chosen.works.last_event and (when > today or not chosen.earlier):
        raise NotFound("The village has not lived through that day.")
    query = ActivityQuery(kind=_OTHER_NEWS, before=chosen.works.last_event + 1, limit=_MOST_OTHER_NEWS)
    news = [entry for entry in (await fetch_activity(visit, query)).entries if entry.event.at.startswith(str(when))]
    return visit.render("day", day=chosen, today=today, figures=figures.items if figures else [], news=news)


@routes.get("/days.atom")
async def atom(visit: AVisit) -> Response:
    """Always the public view. A reader shows an entry only once, so a day enters when it is over.

    Until the first day is over, the feed has that day so far, under an id of its own.
    """
    today, first = await asyncio.gather(_find_today(visit), visit.commons.events(limit=1))
    if not first:
        raise Unavailable("The village has not been founded yet.")
    listed = await visit.public_commons.days(today, _LISTED_DAYS, _WORKS_IN_A_LIST)
    listed = listed or [await visit.public_commons.day(today, _WORKS_IN_A_LIST)]
    feed = load_templates(True).get_template("days.atom")
    text = feed.render(days=listed, today=today, founding=first[0], origin=visit.origin)
    return Response(text, media_type="application/atom+xml; charset=utf-8")
