"""Keeps a link to each pinned peer and a follower on each feed, and sorts the packets that come in."""

import asyncio
import logging
import socket
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from nacl.public import PrivateKey

from village.commons.federation_client import FederationClient
from village.commons.schemas.federation import PeerWork, split_address
from village.core.clock import SystemClock, stamp
from village.core.errors import OutOfReach, RateLimited, Refused, Unavailable, VillageError, describe_error
from village.core.tasks import cancel, in_background, spawn, wait_at_most
from village.federation.feeds import FeedFollower
from village.federation.keys import parse_key
from village.federation.link import PeerLink
from village.federation.packets import HEADER_BYTES, MAGIC, MAX_PACKET_BYTES, Channel, Dropped, Packet
from village.federation.schemas import Contact, Traffic

log = logging.getLogger(__name__)
_POLL_SECONDS = 1
_RETRY_SECONDS = 1
_RESOLVE_SECONDS = 60
_LIMITED_SECONDS = 60


@dataclass
class _PeerState:
    """What the gateway holds for one peer. Without a channel and a link, at most its feed is followed."""

    name: str
    contact: Contact = field(default_factory=Contact)
    tasks: list[asyncio.Task[None]] = field(default_factory=list)
    header: bytes = b""
    channel: Channel | None = None
    link: PeerLink | None = None
    address: Any = None


class Federation(asyncio.DatagramProtocol):
    """The gateway. It polls the commons for each peer's work, and runs that peer's chores."""

    def __init__(self, commons: FederationClient, interval_seconds: float) -> None:
        self._commons = commons
        self._interval_seconds = interval_seconds
        self._key: PrivateKey | None = None
        self._transport: asyncio.DatagramTransport | None = None
        self._peers: dict[str, _PeerState] = {}
        self._by_header: dict[bytes, _PeerState] = {}
        self._dropped: Counter[str] = Counter()
        self._update_requested = asyncio.Event()

    @asynccontextmanager
    async def open(self, gateway: tuple[socket.socket, PrivateKey] | None) -> AsyncIterator[None]:
        """Runs the gateway for as long as the context lasts. Without a socket, it only follows feeds."""
        if gateway:
            udp_socket, self._key = gateway
            self._transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
                lambda: self, sock=udp_socket
            )
        try:
            async with in_background(self._keep_polling()):
                yield
        finally:
            await cancel(*(task for state in self._peers.values() for task in state.tasks))
            if self._transport:
                self._transport.close()

    def traffic(self) -> Traffic:
        return Traffic(peers={state.name: state.contact for state in self._peers.values()}, dropped=self._dropped)

    def datagram_received(self, data: bytes, addr: object) -> None:
        """Passes a packet to its peer's link.

        The source address is ignored. Whatever is sent goes to the pinned address, so nobody can aim it elsewhere.
        """
        try:
            if len(data) > MAX_PACKET_BYTES:
                raise Dropped("oversized")
            sender = self._by_header.get(data[:HEADER_BYTES])
            if not (sender and sender.channel and sender.link):
                raise Dropped("stranger")
            sender.link.take(*sender.channel.open(data))
            sender.contact.heard_at = stamp(SystemClock().now())
        except Dropped as dropped:
            self._dropped[dropped.reason] += 1

    async def _keep_polling(self) -> None:
        while True:
            self._update_requested.clear()
            try:
                await self._update_peers({work.peer.id: work for work in await self._commons.list_work()})
                troubles = {}
            except VillageError as error:
                troubles = {"errands": str(error)}
            for state in self._peers.values():
                state.contact.troubles.pop("errands", None)
                state.contact.troubles.update(troubles)
            await wait_at_most(self._update_requested, _POLL_SECONDS)

    async def _update_peers(self, work_by_peer: dict[str, PeerWork]) -> None:
        """Stops the peers that were removed, starts those that are new, and gives the others their work."""
        for gone in [self._peers.pop(peer_id) for peer_id in self._peers.keys() - work_by_peer.keys()]:
            self._by_header.pop(gone.header, None)
            await cancel(*gone.tasks)
        for peer_id, work in work_by_peer.items():
            if peer_id not in self._peers:
                self._peers[peer_id] = self._start_peer(work)
            elif link := self._peers[peer_id].link:
                link.update_work(work)

    def _start_peer(self, work: PeerWork) -> _PeerState:
        """Starts the chores for a peer's feed and for its link, whichever it has."""
        peer = work.peer
        state = _PeerState(peer.name)
        chores: list[tuple[Callable[[], Awaitable[None]], float]] = []
        if peer.feed:
            chores.append((FeedFollower(peer, self._commons).read, self._interval_seconds))
        transport = self._transport
        if transport and self._key and peer.key and peer.address:
            family = transport.get_extra_info("socket").family
            host, port = split_address(peer.address)

            def send(packet: Packet, payload: bytes) -> None:
                if state.address and state.channel:
                    transport.sendto(state.channel.seal(packet, payload), state.address)

            async def resolve() -> None:
                try:
                    addresses = await asyncio.get_running_loop().getaddrinfo(
                        host, port, family=family, type=socket.SOCK_DGRAM, flags=socket.AI_V4MAPPED
                    )
                except OSError as error:
                    raise OutOfReach(f"its address cannot be resolved: {error.strerror}") from None
                state.address = addresses[0][4]

            try:
                theirs = parse_key(peer.key)
                state.channel = Channel(self._key, theirs)
                state.header = MAGIC + bytes(theirs)
                state.link = PeerLink(work, self._commons, send, self._update_requested.set)
                self._by_header[state.header] = state
                chores += [(resolve, _RESOLVE_SECONDS), (state.link.witness, self._interval_seconds)]
                chores += [(chore, 0) for chore in state.link.list_chores()]
            except Refused as error:
                state.contact.troubles["key"] = str(error)
        state.tasks = [spawn(_keep_doing(state, *chore)) for chore in chores]
        return state


async def _keep_doing(state: _PeerState, chore: Callable[[], Awaitable[None]], every_seconds: float) -> None:
    """Runs a chore for ever. A failure is noted as a trouble, and is logged if it is new."""
    troubles = state.contact.troubles
    name = chore.__name__  # a key of `troubles`, so /v1/traffic shows it
    last_error = None
    while True:
        try:
            await chore()
            troubles.pop(name, None)
            last_error = None
            await asyncio.sleep(every_seconds)
        except Exception as error:
            if repr(error) != last_error:
                log.warning("The village %s: %s", state.name, error, exc_info=not isinstance(error, VillageError))
            last_error = repr(error)
            troubles[name] = describe_error(error)
            wait = 0 if isinstance(error, Unavailable) else every_seconds
            await asyncio.sleep(_LIMITED_SECONDS if isinstance(error, RateLimited) else max(wait, _RETRY_SECONDS))
