"""The actions, requests, item and events of artifacts."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from village.commons.schemas.items import Item, ItemChange, ItemId, Who, only_if_set
from village.contracts.actions import Action, Words, words
from village.contracts.bundles import MAX_BUNDLE_BYTES, Bundle, PlainPath
from village.contracts.models import StoredFile, TrainingRecord
from village.contracts.programs import Example, Output
from village.core.errors import Conflict, Forbidden, Refused

Verdict = Literal["verified", "disputed", "vacuous", "refuted"]
Basis = Literal["twin", "cases", "score", "check", "evaluation", "emptied"]
"""What a verdict rests on. `emptied` is the weak check of release 0.1.0, which had only that one decoy."""
ArtifactKind = Literal["file", "folder", "skill", "model", "program"]
LEAST_NEW_INPUTS = 3
Path = Annotated[Words, words(400, "a file or folder in your home")]
Check = Annotated[Words, words(1000, "a command that passes only if it works")]
Purpose = Annotated[str, Field(max_length=200, description="what it is for")]


class ArtifactOperation(Action):
    """The base class of the actions on artifacts."""

    action: Literal["artifact_operation"] = "artifact_operation"

    from_shell: ClassVar[bool] = True


class Register(ArtifactOperation):
    """Share a file or folder from your home as an artifact, with a bash command that tests it."""

    operation: Literal["register"] = "register"
    path: Path
    check: Check
    purpose: Purpose = ""
    parent: str = Field("", max_length=40, description="the artifact that it came from")

    whole_fields: ClassVar[tuple[str, ...]] = ("check",)
    refreshed_by: ClassVar[tuple[str, ...]] = ("execute_bash",)


class ModelCard(BaseModel):
    """What a resident must state about a model that it has trained."""

    base_model: Words = words(200, "its parent model, or none")
    data_source: Words = words(400, "what it was trained on")
    budget: Words = words(200, "what it cost")
    evaluation: Words = words(400, "how it was measured, and the result")
    retirement: Words = words(200, "when it is to be deleted")


class RegisterModel(ModelCard, Register):
    """Share a model that you trained, with its card."""

    operation: Literal["register_model"] = "register_model"  # type: ignore[assignment]


class Verify(ArtifactOperation):
    """Test a peer's program or artifact."""

    operation: Literal["verify"] = "verify"
    artifact: ItemId

    from_shell: ClassVar[bool] = False
    may_repeat: ClassVar[bool] = True  # a dispute may call for another twin


class Adopt(ArtifactOperation):
    """Copy an artifact into your home, to use or improve it."""

    operation: Literal["adopt"] = "adopt"
    artifact: ItemId

    refreshed_by: ClassVar[tuple[str, ...]] = ("execute_bash",)


class ListArtifacts(ArtifactOperation):
    """List the artifacts."""

    operation: Literal["list"] = "list"

    may_repeat: ClassVar[bool] = True


class SearchArtifacts(ArtifactOperation):
    """Search the artifacts."""

    operation: Literal["search"] = "search"
    query: Words = words(200, "some words")

    refreshed_by: ClassVar[tuple[str, ...]] = ("artifact_operation",)


class Retire(ArtifactOperation):
    """Withdraw an artifact of yours."""

    operation: Literal["retire"] = "retire"
    artifact: ItemId
    reason: Words = words(200, "why")


class NewArtifact(BaseModel):
    """A request to register a bundle of files, with the command that checks it."""

    model_config = ConfigDict(extra="forbid")

    bundle: Bundle
    check: Check
    purpose: Purpose = ""
    parent: ItemId | None = None
    card: ModelCard | None = None


class ArtifactManifest(BaseModel):
    """What another village is told of an artifact."""

    path: PlainPath
    digest: str = Field(pattern="^[0-9a-f]{64}$")
    size: int = Field(ge=0, le=MAX_BUNDLE_BYTES)
    check: Check
    purpose: Purpose = ""
    card: ModelCard | None = None


class Run(BaseModel):
    """One run of a check."""

    job: str = Field(max_length=40)
    state: str = Field(max_length=40)
    exit_code: int | None

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


class NewVerification(BaseModel):
    """The runner's report of how a check went when a resident ran it."""

    model_config = ConfigDict(extra="forbid")

    resident: str = Field(max_length=100)
    whole: Run
    emptied: Run | None
    """The run on the first decoy. A check that has failed is not run on any."""
    decoys: dict[str, Run] = {}
    """The runs on the further decoys, up to the first on which the check passed."""
    control: Run | None = None
    """The run on a copy whose code has another text and does the same."""


class Comparison(BaseModel):
    """What a program and its twin printed for one input. An output is None where the run failed."""

    input: str
    author: Output | None
    twin: Output | None


