"""The packets that go between villages, and their encryption. docs/guides/federation.md has the format."""

import heapq
import struct
import time
from typing import Annotated, Literal

from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey
from pydantic import BaseModel, Field, TypeAdapter

from village.commons.schemas.federation import Digest
from village.contracts.bundles import MAX_BUNDLE_BODY_BYTES
from village.federation.keys import make_box
from village.runtime.database import MAX_ROW_ID

MAGIC = b"AIV1"
MAX_PACKET_BYTES = 1232
"""Any IPv6 link carries a packet of this size whole."""
PIECE_BYTES = 960
PIECES_AT_ONCE = 32
PACKETS_PER_SECOND = 2000
HEADER_BYTES = len(MAGIC) + PublicKey.SIZE
_INNER = struct.Struct(">Q8s")
_REMEMBERED = 4096
_AHEAD_NANOSECONDS = 120 * 10**9
Reason = Literal["oversized", "stranger", "forged", "replayed", "ahead", "flood", "malformed"]
FetchId = Annotated[int, Field(ge=0, lt=2**48)]
Index = Annotated[int, Field(ge=0, le=MAX_BUNDLE_BODY_BYTES // PIECE_BYTES)]


class Dropped(Exception):
    """A packet was discarded without an answer."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Notice(BaseModel):
    """Says that a message is waiting."""

    type: Literal["notice"] = "notice"
    digest: Digest


class Ack(BaseModel):
    """Says that a message has arrived, and whether it was taken."""

    type: Literal["ack"] = "ack"
    digest: Digest
    taken: bool


class Subject(BaseModel):
    """What is to be fetched: a message or an artifact's files by digest, or the proof after an event."""

    what: Literal["message", "files", "proof"]
    digest: Digest | None = None
    after: Annotated[int, Field(ge=0, le=MAX_ROW_ID)] | None = None


class Want(BaseModel):
    """Asks for some pieces of a subject."""

    type: Literal["want"] = "want"
    fetch: FetchId
    subject: Subject
    pieces: list[Index] = Field(max_length=PIECES_AT_ONCE)


class Piece(BaseModel):
    """Carries one piece of a subject. Its bytes follow the JSON."""

    type: Literal["piece"] = "piece"
    fetch: FetchId
    index: Index
    size: int = Field(ge=1)
    whole: str = Field(pattern="^[0-9a-f]{32}$", description="The start of the SHA-256 of all the pieces.")


class Missing(BaseModel):
    """Says that the sender does not have the subject that was asked for."""

    type: Literal["missing"] = "missing"
    fetch: FetchId


Packet = Notice | Ack | Want | Piece | Missing
_PACKET: TypeAdapter[Packet] = TypeAdapter(Annotated[Packet, Field(discriminator="type")])


class Channel:
    """Encrypts packets for one peer, and decrypts that peer's. Each has a timestamp that is accepted only once."""

    def __init__(self, own: PrivateKey, theirs: PublicKey) -> None:
        self._box = make_box(own, theirs)
        self._own = bytes(own.public_key)
        self._theirs = bytes(theirs)
        self._sent = 0
        self._floor = time.time_ns()  # so nothing from before this start can be played again
        self._seen = set[int]()
        self._oldest_first = list[int]()
        self._allowance = float(PACKETS_PER_SECOND)
        self._topped_up = time.monotonic()

    def seal(self, packet: Packet, payload: bytes = b"") -> bytes:
        self._sent = max(self._sent + 1, time.time_ns())
        text = packet.model_dump_json(exclude_none=True).encode() + b"\n" + payload
        return MAGIC + self._own + self._box.encrypt(_INNER.pack(self._sent, self._own[:8]) + text)

    def open(self, datagram: bytes) -> tuple[Packet, bytes]:
        """Returns the packet in a datagram and the bytes that follow it, or raises `Dropped`."""
        try:
            plain = self._box.decrypt(datagram[HEADER_BYTES:])
            stamp, sender = _INNER.unpack_from(plain)
        except (CryptoError, struct.error):
            raise Dropped("forged") from None
        if sender != self._theirs[:8]:  # both directions share one key, so this may be our own, turned round
            raise Dropped("forged")
        self._take_once(stamp)
        text, _, payload = plain[_INNER.size :].partition(b"\n")
        try:
            packet = _PACKET.validate_json(text)
        except ValueError:
            self._spend(1)
            raise Dropped("malformed") from None
        self._spend(1 + len(packet.pieces) if isinstance(packet, Want) else 1)
        return packet, payload

    def _take_once(self, stamp: int) -> None:
        """Drops a packet whose timestamp has been seen, is too old to be remembered, or is too far ahead."""
        if stamp <= self._floor or stamp in self._seen:
            raise Dropped("replayed")
        if stamp > time.time_ns() + _AHEAD_NANOSECONDS:
            raise Dropped("ahead")
        self._seen.add(stamp)
        heapq.heappush(self._oldest_first, stamp)
        if len(self._seen) > _REMEMBERED:
            self._floor = heapq.heappop(self._oldest_first)
            self._seen.remove(self._floor)

    def _spend(self, packets: int) -> None:
        """Applies the rate limit. Only what the peer really sent counts, so a stranger cannot use up its share."""
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._topped_up) * PACKETS_PER_SECOND, PACKETS_PER_SECOND)
        self._topped_up = now
        if self._allowance < packets:
            raise Dropped("flood")
        self._allowance -= packets
