"""The product's own cost, as `village run` with its observers, on a scripted lane in another process."""

import json
import random
import sqlite3
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from benchmarks import long_record
from benchmarks.driving import Figure, lane, running, turns_of, village, write_env
from benchmarks.targets import Measure
from village.settings.configuration import load_configuration

KEYS = {"MEMORY_WRITES_PER_HOUR": 0, "VILLAGE_LANE_CONCURRENCY": 9}
_WARM_UP_SECONDS, _WINDOW_SECONDS, _CROWD_SECONDS = 4, 15, 60
_REPLIES = 4999


def _scripts() -> dict[str, Any]:
    chance = random.Random(0)

    def save() -> dict[str, Any]:
        scope = chance.choice(["shared", "private"])
        return {"action": "memory_remember", "content": long_record.text(chance, 10), "scope": scope}

    def anything(with_shell: bool) -> dict[str, Any]:
        text = long_record.text(chance, 15)
        choices = [
            save(),
            {"action": "board_message", "to": "everyone", "message": text},
            {"action": "memory_search", "query": long_record.text(chance, 3)},
            {"action": "private_note", "content": text},
            {"action": "calc_operation", "operation": "calc", "expression": f"{chance.getrandbits(20)} * 977"},
            {"action": "execute_bash", "command": f"echo {text}"},
        ]
        return chance.choice(choices if with_shell else choices[:-1])

    return {
        "saver": {"replies": [save() for _ in range(_REPLIES)], "then": "repeat"},
        "paced": {"replies": [anything(False) for _ in range(_REPLIES)], "then": "repeat", "seconds": 0.5},
        "typical": {"replies": [anything(True) for _ in range(_REPLIES)], "then": "repeat"},
    }


@contextmanager
def _bench() -> Iterator[tuple[Path, int]]:
    with tempfile.TemporaryDirectory() as name:
        (script := Path(name) / "script.json").write_text(json.dumps(_scripts()))
        with lane(script) as port:
            yield Path(name), port


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def _live(env: Path, seconds: float) -> tuple[float, list[dict[str, Any]]]:
    """The seconds that it took to start, and the turns that began after the warm-up."""
    begun = time.time()
    with running(env):
        started = time.time()
        time.sleep(_WARM_UP_SECONDS + seconds)
    with closing(sqlite3.connect(load_configuration(env).layout.database("runner"))) as db:
        db.row_factory = sqlite3.Row
        query = "SELECT calls.*, outcome FROM calls JOIN turns ON turns.id = turn ORDER BY calls.id DESC LIMIT 50000"
        calls = [dict(row) | {"at": _seconds(row["at"]) - started} for row in db.execute(query)]
    return started - begun, [call for call in calls[::-1] if 0 <= call["at"] - _WARM_UP_SECONDS < seconds]


def _own_milliseconds(calls: list[dict[str, Any]]) -> float:
    """From one turn's start to the resident's next, less the lane's time."""
    by_resident = defaultdict(list)
    for call in calls:
        by_resident[call["resident"]].append(call)
    pairs = (pair for own in by_resident.values() for pair in pairwise(own))
    return 1000 * statistics.median(after["at"] - before["at"] - before["seconds"] for before, after in pairs)


def measure_turns() -> Iterator[Measure | Figure]:
    with _bench() as (folder, port):
        _, calls = _live(write_env(folder, "nine", [("paced", port)] * 9, **KEYS), _WINDOW_SECONDS)
        yield Measure("Own time per turn, 9 residents (ms)", _own_milliseconds(calls), "at most", 15)
        rates = {}
        for size in (10, 100):
            _, calls = _live(write_env(folder, f"of{size}", [("saver", port)] * size, **KEYS), _WINDOW_SECONDS)
            rates[size] = sum(call["outcome"] == "ok" for call in calls) / _WINDOW_SECONDS
        yield Measure("Turns a second, 100 residents", rates[100], "at least", 100)
        yield Measure("That rate, against 10 residents", rates[100] / rates[10], "at least", 0.8)


def measure_crowd() -> Iterator[Measure | Figure]:
    with _bench() as (folder, port):
        env, peak = write_env(folder, "crowd", [("saver", port)] * 1000, **KEYS), 0
        with running(env) as process:
            for _ in range(_CROWD_SECONDS):
                time.sleep(1)
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        taken = Counter(turn["resident"] for turn in turns_of(env) if turn["outcome"] == "ok")
        counts = sorted(taken.values()) if len(taken) == 1000 else [0, *taken.values()]
        yield f"Turns of 1,000 residents in {_CROWD_SECONDS} s", f"{taken.total()}, by {len(taken)} of them"
        yield Measure("1,000 residents: slowest against median", counts[0] / statistics.median(counts), "at least", 0.5)
        yield Measure("1,000 residents: peak memory (GB)", peak / 1e9, "at most", 1)


def measure_disk() -> Iterator[Measure | Figure]:
    with _bench() as (folder, port):
        env, sizes = write_env(folder, "disk", [("typical", port)] * 9, **KEYS), []
        for turns in (50, 200):
            village("run", "--turns", turns, "--env", env)
            sizes.append(Counter({file.name: file.stat().st_size for file in (folder / "disk").glob("*/*.*")}))
        grown = {name: size / (9 * 200) for name, size in (sizes[1] - sizes[0]).items()}
        yield "Bytes a turn", ", ".join(f"{name} {size:.0f}" for name, size in sorted(grown.items()) if size >= 1)
        lasting = sum(size for name, size in grown.items() if name != "events.jsonl")  # that file has a bound
        yield Measure("Disk per turn (KB)", lasting / 1000, "at most", 4)


def measure_history() -> Iterator[Measure | Figure]:
    with _bench() as (folder, port):
        envs, starts, own = {}, defaultdict(list), defaultdict(list)
        for events in (1000, 10**6):
            envs[events] = env = write_env(folder, f"after{events}", [("paced", port)] * 9, **KEYS)
            village("run", "--turns", 0, "--env", env)
            long_record.fill(layout := load_configuration(env).layout, events)
            long_record.mark_as_counted(layout)
            village("run", "--turns", 2, "--env", env)  # the first start writes events.jsonl anew
        for events, env in [*envs.items()] * 3:
            start, calls = _live(env, _WINDOW_SECONDS / 2)
            starts[events].append(start)
            own[events].append(_own_milliseconds(calls))
        for name, unit, found, most in (("A turn", "ms", own, 1.2), ("Start-up", "s", starts, 2)):
            few, many = map(statistics.median, found.values())
            yield f"{name} after a thousand events; after a million", f"{few:.3g} {unit}; {many:.3g} {unit}"
            yield Measure(f"{name} after a million events, against a thousand", many / few, "at most", most)


def soak(turns: int) -> Iterator[Figure]:
    with _bench() as (folder, port):
        env = write_env(folder, "soak", [("typical", port)] * 9, **KEYS)
        with running(env) as process, closing(sqlite3.connect(folder / "soak/runner/runner.db")) as db:
            for mark in range(turns // 10, turns + 1, turns // 10):
                while (db.execute("SELECT max(id) FROM turns").fetchone()[0] or 0) < mark:
                    time.sleep(1)
                watched = psutil.Process(process.pid)
                held = f"{watched.memory_info().rss / 1e6:.0f} MB, {watched.num_fds()} files, {watched.num_threads()}"
                yield f"After {mark:,} turns", f"{held} threads"
        yield "village verify", village("verify", "--env", env).splitlines()[0]
