"""The action `build`, and what the runner and the commons tell each other about programs."""

import re
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, WithJsonSchema, field_validator

from village.commons.schemas.artifacts import Artifact, Comparison
from village.commons.schemas.items import ItemId
from village.commons.schemas.tasks import Task
from village.contracts.actions import Action, Words, words
from village.contracts.bundles import PlainPath
from village.contracts.programs import MOST_CASES, Example, find_language
from village.text.plain import Text

NO_TASK = "none"
MOST_USES = 5
MOST_INPUTS = 8
# A model is held to shorter ones, or three rambling samples would use up its reply.
Sample = Annotated[str, Field(max_length=1000), WithJsonSchema({"type": "string", "maxLength": 150})]


class Build(Action):
    """Make a new program that reads its input and prints a result. Say what it does, and it is written and run.

    For a plain file, start with "Text:".
    """

    action: Literal["build"] = "build"
    uses: list[ItemId] = Field([], max_length=MOST_USES, description="the programs that it calls")
    parent: str = Field("", max_length=40, description="the artifact that it improves")
    purpose: str = Field("", max_length=400, description="what it does")
    inputs: list[Sample] = Field([], max_length=MOST_INPUTS, description="an input")
    path: Words = words(200, "its file")
    task: str = Field("", max_length=40, description="the task that it does")

    whole_fields: ClassVar[tuple[str, ...]] = ("purpose",)

    @field_validator("task")
    @classmethod
    def _read_no_task(cls, task: str) -> str:
        return "" if task.strip() == NO_TASK else task.strip()

    @property
    def programs_to_use(self) -> list[str]:
        """The programs in `uses`, and those whose id stands in brackets in the purpose."""
        return [*self.uses, *re.findall(r"\((A[0-9]{1,15})\)", self.purpose)][:MOST_USES]

    @property
    def may_repeat(self) -> bool:  # type: ignore[override]
        """A program is written afresh, so it may run where the last one failed. A copy is found by what it does."""
        return find_language(self.path) is not None


class RunnerReport(BaseModel):
    """The base of the requests that the runner makes in a resident's name, about what only it has seen."""

    model_config = ConfigDict(extra="forbid")

    resident: str = Field(max_length=100)


class BuildRequest(RunnerReport):
    """A request to begin a build, which claims its task."""

    build: Build
    lease_seconds: float = Field(gt=0, le=30 * 86400)


class TwinRequest(RunnerReport):
    """A request to begin a twin."""

    artifact: ItemId


class Brief(BaseModel):
    """What a build or a twin starts from. A retry after a crash is given the same."""

    original: Artifact | None = None
    """The artifact that is to be improved, or that the twin is to be compared with."""
    source: str = ""
    """The text of the original."""
    purposes: list[str] = []
    """The purposes of the original's nearest ancestors and then its own."""
    uses: list[Artifact] = []
    task: Task | None = None


class SimilarRequest(RunnerReport):
    """A request for the programs that a new one might be a copy of."""

    purpose: Text = Field(max_length=4000)
    parent: ItemId | None


class KnownProgram(BaseModel):
    """A program with its purpose and one of its examples."""

    id: str
    purpose: str
    example: Example


class KnownPrograms(BaseModel):
    """Programs, the likeliest first."""

    items: list[KnownProgram]


class HiddenInputs(BaseModel):
    """The inputs that a task's program is judged on. The right outputs never leave the commons."""

    inputs: list[str]
    scorer: str | None = None
    """The code that scores an output, if the task is a scored one."""


class CaseResults(BaseModel):
    """How a program did on each of those inputs. An entry is None where it failed."""

    digests: list[str | None] = Field([], max_length=MOST_CASES)
    scores: list[FiniteFloat | None] = Field([], max_length=MOST_CASES)


class NewProgram(RunnerReport):
    """The runner's report of a program that ran."""

    path: PlainPath
    source: Text
    purpose: Text = Field(max_length=4000)
    examples: list[Example] = Field(min_length=1, max_length=2 * MOST_INPUTS)
    parent: ItemId | None
    uses: list[ItemId] = Field(max_length=50)
    relies_on: list[ItemId] = Field(max_length=50)
    shape: str = Field(max_length=64)
    same_as: ItemId | None
    """A program that has the same purpose or, if this one is for a task, that behaves just like it."""
    task: ItemId | None
    results: CaseResults


class NewTwin(RunnerReport):
    """The runner's report of a twin, and of how it compared with the program."""

    artifact: ItemId
    source: Text
    comparisons: list[Comparison] = Field(max_length=100)
