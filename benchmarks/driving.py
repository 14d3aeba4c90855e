import json
import subprocess
import sys
from pathlib import Path
from typing import Any

VILLAGE = Path(sys.executable).with_name("village")
Figure = tuple[str, str]


def village(*arguments: object) -> str:
    return subprocess.run([VILLAGE, *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True).stdout


def turns_of(env: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in village("turns", "--env", env).splitlines()]
