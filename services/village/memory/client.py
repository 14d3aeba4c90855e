"""The client of the memory gateway."""

import asyncio
from collections.abc import AsyncIterator

from village.core.errors import Unavailable
from village.memory.schemas import (
    Hit,
    Hits,
    ImportedMemory,
    ImportResult,
    ImportResults,
    Memory,
    MemoryImport,
    NewMemory,
    Rebuild,
    Related,
    Revision,
    RevisionPage,
    Search,
    Stats,
    WitnessedWrite,
)
from village.runtime.client import Origin, ServiceClient, make_path_segment
from village.settings.groups import MemorySettings

_PROGRESS_SECONDS = 1


class MemoryClient(ServiceClient):
    """Calls the memory gateway's routes."""

    async def remember(self, draft: NewMemory, origin: Origin | None = None) -> Memory:
        return Memory.model_validate_json(await self._call("POST", "/v1/memories", draft, origin=origin))

    async def write_witnessed(self, witnessed: WitnessedWrite, origin: Origin) -> Memory:
        return Memory.model_validate_json(await self._call("POST", "/v1/witnessed", witnessed, origin=origin))

    async def import_memories(self, memories: list[ImportedMemory]) -> list[ImportResult]:
        answer = await self._call("POST", "/v1/imports", MemoryImport(memories=memories))
        return ImportResults.model_validate_json(answer).items

    async def withdraw(self, memory: str, origin: Origin | None = None) -> Memory:
        path = f"/v1/memories/{make_path_segment(memory)}/withdraw"
        return Memory.model_validate_json(await self._call("POST", path, origin=origin))

    async def get(self, memory: str) -> Memory:
        return Memory.model_validate_json(await self._call("GET", f"/v1/memories/{make_path_segment(memory)}"))

    async def search(self, search: Search, origin: Origin | None = None) -> list[Hit]:
        return Hits.model_validate_json(await self._call("POST", "/v1/search", search, origin=origin)).items

    async def related(self, subject: str, origin: Origin | None = None) -> Related:
        return Related.model_validate_json(
            await self._call("GET", f"/v1/related/{make_path_segment(subject)}", origin=origin)
        )

    async def revisions(self, after: int, limit: int) -> list[Revision]:
        answer = await self._call("GET", "/v1/revisions", query={"after": after, "limit": limit})
        return RevisionPage.model_validate_json(answer).items

    async def stats(self) -> Stats:
        return Stats.model_validate_json(await self._call("GET", "/v1/stats"))

    async def rebuild(self) -> AsyncIterator[tuple[str, int, int]]:
        """Starts a rebuild, and yields its progress as a projection's name, its changes so far, and the total."""
        total = Rebuild.model_validate_json(await self._call("POST", "/v1/rebuild")).changes
        reported = dict[str, int]()
        while True:
            projections = (await self.stats()).projections
            for name, projection in projections.items():
                count = max(total - projection.lag, 0)
                if not projection.error and reported.get(name) != count:
                    reported[name] = count
                    yield name, count, total
            if not any(projection.lag and not projection.error for projection in projections.values()):
                break
            await asyncio.sleep(_PROGRESS_SECONDS)
        if down := [
            f"{name} is down: {projection.error}" for name, projection in projections.items() if projection.error
        ]:
            raise Unavailable(f"{' '.join(down)} Put that right, and rebuild again.")

    async def configure(self, settings: MemorySettings) -> None:
        await self._call("PUT", "/v1/settings", settings)
