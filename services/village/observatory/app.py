"""Puts the Observatory's web application together."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from village.observatory import api, contact, live, sign_in, whispers
from village.observatory.error_pages import handle_errors
from village.observatory.middleware import SecurityMiddleware
from village.observatory.pages import artifacts, days, findings, home, instruments, messages, people, works
from village.observatory.site import Site, Sources
from village.runtime.app import create_service_app
from village.runtime.context import ServiceContext


def create_app(context: ServiceContext, sources: Sources) -> tuple[FastAPI, live.Broadcast]:
    """Returns the application and its broadcast. Pages are live only while the broadcast runs."""
    routers = [
        home.routes,
        people.routes,
        works.routes,
        artifacts.routes,
        days.routes,
        messages.routes,
        instruments.routes,
        findings.routes,
        sign_in.routes,
        api.routes,
        whispers.routes,
        live.routes,
        contact.routes,
    ]
    app = create_service_app("observatory", context.directory, routers)
    site = Site(context, sources)
    broadcast = live.Broadcast(app)
    app.state.site = site
    app.state.service = broadcast
    app.add_middleware(SecurityMiddleware, briefing=site.briefing)
    handle_errors(app)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return app, broadcast
