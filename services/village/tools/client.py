from village.core.client import ServiceClient
from village.tools.schemas import Answer, CalcOperation


class ToolsClient(ServiceClient):
    async def use(self, request: CalcOperation) -> Answer:
        return Answer.model_validate_json(await self._call("POST", f"/v1/{request.operation}", request))
