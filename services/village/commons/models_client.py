"""The client through which the sandbox calls the commons."""

from village.commons.journal_client import JournalClient
from village.commons.schemas.artifacts import ArtifactAnswer
from village.commons.schemas.models import KeptWeights, NewModel
from village.runtime.client import Origin


class ModelsClient(JournalClient):
    """Calls the routes for models, as well as those for the journal."""

    async def register_model(self, model: NewModel, origin: Origin) -> ArtifactAnswer:
        return ArtifactAnswer.model_validate_json(await self._call("POST", "/v1/models", model, origin=origin))

    async def list_kept_weights(self) -> KeptWeights:
        return KeptWeights.model_validate_json(await self._call("GET", "/v1/models/weights"))
