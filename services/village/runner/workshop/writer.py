"""Work calls, in each of which a resident's lane writes one whole file as plain text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from village.commons.schemas.artifacts import Artifact
from village.contracts.programs import Example, Language, digest_output
from village.runner.actions.base import ActionContext, Interrupted
from village.runner.config import RunnerConfig
from village.runner.digests.asides import AsideCaller
from village.runner.workshop.trials import Runs, TrialRunner
from village.runner.workshop.used_programs import describe_uses
from village.sandbox.schemas.trials import Code, TrialInput, TrialRun

MOST_TRIES = 3
_OPENING_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})([^`\n]*)\n", re.MULTILINE)
_LABELS = {"python": ("python", "python3", "py"), "bash": ("bash", "sh", "shell")}
_MOST_MENTIONED = 10


@dataclass(frozen=True)
class Assignment:
    """All that a work call is told of a program, and the inputs on which the program is then tried."""

    kind: Literal["build", "twin"]
    language: Language
    purposes: Sequence[str]
    """The ancestors' purposes, oldest first, and then its own."""
    uses: Sequence[Artifact]
    samples: Sequence[str]
    """The inputs on which it must run."""
    further_inputs: Sequence[str] = ()
    """Inputs that a model or code made up, and that may therefore be unfit."""
    example: Example | None = None
    earlier_source: str = ""
    helpers: Sequence[Artifact] = ()
    """Programs that it may call, whereas it is meant to call its `uses`."""
    is_scored: bool = False
    """Whether the example's output is only one of many that are valid."""

    @property
    def callable_programs(self) -> list[Artifact]:
        return [*self.uses, *self.helpers]


@dataclass(frozen=True)
class Attempt:
    """What one work call gave, and how it ran."""

    code: Code
    runs: Runs = field(default_factory=dict)
    failed_input: str | None = None
    is_cut_off: bool = False

    @property
    def ran(self) -> bool:
        return not self.is_cut_off and self.failed_input is None

    @property
    def failure(self) -> TrialRun | None:
        return None if self.failed_input is None else self.runs[self.failed_input]


def extract_file(reply: str, language: Language | None, *, is_whole: bool = True) -> str | None:
    """Returns the file in a reply: a fenced block, or else all of it. None means that it is empty or cut off.

    A program is the first block in its language, or else the first. A text may hold blocks, and ends at the last fence.
    """
    reply = reply.replace("\r\n", "\n")
    blocks: list[tuple[str, str | None]] = []
    position = 0
    while opening := _OPENING_FENCE.search(reply, position):
        closings = list(re.compile(rf"{opening[1]}+[ \t]*$", re.MULTILINE).finditer(reply, opening.end()))
        closings = [fence for fence in closings if fence.start() == 0 or reply[fence.start() - 1] in "\n "] or closings
        closing = (closings[0] if language else closings[-1]) if closings else None
        blocks.append((opening[2].strip().lower(), reply[opening.end() : closing.start()] if closing else None))
        position = closing.end() if closing else len(reply)
    in_language = [text for label, text in blocks if label in _LABELS.get(language or "", ())]
    text = next(iter([*in_language, *(text for _, text in blocks), reply if is_whole else None]))
    return text.strip("\n").rstrip() + "\n" if text and text.strip() else None


def fence(text: str) -> str:
    """Returns a text in a fenced block that nothing in it can end."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    marks = "`" * max(3, longest + 1)
    return f"{marks}\n{text.rstrip()}\n{marks}"


@dataclass(frozen=True)
class FileWriter:
    """Has a resident's lane write a file. Each call starts afresh, since a small model repairs its own code badly."""

    config: RunnerConfig
    asides: AsideCaller
    trials: TrialRunner

    async def write_program(self, assignment: Assignment, context: ActionContext) -> Attempt:
        """Returns the first attempt that does as it was told, or else the first that runs, or else the last."""
        attempts: list[Attempt] = []
        for number in range(MOST_TRIES):
            crashed = attempts[0] if number == 1 and attempts[0].failure else None
            attempt = await self._attempt(assignment, crashed, f"try-{number}", context)
            if attempt.ran and _does_as_told(attempt, assignment):
                return attempt
            attempts.append(attempt)
        return next((attempt for attempt in attempts if attempt.ran), attempts[-1])

    async def write_text(self, path: str, purposes: Sequence[str], earlier: str, context: ActionContext) -> str | None:
        """Returns a file that is no program, or None if the reply was cut off."""
        question = self.config.wording.say(
            "ask_for_text", path=path, purposes=purposes, earlier=earlier and fence(earlier)
        )
        return await self._ask("build", question, None, "try-0", context)

    async def _attempt(
        self, assignment: Assignment, crashed: Attempt | None, step: str, context: ActionContext
    ) -> Attempt:
        inputs = list(dict.fromkeys([*assignment.samples, *assignment.further_inputs]))
        uses = describe_uses(assignment.uses)
        callable_programs = describe_uses(assignment.callable_programs)
        question = self.config.wording.say(
            "ask_for_program",
            language=assignment.language,
            purposes=assignment.purposes,
            sample=inputs[0],
            example=assignment.example,
            uses=uses,
            helpers=describe_uses(assignment.helpers),
            is_scored=assignment.is_scored,
            definitions=[used.definition for used in callable_programs],
            earlier=assignment.earlier_source and fence(assignment.earlier_source),
            failed_input=crashed and crashed.failed_input,
            failure=crashed and crashed.failure,
        )
        source = await self._ask(assignment.kind, question, assignment.language, step, context)
        if source and assignment.language == "python":
            for used in callable_programs:
                source = used.define_in(source)
        names = [used.id for used in uses]
        if assignment.kind == "build":  # a twin that could name further programs might call the original
            names += list(dict.fromkeys(re.findall(r"\bA[0-9]{1,15}\b", source or "")))[:_MOST_MENTIONED]
        code = Code(language=assignment.language, source=source or "", uses=list(dict.fromkeys(names)))
        if source is None:
            return Attempt(code, is_cut_off=True)
        trial = await self.trials.run(code, [TrialInput(input=text) for text in inputs], context)
        runs = dict(zip(inputs, trial.runs, strict=True))
        required = assignment.samples if any(run.output for run in trial.runs) else inputs
        failed_input = next((text for text in required if not runs[text].output), None)
        return Attempt(code.model_copy(update={"uses": trial.uses}), runs, failed_input)

    async def _ask(
        self,
        kind: Literal["build", "twin"],
        question: str,
        language: Language | None,
        step: str,
        context: ActionContext,
    ) -> str | None:
        aside = await self.asides.ask_once(context.resident, context.step(step).key, kind, question, None)
        if aside.reply is None:
            raise Interrupted(self.config.wording.say("work_call_failed"))
        return extract_file(aside.reply, language, is_whole=not aside.call.error)


def _does_as_told(attempt: Attempt, assignment: Assignment) -> bool:
    """Returns whether a program that ran fits its example or, if it has none, calls what it was to use.

    Any twin that prints will do. One that was written afresh until it fitted would take over the example's mistakes.
    """
    if not any(run.output and run.output.text for run in attempt.runs.values()):
        return False  # a small model may define a function and never call it
    if assignment.kind == "twin":
        return True
    if (example := assignment.example) and not assignment.is_scored:
        return attempt.runs[example.input].digest == digest_output(example.output)
    return all(used.is_called_by(attempt.code.source) for used in describe_uses(assignment.uses))
