"""The requests and events of artifacts that are models."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from village.commons.schemas.artifacts import Artifact, ArtifactChange, ModelCard, ModelImport, Purpose
from village.commons.schemas.items import ItemId
from village.contracts.bundles import MAX_BUNDLE_FILES, PlainPath
from village.contracts.models import Digest, Parentage, StoredFile, TrainingRecord


class NewModel(BaseModel):
    """The sandbox's report of a model whose files it has put into the weights store."""

    model_config = ConfigDict(extra="forbid")

    author: str = Field(max_length=100)
    path: PlainPath
    weights: list[StoredFile] = Field(min_length=1, max_length=MAX_BUNDLE_FILES)
    purpose: Purpose = ""
    check: str = ""
    parent: ItemId | None = None
    card: ModelCard | None = None
    training: TrainingRecord | None = None


class KeptWeights(BaseModel):
    """The digests of the files that belong to models which are not retired."""

    digests: list[Digest]
    bytes_by_author: dict[str, int]


class ArtifactEvaluated(ArtifactChange):
    """A newly trained model was compared with its base, on examples that were held out of its training."""

    kind: ClassVar[str] = "artifact.evaluated"

    verdict: Literal["verified", "unverified"]
    """`verified` if the model beat its base."""
    basis: Literal["evaluation"] = "evaluation"
    """The kind of test that gave the verdict."""
    training: TrainingRecord
    """The terms of the training, its `cost` and its `evaluation`."""

    def build_updates(self, item: Artifact, actor: str) -> dict[str, Any]:
        basis = self.basis if self.verdict == "verified" else None
        return {"state": self.verdict, "basis": basis, "training": self.training}


class ModelImported(ArtifactChange):
    """The operator loaded one of the village's models into Ollama."""

    kind: ClassVar[str] = "intervention.model_imported"

    name: str
    """The model's name in Ollama."""
    digest: str
    """The digest that Ollama gave the model. A resident whose model has it descends from the artifact."""
    parentage: Parentage
    """The artifact, its base model, and who trained it."""

    def build_updates(self, item: Artifact, actor: str) -> dict[str, Any]:
        return {"imports": [*item.imports, ModelImport(name=self.name, digest=self.digest)]}
