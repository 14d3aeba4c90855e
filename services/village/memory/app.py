"""The routes of the memory service."""

from typing import Annotated

from fastapi import Depends, FastAPI, Query

from village.core.errors import Forbidden
from village.memory.schemas import (
    Hits,
    ImportResults,
    Listing,
    Memory,
    MemoryImport,
    MemoryPage,
    NewMemory,
    Rebuild,
    Related,
    RevisionPage,
    RevisionText,
    Search,
    Stats,
    WitnessedWrite,
)
from village.memory.service import Gateway
from village.runtime.app import (
    OPERATOR_ONLY,
    SERVICES_ONLY,
    THE_SERVICE,
    ClientLabel,
    PageSize,
    Position,
    RequestOrigin,
    allow_only,
    create_router,
    create_service_app,
    limit_body,
    verify_routes,
)
from village.runtime.tokens import Caller
from village.settings.groups import MemorySettings

MAX_IMPORT_BYTES = 16 * 2**20


def _as_client(caller: Caller, label: str | None) -> Caller:
    """Returns the outside client that `label` names, or else the caller. Of the services, only the tools may ask."""
    if caller.kind == "service" and not (caller.id == "tools" and label):
        raise Forbidden(f"This route is for a resident's or the operator's token, and yours is {caller.id}'s.")
    return caller.model_copy(update={"id": label, "kind": "client"}) if label else caller


async def _identify_reader(
    caller: Annotated[Caller, allow_only("resident", "operator", "observer", "service")],
    village_client: ClientLabel = None,
) -> Caller:
    """Returns who is reading. A client that has signed in to the tools reads as a resident would."""
    return _as_client(caller, village_client) if caller.kind == "service" else caller


async def _identify_writer(
    caller: Annotated[Caller, allow_only("resident", "operator", "service")], origin: RequestOrigin
) -> Caller:
    """Returns who is writing. An outside client writes under its own label, unless it has a resident's token."""
    return caller if caller.kind == "resident" else _as_client(caller, origin.client)


AReader = Annotated[Caller, Depends(_identify_reader)]
AWriter = Annotated[Caller, Depends(_identify_writer)]


TheGateway = Annotated[Gateway, THE_SERVICE]
routes = create_router()


@routes.post("/v1/memories", status_code=201)
async def remember(gateway: TheGateway, writer: AWriter, new: NewMemory, origin: RequestOrigin) -> Memory:
    """Saves a memory, either private or shared."""
    return await gateway.write(writer, origin, lambda memories: memories.remember(new))


@routes.post("/v1/memories/{memory_id}/correct", status_code=201)
async def correct(
    gateway: TheGateway, writer: AWriter, memory_id: str, answer: RevisionText, origin: RequestOrigin
) -> Memory:
    """Replaces one of the caller's memories with a corrected memory."""
    return await gateway.write(writer, origin, lambda memories: memories.correct(memory_id, answer.content))


@routes.post("/v1/memories/{memory_id}/dispute", status_code=201)
async def dispute(
    gateway: TheGateway, writer: AWriter, memory_id: str, answer: RevisionText, origin: RequestOrigin
) -> Memory:
    """Disputes someone else's memory, and saves the reason as a new memory."""
    return await gateway.write(writer, origin, lambda memories: memories.dispute(memory_id, answer.content))


@routes.post("/v1/memories/{memory_id}/withdraw")
async def withdraw(gateway: TheGateway, writer: AWriter, memory_id: str, origin: RequestOrigin) -> Memory:
    """Withdraws one of the caller's memories."""
    return await gateway.write(writer, origin, lambda memories: memories.withdraw(memory_id))


@routes.post("/v1/witnessed", status_code=201)
async def write_witnessed(
    gateway: TheGateway, caller: Annotated[Caller, SERVICES_ONLY], seen: WitnessedWrite, origin: RequestOrigin
) -> Memory:
    """Saves a resident's memory with the evidence that the resident was shown. Only the runner may call it."""
    if caller.id != "runner":
        raise Forbidden("Only the runner knows what a resident was shown.")
    return await gateway.write_witnessed(seen, origin)


@routes.post("/v1/imports", **limit_body(MAX_IMPORT_BYTES))
async def import_memories(
    gateway: TheGateway, operator: Annotated[Caller, OPERATOR_ONLY], request: MemoryImport
) -> ImportResults:
    """Stores memories from elsewhere under their authors' names, and says what became of each."""
    return ImportResults(items=await gateway.import_memories(operator, request.memories))


@routes.post("/v1/search")
async def search(gateway: TheGateway, reader: AReader, search: Search) -> Hits:
    """Searches the memories that the caller may read, and returns the best matches."""
    return await gateway.search(reader, search)


@routes.get("/v1/memories")
async def list_newest(gateway: TheGateway, reader: AReader, listing: Annotated[Listing, Query()]) -> MemoryPage:
    """Lists the newest memories that the caller may read."""
    return MemoryPage(items=await gateway.list_newest(reader, listing))


@routes.get("/v1/memories/{memory_id}")
async def get(gateway: TheGateway, reader: AReader, memory_id: str) -> Memory:
    """Returns one memory."""
    return gateway.get(reader, memory_id)


@routes.get("/v1/related/{subject}")
async def related(gateway: TheGateway, reader: AReader, subject: str) -> Related:
    """Shows where a memory came from and what depends on it, or which memories concern a task or an artifact."""
    return await gateway.find_related(reader, subject)


@routes.get("/v1/revisions")
async def revisions(gateway: TheGateway, reader: AReader, after: Position = 0, limit: PageSize = 100) -> RevisionPage:
    """Lists changes to the states of memories, such as corrections and withdrawals."""
    return RevisionPage(items=gateway.list_revisions(reader, after, limit))


@routes.get("/v1/stats")
async def stats(gateway: TheGateway, reader: AReader) -> Stats:
    """Counts the memories that the caller may read, and reports on Chroma and Neo4j."""
    return await gateway.stats(reader)


@routes.post("/v1/rebuild", status_code=202, dependencies=[OPERATOR_ONLY])
async def rebuild(gateway: TheGateway) -> Rebuild:
    """Rebuilds the search index from the stored memories, and starts to refill Chroma and Neo4j."""
    return await gateway.rebuild()


@routes.put("/v1/settings", status_code=204, dependencies=[SERVICES_ONLY])
async def configure(gateway: TheGateway, settings: MemorySettings) -> None:
    """Gives the service its current limits. The runner calls it."""
    gateway.configure(settings)


def create_app(gateway: Gateway) -> FastAPI:
    return create_service_app(
        "memory", gateway.context.directory, [routes, verify_routes], gateway, refusals=gateway.refusals
    )
