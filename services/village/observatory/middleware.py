"""Finds each request's real address, refuses other sites' forms, and adds the headers that confine a page."""

import functools
from typing import Any
from urllib.parse import urlsplit

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from village.core.errors import Forbidden
from village.settings.briefs import BriefReader, ObservatoryBrief
from village.settings.types import parse_networks

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with none at all, a browser sends `Origin: null` from our own forms
    "Cache-Control": "no-store",  # or the Back button would show private pages after signing out
}
_RAW_HEADERS = [(name.lower().encode(), value.encode()) for name, value in HEADERS.items()]


class SecurityMiddleware:
    """Takes the client's address from trusted proxies, answers HEAD as GET, and adds `HEADERS` to every response."""

    def __init__(self, app: ASGIApp, briefing: BriefReader[ObservatoryBrief]) -> None:
        self._briefing = briefing
        inner: Any = app
        self._wrap_for_proxies = functools.lru_cache(1)(
            lambda proxies: ProxyHeadersMiddleware(inner, parse_networks(proxies))
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_RAW_HEADERS]
            await send(message)

        brief = self._briefing.read()
        client = scope.get("client")
        server = scope.get("server")
        # Podman passes a published port on from the container's own address.
        if brief.is_local and client and server and client[0] == server[0] != "::1":
            scope["client"] = ("127.0.0.1", client[1])
        app: Any = self._wrap_for_proxies(brief.webui_trusted_proxies)
        if scope.get("method") == "HEAD":
            await app({**scope, "method": "GET"}, receive, _leave_out_body(send_confined))
        else:
            await app(scope, receive, send_confined)


def _leave_out_body(send: Send) -> Send:
    """Returns a sender that ends the response after its headers, even if it is a stream that would never end."""

    async def send_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            await send(message)
            await send({"type": "http.response.body"})

    return send_headers


def refuse_foreign(request: Request) -> None:
    """Raises Forbidden if a form was sent from another site.

    A browser names the page that sent a form. A program names none, and has no login to be tricked out of.
    """
    origin = request.headers.get("Origin")
    if origin is None:
        return
    try:
        is_ours = urlsplit(origin).netloc.lower() == request.headers.get("Host", "-").lower()
    except ValueError:
        is_ours = False
    if not is_ours:
        raise Forbidden("That form came from another site. Behind a proxy, pass on the Host header as it was sent.")
