"""What the services agree on about trained models: their stored files, their training and their evaluation."""

import hashlib
import math
from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, Field

from village.contracts.bundles import PlainPath
from village.text.plain import to_json

WEIGHT_SUFFIXES = (".gguf", ".safetensors", ".onnx", ".pt", ".pth", ".ckpt")
ADAPTER_WEIGHTS = "adapter_model.safetensors"
ADAPTER_CONFIG = "adapter_config.json"
BASE_NAME = "^[a-z0-9][a-z0-9._-]{0,59}$"
BaseName = Annotated[str, Field(pattern=BASE_NAME)]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Z_FOR_95_PERCENT = 1.96


class StoredFile(BaseModel):
    """One file of a model. Its content lies in the weights store, under its digest."""

    path: PlainPath
    """The path from the folder that holds the artifact, so it starts with the artifact's name."""
    executable: bool = False
    size: int = Field(ge=0)
    digest: Digest


def digest_files(files: Iterable[StoredFile]) -> str:
    """Returns the digest of a list of files, which is worked out like that of a bundle."""
    entries = sorted([file.path, file.executable, file.digest] for file in files)
    return hashlib.sha256(to_json(entries).encode()).hexdigest()


class Gain(BaseModel):
    """By how much the child's share of right answers exceeds a rival's, with a 95% interval."""

    share: float
    low: float
    high: float

    @classmethod
    def measure(cls, child: list[bool], rival: list[bool]) -> "Gain":
        """Compares the two item by item. The interval is Agresti and Min's for paired proportions."""
        pairs = list(zip(child, rival, strict=True))
        wins = pairs.count((True, False))
        losses = pairs.count((False, True))
        items = len(pairs) + 2
        centre = (wins - losses) / items
        margin = _Z_FOR_95_PERCENT * math.sqrt(wins + losses + 1 - (wins - losses) ** 2 / items) / items
        return cls(
            share=round((wins - losses) / len(pairs), 4),
            low=round(max(centre - margin, -1), 4),
            high=round(min(centre + margin, 1), 4),
        )

    def describe(self) -> str:
        return f"{self.share * 100:+.0f} points ({self.low * 100:+.0f} to {self.high * 100:+.0f})"


class Evaluation(BaseModel):
    """How many of the held-out items a child, its parent and the most common training answer got exactly right."""

    items: int
    child_right: int
    parent_right: int
    common_right: int
    over_parent: Gain
    over_common: Gain

    @property
    def is_better(self) -> bool:
        """Whether the child beats both by more than chance would explain."""
        return self.over_parent.low > 0 and self.over_common.low > 0

    def describe(self) -> str:
        return (
            f"{self.child_right} of {self.items} held-out items right. "
            f"Its parent has {self.parent_right}: a gain of {self.over_parent.describe()}. "
            f"The most common answer has {self.common_right}: a gain of {self.over_common.describe()}."
        )


class Recipe(BaseModel):
    """The fixed settings of a training, which fits a LoRA adapter in fp32 with the loss on the replies only."""

    rank: int = 16
    alpha: int = 32
    epochs: int = 2
    batch_items: int = 8
    learning_rate: float = 5e-4


class TrainingCost(BaseModel):
    """What a training took, as its own process measured it."""

    device: str
    steps: int
    planned_steps: int
    tokens: int
    training_seconds: float
    evaluation_seconds: float
    libraries: dict[str, str]


class TrainingTerms(BaseModel):
    """What a training starts from."""

    base: BaseName
    base_digest: Digest
    data: list[str]
    """The ids of the artifacts that the examples come from, and `file` for a file of the operator's."""
    data_digest: Digest
    training_items: int
    seed: int
    minutes: float
    recipe: Recipe


class TrainingRecord(TrainingTerms):
    """All that code has established about a trained model."""

    cost: TrainingCost
    evaluation: Evaluation

    def list_facts(self) -> list[tuple[str, str]]:
        """Returns a label and a text for each thing that a person would want to know of the training."""
        cost = self.cost
        libraries = ", ".join(f"{name} {version}" for name, version in cost.libraries.items())
        return [
            ("base", self.base),
            (
                "data",
                f"{self.training_items} items from {', '.join(self.data)}, with the digest {self.data_digest:.12}",
            ),
            ("recipe", f"LoRA of rank {self.recipe.rank}, with the seed {self.seed}, under {libraries}"),
            ("cost", f"{cost.steps} of {cost.planned_steps} steps in {cost.training_seconds:.0f} s, on {cost.device}"),
            ("evaluation", self.evaluation.describe()),
        ]


class Parentage(BaseModel):
    """Where a lane's model comes from, if this village trained or registered it."""

    artifact: str
    base: str | None
    """The base model, if the nursery did the training."""
    trainer: str

    def describe(self) -> str:
        origin = f"trained from {self.base}" if self.base else "registered"
        return f"{self.artifact}, {origin} by {self.trainer}"
