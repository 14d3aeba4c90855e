"""Shows an error as a page or as JSON. What a service says of its own failure is for the log, since it names paths."""

import logging

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from village.core.errors import Refused, Unauthorized, Unavailable, VillageError
from village.observatory.middleware import HEADERS
from village.observatory.site import SiteVisit
from village.runtime.app import make_error_headers
from village.text.plain import encodable, shorten

log = logging.getLogger(__name__)


def explain(error: Exception) -> str:
    """Returns what a viewer may be told of an error, and logs an unexpected one."""
    if isinstance(error, Refused):
        return encodable(str(error))  # type: ignore[no-any-return]
    if isinstance(error, Unavailable):
        return "A part of the village does not answer just now. Try again in a moment."
    log.error("A page failed: %r", error, exc_info=error)
    return "That went wrong on our side. `village logs --services` has the details."


def _wants_a_page(request: Request) -> bool:
    return SiteVisit(request).wants_a_page and not request.url.path.startswith("/api/")


def _respond(request: Request, code: int, problem: str, headers: dict[str, str]) -> Response:
    answer: Response = JSONResponse({"detail": problem}, code)
    if _wants_a_page(request):
        visit = SiteVisit(request)
        template = "sign_in" if code == Unauthorized.status else "trouble"
        answer = visit.render(
            template, code=code, problem="" if template == "sign_in" else problem, number=code, then=visit.here
        )
    answer.headers.update(headers)
    return answer


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(VillageError)
    async def handle_village_error(request: Request, error: VillageError) -> Response:
        return _respond(request, error.status, explain(error), make_error_headers(error))

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, error: HTTPException) -> Response:
        problem = "There is no such page." if error.status_code == 404 else error.detail
        return _respond(request, error.status_code, problem, dict(error.headers or {}))

    @app.exception_handler(RequestValidationError)
    async def handle_bad_request(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        name = shorten(str(first["loc"][-1]), 40)
        is_page = _wants_a_page(request)
        problem = f"The address has a wrong value for “{name}”." if is_page else f"{name}: {first['msg']}."
        return _respond(request, 422, encodable(problem), {})

    @app.exception_handler(Exception)
    async def handle_bug(request: Request, error: Exception) -> Response:
        return _respond(request, 500, explain(error), HEADERS)  # this one is sent from outside the middleware
