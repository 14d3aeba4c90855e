"""What every service's FastAPI app has in common: tokens, errors, limits and health."""

import hashlib
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Header, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.security.utils import get_authorization_scheme_param

from village import __version__
from village.contracts.outside_clients import CLIENT_LABEL
from village.core.errors import Forbidden, RateLimited, Unauthorized, VillageError
from village.runtime.client import Origin
from village.runtime.database import MAX_ROW_ID
from village.runtime.refusals import RefusalStore
from village.runtime.tokens import Caller, CallerDirectory, CallerKind
from village.text.plain import encodable, shorten, to_json

log = logging.getLogger(__name__)
MAX_BODY_BYTES = 2**20
ClientLabel = Annotated[str | None, Header(pattern=CLIENT_LABEL)]


class _CallerCheck(HTTPBearer):
    """Identifies the caller and checks its kind. It is one dependency and not two, since each costs every request."""

    def __init__(self, kinds: tuple[CallerKind, ...]) -> None:
        super().__init__(scheme_name="HTTPBearer")
        self.allowed_kinds = kinds

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        scheme, token = get_authorization_scheme_param(request.headers.get("Authorization"))
        if scheme.lower() != "bearer" or not token:
            raise Unauthorized("Send the header `Authorization: Bearer TOKEN`. `village token WHO` prints a token.")
        directory: CallerDirectory = request.app.state.directory
        caller = directory.identify(token)
        if caller.kind not in self.allowed_kinds:
            raise Forbidden(
                f"This route is for the {' or '.join(self.allowed_kinds)} token, and yours is {caller.id}'s."
            )
        return caller


def allow_only(*kinds: CallerKind) -> Any:
    """Returns a dependency that gives the caller, and refuses callers of any other kind."""
    return Depends(_CallerCheck(kinds))


async def _read_origin(
    request: Request,
    village_cause: Annotated[str | None, Header(max_length=100)] = None,
    idempotency_key: Annotated[str | None, Header(max_length=200)] = None,
    village_client: ClientLabel = None,
) -> AsyncIterator[Origin]:
    """Yields why a request is made. If it has a cause and a key, a refusal also holds for later copies of it."""
    origin = Origin(village_cause or None, idempotency_key or None, village_client)
    if not (origin.cause and origin.key):
        yield origin
        return
    identity = to_json([request.headers.get("Authorization"), origin.key, request.method, request.scope["path"]])
    request_digest = hashlib.sha256(identity.encode() + await request.body()).hexdigest()
    async with request.app.state.refusals.remember(request_digest):
        yield origin


OPERATOR_ONLY = allow_only("operator")
ONLOOKERS = allow_only("operator", "observer")
SERVICES_ONLY = allow_only("service")
AResident = Annotated[Caller, allow_only("resident")]
AWriter = Annotated[Caller, allow_only("resident", "operator")]
AReader = Annotated[Caller, allow_only("resident", "operator", "observer")]
RequestOrigin = Annotated[Origin, Depends(_read_origin, scope="function")]
Position = Annotated[int, Query(ge=0, le=MAX_ROW_ID)]
PageSize = Annotated[int, Query(ge=0, le=1000)]


def limit_body(most: int) -> dict[str, Any]:
    """Returns options for an app or a route, which both enforce the limit and state it in the OpenAPI document."""
    stated = {"description": f"The body has more than {most} bytes.", "x-max-body-bytes": most}
    return {"max_body_size": most, "responses": {413: stated}}


async def _find_service(request: Request) -> Any:
    return request.app.state.service


THE_SERVICE = Depends(_find_service)


def create_router(*, max_body_bytes: int = MAX_BODY_BYTES, **options: Any) -> APIRouter:
    """Returns a router for a module's routes. They find their service through `THE_SERVICE`, so apps can share them."""
    return APIRouter(responses=limit_body(max_body_bytes)["responses"], **options)


_health_routes = create_router()
verify_routes = create_router()


@_health_routes.get("/healthz")
async def health(request: Request) -> dict[str, str]:
    """Returns the service's name and `ok`, to show that the service is running."""
    return {"service": request.app.state.name, "status": "ok"}


@verify_routes.post("/v1/verify", status_code=204, dependencies=[OPERATOR_ONLY])
async def verify_database(service: Annotated[Any, THE_SERVICE]) -> None:
    """Checks the service's stored data against the journal, and answers with an error if it is damaged."""
    await service.verify()


def create_service_app(
    name: str,
    directory: CallerDirectory,
    routers: Sequence[APIRouter] = (),
    service: object = None,
    *,
    refusals: RefusalStore | None = None,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> FastAPI:
    """Returns a service's app, with its routes, a health check and the common answers to errors."""
    app = FastAPI(
        title=f"AI Village: {name}",
        version=__version__,
        **limit_body(max_body_bytes),
        docs_url=None,  # both documentation pages load their scripts from the internet
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            VillageError: _answer_village_error,
            RequestValidationError: _answer_bad_request,
            Exception: _answer_bug,
        },
    )
    app.state.name = name
    app.state.directory = directory
    app.state.service = service
    app.state.refusals = refusals
    # `include_router` would build each route again, which is half the time that it takes to open a village.
    for router in (_health_routes, *routers):
        app.router.routes.extend(router.routes)
    return app


def make_error_headers(error: VillageError, challenge: str = "Bearer") -> dict[str, str]:
    """Returns the HTTP headers that belong with an error."""
    if isinstance(error, RateLimited):
        return {"Retry-After": str(error.retry_after)}
    return {"WWW-Authenticate": challenge} if isinstance(error, Unauthorized) else {}


async def _answer_village_error(request: Request, error: VillageError) -> JSONResponse:
    return JSONResponse({"detail": encodable(str(error))}, error.status, make_error_headers(error))


async def _answer_bad_request(request: Request, error: RequestValidationError) -> JSONResponse:
    problems = []
    for detail in error.errors()[:10]:
        place = ".".join(map(str, detail["loc"][1:]))
        if detail["type"] == "json_invalid" or (not place and detail["type"] != "value_error"):
            problems.append("Send a JSON object, with the header `Content-Type: application/json`")
        else:
            problems.append(f"{shorten(place, 80) or 'body'}: {detail['msg'].removeprefix('Value error, ')}")
    return JSONResponse({"detail": encodable("; ".join(problems)) + "."}, 422)


async def _answer_bug(request: Request, error: Exception) -> JSONResponse:
    log.error("%s %s failed", request.method, request.url.path, exc_info=error)
    return JSONResponse({"detail": f"{request.app.title} failed. `village logs --services` has the details."}, 500)


def client_address(request: Request) -> str:
    """Returns the network address that a request came from, which is empty if it has none."""
    return request.client.host if request.client else ""
