"""The routes of the tools service."""

from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Header, Response

from village.contracts.progress import Progress
from village.judges.schemas import Evaluation, KindStatus, QuestionKind
from village.runtime.app import (
    OPERATOR_ONLY,
    THE_SERVICE,
    AReader,
    PageSize,
    Position,
    RequestOrigin,
    allow_only,
    create_router,
    create_service_app,
    verify_routes,
)
from village.runtime.tokens import CallerDirectory
from village.tools.schemas.base import Catalogue, Offerings, SignedInClient, SignedInClients
from village.tools.schemas.research import Lookups
from village.tools.service import Tools
from village.tools.users import User

_MAX_BODY_BYTES = 8 * 2**20


async def _identify_user(
    caller: AReader, origin: RequestOrigin, authorization: Annotated[str, Header(include_in_schema=False)] = ""
) -> User:
    return User.from_caller(caller, authorization.split()[-1], origin)


AUser = Annotated[User, Depends(_identify_user)]


TheTools = Annotated[Tools, THE_SERVICE]
routes = create_router(max_body_bytes=_MAX_BODY_BYTES)
operator_routes = create_router(prefix="/v1", dependencies=[OPERATOR_ONLY], max_body_bytes=_MAX_BODY_BYTES)


@routes.get("/v1/tools")
async def catalogue(tools: TheTools, user: AUser) -> Catalogue:
    """Lists the tools that this token may use, with the schemas of their arguments and results."""
    return await tools.catalogue(user)


@routes.post("/v1/tools/{name}")
async def use(tools: TheTools, user: AUser, name: str, arguments: Annotated[dict[str, Any], Body()]) -> Response:
    """Calls a tool with the arguments in the body, and returns its result."""
    return Response((await tools.use(name, arguments, user)).model_dump_json(), media_type="application/json")


@routes.get("/v1/offerings", dependencies=[allow_only("service")])
async def offerings(tools: TheTools) -> Offerings:
    """Says which tools a resident could use now, so that the runner offers only those."""
    return tools.offerings()


@operator_routes.get("/progress")
async def progress(tools: TheTools) -> dict[str, Progress]:
    """Returns the progress of the Library's indexing, and of any test of the judge's model."""
    return {"library": tools.library.upkeep.progress, "judges": tools.judges.progress}


@operator_routes.get("/lookups")
async def lookups(tools: TheTools, after: Position = 0, limit: PageSize = 100) -> Lookups:
    """Lists the look-ups on Wikipedia and Hugging Face, oldest first."""
    return Lookups(items=tools.research.log(after, limit))


@operator_routes.get("/kinds")
async def kinds(tools: TheTools) -> list[KindStatus]:
    """Lists the kinds of question, and whether the judge's model has passed the test for each."""
    return await tools.judges.list_statuses()


@operator_routes.post("/kinds", status_code=204)
async def add_kind(tools: TheTools, kind: QuestionKind) -> None:
    """Adds a kind of question, or replaces a kind that the operator added."""
    await tools.judges.add(kind)


@operator_routes.delete("/kinds/{name}", status_code=204)
async def remove_kind(tools: TheTools, name: str) -> None:
    """Removes a kind of question that the operator added."""
    await tools.judges.remove(name)


@operator_routes.post("/kinds/{name}/evaluations")
async def evaluate(tools: TheTools, name: str) -> Evaluation:
    """Tests the judge's model on one kind of question, and returns the result."""
    return await tools.judges.evaluate(name)


@operator_routes.get("/clients")
async def clients(tools: TheTools) -> SignedInClients:
    """Lists the MCP clients that have registered."""
    return SignedInClients(items=tools.sign_ins.list_clients())


@operator_routes.post("/clients/{client}/revoke")
async def revoke(tools: TheTools, client: str) -> SignedInClient:
    """Revokes an MCP client's tokens."""
    return await tools.sign_ins.revoke(client)


def create_app(tools: Tools, directory: CallerDirectory) -> FastAPI:
    return create_service_app(
        "tools",
        directory,
        [routes, operator_routes, verify_routes],
        tools,
        refusals=tools.refusals,
        max_body_bytes=_MAX_BODY_BYTES,
    )
