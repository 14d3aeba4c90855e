"""Collects a training's data from the archive. Everything there is public, so no private text gets in."""

from village.commons.client import CommonsClient
from village.commons.schemas.artifacts import Artifact
from village.contracts.example_lines import parse_examples
from village.contracts.programs import Example
from village.core.errors import Refused, TooLarge
from village.sandbox.schemas.training import (
    MAX_DATA_BYTES,
    MAX_EXAMPLE_CHARS,
    MOST_SOURCES,
    ProgramSource,
    TrainingData,
)

_MOST_KNOWN_INPUTS = 100


def can_train_on(artifact: Artifact) -> bool:
    """Returns whether an artifact is a verified program, or is named like a file of examples."""
    if artifact.form == "program":
        return artifact.state == "verified"
    return artifact.form == "file" and artifact.state != "retired" and artifact.path.lower().endswith(".jsonl")


async def collect_data(commons: CommonsClient, typed_ids: list[str]) -> TrainingData:
    """Returns the examples of the artifacts that are files, and what is known of those that are programs."""
    if len(typed_ids) > MOST_SOURCES:
        raise Refused(f"A training takes up to {MOST_SOURCES} artifacts. Name fewer.")
    artifacts = {artifact.id: artifact for artifact in [await commons.artifact(typed) for typed in typed_ids]}
    if sum(artifact.size for artifact in artifacts.values() if artifact.form == "file") > MAX_DATA_BYTES:
        raise TooLarge(f"A training takes up to {MAX_DATA_BYTES >> 20} MiB of examples. Give it fewer.")
    data = TrainingData(sources=list(artifacts))
    for artifact in artifacts.values():
        artifact.check_usable()
        if artifact.form == "file":
            data.examples += await _read_examples(commons, artifact)
        elif can_train_on(artifact):
            data.programs.append(_describe_program(artifact))
        else:
            raise Refused(f"{artifact.id} is neither a verified program nor a file of examples. Choose another.")
    return data


async def _read_examples(commons: CommonsClient, artifact: Artifact) -> list[Example]:
    (file,) = (await commons.files(artifact)).files
    try:
        return parse_examples(file.content.decode("utf-8-sig"), MAX_EXAMPLE_CHARS)
    except UnicodeDecodeError:
        raise Refused(f"{artifact.id} is not UTF-8 text. Choose a file of JSON Lines.") from None
    except ValueError as problem:
        raise Refused(f"{artifact.id} cannot be trained on. {problem}") from None


def _describe_program(program: Artifact) -> ProgramSource:
    inputs = [example.input for example in program.examples]
    inputs += [pair.input for twin in program.twins for pair in twin.comparisons if pair.author]
    return ProgramSource(
        id=program.id, purpose=program.purpose, inputs=list(dict.fromkeys(inputs))[:_MOST_KNOWN_INPUTS]
    )
