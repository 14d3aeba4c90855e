import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nacl.public import PrivateKey, PublicKey

from village.commons.schemas.federation import NewPeer
from village.contracts.bundles import MAX_BUNDLE_BODY_BYTES
from village.core.errors import OutOfReach, Refused
from village.federation import packets
from village.federation.feeds import parse_signals
from village.federation.packets import MAX_PACKET_BYTES, PIECE_BYTES, Channel, Dropped, Notice, Piece, Subject, Want

OURS, THEIRS = PrivateKey.generate(), PrivateKey.generate()
NOTICE = Notice(digest="a" * 64)


def pair():
    return Channel(OURS, THEIRS.public_key), Channel(THEIRS, OURS.public_key)


def why_dropped(channel, datagram):
    with pytest.raises(Dropped) as dropped:
        channel.open(datagram)
    return dropped.value.reason


def test_the_largest_packets_fit_and_show_nothing():
    ours, theirs = pair()
    last = MAX_BUNDLE_BODY_BYTES // PIECE_BYTES
    piece = Piece(fetch=2**48 - 1, index=last, size=MAX_BUNDLE_BODY_BYTES, whole="f" * 32)
    want = Want(fetch=2**48 - 1, subject=Subject(what="files", digest="f" * 64, after=2**62), pieces=[last] * 32)
    for packet, payload in ((piece, b"secret\n." * (PIECE_BYTES // 8)), (want, b"")):
        sealed = ours.seal(packet, payload)
        assert len(sealed) <= MAX_PACKET_BYTES
        assert b"secret" not in sealed
        assert theirs.open(sealed) == (packet, payload)


def test_each_packet_is_taken_once_in_any_order_and_none_from_before_a_restart():
    ours, theirs = pair()
    first, second = ours.seal(NOTICE), ours.seal(NOTICE)
    assert [theirs.open(packet)[0] for packet in (second, first)] == [NOTICE] * 2
    assert [why_dropped(theirs, packet) for packet in (first, second)] == ["replayed"] * 2
    assert why_dropped(pair()[1], second) == "replayed"


def test_a_replay_is_dropped_long_after_it_has_left_the_window(monkeypatch):
    monkeypatch.setattr(packets, "_REMEMBERED", 10)
    ours, theirs = pair()
    for packet in (sealed := [ours.seal(NOTICE) for _ in range(50)]):
        theirs.open(packet)
    assert {why_dropped(theirs, packet) for packet in sealed} == {"replayed"}


def test_a_changed_bit_a_third_key_and_our_own_packet_are_forgeries():
    ours, theirs = pair()
    sealed = ours.seal(NOTICE)
    for at in range(packets.HEADER_BYTES, len(sealed)):
        assert why_dropped(theirs, sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]) == "forged"
    assert why_dropped(theirs, Channel(PrivateKey.generate(), THEIRS.public_key).seal(NOTICE)) == "forged"
    assert why_dropped(ours, sealed) == "forged"
    assert theirs.open(sealed)[0] == NOTICE


def test_a_clock_far_ahead_and_a_flood_are_dropped(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    ours, theirs = pair()
    want = Want(fetch=1, subject=Subject(what="proof"), pieces=[0] * 31)
    for _ in range(packets.PACKETS_PER_SECOND // 32):
        theirs.open(ours.seal(want))
    assert why_dropped(theirs, ours.seal(want)) == "flood"
    monkeypatch.setattr(time, "monotonic", lambda: 1)
    assert theirs.open(ours.seal(want))[0] == want
    ours._sent = time.time_ns() + 200 * 10**9
    assert why_dropped(theirs, ours.seal(NOTICE)) == "ahead"


@given(st.binary(max_size=200))
def test_whatever_a_stranger_or_the_peer_itself_puts_in_a_packet_is_only_dropped(content):
    ours, theirs = pair()
    assert why_dropped(theirs, content) == "forged"
    inner = (time.time_ns()).to_bytes(8) + bytes(OURS.public_key)[:8] + content
    assert why_dropped(theirs, bytes(packets.HEADER_BYTES) + ours._box.encrypt(inner)) == "malformed"


def test_a_key_that_would_protect_nothing_is_refused():
    for key in (OURS.public_key, PublicKey(bytes(32))):
        with pytest.raises(Refused, match="village peer key"):
            Channel(OURS, key)


def test_a_peer_as_people_type_it():
    typed = NewPeer(name=" Mill-2", key=f" {'AB' * 32}\n", address="udp://Example.org ", feed="https://example.org")
    assert typed == NewPeer(
        name="mill-2",
        key=f"village-key-{'ab' * 32}",
        address="example.org:47042",
        feed="https://example.org/signals.atom",
    )
    for page in ("/v/", "/v/signals", "/v/#top", "/v/signals.atom"):
        assert NewPeer(name="m", feed=f"https://example.org{page}").feed == "https://example.org/v/signals.atom"
    assert NewPeer(name="m", key=typed.key, address="[2001:db8::1]:5").address == "[2001:db8::1]:5"
    for address in ("http://example.org", "example.org:x", "2001:db8::1", "a..b", ""):
        with pytest.raises(ValueError, match="a host and a port"):
            NewPeer(name="m", key=typed.key, address=address)


@pytest.mark.parametrize("entity", ['"{}"'.format("lol" * 9), 'SYSTEM "file:///etc/passwd"'])
def test_a_feed_cannot_swell_or_read_a_file(entity):
    swelling = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    feed = '<feed xmlns="http://www.w3.org/2005/Atom"><entry><title>&e11;</title></entry></feed>'
    for document in (f"<!DOCTYPE feed [<!ENTITY e0 {entity}>{swelling}]>{feed}", "<html></html>", "\0"):
        with pytest.raises(OutOfReach, match="no Atom feed"):
            parse_signals(document.encode())
