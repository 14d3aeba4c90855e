"""Messages and offers between villages. An offer's content enters the archive only after it has been accepted."""

import hashlib
import shlex

from pydantic import ValidationError

from village.commons import artifacts, peers
from village.commons.item_store import ItemReader, ItemWriter
from village.commons.schemas.artifacts import Artifact, ArtifactManifest, ArtifactRetired, NewArtifact
from village.commons.schemas.federation import (
    Arrival,
    FetchedFiles,
    LetterFromPeer,
    OfferArtifact,
    OfferDecision,
    OfferSettled,
    Parcel,
    ParcelEnded,
    ParcelPosted,
    ParcelReceipt,
    Peer,
    PeerMessage,
    PeerWork,
    SendMessage,
)
from village.commons.schemas.notices import Letter
from village.contracts.bundles import Bundle
from village.contracts.programs import find_language
from village.core.errors import Conflict, NotFound, RateLimited, Refused
from village.text.plain import shorten

MOST_WAITING = 200
LETTERS_PER_HOUR = 120
_FROM = "json_extract(body, '$.village') = ?"


def post(writer: ItemWriter, operation: SendMessage | OfferArtifact, salt: str) -> Parcel:
    """Queues a message or an offer for a peer."""
    peer = peers.find(writer, operation.village)
    if not peer.key:
        raise Refused(f"This village only follows the feed of {peer.name}, and cannot write to it.")
    if len(writer.select(Parcel, peers.WAITING_FOR, peer.name)) >= MOST_WAITING:
        raise Refused(f"{peer.name} has not yet taken {MOST_WAITING} earlier messages. Try again later.")
    message = ""
    artifact = None
    if isinstance(operation, SendMessage):
        message = operation.message
    else:
        offered = writer.get(Artifact, operation.artifact)
        offered.check_usable()
        _describe_for_peer(offered)  # raises if a peer could not check it
        artifact = offered.id
    posted = ParcelPosted(
        parcel=writer.next_id(Parcel), village=peer.name, message=message, artifact=artifact, salt=salt
    )
    return writer.record(Parcel, posted, "private")


def _describe_for_peer(artifact: Artifact) -> ArtifactManifest:
    """Returns what a peer is told of an artifact. There a program is a file, whose check is its shortest example."""
    if artifact.weights:
        raise Refused(f"{artifact.id} is a model that is too large to travel. Offer something else.")
    if artifact.form != "program":
        return ArtifactManifest(**dict(artifact))
    if artifact.uses:
        raise Refused(f"{artifact.id} calls other programs, which that village lacks. Offer one that stands alone.")
    example = min(artifact.examples, key=lambda example: (not example.output, len(example.input + example.output)))
    interpreter = "python3" if find_language(artifact.path) == "python" else "bash"
    run = f"printf %s {shlex.quote(example.input)} | {interpreter} {shlex.quote(f'./{artifact.path}')}"
    check = f"""test "$({run} | sed 's/[[:space:]]*$//')" = {shlex.quote(example.output)}"""
    try:
        return ArtifactManifest(**dict(artifact) | {"check": check, "purpose": shorten(artifact.purpose, 200)})
    except ValidationError:
        raise Refused(f"The examples of {artifact.id} are too long to be its check. Register its file.") from None


def list_work(reader: ItemReader) -> list[PeerWork]:
    """Lists, for each pinned peer, the next parcel to send and the accepted artifacts to fetch."""
    work_list = []
    for peer in reader.select_in_state(Peer, "pinned"):
        accepted = reader.select(Letter, f"state = 'accepted' AND {_FROM}", peer.name)
        work = PeerWork(
            peer=peer, accepted={letter.id: letter.manifest.digest for letter in accepted if letter.manifest}
        )
        if parcel := _find_next_parcel(reader, peer):
            manifest = _describe_for_peer(reader.get(Artifact, parcel.artifact)) if parcel.artifact else None
            message_id = f"{parcel.id} {parcel.at}"  # a restored village uses its ids again
            work.parcel = parcel.id
            work.message = PeerMessage(id=message_id, sender=parcel.author, text=parcel.message, manifest=manifest)
        work_list.append(work)
    return work_list


