"""Holds the state of one command while it runs."""

import asyncio
import time
from dataclasses import dataclass, field

from village.authority.schemas import Capability
from village.contracts.ids import resident_key
from village.runtime.client import Origin
from village.sandbox.confinement import ConfinedProcess, Usage
from village.sandbox.schemas import JobState
from village.text.plain import Excerpt

FLOOD_BYTES = 512 * 2**20


@dataclass
class RunningJob:
    """A job that is under way: its output so far, and why it was ended, if it was."""

    number: int
    resident: str
    origin: Origin
    keep_bytes: int
    relies_on: set[Capability]
    process: ConfinedProcess | None = None
    ended_as: JobState | None = None
    background: bool = False
    lasting: bool = False
    began: float = field(default_factory=time.monotonic)
    waiting: bool = False
    """Whether it is in the queue for a GPU."""
    calls: int = 0
    """How many calls its `village-*` commands have made."""
    ending: asyncio.Event = field(default_factory=asyncio.Event)
    recorded: asyncio.Event = field(default_factory=asyncio.Event)
    _head: bytes = b""
    _tail: bytes = b""
    printed: int = 0

    @property
    def owner(self) -> str:
        return resident_key(self.resident)

    def end(self, reason: JobState) -> None:
        """Kills the job. If it is ended more than once, the first reason counts."""
        self.ended_as = self.ended_as or reason
        self.ending.set()
        if self.process:
            self.process.kill()

    def time_out(self) -> None:
        if not self.lasting:
            self.end("timed_out")

    async def measure_usage(self) -> Usage:
        return await self.process.measure_usage() if self.process else Usage()

    async def follow(self, process: ConfinedProcess) -> int:
        """Collects the output until the command ends, and returns its exit code."""
        self.process = process
        if self.ended_as:
            process.kill()
        half = self.keep_bytes // 2
        while chunk := await process.read():
            room = half - len(self._head)
            self._head += chunk[:room]
            self._tail = (self._tail + chunk[room:])[-half:]
            self.printed += len(chunk)
            if self.printed > FLOOD_BYTES:
                self.end("flooded")
        return await process.wait()

    def output(self) -> Excerpt:
        """Returns the output so far, without its middle if it is longer than `keep_bytes`."""
        if cut := self.printed - len(self._head) - len(self._tail):
            return Excerpt(self._head.decode(errors="replace"), self._tail.decode(errors="replace"), cut)
        return Excerpt((self._head + self._tail).decode(errors="replace"))
