"""The sandbox service, which runs residents' commands, artifacts' checks, browsers and trainings."""

import asyncio
import logging
import math
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import psutil

from village.authority.client import AuthorityClient
from village.authority.schemas import Capability, NewLease
from village.commons.models_client import ModelsClient
from village.core.errors import Forbidden, Refused, Unavailable
from village.core.tasks import in_background, spawn, wait_at_most
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.tokens import Caller
from village.sandbox.browser.browsers import BROWSER_THREADS, Browsers
from village.sandbox.check_setup import build_archive
from village.sandbox.confinement import Command, CommandLimits, Habitat, run_probe
from village.sandbox.home_access import HomeAccess
from village.sandbox.job_control import JobControl
from village.sandbox.jobs import Jobs, RestartedJob
from village.sandbox.permits import Permits
from village.sandbox.remote_sandbox import RemoteSandbox
from village.sandbox.resident_sockets import ActionsClient, ResidentSockets
from village.sandbox.running_command import RunningJob
from village.sandbox.schemas import (
    REQUIRED_CAPABILITY,
    Fullness,
    Gpu,
    Job,
    NewCheck,
    NewJob,
    Place,
    Resources,
)
from village.sandbox.schemas.browser import AnyBrowserOperation, BrowserVisit
from village.sandbox.schemas.trials import Code, NewTrial, Trial
from village.sandbox.training.processes import TrainingProcesses
from village.sandbox.training.service import Trainer
from village.sandbox.transfers import Transfers
from village.sandbox.trials import pack_trial, read_trial
from village.sandbox.watchdog import COMMONS, MIB, Watchdog
from village.sandbox.weights import WeightsStore
from village.settings.groups import SandboxSettings
from village.settings.storage import save_settings
from village.text.plain import Excerpt

log = logging.getLogger(__name__)
_MEASURE_SECONDS = 0.5
_RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class SandboxDependencies:
    """The other services and places that the sandbox calls."""

    commons: ModelsClient
    authority: AuthorityClient
    runner: ActionsClient
    remote_sandboxes: Mapping[Place, RemoteSandbox] = field(default_factory=dict)


