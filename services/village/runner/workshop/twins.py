"""Verifies a program by a twin, which the verifier writes without seeing the author's code."""

from collections.abc import Sequence
from dataclasses import dataclass

from village.commons.client import CommonsClient
from village.commons.schemas.artifacts import Artifact, Comparison, is_enough_to_verify
from village.commons.schemas.workshop import NewTwin, TwinRequest
from village.contracts.programs import find_language
from village.core.errors import Refused
from village.runner.actions.base import ActionContext
from village.runner.config import RunnerConfig
from village.runner.workshop.inputs import PLAIN_INPUTS, InputChooser, vary
from village.runner.workshop.trials import Runs, TrialRunner
from village.runner.workshop.writer import Assignment, FileWriter
from village.sandbox.schemas.trials import Code

_ENOUGH_INPUTS = 4
# A program that answers a question may give one answer for most inputs, and a verdict needs both.
_VARIATIONS = 6


@dataclass(frozen=True)
class TwinVerifier:
    """Chooses new inputs, has the twin written, and reports both programs' outputs to the commons, which judges."""

    config: RunnerConfig
    commons: CommonsClient
    trials: TrialRunner
    chooser: InputChooser
    writer: FileWriter

    async def verify(self, name: str, context: ActionContext) -> tuple[Artifact, str]:
        """Returns the program with its verdict, and what the verifier is told."""
        say = self.config.wording.say
        me = context.resident.id
        brief = await self.commons.begin_twin(TwinRequest(resident=me, artifact=name), context.step("brief"))
        program = brief.original
        assert program
        samples = [example.input for example in program.examples]
        if program.disputing_twins:
            chosen = [comparison.input for twin in program.disputing_twins for comparison in twin.comparisons]
        else:
            chosen = await self.chooser.choose(brief.purposes, samples, context)
        code = Code(language=find_language(program.path) or "python", source=brief.source, uses=program.uses)
        spare = [*vary(samples, _VARIATIONS), *PLAIN_INPUTS]
        authors_runs = await self.trials.run_on(code, [*samples, *chosen, *spare], context)
        new_inputs = _fill_up(
            [text for text in dict.fromkeys(chosen) if text not in samples], spare, samples, authors_runs
        )
        example = next((example for example in program.examples if example.output), program.examples[0])
        assignment = Assignment(
            kind="twin",
            language=code.language,
            purposes=brief.purposes,
            uses=brief.uses,
            samples=[example.input],
            further_inputs=[*samples, *new_inputs],
            example=example,
        )
        twin = await self.writer.write_program(assignment, context)
        if not twin.ran:
            raise Refused(say("twin_failed", artifact=program))
        comparisons = [
            Comparison(input=text, author=authors_runs[text].output, twin=run.output) for text, run in twin.runs.items()
        ]
        report = NewTwin(resident=me, artifact=program.id, source=twin.code.source, comparisons=comparisons)
        program = await self.commons.record_twin(report, context.origin)
        await self.trials.publish_if_verified(program, code)
        agreed = sum(comparison.twin is not None and comparison.input not in samples for comparison in comparisons)
        return program, say("twin_verdict", artifact=program, difference=program.difference, agreed=agreed)


def _fill_up(chosen: list[str], spare: Sequence[str], samples: Sequence[str], runs: Runs) -> list[str]:
    """Adds spare inputs until the author's program runs on enough, with outputs that are not all alike.

    A model's choice comes first, since code cannot know which inputs are fair for a purpose.
    """
    inputs = list(chosen)
    for text in spare:
        outputs = [runs[text].output for text in inputs if runs[text].output]
        has_enough = len(outputs) >= _ENOUGH_INPUTS
        if has_enough and is_enough_to_verify(outputs):
            break
        is_unused = text not in inputs and text not in samples
        if is_unused and runs[text].output and not (has_enough and runs[text].output in outputs):
            inputs.append(text)
    return inputs
