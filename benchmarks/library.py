"""A large Library. A note has front matter, two links and one to five sections of 30 to 120 words."""

import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.driving import Figure, free_port, running, village, write_env
from benchmarks.search_speed import words

_QUERIES = 300
_EMPTY_RUNS = 5


def measure(notes: int, *, semantic: bool) -> Iterator[Figure]:
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        for number in range(notes):
            sections = [
                f"## {words(chance, 3)}\n{words(chance, chance.randint(30, 120))}" for _ in range(chance.randint(1, 5))
            ]
            links = " ".join(f"[[Note {chance.randrange(notes)}]]" for _ in range(2))
            (folder := Path(name, "vault", str(number % 50))).mkdir(parents=True, exist_ok=True)
            text = "\n".join([f"---\ntags: [{words(chance, 1)}]\n---", *sections, links])
            (folder / f"Note {number}.md").write_text(text, encoding="utf-8")
        keys = {
            "VILLAGE_LIBRARY_DIR": "vault",
            "VILLAGE_LIBRARY_SEMANTIC": semantic,
            "VILLAGE_MCP_PORT": (port := free_port()),
        }
        env = write_env(Path(name), "root", [("none", free_port())], **keys)
        village("pause", "--env", env)

        def index() -> float:
            began = time.perf_counter()
            village("library", "index", "--env", env)
            return time.perf_counter() - began

        yield f"The first index run over {notes:,} notes", f"{index():.0f} s"
        yield (
            "A run with nothing changed, the whole command, village stopped",
            f"{statistics.median(index() for _ in range(_EMPTY_RUNS)):.2f} s",
        )
        headers = {
            "Authorization": f"Bearer {village('token', 'operator', '--env', env).strip()}",
            "Accept": "application/json",
        }
        with running(env), httpx.Client(headers=headers, trust_env=False, timeout=60) as http:

            def call(tool: str, **arguments: str) -> float:
                request = {
                    "jsonrpc": "2.0",
                    "id": 1,
                    "method": "tools/call",
                    "params": {"name": tool, "arguments": arguments},
                }
                began = time.perf_counter()
                result = http.post(f"http://127.0.0.1:{port}/mcp", json=request).json()["result"]
                assert not result["isError"], result
                return (time.perf_counter() - began) * 1000

            yield "The same, village running", f"{statistics.median(index() for _ in range(_EMPTY_RUNS)):.2f} s"
            yield "The first search after a start", f"{call('library_search', query=words(chance, 3)):.0f} ms"
            searches = [call("library_search", query=words(chance, chance.randint(1, 10))) for _ in range(_QUERIES)]
            writes = [call("library_append", path="Log", text=words(chance, 20)) for _ in range(20)]
            yield (
                "A search over MCP: median; 95th percentile",
                f"{statistics.median(searches):.0f} ms; {statistics.quantiles(searches, n=20)[-1]:.0f} ms",
            )
            yield "An append, median", f"{statistics.median(writes):.0f} ms"
