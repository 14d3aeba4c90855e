"""Keeps open pages up to date. Each is rendered once for all who watch it, and sent only when it has changed."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Annotated

import httpx
from fastapi import Depends, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent
from starlette.types import ASGIApp

from village.core.errors import NotFound, RateLimited
from village.core.tasks import wait_at_most
from village.observatory.site import AVisit, SiteVisit
from village.runtime.app import THE_SERVICE, client_address, create_router

MOST_VIEWERS = 1000
_MOST_PER_ADDRESS = 250
_PAGE = re.compile(
    r"/(?:(?:activity|residents|tasks|teams|artifacts|days|signals|talk|dashboard|messages|findings|turns)"
    r"(?:/[\w-]+)?)?(?:\?[!-~]*)?",
    re.ASCII,
)
_ROUND_SECONDS = 1
_REST_PER_WORK = 30
_LONGEST_REST_SECONDS = 2
_LOGIN_CHECK_SECONDS = 20
_RETRY_MILLISECONDS = 3000


@dataclass
class _Channel:
    """The viewers of one page in one view, public or whole, with the HTML that it last had."""

    viewers: list[SiteVisit] = field(default_factory=list)
    html: str = ""
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class Broadcast:
    """Renders the pages that are being watched again and again, and passes each change to their viewers."""

    def __init__(self, app: ASGIApp) -> None:
        transport = httpx.ASGITransport(app, raise_app_exceptions=False)
        self._pages = httpx.AsyncClient(transport=transport, base_url="http://observatory", trust_env=False)
        self._channels: dict[tuple[str, bool], _Channel] = {}
        self._has_viewers = asyncio.Event()
        self._is_over = False

    async def run(self) -> None:
        """Renews the open pages.

        However many there are, this takes a small share of the time: each is renewed less often.
        """
        try:
            while await self._has_viewers.wait():
                began = time.monotonic()
                for (page, sees_all), channel in list(self._channels.items()):
                    started = time.monotonic()
                    await self._renew(page, sees_all, channel)
                    await asyncio.sleep(min((time.monotonic() - started) * _REST_PER_WORK, _LONGEST_REST_SECONDS))
                await asyncio.sleep(max(began + _ROUND_SECONDS - time.monotonic(), 0))
        finally:
            self._is_over = True
            for channel in self._channels.values():
                channel.changed.set()

    def viewers(self) -> int:
        return sum(len(channel.viewers) for channel in self._channels.values())

    def check_room(self, visit: SiteVisit) -> None:
        """Raises RateLimited if too many are watching, in all or from this visitor's address."""
        addresses = [
            client_address(viewer.request) for channel in self._channels.values() for viewer in channel.viewers
        ]
        if len(addresses) >= MOST_VIEWERS or addresses.count(client_address(visit.request)) >= _MOST_PER_ADDRESS:
            raise RateLimited("Too many are watching. Load the page again to see what is new.", 60)

    async def _renew(self, page: str, sees_all: bool, channel: _Channel) -> None:
        """Renders a page as one of its viewers, and wakes them all if it has changed."""
        if not (viewer := next(filter(_is_still_allowed, channel.viewers), None)):
            return
        login = [
            header for header in viewer.request.headers.raw if sees_all and header[0] in (b"authorization", b"cookie")
        ]
        answer = await self._pages.get(page, headers=[*login, (b"accept", b"text/html")])
        # An error's page is sent too, or its viewers would take an old page for the present one.
        if answer.text != channel.html:
            channel.html = answer.text
            channel.changed.set()
            channel.changed = asyncio.Event()

    async def follow(self, page: str, visit: SiteVisit) -> AsyncGenerator[str, None]:
        """Yields the page's HTML whenever it has changed, for as long as the visitor may see it."""
        key = (page, visit.sees_all)
        channel = self._channels.setdefault(key, _Channel())
        channel.viewers.append(visit)
        self._has_viewers.set()
        sent = ""
        try:
            while not self._is_over and _is_still_allowed(visit):
                if channel.html is not sent and channel.html:
                    sent = channel.html
                    yield sent
                else:
                    await wait_at_most(channel.changed, _LOGIN_CHECK_SECONDS)
        finally:
            channel.viewers.remove(visit)
            if not channel.viewers:
                del self._channels[key]
            if not self._channels:
                self._has_viewers.clear()


def _is_still_allowed(visit: SiteVisit) -> bool:
    """Returns False once a viewer who saw everything has lost that right."""
    return not visit.sees_all or visit.site.access.sees_all(visit.request)


TheBroadcast = Annotated[Broadcast, THE_SERVICE]
routes = create_router()


async def _admit(broadcast: TheBroadcast, visit: AVisit, page: Annotated[str, Query(max_length=3000)] = "/") -> str:
    """Returns the page to follow. It is a dependency, since a stream that has begun can no longer be refused."""
    if not _PAGE.fullmatch(page):
        raise NotFound("That page is not live.")
    broadcast.check_room(visit)
    return page


@routes.get("/live", response_class=EventSourceResponse)
async def live(
    broadcast: TheBroadcast, visit: AVisit, page: Annotated[str, Depends(_admit)]
) -> AsyncIterator[ServerSentEvent]:
    """Streams server-sent events, each with the newest HTML of `page` as a JSON string."""
    yield ServerSentEvent(retry=_RETRY_MILLISECONDS)
    async with aclosing(broadcast.follow(page, visit)) as versions:
        async for html in versions:
            yield ServerSentEvent(data=html)
