import json
import socket
import subprocess
import sys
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
