"""The request and the result of `classify`, and the judges' events."""

from typing import ClassVar, Literal

from village.contracts.actions import Words, words
from village.judges.schemas import MAX_TEXT_CHARS
from village.tools.schemas.base import DeferredModel, ToolAction, ToolsEvent


class Classify(ToolAction):
    """Have a small model that has passed a test put a label on a text."""

    action: Literal["classify"] = "classify"
    kind: Words = words(40, "a kind of question")
    text: Words = words(MAX_TEXT_CHARS, "the text")


class Label(DeferredModel):
    """The label that a judge put on a text."""

    kind: str
    label: str
    model: str
    answered_at: str


class JudgeEvaluated(ToolsEvent):
    """The judge's model was tested on a kind of question."""

    kind: ClassVar[str] = "intervention.judge_evaluated"

    evaluation: int
    """The number of this test."""
    name: str
    """The name of the kind of question."""
    model: str
    """The model's name."""
    passed: bool
    """Whether the model passed."""


class JudgeChanged(ToolsEvent):
    """The operator added, replaced or removed a kind of question."""

    kind: ClassVar[str] = "intervention.judge_changed"

    name: str
    """The name of the kind of question."""
    removed: bool
    """Whether the kind was removed."""
