"""One build: from a resident's idea to a file in its home and, if that is a new program, an artifact."""

from contextlib import suppress
from dataclasses import dataclass, replace

from village.commons.client import CommonsClient
from village.commons.schemas.workshop import MOST_INPUTS, Brief, Build, BuildRequest, NewProgram, SimilarRequest
from village.contracts.programs import Example, Language, digest_output, find_language
from village.core.errors import Refused
from village.runner.actions.base import ActionContext, Interrupted, NoChange
from village.runner.config import RunnerConfig
from village.runner.prompt.items import mark_seen
from village.runner.workshop.ideas import IdeaChooser
from village.runner.workshop.inputs import PLAIN_INPUTS, InputChooser
from village.runner.workshop.novelty import NoveltyChecker, digest_shape
from village.runner.workshop.purposes import is_same_purpose
from village.runner.workshop.reliance import find_reliance
from village.runner.workshop.tasks import TaskSupport
from village.runner.workshop.trials import TrialRunner
from village.runner.workshop.writer import MOST_TRIES, Assignment, Attempt, FileWriter
from village.sandbox.client import SandboxClient
from village.sandbox.schemas import HomeText

_EXAMPLES_FROM_CHOSEN_INPUTS = 3


@dataclass(frozen=True)
class NoResult:
    """What an author is told if its program did not run, or is no new result."""

    text: str
    is_copy: bool = False

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Builder:
    """Carries out `build`. Every step is stored under a key, so after a crash no call is made or counted twice."""

    config: RunnerConfig
    commons: CommonsClient
    sandbox: SandboxClient
    trials: TrialRunner
    chooser: InputChooser
    writer: FileWriter
    novelty: NoveltyChecker
    ideas: IdeaChooser
    tasks: TaskSupport

    async def build(self, build: Build, context: ActionContext) -> str | NoChange:
        first = await self._make_file(build, context)
        if not isinstance(first, NoResult):
            return first
        if self.config.policy.second_idea and not build.task:
            with suppress(Refused, Interrupted):  # the first result stands, whatever comes of the second
                if idea := await self.ideas.choose(build.purpose, context):
                    second = await self._make_file(idea, replace(context, origin=context.step("second")))
                    return self.config.wording.say("second_idea", first=first, idea=idea, second=second)
        return NoChange(first.text) if first.is_copy else first.text

    async def _make_file(self, build: Build, context: ActionContext) -> str | NoResult:
        say = self.config.wording.say
        sandbox = self.sandbox.acting_as(context.resident.token)
        file = await sandbox.read_text(build.path)
        language = find_language(file.path)
        if not (build.purpose.strip() or build.task):
            raise Refused(say("no_purpose"))
        if build.task and not language:
            raise Refused(say("task_needs_a_program"))
        lease_seconds = self.config.policy.task_lease_seconds
        request = BuildRequest(resident=context.resident.id, build=build, lease_seconds=lease_seconds)
        brief = await self.commons.begin_build(request, context.step("brief"))
        # A file of the resident's own is rewritten. One that is in the archive may have had quite another purpose.
        earlier = brief.source or ("" if file.path in context.seen.archived or brief.task else file.text)
        purposes = list(dict.fromkeys([*brief.purposes, _state_purpose(build, brief)]))
        if not language:
            text = await self.writer.write_text(file.path, purposes, earlier, context)
            if text is not None:
                await sandbox.write_text(HomeText(path=file.path, text=text))
            return say("text_written", path=file.path, text=text)
        assignment = await self._assign(build, brief, language, purposes, earlier, context)
        attempt = await self.writer.write_program(assignment, context)
        if not attempt.ran:
            failure = {"failed_input": attempt.failed_input, "failure": attempt.failure}
            return NoResult(say("build_failed", tries=MOST_TRIES, **failure))
        await sandbox.write_text(HomeText(path=file.path, text=attempt.code.source))
        context.seen.archived[file.path] = None
        return await self._register(file.path, brief, assignment, attempt, context)

    async def _assign(
        self, build: Build, brief: Brief, language: Language, purposes: list[str], earlier: str, context: ActionContext
    ) -> Assignment:
        example = brief.task.example if brief.task else None
        placeholders = (self.config.wording.example(Build.label(), 0) or {}).get("samples", ())
        given = [text for text in build.inputs if text not in placeholders]  # a small model may copy those
        if not (given or example) and brief.original:
            given = [example.input for example in brief.original.examples[:MOST_INPUTS]]
        # Only the operator's case is sure to be a fit input for the operator's task.
        samples = [example.input] if example else given
        further = list(given) if samples else [*await self.chooser.choose(purposes, [], context), *PLAIN_INPUTS]
        if brief.original and (difference := brief.original.difference):
            further.append(difference.input)  # or a mended program might pass for a copy of its parent
        wants_help = language == "python" and not brief.uses
        return Assignment(
            "build",
            language,
            purposes,
            brief.uses,
            samples,
            further,
            example,
            earlier_source=earlier,
            helpers=await self.tasks.find_helpers(brief.task, context) if brief.task and wants_help else [],
            is_scored=bool(brief.task and brief.task.scoring),
        )

    async def _register(
        self, path: str, brief: Brief, assignment: Assignment, attempt: Attempt, context: ActionContext
    ) -> str | NoResult:
        """Registers a program that ran, unless it is trivial or a copy. Returns what its author is told."""
        say = self.config.wording.say
        me = context.resident.id
        code = attempt.code
        examples = _list_examples(assignment, attempt)
        samples = {example.input: attempt.runs[example.input] for example in examples}
        behaviour = await self.novelty.observe(code, samples, context)
        if behaviour.flaw and not assignment.example:  # only its cases can say whether it does such a task
            return NoResult(say("no_result", path=path, flaw=behaviour.flaw, examples=examples))
        parent = brief.original.id if brief.original else None
        purpose = assignment.purposes[-1]
        relies_on = []
        if behaviour.flaw != "random":  # or its output would change with any stand-in
            relies_on = await find_reliance(self.trials, code, behaviour.runs, assignment.callable_programs, context)
        results = await self.tasks.run_cases(code, brief.task, context)
        request = SimilarRequest(resident=me, purpose=purpose, parent=parent)
        async with self.novelty.compare(code, behaviour, request, context) as relatives:
            if relatives.original and not brief.task:
                return NoResult(say("program_existed", artifact=relatives.original), is_copy=True)
            with_this_purpose = (other.id for other in relatives.known if is_same_purpose(other.purpose, purpose))
            same_purpose = None if parent or brief.task else next(with_this_purpose, None)
            program = NewProgram(
                resident=me,
                path=path,
                source=code.source,
                purpose=purpose,
                examples=examples,
                parent=parent,
                uses=code.uses,
                relies_on=relies_on,
                shape=digest_shape(code),
                same_as=relatives.original.id if relatives.original else same_purpose,
                task=brief.task.id if brief.task else None,
                results=results,
            )
            artifact = await self.commons.register_program(program, context.origin)
        await self.trials.publish_if_verified(artifact, code)
        mark_seen(artifact, me, context.seen)
        if brief.task and brief.task.scoring:
            return say("scored", artifact=artifact, best=brief.task.best)
        shown = assignment.example
        missed = shown if shown and samples[shown.input].digest != digest_output(shown.output) else None
        text = say("built", artifact=artifact, missed=missed)
        return NoResult(say("purpose_existed", built=text, other=same_purpose)) if same_purpose else text


def _state_purpose(build: Build, brief: Brief) -> str:
    """A program for a task is judged by the task's words, whatever its author says of it."""
    return f"{brief.task.title}: {brief.task.criterion}" if brief.task else build.purpose.strip()


def _list_examples(assignment: Assignment, attempt: Attempt) -> list[Example]:
    """Returns the real outputs for the samples, and for the first few further inputs on which the program ran."""
    examples = [Example(input=text, output=run.output.text) for text, run in attempt.runs.items() if run.output]
    return examples[: len(set(assignment.samples)) + _EXAMPLES_FROM_CHOSEN_INPUTS]
