"""Programs: what a build starts from, and how one that ran enters the archive."""

from village.commons import artifacts, commissions
from village.commons.item_store import ItemReader, ItemWriter
from village.commons.schemas.artifacts import Artifact, ArtifactRegistered
from village.commons.schemas.workshop import (
    Brief,
    BuildRequest,
    KnownProgram,
    KnownPrograms,
    NewProgram,
    SimilarRequest,
)
from village.contracts.bundles import Bundle
from village.core.errors import Conflict, Refused

MOST_COMPARED = 50
PROGRAM = "body ->> 'form' = 'program'"
_REPORTED_FIELDS = {"path", "purpose", "parent", "examples", "uses", "relies_on", "shape", "task"}
_MOST_ANCESTORS = 4
_MAX_PARENT_BYTES = 6000


def begin_build(writer: ItemWriter, request: BuildRequest) -> Brief:
    """Checks the ids that a build names, claims its task, and returns what it starts from."""
    build = request.build
    brief = Brief()
    if build.parent.strip():
        parent = writer.get(Artifact, build.parent)
        if parent.form not in ("program", "file") or parent.size > _MAX_PARENT_BYTES:
            raise Refused(f"A parent is one file of up to {_MAX_PARENT_BYTES} bytes. Adopt {parent.id} to change it.")
        brief = describe_original(writer, parent)
    for typed in build.programs_to_use:
        used = writer.get(Artifact, typed)
        if used.id in (inherited.id for inherited in brief.uses):
            continue
        if (used.form, used.state) != ("program", "verified"):
            raise Conflict(f"A build can use only verified programs, and {used.id} is not one. Leave it out.")
        brief.uses.append(used)
    if build.task:
        brief.task = commissions.claim_for_build(writer, build.task, request.lease_seconds)
    return brief


def describe_original(reader: ItemReader, original: Artifact) -> Brief:
    """Returns an artifact's text, the programs that it uses, and its line's purposes from the oldest on."""
    line = [original]
    while line[0].parent and len(line) <= _MOST_ANCESTORS:
        line.insert(0, reader.get(Artifact, line[0].parent))
    return Brief(
        original=original,
        source=artifacts.load_bundle(reader, original).files[0].content.decode(errors="replace"),
        purposes=list(dict.fromkeys(artifact.purpose for artifact in line if artifact.purpose.strip())),
        uses=reader.select_by_id(Artifact, original.uses),
    )


def list_similar(reader: ItemReader, request: SimilarRequest) -> KnownPrograms:
    """Lists the parent and then the live programs whose purposes are nearest, filled up with the newest."""
    parents = reader.select_by_id(Artifact, [request.parent or ""])
    nearest = artifacts.rank(reader, request.purpose, PROGRAM, MOST_COMPARED)
    known = {
        program.id: KnownProgram(id=program.id, purpose=program.purpose, example=program.examples[0])
        for program in [*parents, *nearest]
        if program.examples
    }
    return KnownPrograms(items=list(known.values()))


def register(writer: ItemWriter, program: NewProgram) -> Artifact:
    """Stores a program as an artifact, and has it judged if it was built for a task."""
    bundle = Bundle.from_text(program.path, program.source)
    name = writer.next_id(Artifact)
    registered = ArtifactRegistered(
        artifact=name,
        form="program",
        digest=artifacts.store_bundle(writer, bundle, name),
        size=bundle.size,
        check="",
        card=None,
        family=_find_family(writer, program) or name,
        **program.model_dump(include=_REPORTED_FIELDS),
    )
    artifact = writer.record(Artifact, registered)
    return commissions.judge(writer, artifact, program.results) if program.task else artifact


def _find_family(reader: ItemReader, program: NewProgram) -> str | None:
    """Finds the family of the parent, of the program in `same_as`, or of one that differs only in constants."""
    relatives = reader.select_by_id(Artifact, filter(None, [program.parent, program.same_as]))
    relatives += reader.select(Artifact, "json_extract(body, '$.shape') = ?", program.shape, limit=1)
    return next((relative.family for relative in relatives if relative.family), None)
