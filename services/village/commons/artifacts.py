"""The archive of artifacts: immutable copies under their hashes, with peers' verdicts and each copy's parent."""

import hashlib
import heapq
import json
import re

from village.commons.item_store import ItemReader, ItemWriter
from village.commons.schemas.artifacts import (
    Artifact,
    ArtifactAdopted,
    ArtifactAnswer,
    ArtifactChecked,
    ArtifactKind,
    ArtifactRegistered,
    ArtifactRetired,
    NewArtifact,
    NewVerification,
    Verdict,
)
from village.commons.schemas.showing import ListedFile
from village.contracts.bundles import Bundle, File
from village.contracts.ids import OPERATOR, resident_key
from village.contracts.models import WEIGHT_SUFFIXES
from village.core.errors import Damaged, Forbidden, RateLimited, Refused
from village.runtime.database import Connection, Row

DAILY_BYTES = 256 * 2**20
LIVE = "state != 'retired'"
_DAY_SECONDS = 86400
_QUOTED_OR_SPACES = re.compile(r"""(\\.|'[^']*'|"(?:\\.|[^"\\])*")| +""")


def _normalise_spaces(check: str) -> str:
    """Collapses unquoted spaces. A model that copies a check often adds one, which must not make a new artifact."""
    return _QUOTED_OR_SPACES.sub(lambda match: match[1] or " ", check.strip())


def register(writer: ItemWriter, request: NewArtifact, village: str | None = None) -> ArtifactAnswer:
    """Stores a bundle as an artifact, unless a live one has the same files and the same check.

    `village` is the peer that the bundle comes from. A peer's paths say nothing about lineage here.
    """
    bundle = request.bundle
    digest = hashlib.sha256(bundle.manifest()).hexdigest()
    form = _classify(request)
    if same := find_same(writer, digest, request.check):
        return ArtifactAnswer(artifact=same, existed=True)
    event = ArtifactRegistered(
        artifact=writer.next_id(Artifact),
        form=form,
        path=bundle.path,
        digest=digest,
        size=bundle.size,
        check=request.check,
        purpose=request.purpose,
        parent=None if village else find_parent(writer, request.parent, bundle.path),
        card=request.card,
        village=village,
    )
    store_bundle(writer, bundle, event.artifact)
    return ArtifactAnswer(artifact=writer.record(Artifact, event))


def find_same(reader: ItemReader, digest: str, check: str) -> Artifact | None:
    """Finds the live artifact that has these files and this check."""
    with_same_files = reader.select(Artifact, f"{LIVE} AND json_extract(body, '$.digest') = ?", digest)
    return next((same for same in with_same_files if _normalise_spaces(same.check) == _normalise_spaces(check)), None)


def find_parent(writer: ItemWriter, named: str | None, path: str) -> str | None:
    """Returns the id of the parent that was named, or else of what the resident last had at this path."""
    return writer.get(Artifact, named).id if named else _find_earlier_copy(writer, path)


def store_bundle(writer: ItemWriter, bundle: Bundle, artifact: str) -> str:
    """Stores the files of an artifact that is about to be registered, and returns its digest."""
    _check_allowance(writer, bundle.size)
    manifest = bundle.manifest()
    digest = hashlib.sha256(manifest).hexdigest()
    blobs = [(digest, manifest), *((file.digest, file.content) for file in bundle.files)]
    writer.db.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", blobs)
    note_copy(writer.db, writer.actor, bundle.path, artifact)
    return digest


def record_verification(writer: ItemWriter, typed: str, verification: NewVerification) -> Artifact:
    """Records a verdict. A check that passes on a decoy, or fails on the control, proves nothing and is `vacuous`."""
    artifact = writer.get(Artifact, typed)
    artifact.check_verifier(writer.actor)
    if artifact.form == "program":
        raise Refused(f"{artifact.id} is a program, which has no check.")
    decoy_runs = [run for run in (verification.emptied, *verification.decoys.values()) if run]
    control = verification.control
    verdict: Verdict = "verified"
    if not verification.whole.passed:
        verdict = "refuted"
    elif any(run.passed for run in decoy_runs) or (control and not control.passed):
        verdict = "vacuous"
    elif not (verification.emptied and verification.decoys):
        raise Refused("A check that passes must also be run on the decoys.")
    checked = ArtifactChecked(
        artifact=artifact.id,
        verdict=verdict,
        basis="check",
        whole=verification.whole,
        emptied=verification.emptied,
        decoys=verification.decoys,
        control=control,
    )
    return writer.record(Artifact, checked)


def record_adoption(writer: ItemWriter, typed: str, path: str) -> Artifact:
    artifact = writer.get(Artifact, typed)  # the copy has been made, even if it was retired a moment ago
    note_copy(writer.db, writer.actor, path, artifact.id)
    return writer.record(Artifact, ArtifactAdopted(artifact=artifact.id, path=path))


def retire(writer: ItemWriter, typed: str, reason: str) -> Artifact:
    artifact = writer.get(Artifact, typed)
    artifact.check_usable()
    if writer.actor not in (artifact.author, OPERATOR):
        raise Forbidden(f"Only {artifact.author} can retire {artifact.id}. Write to them, or register a better one.")
    return writer.record(Artifact, ArtifactRetired(artifact=artifact.id, reason=reason))


