"""The product's own speed, on scripted lanes in other processes."""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.driving import Figure, free_port, lane, running, turns_of, village, write_env

SCRIPTS = {
    "well": {"then": "random", "seconds": 0.1},
    "instant": {
        "replies": [{"action": "board_message", "to": "everyone", "message": f"n{n}"} for n in range(997)],
        "then": "repeat",
    },
    "hang": {"replies": [{"fault": "hang"}], "then": "repeat"},
    "garbage": {"replies": [{"fault": "garbage"}], "then": "repeat"},
    "sleeper": {"replies": [{"action": "execute_bash", "command": "sleep 600"}], "then": "repeat"},
}
WINDOW_SECONDS = 10


def measure() -> Iterator[Figure]:
    yield "village --help, median of 20", f"{statistics.median(_time_help() for _ in range(20)):.2f} s"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "script.json").write_text(json.dumps(SCRIPTS))
        (folder / "runtime-policy.local.json").write_text('{"idle_wait_seconds": 0}')
        lanes = [stack.enter_context(lane(folder / "script.json")) for _ in range(3)]
        third = {"well": ("well", lanes[2]), "dead": ("well", free_port())}
        third |= {"hanging": ("hang", lanes[2]), "sending garbage": ("garbage", lanes[2])}
        for state, resident in third.items():
            env = write_env(folder, state, [("well", lanes[0]), ("well", lanes[1]), resident])
            _run_for(env, WINDOW_SECONDS)
            taken = sum(not turn["resident"].startswith("03") for turn in turns_of(env))
            yield f"Turns of two residents in {WINDOW_SECONDS} s, with the third's lane {state}", str(taken)
        env = write_env(folder, "stop", [("hang", lanes[0]), ("sleeper", lanes[1])])
        yield "Ctrl-C during a reply and a command", f"{_run_for(env, 2):.2f} s"
        for name, flags in (("with", ()), ("without", ("--no-observers",))):
            env = write_env(folder, name, [("instant", lanes[number % 3]) for number in range(9)])
            _run_for(env, WINDOW_SECONDS, *flags)
            yield f"Turns a second, nine who post, {name} observers", f"{len(turns_of(env)) / WINDOW_SECONDS:.0f}"


def _time_help() -> float:
    started = time.perf_counter()
    village("--help")
    return time.perf_counter() - started


def _run_for(env: Path, seconds: float, *flags: str) -> float:
    """Returns how long the village took to stop."""
    with running(env, *flags):
        time.sleep(seconds)
        signalled = time.perf_counter()
    return time.perf_counter() - signalled
