"""Renders routes.md from the services' apps and the docstrings of their routes."""

import importlib
import inspect
from collections.abc import Iterator
from unittest.mock import MagicMock

from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from reference.markdown import code, escape, require_description, table

_SERVICES = {
    "memory": (
        "The memory gateway stores and searches memories. Where a route accepts both residents and services, the only "
        "service that may call it is the tools service, on behalf of an MCP client."
    ),
    "observatory": (
        "The Observatory serves the web pages, which are not listed here, and these routes for programs. Without a "
        "token, it leaves out what is private. With the operator's or the observer's token, it shows everything."
    ),
    "commons": "The commons holds the journal, the Board, and the tasks, teams and artifacts.",
    "runner": "The runner gives the residents their turns.",
    "sandbox": "The sandbox runs the residents' commands, browsers and trainings, and holds their files.",
    "authority": "The authority holds the capabilities and the GPU leases.",
    "tools": "The tools service holds the Library, the look-ups, the judges and the calculator.",
    "telemetry": "Telemetry samples the machine, counts the metrics and runs the auditor.",
    "federation": "The gateway exchanges messages with other villages.",
}
_HTML_FORMS = ("/contact", "/whisper")


def render() -> list[str]:
    blocks = []
    for service, about in _SERVICES.items():
        routes = _list_routes(service)
        if service == "observatory":  # its routes check for a token themselves, since most work without one
            headings = ["Route", "What it does"]
            rows = [(_format_name(route), _describe(service, route)) for route in routes]
        else:
            headings = ["Route", "Token", "What it does"]
            rows = [(_format_name(route), _format_tokens(route), _describe(service, route)) for route in routes]
        blocks += [f"## {service.capitalize()}", about, table(headings, rows)]
    return blocks


def _list_routes(service: str) -> list[APIRoute]:
    """Builds a service's app around stand-ins, since none of its routes is called, and returns its routes."""
    create_app = importlib.import_module(f"village.{service}.app").create_app
    stand_ins = [MagicMock() for _ in inspect.signature(create_app).parameters]
    created = create_app(*stand_ins)
    app = created[0] if isinstance(created, tuple) else created
    routes = [route for route in app.routes if isinstance(route, APIRoute) and not _is_page(route)]
    return sorted(routes, key=lambda route: (route.path, sorted(route.methods)))


def _is_page(route: APIRoute) -> bool:
    return not route.include_in_schema or (route.path in _HTML_FORMS and "GET" in route.methods)


def _name_route(route: APIRoute) -> str:
    return f"{', '.join(sorted(route.methods))} {route.path_format}"


def _format_name(route: APIRoute) -> str:
    return code(_name_route(route))


def _describe(service: str, route: APIRoute) -> str:
    remedy = f"Give the route {_name_route(route)} of the {service} service a docstring."
    return escape(require_description(route.description, remedy))


def _format_tokens(route: APIRoute) -> str:
    """Returns the kinds of token that pass every check of a route."""
    checks = list(_find_token_checks(route.dependant))
    if not checks:
        return "none needed"
    return ", ".join(sorted(set.intersection(*checks)))


def _find_token_checks(dependant: Dependant) -> Iterator[set[str]]:
    """Yields the kinds of token that each `allow_only` among these dependencies admits."""
    for dependency in dependant.dependencies:
        if kinds := getattr(dependency.call, "allowed_kinds", None):
            yield set(kinds)
        yield from _find_token_checks(dependency)
