"""How much of a question's evidence is among the first four hits.

The data is a JSON list of conversations, each with `turns` (`id`, `thread`, `content`) and `questions` (`query`, and
the ids of its `evidence`). A conversation is one resident's private memory, and a turn is one record.
"""

import asyncio
import json
import re
import signal
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy

from benchmarks.driving import Figure
from benchmarks.gateway import Running, chroma, gateway
from village.memory.projections.setup import ProjectionConfig
from village.runner.prompt.sections.recall import SHORTLIST
from village.search.models import load_embedder
from village.settings.groups import ProjectionSettings

TOP = 4
Conversation = dict[str, Any]
Finder = Callable[[str], list[str]]
"""From a query to the ids of the best turns."""
_WAYS = {
    "Lexical": ({"semantic": False, "rerank": False}, "sqlite"),
    "Lexical, as a turn recalls unasked": ({"semantic": False, "rerank": False, "shortlist": SHORTLIST}, "sqlite"),
    "With Chroma": ({"rerank": False}, "sqlite+chroma"),
    "With Chroma and reranking": ({}, "sqlite+chroma+reranker"),
}


def measure(data: Path) -> Iterator[Figure]:
    conversations = json.loads(data.read_bytes())
    yield "Questions", str(sum(len(conversation["questions"]) for conversation in conversations))
    yield f"Recall@{TOP}, word overlap", _recall(conversations, list(map(_by_overlap, conversations)))
    with tempfile.TemporaryDirectory() as folder:
        wanted = ProjectionConfig(ProjectionSettings(memory_semantic=True, memory_rerank=True), Path(folder) / "memory")
        assert wanted.embedder
        assert wanted.reranker
        print(
            f"Downloading {wanted.embedder.name} and {wanted.reranker.name} from Hugging Face, unless they are cached."
        )
        wanted.reranker.paths()
        embed = load_embedder(wanted.embedder).embed
        finders = [_by_vectors(conversation, lambda texts: asyncio.run(embed(texts))) for conversation in conversations]
        yield f"Recall@{TOP}, plain vectors", _recall(conversations, finders)
        with (
            chroma(Path(folder)) as (server, url),
            gateway(Path(folder), MEMORY_SEMANTIC="true", MEMORY_CHROMA_URL=url, MEMORY_RERANK="true") as running,
        ):
            yield from _through(running, conversations)
            server.send_signal(signal.SIGSTOP)
            for which in ("first", "next"):
                began, answer = time.perf_counter(), running.acting_as("talk0")("/v1/search", query="art", rerank=False)
                yield (
                    f"The {which} search while Chroma hangs",
                    f"{time.perf_counter() - began:.2f} s, by {answer['backend']}",
                )


def _through(running: Running, conversations: list[Conversation]) -> Iterator[Figure]:
    callers, turn_of = [running.acting_as(f"talk{number}") for number in range(len(conversations))], {}
    for call, conversation in zip(callers, conversations, strict=True):
        for turn in conversation["turns"]:
            turn_of[call("/v1/memories", content=turn["content"], thread=turn["thread"])["id"]] = turn["id"]
    while running.acting_as("operator")("/v1/stats")["projections"]["chroma"]["lag"]:
        time.sleep(1)
    for name, (options, backend) in _WAYS.items():
        backends, seconds = Counter[str](), []

        def finder(
            call: Callable[..., Any], options: Any = options, seen: Any = backends, took: Any = seconds
        ) -> Finder:
            def find(query: str) -> list[str]:
                began, answer = time.perf_counter(), call("/v1/search", query=query, limit=TOP, **options)
                took.append(time.perf_counter() - began)
                seen[answer["backend"]] += 1
                return [turn_of[item["id"]] for item in answer["items"]]

            return find

        recall = _recall(conversations, list(map(finder, callers)))
        served = f"{backends[backend]} of {backends.total()} by {backend}"
        yield f"Recall@{TOP}, {name.lower()}", f"{recall} ({served}; median {statistics.median(seconds) * 1000:.0f} ms)"


def _recall(conversations: list[Conversation], finders: list[Finder]) -> str:
    shares = [
        len(set(question["evidence"]) & set(find(question["query"]))) / len(set(question["evidence"]))
        for conversation, find in zip(conversations, finders, strict=True)
        for question in conversation["questions"]
    ]
    return f"{statistics.mean(shares):.3f}"


def _by_overlap(conversation: Conversation) -> Finder:
    def words(text: str) -> set[str]:
        return set(re.findall(r"\w{3,}", text.lower()))

    turns = {turn["id"]: words(turn["content"]) for turn in conversation["turns"]}
    return lambda query: sorted(turns, key=lambda name: -len(turns[name] & words(query)))[:TOP]


def _by_vectors(conversation: Conversation, embed: Callable[[list[str]], list[list[float]]]) -> Finder:
    turns = conversation["turns"]
    vectors = numpy.array(embed([turn["content"] for turn in turns]))
    vectors /= numpy.linalg.norm(vectors, axis=1, keepdims=True)
    return lambda query: [turns[place]["id"] for place in numpy.argsort(-vectors @ embed([query])[0])[:TOP]]
