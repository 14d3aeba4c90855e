"""Verdicts by twin: a peer's own program for the same purpose must agree with the author's."""

from village.commons import commissions
from village.commons.item_store import ItemWriter
from village.commons.programs import describe_original
from village.commons.schemas.artifacts import Artifact, ArtifactCompared, Comparison, Verdict, is_enough_to_verify
from village.commons.schemas.workshop import Brief, NewTwin, TwinRequest
from village.core.errors import Conflict, Refused


def begin_twin(writer: ItemWriter, request: TwinRequest) -> Brief:
    return describe_original(writer, _get_program_to_verify(writer, request.artifact))


def record_twin(writer: ItemWriter, twin: NewTwin) -> Artifact:
    """Records a twin with its verdict, and passes that on to the program's task."""
    program = _get_program_to_verify(writer, twin.artifact)
    verdict = _judge(program, twin.comparisons)
    compared = ArtifactCompared(artifact=program.id, verdict=verdict, source=twin.source, comparisons=twin.comparisons)
    program = writer.record(Artifact, compared)
    commissions.follow_program(writer, program)
    return program


def _get_program_to_verify(writer: ItemWriter, typed: str) -> Artifact:
    program = writer.get(Artifact, typed)
    if program.form != "program":
        raise Refused(f"{program.id} is no program, so its check verifies it.")
    program.check_verifier(writer.actor)
    if objection := program.find_objection_to_twin(writer.actor):
        raise Conflict(objection)
    return program


def _judge(program: Artifact, comparisons: list[Comparison]) -> Verdict:
    """Returns what a twin shows. Where it failed, it has no opinion, unless the dispute is about that very input."""
    by_input = {comparison.input: comparison for comparison in comparisons}
    disputes = [twin.differences for twin in program.disputing_twins]
    disputed_inputs = {difference.input for differences in disputes for difference in differences}
    if not disputed_inputs <= by_input.keys():
        raise Conflict(f"A peer has disputed {program.id} while you wrote your twin. Verify it again.")
    for differences in disputes:
        if all(by_input[difference.input].twin == difference.twin for difference in differences):
            return "refuted"
    counted = [comparison for comparison in comparisons if comparison.twin or comparison.input in disputed_inputs]
    if any(comparison.twin != comparison.author for comparison in counted):
        return "disputed"
    seen_by_author = {example.input for example in program.examples}
    if not is_enough_to_verify(by_input[text].twin for text in by_input.keys() - seen_by_author):
        raise Conflict(f"The new inputs were too few or all gave one output, so there is no verdict on {program.id}.")
    return "verified"
