"""Other villages, and what goes to and comes from them."""

from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl, model_validator

from village.commons.schemas.artifacts import ArtifactManifest
from village.commons.schemas.items import Item, ItemChange, ItemId
from village.commons.schemas.journal import Head
from village.commons.schemas.notices import LetterChange
from village.contracts.actions import Action, Words, words
from village.contracts.bundles import Bundle
from village.runtime.database import MAX_ROW_ID
from village.settings.groups import FEDERATION_PORT
from village.text.plain import Text

MAX_MESSAGE_CHARS = 4000
MAX_PROOF_EVENTS = 2000
KEY_PREFIX = "village-key-"
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


def split_address(address: str) -> tuple[str, int]:
    """Returns the host and the port of an address. Without a port, the usual one is meant."""
    error = ValueError("write a host and a port, such as village.example.org:47042 or [2001:db8::1]:47042")
    try:
        parts = urlsplit(f"//{address.strip().removeprefix('udp://')}")
        host = parts.hostname or ""
        port = parts.port
        host.encode("idna")
    except ValueError:
        raise error from None
    if not host or parts.path or parts.query or parts.username or port == 0 or " " in host:
        raise error
    return host, port or FEDERATION_PORT


def _parse_address(typed: str) -> str:
    host, port = split_address(typed)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _parse_key(typed: str) -> str:
    digits = typed.strip().lower().removeprefix(KEY_PREFIX)
    if len(digits) != 64 or digits.strip("0123456789abcdef"):
        raise ValueError("copy the whole line that `village peer key` prints in the other village")
    return KEY_PREFIX + digits


def _parse_feed(typed: str) -> str:
    """Returns a feed's URL. The address of an Observatory, or of its page of signals, stands for its feed."""
    try:
        url = HttpUrl(typed.strip())
    except ValueError:
        raise ValueError("write the other Observatory's address, such as https://village.example.org") from None
    page = str(url).partition("#")[0]
    is_page = page.endswith(("/", "/signals")) and not url.query
    return f"{page.rstrip('/').removesuffix('/signals')}/signals.atom" if is_page else page


def _parse_name(typed: str) -> str:
    name = typed.strip().lower()
    if not (name.isascii() and name[:1].isalpha() and name.replace("-", "").replace("_", "").isalnum()):
        raise ValueError("use ASCII letters, digits, - and _, with a letter first")
    return name


class NewPeer(BaseModel):
    """A request to pin another village, by its feed, by its key and address, or by both."""

    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(max_length=24), AfterValidator(_parse_name)]
    key: Annotated[str, Field(max_length=200), AfterValidator(_parse_key)] | None = None
    address: Annotated[str, Field(max_length=260), AfterValidator(_parse_address)] | None = None
    feed: Annotated[str, Field(max_length=500), AfterValidator(_parse_feed)] | None = None

    @model_validator(mode="after")
    def _check_reachable(self) -> Self:
        if bool(self.key) != bool(self.address) or not (self.key or self.feed):
            raise ValueError("give a feed, or both a key and an address")
        return self


class Peer(Item):
    """Another village that the operator has pinned."""

    noun: ClassVar[str] = "peer"
    prefix: ClassVar[str] = "N"

    state: Literal["pinned", "removed"] = "pinned"
    name: str
    key: str | None
    address: str | None
    feed: str | None
    witnessed: Head | None = None
    """The end of its journal, as it last proved it."""
    witnessed_at: str | None = None
    has_rewritten: bool = False


class FederationOperation(Action):
    """The base of the actions towards other villages."""

    action: Literal["federation_operation"] = "federation_operation"


class SendMessage(FederationOperation):
    """Write to another village."""

    operation: Literal["send"] = "send"
    village: Words = words(24, "its name")
    message: Words = words(MAX_MESSAGE_CHARS, "what you want to say")


class OfferArtifact(FederationOperation):
    """Offer an artifact to another village."""

    operation: Literal["offer"] = "offer"
    village: Words = words(24, "its name")
    artifact: ItemId


class AcceptOffer(FederationOperation):
    """As King, let in an artifact that another village offers. It arrives unverified."""

    operation: Literal["accept"] = "accept"
    letter: ItemId


class DeclineOffer(FederationOperation):
    """As King, turn such an offer down."""

    operation: Literal["decline"] = "decline"
    letter: ItemId


class OfferDecision(BaseModel):
    """A request to accept or decline the artifact that a letter offers."""

    model_config = ConfigDict(extra="forbid")

    letter: ItemId
    accepted: bool


class Parcel(Item):
    """A message or an offer on its way out."""

    noun: ClassVar[str] = "parcel"
    prefix: ClassVar[str] = "O"

    state: Literal["waiting", "delivered", "refused", "dropped"] = "waiting"
    village: str
    message: str
    artifact: str | None


class PeerMessage(BaseModel):
    """A message or an offer, in the form in which it travels between villages."""

    id: Text = Field(max_length=200, description="The sender's own, which tells a repeat from the same words again.")
    sender: Text = Field(max_length=80)
    text: Text = Field("", max_length=MAX_MESSAGE_CHARS)
    manifest: ArtifactManifest | None = None


