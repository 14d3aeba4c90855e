"""The pages over a long record, and what live viewers cost the village."""

import json
import random
import selectors
import socket
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from benchmarks import long_record
from benchmarks.driving import Figure, lane, running, village, write_env
from benchmarks.scripted import SCRIPTS
from village.settings.configuration import load_configuration

REQUESTS = 100
WINDOWS, WINDOW_SECONDS = 3, 25
WATCHED = [
    "/",
    "/",
    "/",
    "/activity",
    "/activity?kind=board",
    "/residents/r1",
    "/residents/r2",
    "/talk",
    "/artifacts",
    "/dashboard",
]
PUBLIC = """/ /activity /activity?before={seq} /activity?kind=all&resident=r{resident}&before={seq} /activity?q={word}
/activity?q={word}+{rare}&resident=r{resident} /activity?kind=task&resident=operator /activity?kind=turn&q={word}
/residents/r{resident} /tasks /tasks/T{item} /teams /teams/G1 /artifacts /artifacts?state=refuted
/artifacts/A{item} /artifacts/A{item}/files/1 /artifacts/A{item}/download /days /days/{day} /days.atom
/talk /talk?span=week /dashboard /dashboard?span=week /dashboard?span=year
/signals /signals/S1 /signals.atom /contact /events/1
/api/activity?q={word}&limit=200 /api/telemetry /api/telemetry/history?span=week"""
OPERATORS = """/ /activity /residents/r{resident} /events/{seq} /findings /turns /turns?resident=r{resident}
/turns/{turn} /messages /messages?to=anyone /api/findings /metrics"""


def _folder(stack: ExitStack) -> tuple[Path, Path]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    (script := folder / "script.json").write_text(json.dumps(SCRIPTS))
    return folder, script


def _browser(stack: ExitStack, env: Path) -> tuple[httpx.Client, dict[str, str]]:
    url = f"http://127.0.0.1:{load_configuration(env).settings.webui_port}"
    headers = {"Authorization": f"Bearer {village('token', 'operator', '--env', env).strip()}"}
    return stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60)), headers


def measure_pages(events: int) -> Iterator[Figure]:
    with ExitStack() as stack:
        folder, script = _folder(stack)
        lanes = [("well", stack.enter_context(lane(script))) for _ in range(9)]
        env = write_env(folder, "long", lanes, VILLAGE_CYCLE_SECONDS=10)
        village("apply", "--env", env)
        long_record.fill(layout := load_configuration(env).layout, events)
        village("resume", "--env", env)
        started = time.perf_counter()
        village("metrics", "--env", env)
        yield f"Counting and auditing {events:,} events, once", f"{time.perf_counter() - started:.0f} s"
        started = time.perf_counter()
        village("metrics", "--period", "day", "--env", env)
        yield "`village metrics --period day` after that", f"{time.perf_counter() - started:.1f} s"
        stack.enter_context(running(env))
        time.sleep(5)
        long_record.fill_charts(layout)
        yield from _time_routes(*_browser(stack, env), events)


def _time_routes(http: httpx.Client, operator: dict[str, str], events: int) -> Iterator[Figure]:
    """The routes take turns, so that a busy spell of the machine slows them all alike."""
    chance = random.Random(0)
    seconds: dict[str, list[float]] = {}
    for _ in range(REQUESTS):
        for who, headers, routes in (("public", {}, PUBLIC), ("operator", operator, OPERATORS)):
            for route in routes.split():
                answer = http.get(_fill_in(route, chance, events), headers=headers).raise_for_status()
                seconds.setdefault(f"{route} ({who})", []).append(answer.elapsed.total_seconds())
    for name, taken in seconds.items():
        median, high = statistics.median(taken), statistics.quantiles(taken, n=20)[-1]
        yield f"{name}, median; 95th percentile", f"{median * 1000:.0f} ms; {high * 1000:.0f} ms"


def _fill_in(route: str, chance: random.Random, events: int) -> str:
    """Returns a route with its arguments drawn from all over the record."""
    seq = chance.randrange(1000, events)
    age = timedelta(seconds=(events - seq) * long_record.SECONDS_AN_EVENT)
    return route.format(
        seq=seq,
        turn=seq // 5,
        item=seq // 250 + 1,
        day=(datetime.now(UTC) - age).date(),
        resident=chance.randint(1, 9),
        word=chance.choice(long_record.WORDS[:20]),
        rare=chance.choice(long_record.WORDS),
    )


def measure_viewers(viewers: int) -> Iterator[Figure]:
    """On lanes that answer at once, so that whatever the pages take is taken from turns."""
    with ExitStack() as stack:
        folder, script = _folder(stack)
        port = stack.enter_context(lane(script))
        env = write_env(folder, "busy", [("instant", port)] * 9, VILLAGE_LANE_CONCURRENCY=9)
        stack.enter_context(running(env))
        http, operator = _browser(stack, env)
        address = (http.base_url.host, http.base_url.port or 80)
        _watch(address, viewers)

        def turns() -> int:
            return int(http.get("/turns", headers=operator).text.partition('<li id="t')[2].partition('"')[0])

        taken, updates = {0: 0, viewers: 0}, 0
        for count in [0, viewers, viewers, 0] * WINDOWS:
            before = turns()
            updates += _watch(address, count)
            taken[count] += turns() - before
        seconds = 2 * WINDOWS * WINDOW_SECONDS
        yield (
            f"Turns a second with no viewer; with {viewers}",
            f"{taken[0] / seconds:.1f}; {taken[viewers] / seconds:.1f}",
        )
        yield "Slower by", f"{1 - taken[viewers] / taken[0]:.1%}"
        yield "Seconds between two updates of a viewer", f"{seconds * viewers / updates:.1f}"


def _watch(address: tuple[str, int], viewers: int) -> int:
    """For one window. Returns how many pages were sent."""
    with ExitStack() as stack:
        selector, updates, end = stack.enter_context(selectors.DefaultSelector()), 0, time.monotonic() + WINDOW_SECONDS
        for number in range(viewers):
            link = stack.enter_context(socket.create_connection(address))
            link.sendall(f"GET /live?page={WATCHED[number % len(WATCHED)]} HTTP/1.1\r\nHost: pages\r\n\r\n".encode())
            selector.register(link, selectors.EVENT_READ, link)
        while (left := end - time.monotonic()) > 0:
            updates += sum(key.data.recv(2**20).count(b'data: "') for key, _ in selector.select(left))
    return updates