def _find_next_parcel(reader: ItemReader, peer: Peer) -> Parcel | None:
    """Finds the oldest parcel that waits for a peer. The offer of a hidden artifact goes on waiting."""
    for parcel in reader.select(Parcel, peers.WAITING_FOR, peer.name):
        if not parcel.artifact or reader.select_by_id(Artifact, [parcel.artifact]):
            return parcel
    return None


def end(writer: ItemWriter, receipt: ParcelReceipt) -> Parcel:
    """Records that a peer has taken or refused a parcel, unless that parcel has already ended."""
    parcel = writer.get(Parcel, receipt.parcel)
    if parcel.state != "waiting":
        return parcel
    return writer.record(Parcel, ParcelEnded(parcel=parcel.id, state="delivered" if receipt.taken else "refused"))


def read_offered_files(reader: ItemReader, peer: str, digest: str) -> Bundle:
    """Returns an artifact's files, but only if it was offered to this peer and is not retired."""
    offers = f"state IN ('waiting', 'delivered') AND {_FROM} AND json_extract(body, '$.artifact') IS NOT NULL"
    ids = [str(parcel.artifact) for parcel in reader.select(Parcel, offers, peers.find(reader, peer).name)]
    for artifact in reader.select_by_id(Artifact, ids):
        if artifact.digest == digest and artifact.state != "retired":
            return artifacts.load_bundle(reader, artifact)
    raise NotFound("That was not offered, or has been retired.")


def receive(writer: ItemWriter, arrival: Arrival, salt: str) -> Letter:
    """Records a peer's message as a letter. One that offers an artifact is quarantined."""
    peer = peers.find(writer, arrival.peer)
    message = arrival.message
    if not (message.text.strip() or message.manifest):
        raise Refused("That message is empty.")
    recent = writer.select(Letter, _FROM, peer.name, limit=LETTERS_PER_HOUR)
    if len(recent) == LETTERS_PER_HOUR and all(writer.time_after(-3600) < letter.at <= writer.now for letter in recent):
        raise RateLimited(f"{peer.name} has sent {LETTERS_PER_HOUR} messages within the hour. The rest must wait.", 60)
    arrived = LetterFromPeer(
        letter=writer.next_id(Letter),
        state="quarantined" if message.manifest else "received",
        village=peer.name,
        way=arrival.way,
        name=message.sender,
        message=message.text,
        manifest=message.manifest,
        salt=salt,
    )
    return writer.record(Letter, arrived, "private")


def decide(writer: ItemWriter, decision: OfferDecision) -> Letter:
    """Accepts or declines an offer. Declining one that was already fetched retires its artifact."""
    letter = writer.get(Letter, decision.letter)
    reversible = ("declined",) if decision.accepted else ("accepted", "fetched")
    if letter.state not in ("quarantined", "failed", *reversible):
        problem = f"is already {letter.state}" if letter.manifest else "offers no artifact"
        raise Conflict(f"{letter.id} {problem}.")
    if decision.accepted:
        peers.find(writer, letter.village or "")  # raises if the peer has been removed
    elif letter.artifact:
        artifact = writer.get(Artifact, letter.artifact)
        if artifact.village and artifact.state != "retired":
            writer.record(
                Artifact, ArtifactRetired(artifact=artifact.id, reason=f"{letter.id} was declined after all.")
            )
    return writer.record(Letter, OfferSettled(letter=letter.id, state="accepted" if decision.accepted else "declined"))


def register_fetched(writer: ItemWriter, fetched: FetchedFiles) -> Letter:
    """Registers the files of an accepted offer if they match its manifest, and otherwise marks it as failed."""
    letter = writer.get(Letter, fetched.letter)
    bundle = fetched.bundle
    offered = letter.manifest
    if letter.state != "accepted" or not offered:
        return letter
    failed = OfferSettled(letter=letter.id, state="failed")
    if (
        not bundle
        or (bundle.path, bundle.size) != (offered.path, offered.size)
        or hashlib.sha256(bundle.manifest()).hexdigest() != offered.digest
    ):
        return writer.record(Letter, failed)
    request = NewArtifact(bundle=bundle, check=offered.check, purpose=offered.purpose, card=offered.card)
    try:
        artifact = artifacts.register(writer, request, village=letter.village).artifact
    except Refused:
        return writer.record(Letter, failed)
    return writer.record(Letter, OfferSettled(letter=letter.id, state="fetched", artifact=artifact.id))
