"""The product's own speed, on scripted lanes in other processes."""

import json
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.driving import VILLAGE, Figure, free_port, turns_of, village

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
        lanes = [stack.enter_context(_lane(folder / "script.json")) for _ in range(3)]
        third = {"well": ("well", lanes[2]), "dead": ("well", free_port())}
        third |= {"hanging": ("hang", lanes[2]), "sending garbage": ("garbage", lanes[2])}
        for state, resident in third.items():
            env = _write_env(folder, state, [("well", lanes[0]), ("well", lanes[1]), resident])
            _run_for(env, WINDOW_SECONDS)
            taken = sum(not turn["resident"].startswith("03") for turn in turns_of(env))
            yield f"Turns of two residents in {WINDOW_SECONDS} s, with the third's lane {state}", str(taken)
        env = _write_env(folder, "stop", [("hang", lanes[0]), ("sleeper", lanes[1])])
        yield "Ctrl-C during a reply and a command", f"{_run_for(env, 2):.2f} s"
        env = _write_env(folder, "speed", [("instant", lanes[number % 3]) for number in range(9)])
        _run_for(env, WINDOW_SECONDS)
        yield "Turns a second, nine residents who post", f"{len(turns_of(env)) / WINDOW_SECONDS:.0f}"


def _time_help() -> float:
    started = time.perf_counter()
    village("--help")
    return time.perf_counter() - started


@contextmanager
def _lane(script: Path) -> Iterator[int]:
    port = free_port()
    with subprocess.Popen([VILLAGE, "scripted-lane", script, "--port", str(port)], stdout=subprocess.PIPE) as lane:
        try:
            assert lane.stdout
            lane.stdout.readline()
            yield port
        finally:
            lane.terminate()


def _write_env(folder: Path, name: str, residents: list[tuple[str, int]]) -> Path:
    lines = [
        f"VILLAGE_ROOT={name}",
        "VILLAGE_CYCLE_SECONDS=0",
        f"MEMORY_PORT={free_port()}",
        f"VILLAGE_WEBUI_PORT={free_port()}",
        "OLLAMA_AGENT_1_ROLE=king",
    ]
    for number, (model, port) in enumerate(residents, 1):
        block = {"NAME": f"r{number}", "MODEL": model, "URL": f"http://127.0.0.1:{port}"}
        lines += [f"OLLAMA_AGENT_{number}_{key}={value}" for key, value in block.items()]
    env = folder / f"{name}.env"
    env.write_text("\n".join(lines))
    return env


def _run_for(env: Path, seconds: float) -> float:
    """Returns how long the village took to stop."""
    feed = env.with_suffix(".txt")
    with feed.open("w") as output, subprocess.Popen([VILLAGE, "run", "--env", env], stdout=output) as process:
        while "Ctrl-C stops it" not in feed.read_text():
            if process.poll() is not None:
                raise SystemExit("The village did not start.")
            time.sleep(0.01)
        time.sleep(seconds)
        process.send_signal(signal.SIGINT)
        signalled = time.perf_counter()
    return time.perf_counter() - signalled
