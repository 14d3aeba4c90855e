import hashlib
import json

import httpx
import pytest

from tests.support import caller, eventually, post, remember
from village.commons import mirror


def entry(number):
    draft = {"at": "2000-01-01T00:00:00.000Z", "kind": "test", "actor": "tools", "cause": None, "visibility": "public"}
    return {"number": number, "draft": draft | {"data": {"number": number}}}


def test_the_chain_can_be_checked_from_the_printed_lines_alone(site):
    site.settle(ada=[post("Grüße \u2028 \x9b 你好"), remember("kept")]).cli("run", "--turns", 2)
    printed, prev = site.cli("events").stdout, "0" * 64
    for seq, line in enumerate(printed.splitlines(), 1):
        event, body = json.loads(line), line[: line.rindex(',"prev":')] + "}"
        assert list(event) == ["seq", "v", "at", "kind", "actor", "cause", "visibility", "data", "prev", "hash"]
        assert (event["seq"], event["prev"]) == (seq, prev)
        prev = hashlib.sha256((prev + hashlib.sha256(body.encode()).hexdigest()).encode()).hexdigest()
        assert event["hash"] == prev
    assert prev in site.cli("verify").stdout
    assert (site.root / "commons/events.jsonl").read_text() == printed


async def test_a_delivery_may_be_repeated_but_may_not_skip(village):
    http = caller(village, "commons", "tools")
    for numbers, status in [([1, 2], 200), ([1, 2, 3], 200), ([4, 6], 409), ([2], 200)]:
        assert (await http.post("/v1/events", json={"entries": list(map(entry, numbers))})).status_code == status
    assert [event.data["number"] for event in await village.clients.commons.events(kinds=["test"])] == [1, 2, 3]


async def test_events_arrive_once_when_receipts_are_lost(site):
    lost = []

    class LosesReceipts(httpx.AsyncBaseTransport):
        def __init__(self, name, inner):
            self.inner = inner

        async def handle_async_request(self, request):
            response = await self.inner.handle_async_request(request)
            if b"memory.saved" in request.content and not lost:
                lost.append(request)
                raise httpx.ReadError("lost")
            return response

    async with site.settle(ada=[]).open(wrap=LosesReceipts) as village:
        await caller(village, "memory", "ada").post("/v1/memories", json={"content": "once"})
        await eventually(lambda: lost)
    assert len(await site.events("memory.saved")) == 1


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: data[:-20],
        lambda data: b"",
        lambda data: data + b"\xffjunk\n",
        lambda data: data.replace(b"run", b"ran"),
    ],
    ids=["torn", "emptied", "junk", "edited"],
)
async def test_the_mirror_mends_itself(site, harm):
    await site.settle(ada=[post("one")]).run(1)
    path = site.root / "commons/events.jsonl"
    path.write_bytes(harm(path.read_bytes()))
    await site.run(1)
    assert [json.loads(line) for line in path.read_text().splitlines()] == [
        dict(event) for event in await site.events()
    ]


async def test_the_mirror_is_bounded(site, monkeypatch):
    monkeypatch.setattr(mirror, "MAX_BYTES", 1000)
    for _ in range(2):
        await site.settle(ada=[]).run(5)
    kept = [json.loads(line)["seq"] for line in (site.root / "commons/events.jsonl").read_text().splitlines()]
    assert kept[0] > 1
    assert kept == list(range(kept[0], len(await site.events()) + 1))
