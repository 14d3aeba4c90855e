"""What the sandbox service needs from whatever confines a command."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from village.core.tokens import Caller


@dataclass(frozen=True)
class Limits:
    """None means unbounded."""

    processes: int | None = None
    memory_bytes: int | None = None
    file_bytes: int | None = None
    may_write_commons: bool = True


class Confined(Protocol):
    """A running command."""

    pid: int
    output: asyncio.StreamReader

    async def wait(self) -> int: ...

    def kill(self) -> None:
        """End it and everything that it started."""


class Confinement(Protocol):
    commons: Path

    def home(self, key: str) -> Path: ...

    async def problem(self) -> str | None:
        """Why commands cannot run here, if they cannot."""

    async def start(self, resident: Caller, command: str, limits: Limits) -> Confined: ...
