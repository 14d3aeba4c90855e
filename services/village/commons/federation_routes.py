"""The routes by which the operator and residents reach other villages, and those that the gateway's token opens."""

from typing import Annotated

from fastapi import Body, Query

from village.commons import parcels, peers
from village.commons.item_routes import TheCommons, TheOperator
from village.commons.item_store import ItemWriter
from village.commons.schemas.federation import (
    Arrival,
    FetchedFiles,
    NewPeer,
    OfferArtifact,
    OfferDecision,
    Parcel,
    ParcelReceipt,
    Peer,
    PeerProof,
    PeerWorkList,
    Proof,
    SendMessage,
)
from village.commons.schemas.notices import Letter
from village.contracts.bundles import MAX_BUNDLE_BODY_BYTES, Bundle
from village.contracts.events import digest
from village.core.errors import Forbidden
from village.runtime.app import AWriter, RequestOrigin, allow_only, create_router, limit_body
from village.runtime.client import Origin
from village.runtime.database import MAX_ROW_ID
from village.runtime.tokens import Caller

TheGateway = Annotated[Caller, allow_only("federation")]


peer_routes = create_router(prefix="/v1")


@peer_routes.post("/peers", status_code=201)
async def add_peer(commons: TheCommons, operator: TheOperator, new: NewPeer, origin: RequestOrigin) -> Peer:
    """Adds another village as a peer."""
    return await commons.items.change(
        operator,
        origin,
        repr(new),
        Peer,
        lambda writer: peers.add(writer, new, commons.context.entropy.salt(writer.next_id(Peer))),
    )


@peer_routes.delete("/peers")
async def remove_peer(commons: TheCommons, operator: TheOperator, name: Annotated[str, Query(max_length=100)]) -> Peer:
    """Removes the peer called `name`, and drops the messages that wait for it."""
    return await commons.items.change(operator, Origin(), "", Peer, lambda writer: peers.remove(writer, name))


@peer_routes.post("/parcels", status_code=201)
async def post_parcel(
    commons: TheCommons,
    author: AWriter,
    new: Annotated[SendMessage | OfferArtifact, Body(discriminator="operation")],
    origin: RequestOrigin,
) -> Parcel:
    """Queues a message or the offer of an artifact for a peer."""
    return await commons.items.change(
        author,
        origin,
        repr(new),
        Parcel,
        lambda writer: parcels.post(writer, new, commons.context.entropy.salt(writer.next_id(Parcel))),
    )


@peer_routes.post("/letters/decisions")
async def decide_on_offer(
    commons: TheCommons, ruler: AWriter, decision: OfferDecision, origin: RequestOrigin
) -> Letter:
    """Accepts or declines an artifact that a peer has offered. Of the residents, only the King may do this."""
    if ruler.kind == "resident" and ruler.role != "king":
        raise Forbidden("Only the King lets an artifact in. Ask on the Board.")
    return await commons.items.change(
        ruler, origin, repr(decision), Letter, lambda writer: parcels.decide(writer, decision)
    )


gateway_routes = create_router(prefix="/v1/federation")


@gateway_routes.get("/errands")
async def errands(commons: TheCommons, gateway: TheGateway) -> PeerWorkList:
    """Lists what the gateway has to send to each peer and fetch from it."""
    return PeerWorkList(items=await commons.items.read(parcels.list_work, "public"))


@gateway_routes.post("/arrivals")
async def receive(commons: TheCommons, gateway: TheGateway, arrival: Arrival) -> Letter:
    """Stores a message or an offer from a peer as a letter.

    The same message from the same village is stored once, even if that peer was removed and added again.
    """

    def store(writer: ItemWriter) -> Letter:
        return parcels.receive(writer, arrival, commons.context.entropy.salt(writer.next_id(Letter)))

    peer = await commons.items.read(lambda reader: peers.find(reader, arrival.peer))
    origin = Origin(key=digest(f"{peer.name} {arrival.way} {arrival.message.id}"))
    return await commons.items.change(gateway, origin, "", Letter, store)


@gateway_routes.post("/receipts")
async def end_parcel(commons: TheCommons, gateway: TheGateway, receipt: ParcelReceipt) -> Parcel:
    """Records that a peer has received or refused a message."""
    return await commons.items.change(gateway, Origin(), "", Parcel, lambda writer: parcels.end(writer, receipt))


@gateway_routes.get("/files")
async def offered_files(commons: TheCommons, gateway: TheGateway, peer: str, digest: str) -> Bundle:
    """Returns the files of an artifact that was offered to this peer."""
    return await commons.items.read(lambda reader: parcels.read_offered_files(reader, peer, digest), "public")


@gateway_routes.post("/files", **limit_body(MAX_BUNDLE_BODY_BYTES))
async def take_in(commons: TheCommons, gateway: TheGateway, contents: FetchedFiles) -> Letter:
    """Stores the fetched files of an accepted offer as an unverified artifact."""
    return await commons.items.change(
        gateway, Origin(), "", Letter, lambda writer: parcels.register_fetched(writer, contents)
    )


@gateway_routes.get("/proof")
async def own_proof(
    commons: TheCommons, gateway: TheGateway, after: Annotated[int | None, Query(ge=0, le=MAX_ROW_ID)] = None
) -> Proof:
    """Returns the hashes that prove to a peer how this village's journal continues after the event `after`."""
    return await commons.items.read(lambda reader: peers.build_proof(reader, after))


@gateway_routes.post("/proof")
async def witness(commons: TheCommons, gateway: TheGateway, proof: PeerProof) -> Peer:
    """Checks a peer's proof against the hash that the peer showed before, and records the result."""
    return await commons.items.change(gateway, Origin(), "", Peer, lambda writer: peers.witness(writer, proof))
