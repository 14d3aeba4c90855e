import asyncio
import logging
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import psutil

from village.core.client import Origin
from village.core.errors import Refused, Unavailable
from village.core.outbox import Journal
from village.core.settings import SandboxSettings
from village.core.surroundings import Surroundings
from village.core.tasks import in_background, spawn, wait_at_most
from village.core.text import Excerpt
from village.core.tokens import Caller
from village.sandbox.confinement import Confinement
from village.sandbox.jobs import Jobs
from village.sandbox.running import Running
from village.sandbox.schemas import Job, NewJob, Resources
from village.sandbox.watchdog import MIB, Watchdog

log = logging.getLogger(__name__)


class Sandbox:
    def __init__(
        self, settings: SandboxSettings, surroundings: Surroundings, journal: Journal, confinement: Confinement
    ) -> None:
        self.surroundings = surroundings
        self.jobs = Jobs(surroundings, journal)
        self.shell_problem: str | None = "the sandbox has not started"
        self._confinement = confinement
        self._running: dict[int, Running] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._watchdog = Watchdog(settings, confinement, self._running.values)
        self._stopping = False

    def configure(self, settings: SandboxSettings) -> None:
        self._watchdog.settings = settings

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """While open, commands can run. None outlives it."""
        for number in self.jobs.unfinished():
            await self.jobs.end(number, "interrupted", None, Excerpt(""))
        self.shell_problem = await self._confinement.problem()
        async with in_background(self._watchdog.watch_memory(), self._watchdog.watch_disk()):
            try:
                yield
            finally:
                await self.stop()

    async def stop(self) -> None:
        self._stopping = True
        await self.interrupt()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def run(self, resident: Caller, new: NewJob, origin: Origin) -> Job:
        if self._stopping:
            raise Unavailable("The sandbox is stopping.")
        if self.shell_problem:
            raise Refused("There is no shell in this habitat. Choose another action.")
        if "\0" in new.command:
            raise Refused("A command cannot hold a NUL character. Leave it out, or let printf write it.")
        # The job is a task of its own, so that a caller who hangs up cannot leave it half started.
        numbered: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        task = spawn(self._carry_out(resident, new.command, origin, numbered))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        number = await asyncio.shield(numbered)
        job = self._running.get(number)
        if job and not await wait_at_most(job.recorded, new.wait_seconds):
            if new.background:
                await self._send_to_background(job)
            else:
                job.end("timed_out")
                await job.recorded.wait()
        found = self.jobs.get(number)
        return found.model_copy(update={"output": job.output()}) if job and found.state == "running" else found

    async def interrupt(self, owner: str | None = None) -> None:
        jobs = [job for job in self._running.values() if owner in (None, job.owner)]
        for job in jobs:
            job.end("interrupted")
        for job in jobs:
            await job.recorded.wait()

    def resources(self, resident: Caller) -> Resources:
        allowed = psutil.Process().cpu_affinity() if psutil.LINUX else None
        return Resources(
            cores=len(allowed) if allowed else psutil.cpu_count() or 1,
            free_memory_mib=psutil.virtual_memory().available // MIB,
            free_disk_mib=shutil.disk_usage(self.surroundings.layout.state("sandbox")).free // MIB,
            home_is_full=self._watchdog.home_is_full(resident.key),
            commons_is_full=self._watchdog.commons_is_full(),
            shell_problem=self.shell_problem,
        )

    async def _carry_out(self, resident: Caller, command: str, origin: Origin, numbered: asyncio.Future[int]) -> None:
        try:
            number, is_new = await self.jobs.begin(resident, command, origin)
        except Exception as error:
            numbered.set_exception(error)
            return
        numbered.set_result(number)
        if not is_new:
            return
        job = self._running[number] = Running(number, resident.key, self._watchdog.settings.max_output_bytes)
        try:
            exit_code = await self._execute(job, resident, command)
            await self.jobs.end(number, job.ended_as or "exited", None if job.ended_as else exit_code, job.output())
        finally:
            del self._running[number]
            job.recorded.set()

    async def _execute(self, job: Running, resident: Caller, command: str) -> int | None:
        if self._stopping:
            job.end("interrupted")
            return None
        seconds = self._watchdog.settings.command_timeout_seconds
        timeout = asyncio.get_running_loop().call_later(seconds, job.end, "timed_out") if seconds else None
        try:
            self._watchdog.touch(resident.key)
            return await job.follow(
                await self._confinement.start(resident, command, self._watchdog.limits(resident.key, command))
            )
        except OSError as error:
            log.warning("A command of %s could not start: %s", resident.id, error)
            job.end("interrupted")
            return None
        finally:
            self._watchdog.touch(resident.key)
            if timeout:
                timeout.cancel()

    async def _send_to_background(self, job: Running) -> None:
        """The oldest job gives way, since a resident cannot reach it to end it and must never lose its shell."""
        job.background = True
        await self.jobs.send_to_background(job.number)
        own = [other for other in self._running.values() if other.owner == job.owner and other.background]
        for oldest in own[: -self._watchdog.settings.max_jobs]:
            oldest.end("displaced")