class Sandbox:
    """Runs each command as a recorded job, in a place and within limits that its resident's capabilities allow."""

    def __init__(
        self, settings: SandboxSettings, context: ServiceContext, dependencies: SandboxDependencies, habitat: Habitat
    ) -> None:
        self.context = context
        self.jobs = Jobs(context, dependencies.commons)
        self.shell_problem: str | None = "the sandbox has not started"
        self._habitat = habitat
        self._remote_sandboxes = dependencies.remote_sandboxes
        self._running: dict[int, RunningJob] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._watchdog = Watchdog(settings, habitat, self._list_running)
        self._permits = Permits(dependencies.authority, lambda: [*self._list_running(), *self.trainer.jobs.values()])
        self._browsers = Browsers(habitat, self._watchdog, self.jobs.visits)
        self._sockets = ResidentSockets(habitat, dependencies.runner, self._running.values)
        self._home_access = HomeAccess(habitat, self.jobs)
        self.weights = WeightsStore(
            context.layout.weights, dependencies.commons, lambda: self._watchdog.settings.max_weights_mib
        )
        nursery = self._remote_sandboxes.get("nursery")
        processes = TrainingProcesses(
            habitat, nursery, self._permits, self._watchdog, self.jobs.programs, context.layout.bases
        )
        self.trainer = Trainer(context, self.jobs.trainings, self.jobs.bases, self.weights, processes)
        self.transfers = Transfers(context, self.jobs, self._home_access, self._watchdog, self.weights, self.check_open)
        self.job_control = JobControl(context, self.jobs, self._running, self._watchdog, self.run)
        self._stopping = False
        self._clean_room_opens = False
        self._host = dict[str, int]()
        self._measured_at = -math.inf

    def configure(self, settings: SandboxSettings) -> None:
        save_settings(self.context.layout.state("sandbox"), settings)
        self._watchdog.settings = settings

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Lets commands run for as long as the context lasts. None outlives it."""
        for number in self.jobs.list_unfinished():
            await self.jobs.end(number, "interrupted", None, Excerpt(""), lasts=True)
        await self._permits.release_all()
        self.shell_problem = await self._habitat.problem()
        if not self.shell_problem:
            self.jobs.programs.write_all(self._habitat.folders.etc)
        await asyncio.gather(*(remote.refresh() for remote in self._remote_sandboxes.values()))
        with suppress(Unavailable):  # the next registration deletes them too
            await self.weights.delete_unused()
        if not self.shell_problem:
            self.trainer.resume_all()
            for job in self.jobs.list_to_restart():
                self.job_control.restart_soon(job)
        watchers = [self._watchdog.watch_memory(), self._watchdog.watch_disk(), self._permits.watch()]
        async with in_background(*watchers, *(remote.keep_refreshing() for remote in self._remote_sandboxes.values())):
            with closing(self._sockets):
                try:
                    yield
                finally:
                    await self.stop()

    async def stop(self) -> None:
        self._stopping = True
        await asyncio.gather(self.interrupt(), self.trainer.stop())
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.job_control.close()
        await self._browsers.close()  # one may have been starting

    async def publish(self, name: str, code: Code) -> None:
        """Lets every command call a verified program."""
        await self.jobs.programs.add(name, code, self._habitat.folders.etc)

    async def try_program(self, resident: Caller, trial: NewTrial, origin: Origin) -> Trial:
        """Runs a program on several inputs, in one job in a clean room."""
        used = self.jobs.programs.find(trial.code.uses)
        return read_trial(await self.check(resident, pack_trial(trial, used), origin), trial, used)

    async def check(self, resident: Caller, new_check: NewCheck, origin: Origin) -> Job:
        """Runs an artifact's check in a clean room.

        A clean room that does not open would pass for a check that fails, so the first is tried out.
        """
        self.check_open()
        if not self._clean_room_opens:
            probe = Command(
                0, resident.id, await self.jobs.ensure_uid(resident), "true", archive=build_archive(new_check.bundle)
            )
            capabilities = await self._permits.fetch_capabilities(resident)
            probe = replace(probe, limits=CommandLimits(may_write_stewardship="steward" in capabilities))
            if problem := await run_probe(self._habitat, probe):
                log.error("Checks cannot run: %s", problem)
                raise Refused("Checks cannot run in this habitat. Choose another action.")
            self._clean_room_opens = True
        return await self.run(resident, new_check, origin)

    async def run(self, resident: Caller, new_job: NewJob | NewCheck, origin: Origin) -> Job:
        """Starts a job and waits for it. One that takes too long goes on in the background, or else is ended."""
        self.check_open()
        if "\0" in new_job.command:
            raise Refused("A command cannot hold a NUL character. Leave it out, or let printf write it.")
        capabilities = await self._permits.fetch_capabilities(resident)
        if isinstance(new_job, NewJob) and not self.jobs.was_requested(resident, origin):
            self._check_place(new_job.place, capabilities)
        # The job is a task of its own, so that a caller who hangs up cannot leave it half started.
        future_number: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        task = spawn(self._carry_out(resident, new_job, origin, capabilities, future_number))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        number = await asyncio.shield(future_number)
        job = self._running.get(number)
        if job and not await wait_at_most(job.recorded, new_job.wait_seconds):
            if new_job.background:
                await self._send_to_background(job)
            else:
                job.end("timed_out")
                await job.recorded.wait()
        stored = self.jobs.get(number)
        if job and stored.state == "running":
            return stored.model_copy(update={"output": job.output(), "waiting": job.waiting})
        return stored

    async def browse(self, resident: Caller, operation: AnyBrowserOperation, origin: Origin) -> BrowserVisit:
        self.check_open()
        if not self._habitat.browser:
            raise Refused("There is no browser in this habitat. Choose another action.")
        if "browser" not in await self._permits.fetch_capabilities(resident):
            raise Forbidden("That needs the browser capability. Ask the King.")
        if self._watchdog.is_full(resident.key):
            raise Refused("Your home is full, and your browser lives there. Delete some files first.")
        uid = await self.jobs.ensure_uid(resident)
        task = asyncio.create_task(self._browsers.use(resident, uid, operation, origin))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(task)  # a caller who hangs up must not leave an answer unread

    async def verify(self) -> None:
        await self.jobs.verify()
        await self.jobs.bases.verify()
        await self.weights.verify()

    async def interrupt(self, owner: str | None = None) -> None:
        """Ends the jobs and closes the browser of one resident, or of all."""
        jobs = [job for job in self._running.values() if owner in (None, job.owner)]
        for job in jobs:
            job.end("interrupted")
        await self._browsers.close(owner)
        for job in jobs:
            await job.recorded.wait()

    def fullness(self) -> Fullness:
        owners = self._watchdog.list_measured()
        return Fullness(is_full={owner or "commons": self._watchdog.is_full(owner) for owner in owners})

    async def resources(self, resident: Caller) -> Resources:
        training = self.jobs.trainings.find_latest(resident)
        return Resources(
            **self._measure_host(),
            last_ending=self.jobs.count_ended(resident),
            home_is_full=self._watchdog.is_full(resident.key),
            commons_is_full=self._watchdog.is_full(COMMONS),
            shell_problem=self.shell_problem,
            places=self._list_places(),
            gpus=self._list_gpus(),
            gpu_lease_seconds=self._watchdog.settings.gpu_lease_seconds,
            disks=list(self._habitat.folders.disks),
            has_network=self._habitat.has_network,
            has_browser=self._habitat.browser is not None,
            files={} if self.shell_problem else await self._home_access.list_files(resident),
            jobs=self.jobs.list_live(resident),
            lasting_jobs=self._watchdog.settings.max_lasting_jobs,
            bases=[] if self.shell_problem else self.trainer.list_usable_bases(),
            training_minutes=self._watchdog.settings.max_training_minutes,
            training=training and self.trainer.add_progress(training),
        )

    def _list_running(self) -> list[RunningJob]:
        return [*self._running.values(), *self._browsers.list_running(), *self.trainer.processes.trials]

    def _measure_host(self) -> dict[str, Any]:
        if time.monotonic() - self._measured_at > _MEASURE_SECONDS:
            allowed = psutil.Process().cpu_affinity() if psutil.LINUX else None
            self._measured_at = time.monotonic()
            self._host = {
                "cores": len(allowed) if allowed else psutil.cpu_count() or 1,
                "free_memory_mib": psutil.virtual_memory().available // MIB,
                "free_disk_mib": shutil.disk_usage(self.context.layout.state("sandbox")).free // MIB,
            }
        return self._host

    def check_open(self) -> None:
        if self._stopping:
            raise Unavailable("The sandbox is stopping.")
        if self.shell_problem:
            raise Refused("There is no shell in this habitat. Choose another action.")

    def _touch(self, owner: str) -> None:
        """Notes that the resident's home may have changed."""
        self._watchdog.touch(owner)
        self._home_access.forget_listing(owner)

    def _list_gpus(self) -> list[Gpu]:
        nursery = self._remote_sandboxes.get("nursery")
        return nursery.offering.gpus if nursery and nursery.offering else []

    def _list_places(self) -> list[Place]:
        """Lists the places in which a command can run now. A nursery with no GPU is not among them."""
        answering = [place for place, remote in self._remote_sandboxes.items() if remote.offering]
        return ["habitat", *(place for place in answering if place != "nursery" or self._list_gpus())]

    def _check_place(self, place: Place, capabilities: list[Capability]) -> None:
        if place not in self._list_places():
            raise Refused(f"There is no {place} now. Leave `place` out.")
        if place in REQUIRED_CAPABILITY and REQUIRED_CAPABILITY[place] not in capabilities:
            raise Forbidden(
                f"The {place} needs the {REQUIRED_CAPABILITY[place]} capability. Ask the King, or leave `place` out."
            )

    async def _carry_out(
        self,
        resident: Caller,
        new_job: NewJob | NewCheck,
        origin: Origin,
        capabilities: list[Capability],
        future_number: asyncio.Future[int],
    ) -> None:
        """Records a job, puts its number in `future_number`, and runs it to its end unless the request is a retry."""
        try:
            uid = await self.jobs.ensure_uid(resident)
            number, is_new = await self.jobs.begin(resident, new_job, origin)
        except Exception as error:
            future_number.set_exception(error)
            return
        future_number.set_result(number)
        if not is_new:
            return
        place: Place = new_job.place if isinstance(new_job, NewJob) else "habitat"
        # A clean room has nothing that a capability opens, so a revocation need not end it.
        opened_by = {REQUIRED_CAPABILITY.get(place, "steward")} if isinstance(new_job, NewJob) else set()
        relies_on = opened_by & set(capabilities)
        job = RunningJob(number, resident.id, origin, self._watchdog.settings.max_output_bytes, relies_on)
        job.lasting = isinstance(new_job, RestartedJob)
        self._running[number] = job
        limits = replace(
            self._watchdog.choose_limits(resident.key, new_job.command), may_write_stewardship="steward" in capabilities
        )
        if "browser" in capabilities and limits.processes and self._habitat.has_accounts:  # the kernel counts by user
            limits = replace(limits, processes=limits.processes + BROWSER_THREADS)
        command = Command(number, resident.id, uid, new_job.command, limits)
        if isinstance(new_job, NewCheck):  # a full home is no reason for a check to fail
            job.keep_bytes = new_job.kept_bytes or job.keep_bytes
            command = replace(
                command, archive=build_archive(new_job.bundle), limits=replace(limits, file_bytes=None, frozen=())
            )
        try:
            exit_code = await self._execute(job, command, place)
            exit_code = None if job.ended_as else exit_code
            lasts = self.job_control.should_restart(job, new_job.command, exit_code)
            await self._record_end(job, exit_code, lasts)
            if lasts:
                self.job_control.restart_soon(self.jobs.get(number))
        finally:
            del self._running[number]
            job.recorded.set()

    async def _record_end(self, job: RunningJob, exit_code: int | None, lasts: bool) -> None:
        """Stores how a job ended. On a full disk it waits, or the job would pass for running until the next start."""
        state = job.ended_as or "exited"
        while True:
            try:
                return await self.jobs.end(job.number, state, exit_code, job.output(), lasts=lasts)
            except Unavailable:
                if self._stopping:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)

    async def _execute(self, job: RunningJob, command: Command, place: Place) -> int | None:
        """Runs a command in its place, and returns its exit code, or None if it did not start or was cut short."""
        settings = self._watchdog.settings
        async with AsyncExitStack() as stack:
            if self._stopping or (place == "nursery" and not self._list_gpus()):
                job.end("interrupted")
            elif place == "nursery":
                cards = [gpu.card for gpu in self._list_gpus()]
                lease = NewLease(
                    resident=job.resident, job=f"J{job.number}", seconds=settings.gpu_lease_seconds, cards=cards
                )
                command = replace(command, card=await stack.enter_async_context(self._permits.lease_card(job, lease)))
                # CUDA maps far more than it uses. The watchdog still counts what is really held.
                command = replace(command, limits=replace(command.limits, memory_bytes=None))
            if job.ended_as:
                return None
            if seconds := settings.command_timeout_seconds:
                stack.callback(asyncio.get_running_loop().call_later(seconds, job.time_out).cancel)
            self._touch(job.owner)
            stack.callback(self._touch, job.owner)
            try:
                await self._habitat.prepare(command)
                await self._sockets.open_for(command)
                process = await (self._remote_sandboxes.get(place) or self._habitat).start(command)
                return await job.follow(process)
            except OSError as error:
                log.warning("A command of %s was cut short: %s", job.resident, error)
                job.end("interrupted")
                return None

    async def _send_to_background(self, job: RunningJob) -> None:
        """Lets a job go on in the background.

        If the resident has too many, the oldest that is not lasting gives way, since a resident must never lose its
        shell.
        """
        job.background = True
        await self.jobs.send_to_background(job.number)
        own_jobs = [other for other in self._running.values() if other.owner == job.owner and other.background]
        for oldest in [other for other in own_jobs if not other.lasting][: -self._watchdog.settings.max_jobs]:
            oldest.end("displaced")
