"""What every route has to hand: the services that it reads, and who is looking."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from fastapi import Depends, Path, Request
from fastapi.responses import HTMLResponse

from village.commons.client import CommonsClient, PublicCommonsClient
from village.core.errors import Unauthorized, Unavailable
from village.observatory.access import Authenticator
from village.observatory.forms import CountedSendings
from village.observatory.renderer import load_templates
from village.runner.client import RunnerClient
from village.runner.schemas import Status
from village.runtime.context import ServiceContext
from village.runtime.database import MAX_ROW_ID
from village.runtime.throttle import Throttle
from village.settings.briefs import BriefReader, ObservatoryBrief
from village.telemetry.client import TelemetryClient

T = TypeVar("T")
DAY = timedelta(days=1)
Number = Annotated[int, Path(ge=1, lt=MAX_ROW_ID)]


@dataclass(frozen=True)
class Sources:
    """The clients of the services that the Observatory uses."""

    commons: CommonsClient
    runner: RunnerClient
    telemetry: TelemetryClient
    inbox: CommonsClient
    """Its token can add a letter or a whisper, and nothing else."""


class Site:
    """The state that all requests share."""

    def __init__(self, context: ServiceContext, sources: Sources) -> None:
        self.clock = context.clock
        self.directory = context.directory
        self.sources = sources
        self.briefing = BriefReader(context.layout.secrets, "observatory", ObservatoryBrief)
        self.access = Authenticator(context)
        self.sent_letters = Throttle(context.clock, 3600, "That is too many messages for one hour.")
        self.counted_letters = CountedSendings()
        # An artifact may have 16 MiB, so only one at a time is read whole and redacted.
        self.large_files = asyncio.Lock()


class SiteVisit:
    """One request, with whether its viewer may see everything and the clients that its route needs."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.site: Site = request.app.state.site
        self.sees_all: bool = self.site.access.sees_all(request)
        self.public_commons = PublicCommonsClient.like(self.site.sources.commons)
        # The commons itself leaves out what is hidden, so that a new page cannot forget to.
        self.commons = self.site.sources.commons if self.sees_all else self.public_commons
        self.runner = self.site.sources.runner
        self.telemetry = self.site.sources.telemetry

    @property
    def wants_a_page(self) -> bool:
        return "text/html" in self.request.headers.get("Accept", "")

    @property
    def here(self) -> str:
        """The path and the query that were asked for."""
        query = self.request.url.query
        return quote(self.request.scope["path"]) + (f"?{query}" if query else "")

    @property
    def origin(self) -> str:
        """The scheme and the host by which the viewer reaches the Observatory, for links that must be absolute."""
        return str(self.request.base_url).rstrip("/")

    def render(self, template: str, *, code: int = 200, **values: Any) -> HTMLResponse:
        """Renders a template in the view that this viewer may see."""
        page = load_templates(not self.sees_all).get_template(f"{template}.html")
        return HTMLResponse(page.render(path=self.request.url.path, here=self.here, **values), code)

    def now(self, status: Status | None) -> datetime:
        """Returns the village's time, which under `rounds` is that of its last turn."""
        turns = [resident.last_turn for resident in status.residents if resident.last_turn] if status else []
        last = max(turns, key=lambda turn: turn.id, default=None)
        return datetime.fromisoformat(last.at) if last and last.round is not None else self.site.clock.now()


async def unless_unavailable(answer: Awaitable[T]) -> T | None:
    """Returns the answer, or None if its service is away. It is for a part that a page can do without."""
    try:
        return await answer
    except Unavailable:
        return None


async def _open_visit(request: Request) -> SiteVisit:
    return SiteVisit(request)


async def _open_operators_visit(request: Request) -> SiteVisit:
    visit = SiteVisit(request)
    if not visit.sees_all:
        raise Unauthorized("This is for the operator. Sign in, or send the observer's token as a bearer token.")
    return visit


AVisit = Annotated[SiteVisit, Depends(_open_visit)]
TheOperator = Annotated[SiteVisit, Depends(_open_operators_visit)]
