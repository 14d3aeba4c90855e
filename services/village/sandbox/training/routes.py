"""The sandbox's routes for base models, trainings and stored weights."""

from typing import Annotated

from fastapi import Path, Query

from village.commons.schemas.artifacts import ArtifactAnswer
from village.runtime.app import (
    ONLOOKERS,
    OPERATOR_ONLY,
    THE_SERVICE,
    AResident,
    AWriter,
    RequestOrigin,
    allow_only,
    create_router,
    limit_body,
)
from village.sandbox.schemas import HomePath
from village.sandbox.schemas.training import (
    MAX_TRAINING_BODY_BYTES,
    Base,
    HomeModel,
    NewModelCopy,
    NewTraining,
    NurseryStatus,
    Training,
)
from village.sandbox.service import Sandbox

TheSandbox = Annotated[Sandbox, THE_SERVICE]
TrainingId = Annotated[str, Path(pattern="^N[0-9]{1,15}$")]
training_routes = create_router(prefix="/v1")


@training_routes.get("/nursery", dependencies=[ONLOOKERS])
async def describe_nursery(sandbox: TheSandbox) -> NurseryStatus:
    """Lists the base models and the trainings."""
    return sandbox.trainer.describe()


@training_routes.post("/bases", status_code=204, dependencies=[OPERATOR_ONLY])
async def add_base(sandbox: TheSandbox, base: Base) -> None:
    """Records a base model whose files have been copied into the village."""
    await sandbox.trainer.bases.add(base)


@training_routes.delete("/bases", status_code=204, dependencies=[OPERATOR_ONLY])
async def remove_base(sandbox: TheSandbox, name: Annotated[str, Query(max_length=200)]) -> None:
    """Deletes the base model called `name`."""
    await sandbox.trainer.remove_base(name)


@training_routes.post("/trainings", **limit_body(MAX_TRAINING_BODY_BYTES))
async def train(sandbox: TheSandbox, trainer: AWriter, new: NewTraining, origin: RequestOrigin) -> Training:
    """Starts to train a model."""
    sandbox.check_open()
    return await sandbox.trainer.begin(trainer, new, origin)


@training_routes.get("/trainings/{training}", dependencies=[allow_only("resident", "operator")])
async def read_training(
    sandbox: TheSandbox, training: TrainingId, wait: Annotated[float, Query(ge=0, le=3600)] = 0
) -> Training:
    """Returns the state of a training. It can wait for up to `wait` seconds for the training to end."""
    return await sandbox.trainer.wait(training, wait)


@training_routes.delete("/trainings/{training}", dependencies=[OPERATOR_ONLY])
async def cancel_training(sandbox: TheSandbox, training: TrainingId) -> Training:
    """Stops a training, and discards its result."""
    return await sandbox.trainer.cancel(training)


@training_routes.post("/models")
async def register_model(
    sandbox: TheSandbox, resident: AResident, model: HomeModel, origin: RequestOrigin
) -> ArtifactAnswer:
    """Copies a model from the resident's home into the weights store, and registers it as an artifact."""
    return await sandbox.transfers.register_model(resident, model, origin)


@training_routes.post("/models/copies")
async def copy_model(sandbox: TheSandbox, resident: AResident, new: NewModelCopy) -> HomePath:
    """Copies a model from the weights store into the resident's home."""
    return HomePath(path=await sandbox.transfers.copy_model(resident, new))


@training_routes.delete("/weights/unused", status_code=204, dependencies=[allow_only("service", "operator")])
async def delete_unused_weights(sandbox: TheSandbox) -> None:
    """Deletes the stored weights that belong to no model, or only to retired models."""
    await sandbox.weights.delete_unused()
