"""The action, requests, answers and events for training and storing models."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from village.commons.schemas.artifacts import Check, ModelCard, Purpose
from village.commons.schemas.items import ItemId
from village.contracts.actions import Action, Words, words
from village.contracts.bundles import MAX_BUNDLE_FILES, PlainPath
from village.contracts.events import EventData
from village.contracts.models import BaseName, Digest, Evaluation, StoredFile, TrainingTerms
from village.contracts.programs import Example, ProgramId
from village.contracts.progress import Progress
from village.text.plain import Text

MOST_SOURCES = 8
MAX_EXAMPLE_CHARS = 2000
MAX_DATA_BYTES = 4 * 2**20
# JSON may spell one byte as six.
MAX_TRAINING_BODY_BYTES = 7 * MAX_DATA_BYTES
TrainingState = Literal["running", "finished", "failed"]


class Train(Action):
    """Train a small model to do what a verified program does, or on a file of examples. Code then tests it."""

    action: Literal["train"] = "train"
    base: Words = words(60, "the model to start from")
    data: Words = words(100, "an artifact")
    minutes: int = Field(ge=1, le=10_000, description="the most minutes of training")


class ProgramSource(BaseModel):
    """A verified program from which examples are drawn, with inputs that it is known to take."""

    id: ProgramId
    purpose: Text
    inputs: list[Text] = Field(min_length=1, max_length=100)


class TrainingData(BaseModel):
    """What a model is to learn: examples as they are, and programs that make more."""

    sources: list[Annotated[str, Field(max_length=40)]] = Field([], max_length=MOST_SOURCES)
    """The ids of the artifacts, and `file` for a file of the operator's."""
    examples: list[Example] = []
    programs: list[ProgramSource] = Field([], max_length=MOST_SOURCES)


class NewTraining(BaseModel):
    """A request to train an adapter."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    base: str = Field(max_length=200)
    data: TrainingData
    minutes: float = Field(gt=0, le=10_000)
    seed: int | None = Field(None, ge=0, lt=2**31, description="Else one is drawn.")


class Training(BaseModel):
    """One training as it stands."""

    id: str
    trainer: str
    terms: TrainingTerms
    state: TrainingState
    progress: Progress | None = None
    """How far it has got, while it runs."""
    reason: str | None = None
    """Why it failed."""
    artifact: str | None = None
    evaluation: Evaluation | None = None


class Base(BaseModel):
    """A model that the operator has made available to train from."""

    model_config = ConfigDict(extra="forbid")

    name: BaseName
    digest: Digest
    parameters: int = Field(ge=1, le=2**50)


class NurseryStatus(BaseModel):
    """What can be trained here, and what has been."""

    bases: list[Base]
    trainings: list[Training]
    """The newest, oldest first."""
    weights_bytes: int


class HomeModel(BaseModel):
    """A request to register a model in the caller's home that is too large for a bundle."""

    model_config = ConfigDict(extra="forbid")

    path: Text = Field(min_length=1, max_length=400)
    check: Check
    purpose: Purpose = ""
    parent: ItemId | None = None
    card: ModelCard


class NewModelCopy(BaseModel):
    """A request to copy a model from the weights store into the caller's home."""

    model_config = ConfigDict(extra="forbid")

    path: PlainPath
    weights: list[StoredFile] = Field(min_length=1, max_length=MAX_BUNDLE_FILES)
    label: ProgramId = Field(description="The folder that it goes in if its own path is taken.")


class BaseAdded(EventData):
    """The operator added a base model, which trainings can start from."""

    kind: ClassVar[str] = "intervention.base_added"

    base: int
    """The number of the base."""
    name: str
    """The name of the base."""
    digest: str
    """The hash of its files."""
    parameters: int
    """How many parameters the model has."""


class BaseRemoved(EventData):
    """The operator removed a base model."""

    kind: ClassVar[str] = "intervention.base_removed"

    base: int
    """The number of the base."""
    name: str
    """The name of the base."""


class TrainingStarted(EventData):
    """The training of a model was accepted."""

    kind: ClassVar[str] = "training.started"

    training: str
    """The training's id, such as N1."""
    terms: TrainingTerms
    """Its base, data, seed, time budget and recipe."""


class TrainingStopped(EventData):
    """The operator ended a training."""

    kind: ClassVar[str] = "intervention.training_stopped"

    training: str
    """The training's id."""


class TrainingEnded(EventData):
    """A training produced a model, or failed."""

    kind: ClassVar[str] = "training.ended"

    training: str
    """The training's id."""
    state: TrainingState
    """`finished` or `failed`."""
    reason: str | None
    """Why the training failed, if it did."""
    artifact: str | None
    """The id of the model that it produced, if it produced one."""
