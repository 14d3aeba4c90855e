"""Serves Ollama on the loopback lanes where none answers. With a port each, every resident keeps its prompt cache."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from village.console.output import say
from village.core.errors import Unavailable
from village.core.files import cache_folder, make_private_folder
from village.downloads.programs import provide_ollama
from village.runtime.client import is_loopback
from village.settings.configuration import Configuration
from village.settings.types import OLLAMA_PORT

_START_SECONDS = 60
_CACHE_VARIABLE = "LLAMA_ARG_CACHE_RAM"
_CACHE_MIB = 1024
# Restarts a server that dies, and ends it when the pipe from the village closes, even after kill -9.
# It also empties the log, which gets a line for each call, when that passes 5 MB.
_SUPERVISOR = """while :; do "$0" serve; sleep 2; done </dev/null &
while sleep 60; do [ "$(wc -c <"$1")" -lt 5000000 ] || : >"$1"; done </dev/null &
read -r _; kill -KILL 0"""


def is_ollama_running(url: str) -> bool:
    with suppress(httpx.HTTPError, ValueError, TypeError):
        return "version" in httpx.get(f"{url}/api/version", timeout=2, trust_env=False, verify=False).json()
    return False


def find_running_ollama() -> str | None:
    """Returns the URL of a running Ollama: at OLLAMA_HOST if that is this machine, or else at the usual port."""
    host = os.environ.get("OLLAMA_HOST", "").removeprefix("http://").rstrip("/")
    name, _, port = host.partition(":")
    local_port = port if port.isdigit() and name.replace(".", "").isalnum() and is_loopback(f"http://{name}") else None
    url = f"http://127.0.0.1:{local_port or OLLAMA_PORT}"
    return url if is_ollama_running(url) else None


def make_cache_limit_variable() -> dict[str, str]:
    """Returns the variable that limits the host memory which each runner uses for prompts. The default is 8 GiB."""
    return {_CACHE_VARIABLE: os.environ.get(_CACHE_VARIABLE) or str(_CACHE_MIB)}


def list_lanes_to_serve(configuration: Configuration) -> list[str]:
    """Lists the loopback URLs at which the village has to start Ollama itself."""
    lanes = {
        resident.endpoint
        for resident in configuration.residents
        if resident.api_type == "ollama" and is_loopback(resident.url)
    }
    return sorted(url for url in lanes if configuration.settings.serve_ollama and not is_ollama_running(url))


def _locate_log(configuration: Configuration, url: str) -> Path:
    return make_private_folder(configuration.layout.logs) / f"ollama-{httpx.URL(url).port}.log"


@contextmanager
def serving_ollama(configuration: Configuration) -> Iterator[None]:
    """Runs Ollama, for the length of the block, on each loopback lane where none answers."""
    with ExitStack() as stack:
        if urls := list_lanes_to_serve(configuration):
            program = provide_ollama()
            say(f"Starting Ollama at {', '.join(urls)}.")
            for url in urls:  # one by one, since the first makes a key that all share
                stack.enter_context(_running_server(program, url, _locate_log(configuration, url)))
                wait_for_ollama(configuration, url)
        yield


@contextmanager
def _running_server(program: Path, url: str, log: Path) -> Iterator[None]:
    home = make_private_folder(cache_folder() / "ollama-home")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_AGENT_")} | {
        "HOME": str(home),
        "OLLAMA_HOST": url,
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # or a starting server would delete what another is downloading
        **make_cache_limit_variable(),
    }
    log.write_bytes(b"")
    with log.open("ab") as output:
        supervisor = subprocess.Popen(
            ["/bin/sh", "-c", _SUPERVISOR, program, log],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )
    try:
        yield
    finally:
        supervisor.communicate()


def wait_for_ollama(configuration: Configuration, url: str) -> None:
    """Waits until Ollama answers at this URL, and gives up if it logs an error or takes too long."""
    deadline = time.monotonic() + _START_SECONDS
    log = _locate_log(configuration, url)
    log.touch()
    while not is_ollama_running(url):
        errors = [line for line in log.read_text(errors="replace").splitlines() if line.startswith("Error:")]
        if errors or time.monotonic() > deadline:
            reason = errors[0] if errors else f"see {log}"
            raise Unavailable(
                f"Ollama did not start at {url} ({reason}). If the port is taken, change that URL in the .env."
            )
        time.sleep(0.1)
