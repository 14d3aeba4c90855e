from typing import Annotated

from fastapi import FastAPI, Query

from village.core.app import SERVICES_ONLY, AReader, AWriter, RequestOrigin, service_app
from village.core.settings import MemorySettings
from village.memory.schemas import Hits, Listing, Memory, MemoryPage, NewMemory, Search, Stats
from village.memory.service import Gateway


def create_app(gateway: Gateway) -> FastAPI:
    app = service_app("memory", gateway.surroundings.directory, verify=gateway.verify)

    @app.post("/v1/memories", status_code=201)
    async def remember(writer: AWriter, new: NewMemory, origin: RequestOrigin) -> Memory:
        return await gateway.remember(writer, new, origin)

    @app.post("/v1/search")
    async def search(reader: AReader, search: Search) -> Hits:
        return await gateway.search(reader, search)

    @app.get("/v1/memories")
    async def list_newest(reader: AReader, listing: Annotated[Listing, Query()]) -> MemoryPage:
        return MemoryPage(items=await gateway.newest(reader, listing))

    @app.get("/v1/memories/{memory_id}")
    async def get(reader: AReader, memory_id: str) -> Memory:
        return gateway.get(reader, memory_id)

    @app.get("/v1/stats")
    async def stats(reader: AReader) -> Stats:
        return await gateway.stats(reader)

    @app.put("/v1/settings", status_code=204, dependencies=[SERVICES_ONLY])
    async def configure(settings: MemorySettings) -> None:
        gateway.configure(settings)

    return app