class PeerWork(BaseModel):
    """What the gateway has to do for one peer."""

    peer: Peer
    parcel: str | None = None
    message: PeerMessage | None = None
    """The oldest message that waits to be sent."""
    accepted: dict[str, str] = {}
    """The digest of each accepted artifact that is still to be fetched, by the id of its letter."""


class PeerWorkList(BaseModel):
    """The gateway's work for every pinned peer."""

    items: list[PeerWork]


class Arrival(BaseModel):
    """A message that the gateway has received from a peer, or has read in its feed."""

    peer: ItemId
    way: Literal["gateway", "feed"]
    message: PeerMessage


class ParcelReceipt(BaseModel):
    """A peer's answer to a parcel: whether it took it."""

    parcel: ItemId
    taken: bool


class FetchedFiles(BaseModel):
    """The files that the gateway fetched for an accepted offer."""

    letter: ItemId
    bundle: Bundle | None
    """None if the peer gave nothing that could be read."""


class Proof(BaseModel):
    """Shows that a journal goes on from an earlier event: the digest of each event since, and where they lead."""

    digests: list[Digest] = Field(max_length=MAX_PROOF_EVENTS)
    seq: int = Field(ge=0, le=MAX_ROW_ID)
    hash: Digest


class PeerProof(BaseModel):
    """A proof that a peer gave of its journal, as the gateway hands it in."""

    peer: ItemId
    after: int | None = Field(description="The event that the proof was asked from.")
    proof: Proof


class PeerChange(ItemChange):
    """The base of the events that change a peer."""

    about: ClassVar[type[Item]] = Peer

    peer: str
    """The id of the peer, which is another village."""
    name: str
    """The name by which this village knows the peer."""


class PeerAdded(PeerChange):
    """The operator added another village as a peer."""

    kind: ClassVar[str] = "intervention.peer_added"

    key: str | None
    """The peer's public key."""
    address: str | None
    """The address of the peer's gateway."""
    feed: str | None
    """The address from which the peer's signals are read."""
    salt: str
    """A random value, so that nobody can guess the private text from the hash of this event."""


class PeerRemoved(PeerChange):
    """The operator removed a peer."""

    kind: ClassVar[str] = "intervention.peer_removed"

    def build_updates(self, item: Peer, actor: str) -> dict[str, Any]:
        return {"state": "removed"}


class PeerWitnessed(PeerChange):
    """A peer showed the newest hash of its journal, which follows from any hash that it showed before."""

    kind: ClassVar[str] = "peer.witnessed"

    witnessed: Head
    """The `seq` and the `hash` of the peer's newest event."""
    witnessed_at: str
    """When the peer showed it."""


class PeerRewrote(PeerChange):
    """A peer's journal no longer follows from the hash that it showed before, so its history has changed."""

    kind: ClassVar[str] = "peer.rewrote"

    witnessed: Head
    """The `seq` and the `hash` that the peer showed before."""
    claimed: Head
    """The `seq` and the `hash` that it shows now."""

    def build_updates(self, item: Peer, actor: str) -> dict[str, Any]:
        return {"has_rewritten": True}


class ParcelChange(ItemChange):
    """The base of the events that change a parcel."""

    about: ClassVar[type[Item]] = Parcel

    parcel: str
    """The id of the parcel, which is a message or an offer for a peer."""


class ParcelPosted(ParcelChange):
    """A message or an offer was queued for a peer."""

    kind: ClassVar[str] = "parcel.posted"

    village: str
    """The name of the peer."""
    message: str
    """The text of the message."""
    artifact: str | None
    """The id of the artifact, if this is an offer."""
    salt: str
    """A random value, so that nobody can guess the private text from the hash of this event."""


class ParcelEnded(ParcelChange):
    """A message or an offer was delivered to a peer, was refused by it, or was dropped when it was removed."""

    kind: ClassVar[str] = "parcel.ended"

    state: Literal["delivered", "refused", "dropped"]
    """How it ended."""


class LetterFromPeer(LetterChange):
    """A message or an offer arrived from a peer."""

    kind: ClassVar[str] = "letter.from_peer"

    state: Literal["received", "quarantined"]
    """A message is `received`. An offer is `quarantined` until the King or the operator decides on it."""
    village: str
    """The name of the peer."""
    way: Literal["gateway", "feed"]
    """Whether it came through the gateway, or was read from the peer's feed."""
    name: str
    """The sender's name, as the peer states it."""
    message: str
    """The text of the message."""
    manifest: ArtifactManifest | None
    """For an offer, the artifact's path, size, hash, check and purpose."""
    salt: str
    """A random value, so that nobody can guess the private text from the hash of this event."""


class OfferSettled(LetterChange):
    """A peer's offer of an artifact was accepted or declined, or the attempt to fetch its files ended."""

    kind: ClassVar[str] = "letter.settled"

    state: Literal["accepted", "declined", "fetched", "failed"]
    """The new state of the offer."""
    artifact: str | None = None
    """The id that the artifact has in this village, once it is fetched."""
