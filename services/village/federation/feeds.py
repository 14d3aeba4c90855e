"""Follows another village's public signals."""

import asyncio
from xml.etree import ElementTree

import httpx

from village.commons.federation_client import FederationClient
from village.commons.schemas.federation import MAX_MESSAGE_CHARS, Arrival, Peer, PeerMessage
from village.contracts.events import digest
from village.core.errors import OutOfReach
from village.runtime.client import make_http_client
from village.text.plain import one_line, shorten

MAX_FEED_BYTES = 4 * 2**20
NEWEST = 10
_SECONDS = 30
_ATOM = {"": "http://www.w3.org/2005/Atom"}


def parse_signals(document: bytes) -> list[PeerMessage]:
    """Returns the newest signals of an Atom feed, oldest first.

    The feed need not be trusted: Expat refuses entities that grow without end, and ElementTree loads no other file.
    """
    try:
        feed = ElementTree.fromstring(document)
    except (ElementTree.ParseError, ValueError, LookupError):
        feed = ElementTree.Element("")
    if feed.tag != f"{{{_ATOM['']}}}feed":
        raise OutOfReach("its feed's address gives no Atom feed. A village has one at /signals.atom")
    signals = []
    for entry in feed.findall("entry", _ATOM)[:NEWEST][::-1]:
        entry_id = entry.findtext("id", "", _ATOM)
        sender = entry.findtext("author/name", "", _ATOM)
        title = entry.findtext("title", "", _ATOM)
        summary = entry.findtext("summary", "", _ATOM)
        if text := shorten(f"{one_line(title)}\n\n{summary}".strip(), MAX_MESSAGE_CHARS):
            signals.append(PeerMessage(id=digest(entry_id or text), sender=shorten(one_line(sender), 80), text=text))
    return signals


async def _download(url: str) -> bytes:
    """Downloads a feed. It follows no redirect, so it asks only where the operator said."""
    document = b""
    try:
        async with (
            asyncio.timeout(_SECONDS),
            make_http_client(url, _SECONDS) as http,
            http.stream("GET", url, headers={"Accept-Encoding": "identity"}) as answer,
        ):
            if answer.status_code != httpx.codes.OK:
                raise OutOfReach(f"its feed answers with status {answer.status_code}")
            async for chunk in answer.aiter_raw():
                document += chunk
                if len(document) > MAX_FEED_BYTES:
                    raise OutOfReach(f"its feed is larger than {MAX_FEED_BYTES >> 20} MiB")
    except (httpx.HTTPError, TimeoutError):  # its text may quote what the other village sent
        raise OutOfReach("its feed does not answer") from None
    return document


class FeedFollower:
    """Reads one peer's feed, and hands its new signals to the commons as letters."""

    def __init__(self, peer: Peer, commons: FederationClient) -> None:
        self._peer = peer
        self._commons = commons
        self._handed_in: set[str] = set()

    async def read(self) -> None:
        signals = parse_signals(await _download(self._peer.feed or ""))
        for signal in signals:
            if signal.id not in self._handed_in:
                await self._commons.receive(Arrival(peer=self._peer.id, way="feed", message=signal))
        self._handed_in = {signal.id for signal in signals}