def is_enough_to_verify(outputs: Iterable[Output | None]) -> bool:
    """Returns whether agreeing on these outputs would show something: there are several, and not all are alike."""
    digests = [output.digest for output in outputs if output]
    return len(digests) >= LEAST_NEW_INPUTS and len(set(digests)) > 1


class Twin(BaseModel):
    """A peer's own program for the same purpose, with the verdict that it led to."""

    author: Who
    verdict: Verdict
    source: str
    comparisons: list[Comparison]

    @property
    def differences(self) -> list[Comparison]:
        """The inputs for which the twin has an output that the program does not have."""
        return [pair for pair in self.comparisons if pair.twin and pair.twin != pair.author]


class CaseCount(BaseModel):
    """How many of a task's cases a program passed."""

    passed: int
    total: int


class ModelImport(BaseModel):
    """The name under which the operator loaded a model into a lane, and the digest that the lane gave it."""

    model_config = ConfigDict(extra="forbid")

    # A bound within these patterns would take 20 MB to compile, since `\w` covers all of Unicode.
    name: str = Field(pattern=r"^[\w./:+-]+$", max_length=200)
    digest: str = Field(pattern=r"^[\w.:+-]+$", max_length=100)


class NewAdoption(BaseModel):
    """A report that a resident has copied an artifact to this path."""

    model_config = ConfigDict(extra="forbid")

    path: PlainPath


class Artifact(Item):
    """An immutable copy of some files, with its check or its examples, and what peers have done with it."""

    noun: ClassVar[str] = "artifact"
    prefix: ClassVar[str] = "A"

    state: Literal["unverified", "retired"] | Verdict = "unverified"
    """The latest verdict, until it is retired."""
    form: ArtifactKind
    path: str
    digest: str
    size: int
    check: str
    purpose: str
    parent: str | None
    card: ModelCard | None
    village: str | None = None
    """The peer that it came from."""
    verdicts: dict[Who, Verdict] = {}
    adopters: dict[Who, str] = {}
    """The path at which each adopter put its copy."""
    basis: Basis | None = None
    """Set while it is verified."""
    examples: list[Example] = []
    """What a program really printed."""
    uses: list[str] = []
    """The verified programs that a program can call."""
    relies_on: list[str] = []
    """Those of them that it was shown to need."""
    family: str | None = None
    """The first of the programs that count as one with it."""
    shape: str | None = None
    """A digest of a program's code without its constants and names."""
    task: str | None = None
    twins: list[Twin] = []
    cases: CaseCount | None = None
    score: float | None = None
    """Its mean score on a scored task's hidden cases, if all its outputs were valid."""
    weights: list[StoredFile] = only_if_set([])
    """Its files, if they lie in the weights store and not in the archive. They are deleted when it is retired."""
    training: TrainingRecord | None = only_if_set(None)
    imports: list[ModelImport] = only_if_set([])
    hidden: bool = only_if_set(False)
    """Whether it is hidden from the public. It is never stored, and is set only for the operator and observers."""

    @property
    def disputing_twins(self) -> list[Twin]:
        """The twins of the dispute that is open, oldest first."""
        return list(takewhile(lambda twin: twin.verdict == "disputed", reversed(self.twins)))[::-1]

    @property
    def difference(self) -> Comparison | None:
        """The shortest input on which the twin that last differed did so, unless the program is verified."""
        differences = [twin.differences for twin in self.twins if twin.differences and self.state != "verified"]
        return min(differences[-1], key=lambda pair: len(pair.input)) if differences else None

    def awaits_verdict_by(self, resident: str) -> bool:
        """Returns whether a verdict of this resident's would add something."""
        if resident == self.author or self.state == "retired" or self.form == "model":
            return False
        if self.form == "program":
            return self.state != "verified" and not self.find_objection_to_twin(resident)
        return resident not in self.verdicts

    def find_objection_to_twin(self, resident: str) -> str | None:
        """Returns why a peer of the author's may not write a twin of this program, or None if it may."""
        if self.cases:
            return f"{self.id} was judged by hidden cases, which no twin can overrule."
        if self.state == "refuted":
            return f"{self.id} is refuted. Build a better one."
        if any(twin.author == resident for twin in self.disputing_twins):
            return f"Your twin differs from {self.id}, so a third resident must verify it."
        return None

    def check_usable(self) -> None:
        """Raises `Conflict` if the artifact is retired."""
        if self.state == "retired":
            raise Conflict(f"{self.id} is retired. Choose another artifact.")

    def check_verifier(self, resident: str) -> None:
        """Raises an error if the artifact is retired or is a model, or if the resident is its author."""
        self.check_usable()
        if self.form == "model":
            raise Refused(f"{self.id} is a model, and no check can verify weights. Only the nursery's evaluation can.")
        if resident == self.author:
            raise Forbidden(f"You made {self.id}, so a peer must verify it.")


