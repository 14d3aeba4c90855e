"""Models: artifacts whose files lie in the sandbox's weights store, with their evaluations and their imports."""

from collections import Counter

from village.commons import artifacts
from village.commons.item_store import ItemReader, ItemWriter
from village.commons.schemas.artifacts import Artifact, ArtifactAnswer, ArtifactRegistered, ModelImport
from village.commons.schemas.models import ArtifactEvaluated, KeptWeights, ModelImported, NewModel
from village.contracts.models import Parentage, digest_files
from village.core.errors import Refused


def register(writer: ItemWriter, model: NewModel) -> ArtifactAnswer:
    """Records a model. One that the nursery trained gets the verdict of its evaluation at once."""
    digest = digest_files(model.weights)
    if not model.training and (same := artifacts.find_same(writer, digest, model.check)):
        return ArtifactAnswer(artifact=same, existed=True)
    registered = ArtifactRegistered(
        artifact=writer.next_id(Artifact),
        form="model",
        path=model.path,
        digest=digest,
        size=sum(file.size for file in model.weights),
        check=model.check,
        purpose=model.purpose,
        parent=None if model.training else artifacts.find_parent(writer, model.parent, model.path),
        card=model.card,
        weights=model.weights,
    )
    artifacts.note_copy(writer.db, writer.actor, model.path, registered.artifact)
    artifact = writer.record(Artifact, registered)
    if model.training:
        is_better = model.training.evaluation.is_better
        evaluated = ArtifactEvaluated(
            artifact=artifact.id, verdict="verified" if is_better else "unverified", training=model.training
        )
        artifact = writer.record(Artifact, evaluated)
    return ArtifactAnswer(artifact=artifact)


def list_kept_weights(reader: ItemReader) -> KeptWeights:
    models = reader.select(Artifact, f"{artifacts.LIVE} AND body ->> 'form' = 'model'")
    files = {(model.author, file.digest, file.size) for model in models for file in model.weights}
    bytes_by_author = Counter[str]()
    for author, _, size in files:
        bytes_by_author[author] += size
    return KeptWeights(digests=sorted({digest for _, digest, _ in files}), bytes_by_author=bytes_by_author)


def record_import(writer: ItemWriter, typed: str, model_import: ModelImport) -> Artifact:
    artifact = writer.get(Artifact, typed)
    if artifact.form != "model":
        raise Refused(f"{artifact.id} is a {artifact.form}, and no model.")
    base = artifact.training.base if artifact.training else None
    parentage = Parentage(artifact=artifact.id, base=base, trainer=artifact.author)
    return writer.record(Artifact, ModelImported(artifact=artifact.id, parentage=parentage, **dict(model_import)))
