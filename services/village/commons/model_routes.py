"""The routes for models. Only the sandbox, which stores weights and trains them, can register one here."""

from typing import Annotated

from fastapi import Depends

from village.commons import models
from village.commons.item_routes import TheCommons, TheOperator
from village.commons.schemas.artifacts import Artifact, ArtifactAnswer, ModelImport
from village.commons.schemas.models import KeptWeights, NewModel
from village.core.errors import Forbidden, NotFound
from village.runtime.app import SERVICES_ONLY, RequestOrigin, create_router
from village.runtime.tokens import Caller

model_routes = create_router(prefix="/v1/models")


async def _check_is_sandbox(service: Annotated[Caller, SERVICES_ONLY]) -> None:
    if service.id != "sandbox":
        raise Forbidden("Only the sandbox may do that.")


@model_routes.post("", dependencies=[Depends(_check_is_sandbox)])
async def register_model(commons: TheCommons, new: NewModel, origin: RequestOrigin) -> ArtifactAnswer:
    """Stores a model as an artifact. Only the sandbox may call it."""
    author = commons.context.directory.find(new.author)
    if author is None:
        raise NotFound("Name a resident or the operator as the author.")
    request = f"model {new.path} {new.check}"  # a retry may have other files
    return await commons.items.change(
        author, origin, request, ArtifactAnswer, lambda writer: models.register(writer, new)
    )


@model_routes.get("/weights", dependencies=[SERVICES_ONLY])
async def list_kept_weights(commons: TheCommons) -> KeptWeights:
    """Lists the hashes of the weight files that belong to models which are not retired."""
    return await commons.items.read(models.list_kept_weights)


@model_routes.post("/{artifact}/imports")
async def record_import(
    commons: TheCommons, operator: TheOperator, artifact: str, new: ModelImport, origin: RequestOrigin
) -> Artifact:
    """Records that the operator has loaded this model into a lane."""
    return await commons.items.change(
        operator, origin, f"{artifact} {new!r}", Artifact, lambda writer: models.record_import(writer, artifact, new)
    )
