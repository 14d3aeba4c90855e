"""A gateway that runs alone, in a process of its own."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from benchmarks.driving import VILLAGE, free_port
from village.core.layout import Layout
from village.memory.standalone import issue_token


@dataclass(frozen=True)
class Running:
    """A gateway's process, with a client for it and its data folder."""

    pid: int
    http: httpx.Client
    root: Path

    def acting_as(self, who: str) -> Callable[..., Any]:
        headers = {"Authorization": f"Bearer {issue_token(Layout(self.root), who)}"}

        def call(path: str, **body: Any) -> Any:
            answer = self.http.request("POST" if body else "GET", path, json=body or None, headers=headers)
            return answer.raise_for_status().json()

        return call


@contextmanager
def gateway(root: Path, **keys: str) -> Iterator[Running]:
    keys |= {"VILLAGE_ROOT": str(root), "MEMORY_PORT": str(free_port()), "MEMORY_WRITES_PER_HOUR": "0"}
    url = f"http://127.0.0.1:{keys['MEMORY_PORT']}"
    with (
        subprocess.Popen([VILLAGE.with_name("village-gateway"), "serve"], env=os.environ | keys) as process,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as http,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.ConnectError):
                    http.get("/healthz")
                    break
                time.sleep(0.1)
            yield Running(process.pid, http, root)
        finally:
            process.terminate()


@contextmanager
def chroma(folder: Path) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    port, quiet = free_port(), os.environ | {"ANONYMIZED_TELEMETRY": "False"}
    command = [VILLAGE.with_name("chroma"), "run", "--path=vectors", "--host=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command, cwd=folder, env=quiet, stdout=subprocess.DEVNULL) as process:
        try:
            yield process, f"http://127.0.0.1:{port}"
        finally:
            process.kill()
