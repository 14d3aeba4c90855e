"""The actions, item and events of tasks."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from village.commons.schemas.items import Item, ItemChange, ItemId, Who
from village.contracts.actions import Action, Words, words
from village.contracts.events import EventData
from village.contracts.programs import MAX_CASES_BYTES, MOST_CASES, Example, digest_output
from village.text.plain import Text

TaskState = Literal["open", "claimed", "asserted", "verified", "dropped"]
TaskVerdict = Literal["verified", "reopened"]
TaskBasis = Literal["cases", "twin", "peer"]
"""What verified a task. With `peer`, a resident vouched for it, and no code has checked that."""
LEAST_CASES = 3
MAX_ABOUT_CHARS = 2000
_SHOWN_CASE_CHARS = 1000
Title = Annotated[Words, words(120, "what is to be done")]
Criterion = Annotated[Words, words(400, "how anyone can tell that it is done")]
Evidence = Annotated[Words, words(600, "what you saw, and where")]


class TaskOperation(Action):
    """The base of the actions on tasks."""

    action: Literal["task_operation"] = "task_operation"


class CreateTask(TaskOperation):
    """List a job for later or for a peer, with a plain criterion for when it is done."""

    operation: Literal["create"] = "create"
    title: Title
    criterion: Criterion

    may_repeat: ClassVar[bool] = True  # a copy gives the task that is there


class ClaimTask(TaskOperation):
    """Take an open task for a while."""

    operation: Literal["claim"] = "claim"
    task: ItemId

    may_repeat: ClassVar[bool] = True


class NoteProgress(TaskOperation):
    """Record progress and the next step, and keep your claim."""

    operation: Literal["progress"] = "progress"
    task: ItemId
    progress: Words = words(400, "what you did")
    next_step: Words = words(200, "what comes next")


class HandBack(TaskOperation):
    """Give your task back."""

    operation: Literal["hand_back"] = "hand_back"
    task: ItemId

    may_repeat: ClassVar[bool] = True


class CompleteTask(TaskOperation):
    """Say that your task is done, with evidence."""

    operation: Literal["complete"] = "complete"
    task: ItemId
    evidence: Evidence


class CheckTask(TaskOperation):
    """Judge a peer's finished task. To find it verified, first test it with a command."""

    operation: Literal["check"] = "check"
    task: ItemId
    evidence: Evidence
    verdict: TaskVerdict


AnyTaskOperation = CreateTask | ClaimTask | NoteProgress | HandBack | CompleteTask | CheckTask


def find_fault_in_cases(cases: list[Example]) -> str | None:
    """Returns why these cases cannot judge a program, with the remedy, or None if they can."""
    outputs: dict[str, str] = {}
    for number, case in enumerate(cases, 1):
        if outputs.setdefault(case.input, digest_output(case.output)) != digest_output(case.output):
            return f"Case {number} has an earlier case's input, and another output. Correct one of them."
    if len(outputs) < LEAST_CASES:
        return f"There must be at least {LEAST_CASES} cases with different inputs, since the first is shown. Add some."
    if len(set(outputs.values())) == 1:
        return "All cases have the output that is shown, so printing that would pass. Add one with another."
    if len(cases) > MOST_CASES or sum(len(f"{case.input}{case.output}".encode()) for case in cases) > MAX_CASES_BYTES:
        return f"There may be {MOST_CASES} cases, with {MAX_CASES_BYTES >> 10} KiB of text in all. Leave some out."
    if max(len(cases[0].input), len(cases[0].output)) > _SHOWN_CASE_CHARS:
        return f"The first case is shown, so its texts may have {_SHOWN_CASE_CHARS} characters. Put a short one first."
    return None


class Scoring(BaseModel):
    """The marks that a scored task's results are set against. A higher score is better."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    baseline: float
    known_good: float

    def describe_marks(self) -> str:
        return f"the baseline scores {self.baseline:g}, and a known good program {self.known_good:g}"


class NewScoring(Scoring):
    """The marks of a scored task, with the Python program that gives an output its score."""

    scorer: Text = Field(min_length=1)


class BestScore(BaseModel):
    """A program that scored higher than all before it."""

    program: str
    score: float
    at: str


class NewCommission(BaseModel):
    """The operator's request for a task."""

    model_config = ConfigDict(extra="forbid")

    title: Title
    about: Words = words(MAX_ABOUT_CHARS, "what the program reads and prints")
    cases: list[Example] = []
    scoring: NewScoring | None = Field(None, description="With this, the cases' outputs are only examples.")
    to: str | None = Field(None, max_length=100, description="The only resident who may claim it.")

    @field_validator("cases")
    @classmethod
    def _check_cases(cls, cases: list[Example]) -> list[Example]:
        if cases and (fault := find_fault_in_cases(cases)):
            raise ValueError(fault)
        return cases

    @model_validator(mode="after")
    def _check_scoring(self) -> Self:
        if self.scoring and not self.cases:
            raise ValueError("a scored task needs cases")
        return self


class Review(BaseModel):
    """A peer's verdict on a completed task."""

    checker: Who
    verdict: TaskVerdict
    evidence: str


