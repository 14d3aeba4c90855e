"""`village peer`, with which the operator adds other villages, writes to them and sees how they are doing."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from village.commons.schemas.federation import NewPeer, OfferArtifact, OfferDecision, Parcel, Peer, SendMessage
from village.console.output import format_local_time, say, warn
from village.contracts.ids import OPERATOR
from village.embedded.clients import Clients
from village.embedded.configuration import load_env, load_leniently
from village.embedded.connection import ask_village
from village.embedded.requests import build_request, change_village
from village.federation.client import GatewayClient
from village.federation.keys import format_key, load_own_key, make_box, parse_key
from village.federation.schemas import Contact, Traffic
from village.runtime.sockets import is_listening
from village.text.plain import one_line, to_json


def print_key(env: Path) -> None:
    print(format_key(load_own_key(load_leniently(env).layout.secrets).public_key))


def add_peer(env: Path, **fields: str | None) -> None:
    """Adds a peer, and warns of any setting that would keep it out of reach."""
    peer = build_request(NewPeer, **fields)
    configuration = load_env(env)
    settings = configuration.settings
    if peer.key:
        make_box(load_own_key(configuration.layout.secrets), parse_key(peer.key))  # refuses a key that cannot be used
    say(f"{change_village(env, lambda clients: clients.commons.add_peer(peer)).name} is added.")
    if peer.key:
        say("It must add this village too, with what `village peer key` prints here.")
    if settings.federation != "gateway" and (peer.key or settings.federation == "off"):
        warn(f"Nothing passes until you set VILLAGE_FEDERATION={'gateway' if peer.key else 'feeds'} and start again.")
    if (
        peer.address
        and settings.federation_bind.is_loopback
        and not peer.address.startswith(("127.", "localhost:", "[::1]"))
    ):
        warn(
            "The gateway listens only on this machine. For a peer on another machine, set "
            "VILLAGE_FEDERATION_BIND=0.0.0.0."
        )


def remove_peer(env: Path, name: str) -> None:
    say(f"{change_village(env, lambda clients: clients.commons.remove_peer(name[:100])).name} is removed.")


def send_message(env: Path, name: str, text: str) -> None:
    _post_parcel(env, build_request(SendMessage, village=name, message=text))


def offer_artifact(env: Path, name: str, artifact: str) -> None:
    _post_parcel(env, build_request(OfferArtifact, village=name, artifact=artifact))


def _post_parcel(env: Path, request: SendMessage | OfferArtifact) -> None:
    parcel = change_village(env, lambda clients: clients.commons.post_parcel(request))
    say(f"{parcel.id} waits for {parcel.village}. The gateway tries until it is taken; `village peer list` shows that.")


def decide_on_offer(env: Path, letter: str, *, accepted: bool) -> None:
    decision = build_request(OfferDecision, letter=letter, accepted=accepted)
    offer = change_village(env, lambda clients: clients.commons.decide_on_offer(decision))
    say(f"{offer.id} is {offer.state}." + (" `village inbox show` says when it has been fetched." if accepted else ""))


def show_peers(env: Path, as_json: bool) -> None:
    configuration = load_leniently(env)

    async def fetch(clients: Clients) -> tuple[list[Peer], list[Parcel], Traffic | None]:
        peers = [peer for peer in await clients.commons.list_all(Peer) if peer.state == "pinned"]
        parcels = await clients.commons.list_all(Parcel)
        if not is_listening(configuration.layout.socket("federation")):
            return peers, parcels, None
        gateway = GatewayClient(clients.http("federation"), clients.keyring.token(OPERATOR))
        return peers, parcels, await gateway.traffic()

    peers, parcels, traffic = ask_village(configuration, fetch) if configuration.layout.founded else ([], [], None)
    for peer in peers:
        sent = Counter(parcel.state for parcel in parcels if parcel.village == peer.name)
        contact = traffic.peers.get(peer.name) if traffic else None
        if as_json:
            print(to_json(peer.model_dump() | {"parcels": sent, "contact": contact and contact.model_dump()}))
            continue
        say(peer.name)
        for line in _list_details(peer, contact):
            say(f"  {line}")
        if sent:
            say(f"  sent: {', '.join(f'{count} {state}' for state, count in sent.items())}")
    if as_json:
        return
    if not peers:
        say("There is no peer yet. `village peer add` adds one.")
    elif not traffic:
        say("The gateway is not running.")
    elif traffic.dropped:
        say(
            f"Packets dropped since the start: {', '.join(f'{count} {why}' for why, count in traffic.dropped.items())}."
        )


def _list_details(peer: Peer, contact: Contact | None) -> Iterator[str]:
    for name in ("feed", "address", "key"):
        if value := getattr(peer, name):
            yield f"{name}: {value}"
    if contact and peer.key:
        yield f"last heard: {format_local_time(contact.heard_at) if contact.heard_at else 'not since the start'}"
    if head := peer.witnessed:
        yield f"journal at {format_local_time(peer.witnessed_at or peer.at)}: event {head.seq} has the hash {head.hash}"
    if peer.has_rewritten:
        yield (
            "REWRITTEN: its journal no longer follows from that hash, so its history has changed. To trust "
            "it again, remove the peer and add it again."
        )
    yield from (f"trouble: {one_line(text)}" for text in (contact.troubles.values() if contact else ()))
