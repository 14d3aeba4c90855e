from village.core.client import Origin, ServiceClient
from village.core.settings import MemorySettings
from village.memory.schemas import Hit, Hits, Memory, NewMemory, Search


class MemoryClient(ServiceClient):
    async def remember(self, new: NewMemory, origin: Origin | None = None) -> Memory:
        return Memory.model_validate_json(await self._call("POST", "/v1/memories", new, origin=origin))

    async def search(self, search: Search) -> list[Hit]:
        return Hits.model_validate_json(await self._call("POST", "/v1/search", search)).items

    async def configure(self, settings: MemorySettings) -> None:
        await self._call("PUT", "/v1/settings", settings)
