"""Two `village run`s, each in a network namespace of its own. The test is the only wire between them."""

import asyncio
import json
import os
import random
import select
import shutil
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack, suppress

import psutil
import pytest
from nacl.public import PrivateKey

from tests.support import Site, wait_until
from village.commons.schemas.artifacts import NewArtifact
from village.commons.schemas.federation import SendMessage
from village.contracts.bundles import Bundle, File
from village.downloads.programs import find_bubblewrap
from village.embedded.connection import connect
from village.federation.client import GatewayClient
from village.federation.keys import load_own_key, parse_key
from village.federation.packets import HEADER_BYTES, Channel, Dropped, Notice
from village.settings.configuration import load_configuration

pytestmark = [pytest.mark.thorough, pytest.mark.timeout(400)]
GATEWAY, FAR_END, MESSAGES, LOSS = ("127.0.0.1", 47042), 47000, 20, 0.3
# A socket stays in the namespace where it was made, wherever it is handed.
LAUNCH = f"""import os, socket, sys
(end := socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", {FAR_END}))
socket.send_fds(socket.socket(fileno=0), [b"."], [end.fileno()])
os.execv(sys.executable, [sys.executable, "-m", "village", "run", "--no-observers", "--env", sys.argv[1]])"""


class Village(Site):
    end = None

    def boot(self):
        near, far = socket.socketpair()
        apart = [find_bubblewrap(), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
        with near, far, (self.folder / "output.txt").open("w") as output:
            self.process = subprocess.Popen([*apart, sys.executable, "-c", LAUNCH, self.env], stdin=far, stdout=output)
            self.end = self.stack.enter_context(socket.socket(fileno=socket.recv_fds(near, 1, 1)[1][0]))
        self.stack.callback(self.kill)
        wait_until(lambda: "Ctrl-C" in (self.folder / "output.txt").read_text())

    def kill(self):
        if self.process.poll() is None:
            psutil.Process(self.process.pid).children()[0].kill()
            self.process.wait()

    def ask(self, work):
        async def do():
            async with connect(load_configuration(self.env)) as clients:
                return await work(clients)

        return asyncio.run(do())

    def dropped(self):
        return self.ask(lambda it: GatewayClient(it.http("federation"), it.keyring.token("operator")).traffic()).dropped

    def peer(self):
        return json.loads(self.cli("peer", "list", "--json").stdout)


class Wire(threading.Thread):
    def __init__(self, *villages):
        super().__init__()
        self.villages, self.is_up, self.chance = villages, True, random.Random(0)
        self.carried, self.lost = {village: [] for village in villages}, 0

    def run(self):
        while self.is_up:
            ends = {village.end: other for village, other in zip(self.villages, self.villages[::-1], strict=True)}
            for end in select.select(ends, [], [], 0.1)[0]:
                packet, to = end.recv(2**16), ends[end]
                if self.chance.random() < LOSS:
                    self.lost += 1
                else:
                    self.carried[to].append(packet)
                    to.end.sendto(packet, GATEWAY)

    def cut(self):
        self.is_up = False
        self.join()


def test_messages_and_an_artifact_cross_a_bad_link_once_and_nothing_else_does(tmp_path):
    with ExitStack() as stack:
        mill, weir = villages = [Village(tmp_path / name, stack) for name in ("mill", "weir")]
        for village in villages:
            village.folder.mkdir()
            village.settle(ada=[]).set(VILLAGE_FEDERATION="gateway", VILLAGE_FEDERATION_INTERVAL_SECONDS=1).cli("pause")
        keys = {village: village.cli("peer", "key").stdout.strip() for village in villages}
        for village, other in ((mill, weir), (weir, mill)):
            village.cli("peer", "add", other.folder.name, "--key", keys[other], "--address", f"127.0.0.1:{FAR_END}")
        shutil.copytree(mill.root, earlier := tmp_path / "earlier")
        for village in villages:
            village.boot()
        (wire := Wire(mill, weir)).start()
        stack.callback(wire.cut)

        texts = [f"{number} {'é' * number * 150}" for number in range(MESSAGES - 1)] + ["0 "]
        for village, other in ((mill, weir), (weir, mill)):
            for text in texts:
                new = SendMessage(village=other.folder.name, message=text)
                village.ask(lambda it, new=new: it.commons.post_parcel(new))
        bundle = Bundle(path="noise", files=[File(path="noise", executable=True, content=os.urandom(200_000))])
        new = NewArtifact(bundle=bundle, check="test -s noise")
        mill.ask(lambda it: it.commons.acting_as(it.keyring.token("01")).register(new))
        mill.cli("peer", "offer", "weir", "A1")
        for village in villages:
            village.kill()
            village.boot()
        wait_until(lambda: mill.peer()["parcels"] == {"delivered": MESSAGES + 1}, patience=150)
        wait_until(lambda: weir.peer()["parcels"] == {"delivered": MESSAGES}, patience=150)
        assert [letter["message"] for letter in mill.lines("inbox", "show", "--json")] == texts
        assert [letter["message"] for letter in weir.lines("inbox", "show", "--json")] == [*texts, ""]

        assert weir.lines("artifacts", "--json") == []
        weir.cli("peer", "accept", f"L{MESSAGES + 1}")
        (copy,) = wait_until(lambda: weir.lines("artifacts", "--json"), patience=150)
        assert (
            weir.ask(lambda it: it.commons._call("GET", "/v1/artifacts/A1/files")) == bundle.model_dump_json().encode()
        )
        assert (copy["state"], copy["village"]) == ("unverified", "mill")
        carried = sum(map(len, wire.carried.values()))
        print(f"The link lost {wire.lost} of {wire.lost + carried} packets.")
        assert 0.25 < wire.lost / (wire.lost + carried) < 0.35

        kept = weir.peer()["witnessed"]
        assert kept in [{"seq": event["seq"], "hash": event["hash"]} for event in mill.lines("events")]
        assert [village.peer()["has_rewritten"] for village in villages] == [False, False]
        wire.cut()
        mill.kill()
        check_that_bad_packets_get_nothing(weir, keys[weir], wire)

        shutil.rmtree(mill.root)
        earlier.rename(mill.root)
        for village in villages:
            village.kill()
            village.boot()
        for number in range(kept["seq"]):  # so that the new past is no shorter than the old
            new = SendMessage(village="weir", message=f"Another past {number}")
            mill.ask(lambda it, new=new: it.commons.post_parcel(new))
        (wire := Wire(mill, weir)).start()
        stack.callback(wire.cut)
        wait_until(lambda: weir.peer()["has_rewritten"])
        assert "REWRITTEN" in weir.cli("peer", "list").stdout
        for village in villages:
            village.cli("verify")


def check_that_bad_packets_get_nothing(weir, key, wire):
    """All that it sends meanwhile is its own standing question for a proof."""
    chance, heard = random.Random(1), wire.carried[weir][-300:]
    stranger = Channel(PrivateKey.generate(), parse_key(key)).seal(Notice(digest="0" * 64))
    bad = {
        "replayed": heard,
        "stranger": [stranger, b"", *(chance.randbytes(chance.randrange(1200)) for _ in range(300))],
        "forged": [packet[:HEADER_BYTES] + stranger[HEADER_BYTES:] for packet in heard[:1]]
        + [packet[:HEADER_BYTES] + chance.randbytes(chance.randrange(1100)) for packet in heard]
        + [packet[:-1] + bytes([packet[-1] ^ 1]) for packet in heard]
        + [
            packet[:HEADER_BYTES] + ours[HEADER_BYTES:]
            for packet, ours in zip(heard, wire.carried[wire.villages[0]], strict=False)
        ],
        "oversized": [heard[0] + bytes(1300), bytes(60_000)],
    }
    mill_box = Channel(load_own_key(wire.villages[0].root / "secrets"), parse_key(key))
    before, dropped = weir.lines("events"), Counter(weir.dropped())
    for reason, packets in bad.items():
        for start in range(0, len(packets), 50):
            for packet in (some := packets[start : start + 50]):
                weir.end.sendto(packet, GATEWAY)
            dropped[reason] += len(some)
            wait_until(lambda: weir.dropped() == dropped)
    assert weir.lines("events") == before
    while select.select([weir.end], [], [], 0)[0]:
        with suppress(Dropped):  # it was sent before this channel was made
            packet, _ = mill_box.open(weir.end.recv(2**16))
            assert (packet.type, packet.subject.what) == ("want", "proof")