_SEARCHED = f"""SELECT number, state, printf('%s %s %s %s %s',
    body ->> 'id', body ->> 'form', body ->> 'path', body ->> 'purpose', body ->> 'check') AS text
    FROM items WHERE kind = 'artifact' AND {LIVE}"""


def search(reader: ItemReader, query: str, limit: int) -> list[Artifact]:
    """Finds the live artifacts that have some of the words, best first. With no query, it lists the newest."""
    if not query:
        return reader.select(Artifact, LIVE, limit=limit)[::-1]
    return rank(reader, query, "true", limit, least_words=1)


def rank(reader: ItemReader, query: str, where: str, limit: int, least_words: int = 0) -> list[Artifact]:
    """Lists live artifacts that meet an SQL condition: by how many of the words they have, verified, then newest."""
    query_words = {word.removesuffix("s") or word for word in re.findall(r"[^\W_]+", query.casefold())}

    def rate(row: Row) -> tuple[int, bool, int]:
        text = row["text"].casefold()
        return sum(word in text for word in query_words), row["state"] == "verified", row["number"]

    # The rows pass by one at a time, and only the best are loaded as artifacts.
    best = heapq.nlargest(limit, map(rate, reader.db.execute(f"{_SEARCHED} AND {where}")))
    return [reader.get(Artifact, f"{Artifact.prefix}{number}") for matches, _, number in best if matches >= least_words]


def load_bundle(reader: ItemReader, artifact: Artifact) -> Bundle:
    """Reads an artifact's files from the archive, and checks each against its hash."""
    if artifact.weights:
        raise Refused(f"{artifact.id} is a model, whose files lie in the weights store.")
    entries = json.loads(_read_blob(reader.db, artifact, artifact.digest))
    files = [
        File(path=path, executable=mode, content=_read_blob(reader.db, artifact, digest))
        for path, mode, digest in entries
        if digest
    ]
    return Bundle(path=artifact.path, files=files, empty_folders=[path for path, _, digest in entries if not digest])


def list_files(reader: ItemReader, artifact: Artifact, places: range, room: int) -> list[ListedFile]:
    """Lists an artifact's files, and reads those at these places for as long as they fit into `room` bytes."""
    if artifact.weights:
        return [ListedFile(path=file.path, size=file.size, digest=file.digest) for file in artifact.weights]
    files: list[ListedFile] = []
    for path, _, digest in json.loads(_read_blob(reader.db, artifact, artifact.digest)):
        if not digest:
            continue
        size = reader.db.execute("SELECT total(length(content)) FROM blobs WHERE digest = ?", [digest]).fetchone()[0]
        file = ListedFile(path=path, size=size, digest=digest)
        if len(files) in places and file.size <= room:
            file.content = _read_blob(reader.db, artifact, digest)
            room -= file.size
        files.append(file)
    return files


def _read_blob(db: Connection, artifact: Artifact, digest: str) -> bytes:
    row = db.execute("SELECT content FROM blobs WHERE digest = ?", [digest]).fetchone()
    if row is None or hashlib.sha256(row[0]).hexdigest() != digest:
        raise Damaged(f"The stored files of artifact {artifact.id} do not match their hash.")
    return bytes(row[0])


def _classify(request: NewArtifact) -> ArtifactKind:
    paths = [file.path for file in request.bundle.files]
    if request.card:
        return "model"
    if any(path.lower().endswith(WEIGHT_SUFFIXES) for path in paths):
        raise Refused("That holds a model's weights, which need a card. Use register_model.")
    if paths == [request.bundle.name]:
        return "file"
    return "skill" if f"{request.bundle.name}/SKILL.md" in paths else "folder"


def _check_allowance(writer: ItemWriter, size: int) -> None:
    """Limits how much a resident registers in a day, since nothing is ever deleted from the archive."""
    mine = "body ->> 'author' = ? AND body ->> 'at' > ? AND body ->> 'at' <= ?"
    today = writer.select(Artifact, mine, resident_key(writer.actor), writer.time_after(-_DAY_SECONDS), writer.now)
    if size + sum(artifact.size for artifact in today if not artifact.weights) > DAILY_BYTES:
        raise RateLimited(f"You may register {DAILY_BYTES >> 20} MiB a day. Wait, or register less.", _DAY_SECONDS)


def note_copy(db: Connection, resident: str, path: str, artifact: str) -> None:
    """Notes which artifact a resident has at a path, so that what it registers from there gets a parent."""
    db.execute(
        "INSERT OR REPLACE INTO copies (resident, path, artifact) VALUES (?, ?, ?)",
        [resident_key(resident), path, artifact],
    )


def _find_earlier_copy(writer: ItemWriter, path: str) -> str | None:
    """Finds the artifact that the resident last had at this path, or else inside it, around it, or by that name."""
    copies = writer.db.execute(
        "SELECT path, artifact FROM copies WHERE resident = ? ORDER BY id DESC", [resident_key(writer.actor)]
    )
    name = path.rpartition("/")[2]

    def rate_closeness(earlier: str) -> int:
        if earlier == path:
            return 3
        if earlier.startswith(f"{path}/") or path.startswith(f"{earlier}/"):
            return 2
        return int(earlier.rpartition("/")[2] == name)

    best = max(copies, key=lambda row: rate_closeness(row[0]), default=None)
    return str(best[1]) if best and rate_closeness(best[0]) else None
