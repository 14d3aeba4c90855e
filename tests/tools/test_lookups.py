from datetime import timedelta

import pytest
from fastapi import Response
from fastapi.responses import JSONResponse

from tests.support import free_port
from tests.tools.outside import AGENT, HERON
from tests.tools.shelf import Shelf
from village.core.errors import Forbidden, NotFound, OutOfReach, RateLimited, Refused

LAGGING = {"error": {"code": "maxlag", "info": "Waiting for db: 7 seconds lagged", "lag": 7}}


def keys_for(url):
    keys = {"WIKIPEDIA_ENABLED": True, "WIKIPEDIA_USER_AGENT": AGENT, "WIKIPEDIA_URL": url}
    return {
        f"VILLAGE_{key}": value for key, value in (keys | {"HUGGINGFACE_ENABLED": True, "HUGGINGFACE_URL": url}).items()
    }


@pytest.fixture
async def desk(tmp_path, web):
    async with Shelf(tmp_path).open(**keys_for(web.url), VILLAGE_WIKIPEDIA_LANGUAGE="Simple") as desk:
        yield desk


def outcomes(desk):
    return [lookup.outcome for lookup in desk.tools.research.log(0, 100)]


async def test_wikipedia_is_asked_politely_and_answers_with_its_source(desk, web):
    found = await desk.call("wikipedia_search", query="heron & co")
    url = "https://simple.wikipedia.org/wiki/Grey_heron"
    assert found["items"] == [{"title": "Grey heron", "url": url, "text": "Herons & egrets wade"}]
    page = await desk.call("wikipedia_page", title="heron")
    assert (page["text"], page["source"]) == (HERON, "https://simple.wikipedia.org/wiki/Heron")
    assert "may be wrong" in page["caution"]
    assert [(request.headers["User-Agent"], request.query_params["maxlag"]) for request in web.requests] == [
        (AGENT, "5")
    ] * 2
    assert (web.requests[0].query_params["srsearch"], web.requests[1].query_params["exintro"]) == ("heron & co", "1")
    with pytest.raises(NotFound, match="Search for it"):
        await desk.call("wikipedia_page", title="Hreon")
    assert outcomes(desk) == ["fetched", "fetched", "not_found"]


async def test_an_answer_is_kept_for_a_day(desk, web):
    for hours in (0, 23, 2):
        desk.clock.time += timedelta(hours=hours)
        await desk.call("wikipedia_page", title="heron")
    assert (outcomes(desk), len(web.requests)) == (["fetched", "cached", "fetched"], 2)


async def test_the_rate_limit_outlasts_a_restart(tmp_path, web):
    desk, keys = Shelf(tmp_path), keys_for(web.url) | {"VILLAGE_LOOKUPS_PER_MINUTE": 2}
    async with desk.open(**keys):
        for query in "ab":
            await desk.call("wikipedia_search", query=query)
    async with desk.open(**keys):
        with pytest.raises(RateLimited, match="in 60 s"):
            await desk.call("wikipedia_search", query="c")
        await desk.call("huggingface_dataset", dataset="birds/bare")
        desk.clock.time += timedelta(seconds=60)
        await desk.call("wikipedia_search", query="c")
        assert (outcomes(desk)[2], len(web.requests)) == ("held_back", 4)


@pytest.mark.parametrize(
    ("tool", "trouble"),
    [
        ("wikipedia_search", Response("slow down", 429, {"Retry-After": "120"})),
        ("wikipedia_search", JSONResponse(LAGGING, 200, {"Retry-After": "120"})),
        ("wikipedia_search", Response("", 503, {"Retry-After": "120"})),
        ("huggingface_dataset", JSONResponse({"error": "rate limit"}, 429, {"Retry-After": "120"})),
    ],
)
async def test_a_request_to_wait_is_obeyed(desk, web, tool, trouble):
    asked = {"query": "heron"} if "wiki" in tool else {"dataset": "birds/bare"}
    web.troubles.append(trouble)
    for seconds in (119, 1):
        with pytest.raises(RateLimited):
            await desk.call(tool, **asked)
        desk.clock.time += timedelta(seconds=seconds)
    await desk.call(tool, **asked)
    assert (outcomes(desk), len(web.requests)) == (["failed", "held_back", "fetched"], 2)


async def test_any_other_answer_fails_closed_and_is_not_kept(desk, web):
    troubles = [Response("oops", 500), Response("set a user-agent", 403), Response("<html>"), JSONResponse([])]
    troubles += [
        JSONResponse({"error": {"code": "internal_api_error"}}),
        Response("", 302, {"Location": f"{web.url}/x"}),
    ]
    for trouble in (*troubles, JSONResponse({"query": {}}), Response(b" " * (2**24 + 1))):
        for tool, asked in (
            ("wikipedia_search", {"query": "heron"}),
            ("huggingface_dataset", {"dataset": "birds/bare"}),
        ):
            web.troubles.append(trouble)
            with pytest.raises(OutOfReach):
                await desk.call(tool, **asked)
    assert (outcomes(desk), len(web.requests)) == (["failed"] * 16, 16)


async def test_a_dataset_is_described_and_never_fetched(desk, web):
    found = await desk.call("huggingface_dataset", dataset="calls")
    assert [found[name] for name in ("licences", "downloads", "gated", "more_files")] == [["cc-by-4.0"], 1234, True, 30]
    assert (found["source"], found["files"][0]) == ("https://huggingface.co/datasets/birds/calls", "data/0.parquet")
    assert (await desk.call("huggingface_dataset", dataset="birds/tagged"))["licences"] == ["mit"]
    bare = await desk.call("huggingface_dataset", dataset="https://huggingface.co/datasets/birds/bare")
    assert [bare[name] for name in ("licences", "downloads", "gated", "files")] == [[], None, None, []]
    with pytest.raises(NotFound):
        await desk.call("huggingface_dataset", dataset="birds/secret")
    for name in ("birds/calls/resolve/main/x", "../models/x", "birds/calls?blobs=true", "birds/..", f"vlg_{'0' * 48}"):
        with pytest.raises(Refused):
            await desk.call("huggingface_dataset", dataset=name)
    assert len(web.requests) == 5


async def test_nothing_is_sent_until_it_is_enabled_and_named(tmp_path, web):
    for off in ({"VILLAGE_WIKIPEDIA_ENABLED": False}, {"VILLAGE_WIKIPEDIA_USER_AGENT": " "}):
        async with Shelf(tmp_path).open(**keys_for(web.url) | off | {"VILLAGE_HUGGINGFACE_ENABLED": False}) as desk:
            for tool, asked in (("wikipedia_page", {"title": "heron"}), ("huggingface_dataset", {"dataset": "a/b"})):
                with pytest.raises(Forbidden, match="off"):
                    await desk.call(tool, **asked)
    assert web.requests == []
    async with Shelf(tmp_path).open(**keys_for(f"http://127.0.0.1:{free_port()}")) as desk:
        with pytest.raises(OutOfReach, match="cannot be reached"):
            await desk.call("wikipedia_page", title="heron")
