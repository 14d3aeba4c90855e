import json
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

VILLAGE = Path(sys.executable).with_name("village")
Figure = tuple[str, str]


def village(*arguments: object) -> str:
    return subprocess.run([VILLAGE, *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True).stdout


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def records_of(env: Path, *command: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in village(*command, "--env", env).splitlines()]


def turns_of(env: Path) -> list[dict[str, Any]]:
    return records_of(env, "turns")


@contextmanager
def lane(script: Path) -> Iterator[int]:
    port = free_port()
    with subprocess.Popen([VILLAGE, "scripted-lane", script, "--port", str(port)], stdout=subprocess.PIPE) as lane:
        try:
            assert lane.stdout
            lane.stdout.readline()
            yield port
        finally:
            lane.terminate()


def write_env(folder: Path, name: str, residents: list[tuple[str, int]], **keys: object) -> Path:
    """`residents` has each one's model and port."""
    keys = {"VILLAGE_ROOT": name, "VILLAGE_CYCLE_SECONDS": 0, "OLLAMA_AGENT_1_ROLE": "king", **keys}
    keys |= {"MEMORY_PORT": free_port(), "VILLAGE_WEBUI_PORT": free_port()}
    for number, (model, port) in enumerate(residents, 1):
        block = {"NAME": f"r{number}", "MODEL": model, "URL": f"http://127.0.0.1:{port}"}
        keys |= {f"OLLAMA_AGENT_{number}_{key}": value for key, value in block.items()}
    env = folder / f"{name}.env"
    env.write_text("".join(f"{key}={value}\n" for key, value in keys.items()))
    return env


@contextmanager
def running(env: Path, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
    """Leaving it is a Ctrl-C."""
    feed = env.with_suffix(".txt")
    with feed.open("w") as output, subprocess.Popen([VILLAGE, "run", *flags, "--env", env], stdout=output) as process:
        try:
            while "Ctrl-C stops it" not in feed.read_text():
                if process.poll() is not None:
                    raise SystemExit("The village did not start.")
                time.sleep(0.01)
            yield process
        finally:
            process.send_signal(signal.SIGINT)