class ArtifactAnswer(BaseModel):
    """The result of registering. `existed` means that the same files and check were already there."""

    artifact: Artifact
    existed: bool = False


class ArtifactChange(ItemChange):
    """The base of the events that change an artifact."""

    about: ClassVar[type[Item]] = Artifact

    artifact: str
    """The artifact's id, such as A7."""


class ArtifactRegistered(ArtifactChange):
    """A new artifact was stored: a program, a file, a folder, a skill or a model."""

    kind: ClassVar[str] = "artifact.registered"

    form: ArtifactKind
    """What kind of artifact it is."""
    path: str
    """Its path in its author's home."""
    digest: str
    """The SHA-256 of the list of its files and their hashes."""
    size: int
    """Its size in bytes."""
    check: str
    """The shell command that tests it. A program has none."""
    purpose: str
    """What it is for, in its author's words."""
    parent: str | None
    """The id of the artifact that it was made from."""
    card: ModelCard | None
    """For a model, what its author states about its base, data, cost and evaluation."""
    village: str | None = None
    """The name of the peer that it came from, if another village made it."""
    examples: list[Example] = []
    """A program's sample inputs, each with the output that the program really printed."""
    uses: list[str] = []
    """The ids of the programs that a program may call."""
    relies_on: list[str] = []
    """The ids of the programs that a test showed it to need."""
    family: str | None = None
    """The id of the family of similar programs that it belongs to. A family counts as one result."""
    shape: str | None = None
    """A hash that programs share if their code differs only in constants, comments and names."""
    task: str | None = None
    """The id of the task that a program was built for."""
    weights: list[StoredFile] = only_if_set([])
    """A model's files in the weights store, with their hashes and sizes."""


class ArtifactJudged(ArtifactChange):
    """The base of the events that give an artifact a verdict."""

    verdict: Verdict
    """What the test showed about the artifact."""
    basis: Basis
    """The kind of test that gave the verdict."""

    def build_updates(self, item: Artifact, actor: str) -> dict[str, Any]:
        return {"state": self.verdict, "basis": self.basis if self.verdict == "verified" else None}


class ArtifactChecked(ArtifactJudged):
    """Another resident ran an artifact's check on the real files and on deliberately broken copies."""

    kind: ClassVar[str] = "artifact.checked"

    basis: Basis = "emptied"
    """`check`, or `emptied` for the weaker test of release 0.1.0."""
    whole: Run
    """The run on the real files, which must pass."""
    emptied: Run | None
    """The run on a copy with every file emptied, which must fail. It is null if the first run failed."""
    decoys: dict[str, Run] = {}
    """The runs on further broken copies, by name, which must all fail."""
    control: Run | None = None
    """The run on a copy that was changed harmlessly, which must pass."""

    def build_updates(self, item: Artifact, actor: str) -> dict[str, Any]:
        return super().build_updates(item, actor) | {"verdicts": item.verdicts | {actor: self.verdict}}


class ArtifactCompared(ArtifactJudged):
    """Another resident wrote a twin of a program, and the outputs of the two were compared."""

    kind: ClassVar[str] = "artifact.compared"

    basis: Basis = "twin"
    """It is always `twin`."""
    source: str
    """The twin's source code."""
    comparisons: list[Comparison]
    """Each input, with what the program and the twin printed for it."""

    def build_updates(self, item: Artifact, actor: str) -> dict[str, Any]:
        twin = Twin(author=actor, verdict=self.verdict, source=self.source, comparisons=self.comparisons)
        updates = {"verdicts": item.verdicts | {actor: self.verdict}, "twins": [*item.twins, twin]}
        return super().build_updates(item, actor) | updates


class ArtifactTested(ArtifactJudged):
    """A program was run on the test cases of the operator's task."""

    kind: ClassVar[str] = "artifact.tested"

    basis: Basis = "cases"
    """`cases`, or `score` for a scored task, in which any valid output passes."""
    cases: CaseCount
    """How many cases it `passed`, and the `total`."""
    score: float | None = None
    """Its score, if the task is a scored task."""

    def build_updates(self, item: Artifact, actor: str) -> dict[str, Any]:
        return super().build_updates(item, actor) | {"cases": self.cases, "score": self.score}


class ArtifactAdopted(ArtifactChange):
    """A resident copied an artifact into its home."""

    kind: ClassVar[str] = "artifact.adopted"

    path: str
    """Where the copy is in that resident's home."""

    def build_updates(self, item: Artifact, actor: str) -> dict[str, Any]:
        return {"adopters": item.adopters | {actor: self.path}}


class ArtifactRetired(ArtifactChange):
    """An artifact was withdrawn."""

    kind: ClassVar[str] = "artifact.retired"

    reason: str
    """The reason that was given."""

    def build_updates(self, item: Artifact, actor: str) -> dict[str, Any]:
        return {"state": "retired", "basis": None}
