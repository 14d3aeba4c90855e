"""Stops background jobs, makes them last, and starts lasting ones again after a crash or a restart."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from village.contracts.ids import OPERATOR, resident_key
from village.core.errors import Conflict, Refused, Unavailable
from village.core.tasks import cancel, spawn
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.tokens import Caller
from village.sandbox.jobs import Jobs, RestartedJob
from village.sandbox.running_command import RunningJob
from village.sandbox.schemas import Job, JobStopped
from village.sandbox.watchdog import Watchdog

log = logging.getLogger(__name__)
FIRST_WAIT_SECONDS = 1
_MOST_QUICK_FAILURES = 5
_QUICK_SECONDS = 60


@dataclass
class JobControl:
    """Looks after the jobs that outlive the turn which started them."""

    context: ServiceContext
    jobs: Jobs
    running: Mapping[int, RunningJob]
    watchdog: Watchdog
    start: Callable[[Caller, RestartedJob, Origin], Awaitable[Job]]
    _quick_failures: dict[tuple[str, str], int] = field(default_factory=dict)
    """How often in a row each resident's lasting command has failed soon after its start."""
    _restarts: set[asyncio.Task[None]] = field(default_factory=set)

    async def keep(self, resident: Caller, typed: str, origin: Origin) -> Job:
        job = self.jobs.find(resident, typed)
        if job.lasting:
            return job
        if job.place != "habitat":
            raise Refused(f"Only a job in the habitat can last, and {job.id} runs in the {job.place}.")
        await self.jobs.keep(job.number, self.watchdog.settings.max_lasting_jobs, origin)
        if running := self.running.get(job.number):
            running.lasting = True
        return self.jobs.get(job.number)

    async def stop(self, caller: Caller, typed: str) -> Job:
        """Ends a job for good. A resident can stop only its own."""
        job = self.jobs.find(caller, typed)
        running = self.running.get(job.number)
        if not running and not await self.jobs.let_go(job.number) and job.state != "stopped":
            raise Conflict(f"{job.id} has ended already.")
        if caller.id == OPERATOR:
            await self.jobs.record_intervention(JobStopped(job=job.id))
        if running:
            running.lasting = False
            await self.jobs.let_go(job.number)
            running.end("stopped")
            await running.recorded.wait()
        return self.jobs.get(job.number)

    def should_restart(self, job: RunningJob, command: str, exit_code: int | None) -> bool:
        """Returns whether a job that has just ended is to run again. One that keeps failing at once is given up."""
        key = (job.owner, command)
        failures = self._quick_failures.pop(key, 0)
        if not job.lasting or exit_code == 0:
            return False
        was_interrupted = job.ended_as == "interrupted" and job.process  # with no process, it could not start
        if not was_interrupted and time.monotonic() - job.began < _QUICK_SECONDS:
            if failures + 1 == _MOST_QUICK_FAILURES:
                return False
            self._quick_failures[key] = failures + 1
        return True

    def restart_soon(self, job: Job) -> None:
        task = spawn(self._restart(job))
        self._restarts.add(task)
        task.add_done_callback(self._restarts.discard)

    async def close(self) -> None:
        await cancel(*self._restarts)

    async def _restart(self, job: Job) -> None:
        """Starts a job again. The wait doubles with each quick failure, and goes on while the authority is away."""
        failures = self._quick_failures.get((resident_key(job.resident), job.command), 0)
        request = RestartedJob(command=job.command, wait_seconds=0, replaces=job.number)
        while True:
            await asyncio.sleep(FIRST_WAIT_SECONDS * 2**failures)
            resident = self.context.directory.find(self.jobs.get(job.number).resident)
            try:
                if resident and not resident.retired:
                    await self.start(resident, request, Origin(f"job:{job.id}"))
                else:
                    await self.jobs.let_go(job.number)
            except Unavailable as error:
                log.info("%s cannot be started again yet: %s", job.id, error)
                continue
            except Refused as refusal:
                log.info("%s is not started again: %s", job.id, refusal)
            return
