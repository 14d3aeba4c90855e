"""Chroma in the process, with a stand-in for the lane that embeds. tests/real has the servers and the real models."""

import socket

import pytest
from fastapi import FastAPI, Request, Response

from tests.memory.graph_contract import caught_up, revise
from tests.memory.test_gateway import get, save
from tests.support import caller, eventually, forked_command, free_port, served
from village.memory.schemas import Search

MEANINGS = (("heron", "bird"), ("barley", "grain"), ("well", "water"))


class Embeddings:
    digest, is_broken, texts = "first", False, 0

    def app(self):
        app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})

        @app.get("/api/tags")
        async def tags():
            return {"models": [{"name": "tiny:latest", "digest": self.digest}]}

        @app.post("/api/embed")
        async def embed(request: Request):
            texts = (await request.json())["input"]
            self.texts += len(texts)
            if any("poison" in text for text in texts):
                return Response(status_code=500)
            vectors = [[float(any(word in text.lower() for word in words)) for words in MEANINGS] for text in texts]
            return (
                {}
                if self.is_broken
                else {"embeddings": [[*vector, 0.1, *[0] * len(self.digest)] for vector in vectors]}
            )

        return app


@pytest.fixture
def embeddings(site):
    url = site.stack.enter_context(served((lane := Embeddings()).app()))
    site.settle(ada=[], bo=[]).set(MEMORY_SEMANTIC=True, MEMORY_EMBEDDING_URL=url, MEMORY_EMBEDDING_MODEL="tiny")
    site.set(VILLAGE_SCHEDULER="rounds")  # so that a search waits for the projection, however busy the machine is
    return lane


async def search(village, who, query, **fields):
    answer = (await caller(village, "memory", who).post("/v1/search", json={"query": query, **fields})).json()
    return answer["backend"], [item["id"] for item in answer["items"]]


async def test_meaning_finds_what_words_miss_and_only_what_the_reader_may_see(site, embeddings):
    async with site.open() as village:
        await save(village, "ada", "Some filler. " * 300 + "A heron stood there.", scope="shared")
        await save(village, "ada", "My own heron.")
        await save(village, "bo", "Sacks of barley.")
        await save(village, "bo", "A short-lived heron.", expires_at="1999-01-01T00:00:00")
        assert await search(village, "bo", "bird") == ("sqlite+chroma", ["M1"])
        assert await search(village, "bo", "bird", semantic=False) == ("sqlite", [])
        hits = await village.clients.memory.acting_as(village.clients.keyring.token("02")).search(
            Search(query="bird", snippet_chars=500)
        )
        assert "heron" in hits[0].snippet
        await revise(village, "ada", "withdraw", "M1")
        assert await search(village, "bo", "bird") == ("sqlite+chroma", [])
        stats = (await get(village, "bo", "/v1/stats")).json()["projections"]
        assert stats == {"chroma": {"state": "up", "lag": 0, "set_aside": 0, "served": 3, "error": None}}


@pytest.mark.thorough
async def test_an_outage_is_made_up_for_and_a_new_model_rebuilds(site, embeddings):
    async with site.open() as village:
        await save(village, "ada", "A heron.")
        await caught_up(village)
        embeddings.is_broken = True
        assert (await save(village, "ada", "Barley for the heron.")).status_code == 201
        assert await search(village, "ada", "barley") == ("sqlite", ["M2"])
        assert (await get(village, "bo", "/v1/stats")).json()["projections"]["chroma"]["lag"] == 0
        assert (await village.clients.memory.stats()).projections["chroma"].lag == 1
        embeddings.is_broken = False
        await caught_up(village)
    for digest, embedded_again in (("first", 0), ("another", 2)):
        embeddings.digest, embeddings.texts = digest, 0
        async with site.open() as village:
            assert await search(village, "ada", "grain") == ("sqlite+chroma", ["M2"])
        assert embeddings.texts == embedded_again + 1
    assert "chroma: 100% (2 of 2 changes)\nRebuilt." in site.cli("memory", "rebuild").stdout
    assert "chroma: 0 changes behind, served 2 times" in site.cli("memory", "stats").stdout


async def test_servers_that_hang_or_are_gone_hold_nothing_up(site, embeddings):
    with socket.create_server(("127.0.0.1", 0)) as hanging:
        site.set(VILLAGE_SCHEDULER=None, MEMORY_CHROMA_URL=f"127.0.0.1:{hanging.getsockname()[1]}")
        async with site.set(MEMORY_GRAPH=True, MEMORY_NEO4J_URL=f"127.0.0.1:{free_port()}").open() as village:
            await save(village, "ada", "A heron.")
            assert await search(village, "ada", "heron") == ("sqlite", ["M1"])
            assert (await village.clients.memory.related("M1")).backend == "sqlite"

            async def why_neo4j_is_down():
                return "connect" in (await village.clients.memory.stats()).projections["neo4j"].error

            await eventually(why_neo4j_is_down)


def test_a_folder_with_no_model_is_named_before_anything_starts(site):
    site.settle(ada=[]).set(MEMORY_SEMANTIC=True, MEMORY_EMBEDDING_MODEL="./nowhere")
    done = forked_command("run", "--turns", 1, "--env", site.env)
    assert (done.returncode, done.stderr) == (
        1,
        "Error: ./nowhere has no tokenizer.json. Correct MEMORY_EMBEDDING_MODEL.\n",
    )


async def test_a_memory_that_cannot_be_embedded_is_set_aside_and_counted(site, embeddings):
    async with site.open() as village:
        for content in ("A heron stood there.", "This is poison.", "Sacks of barley."):
            await save(village, "ada", content)
        assert await search(village, "ada", "grain") == ("sqlite+chroma", ["M3"])
        await village.clients.memory._call("POST", "/v1/rebuild")
        assert await search(village, "ada", "bird") == ("sqlite+chroma", ["M1"])
        assert await search(village, "ada", "poison", semantic=False) == ("sqlite", ["M2"])
    async with site.open() as village:
        counts = [(await get(village, who, "/v1/stats")).json()["projections"]["chroma"] for who in ("ada", "bo")]
        assert [count["set_aside"] for count in counts] == [1, 0]