class Task(Item):
    """A job with a criterion, which one resident at a time may claim and another must check."""

    noun: ClassVar[str] = "task"
    prefix: ClassVar[str] = "T"

    state: TaskState = "open"
    title: str
    criterion: str
    team: str | None
    holder: Who | None = None
    """Who has claimed it, or has completed it."""
    lease_until: str | None = None
    progress: str = ""
    next_step: str = ""
    evidence: str = ""
    workers: list[Who] = []
    """Those who recorded progress on it since it was last checked, or completed it. None of them may check it."""
    review: Review | None = None
    basis: TaskBasis | None = None
    """Set while it is verified."""
    assignee: Who | None = None
    """The only resident who may claim it."""
    example: Example | None = None
    """The first of its cases."""
    hidden_cases: int = 0
    program: str | None = None
    """The program that it is asserted or verified with."""
    scoring: Scoring | None = None
    """Set for a scored task, which stays open and which nobody claims."""
    best_scores: list[BestScore] = []

    @property
    def best(self) -> BestScore | None:
        return self.best_scores[-1] if self.best_scores else None

    def is_open_to(self, resident: str) -> bool:
        return self.state == "open" and self.assignee in (None, resident)

    def can_be_built_by(self, resident: str) -> bool:
        return (self.is_open_to(resident) and not self.team) or (self.state, self.holder) == ("claimed", resident)


class TaskAnswer(BaseModel):
    """A task as it stands after an operation."""

    task: Task
    existed: bool = False
    """The task that was to be created is a near copy of this one."""


class TaskChange(ItemChange):
    """The base of the events that change a task."""

    about: ClassVar[type[Item]] = Task

    task: str
    """The task's id, such as T1."""


class TaskCreated(TaskChange):
    """A resident created a task."""

    kind: ClassVar[str] = "task.created"

    title: str
    """What is to be done."""
    criterion: str
    """How anyone can tell that the task is done."""
    team: str | None
    """The team's id, if only that team's members may claim the task."""


class TaskAdded(TaskChange):
    """The operator gave the village a task."""

    kind: ClassVar[str] = "intervention.task_added"

    title: str
    """The task's name."""
    criterion: str
    """What the program should read and print."""
    assignee: Who | None
    """The only resident who may take the task, or null if anyone may."""
    example: Example | None
    """The first test case, which residents are shown."""
    hidden_cases: int
    """How many further test cases there are."""
    scoring: Scoring | None = None
    """For a scored task, the scores of a `baseline` and of a `known_good` program, to compare results with."""

    def build_updates(self, item: Task, actor: str) -> dict[str, Any]:
        return dict(self) | {"team": None}


class CasesHidden(EventData):
    """The test cases of a task from the operator were stored. This event is private."""

    kind: ClassVar[str] = "intervention.cases_hidden"

    task: str
    """The task's id."""
    cases: list[Example]
    """Every case, with its input and its expected output."""
    scorer: str | None = None
    """For a scored task, the source code that scores an output."""
    salt: str
    """A random value, so that nobody can guess the private text from the hash of this event."""


class TaskDropped(TaskChange):
    """The operator closed a task."""

    kind: ClassVar[str] = "intervention.task_dropped"

    def build_updates(self, item: Task, actor: str) -> dict[str, Any]:
        return {"state": "dropped", "holder": None, "lease_until": None, "program": None}


class TaskScored(TaskChange):
    """A program was tried on a scored task."""

    kind: ClassVar[str] = "task.scored"

    best: BestScore | None
    """The `program` and its `score`, if that is the highest score so far. Otherwise it is null."""

    def build_updates(self, item: Task, actor: str) -> dict[str, Any]:
        return {"best_scores": [*item.best_scores, self.best]} if self.best else {}


class TaskClaimed(TaskChange):
    """A resident claimed a task, for a limited time."""

    kind: ClassVar[str] = "task.claimed"

    lease_until: str
    """When the claim ends, unless the resident reports progress."""

    def build_updates(self, item: Task, actor: str) -> dict[str, Any]:
        return dict(self) | {"state": "claimed", "holder": actor}


def _add_worker(task: Task, actor: str) -> dict[str, Any]:
    return {"workers": list(dict.fromkeys([*task.workers, actor]))}


class TaskProgressed(TaskChange):
    """The resident who holds a task reported progress, which extends the claim."""

    kind: ClassVar[str] = "task.progressed"

    progress: str
    """What the resident says that it has done."""
    next_step: str
    """What it says comes next."""
    lease_until: str
    """When the claim now ends."""

    def build_updates(self, item: Task, actor: str) -> dict[str, Any]:
        return dict(self) | _add_worker(item, actor)


class TaskReleased(TaskChange):
    """A task became open again, or was dropped because its team had ended."""

    kind: ClassVar[str] = "task.released"

    reason: Literal["handed_back", "lease_expired", "left_team", "team_ended"]
    """Why the task was released."""

    def build_updates(self, item: Task, actor: str) -> dict[str, Any]:
        return {"state": "dropped" if self.reason == "team_ended" else "open", "holder": None, "lease_until": None}


class TaskCompleted(TaskChange):
    """The resident who holds a task said that it is done. This is a claim until the task is checked."""

    kind: ClassVar[str] = "task.completed"

    evidence: str
    """The evidence that the resident gave."""
    program: str | None = None
    """The id of the program that does the task, if there is one."""

    def build_updates(self, item: Task, actor: str) -> dict[str, Any]:
        return dict(self) | {"state": "asserted", "holder": actor, "lease_until": None} | _add_worker(item, actor)


class TaskChecked(TaskChange):
    """A completed task was verified or reopened, by another resident or by the verdict on its program."""

    kind: ClassVar[str] = "task.checked"

    verdict: TaskVerdict
    """The result of the check."""
    evidence: str
    """The evidence for the verdict."""
    basis: TaskBasis = "peer"
    """What the verdict rests on. `peer` means only another resident's judgement."""

    def build_updates(self, item: Task, actor: str) -> dict[str, Any]:
        review = Review(checker=actor, verdict=self.verdict, evidence=self.evidence)
        if self.verdict == "verified":
            return {"state": "verified", "review": review, "basis": self.basis}
        return {"state": "open", "holder": None, "review": review, "workers": [], "basis": None, "program": None}
