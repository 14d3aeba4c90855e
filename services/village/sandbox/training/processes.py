"""Starts the processes of a training: the recipe, and the trials that draw its examples."""

import asyncio
import logging
import shlex
import signal
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from village.authority.schemas import NewLease
from village.contracts.progress import Progress
from village.core.errors import Refused, Unavailable
from village.core.tasks import in_background, wait_at_most
from village.runtime.client import Origin
from village.sandbox.check_setup import build_archive
from village.sandbox.confinement import Command, CommandLimits, Habitat, Installation
from village.sandbox.permits import Permits
from village.sandbox.remote_sandbox import RemoteSandbox
from village.sandbox.running_command import RunningJob
from village.sandbox.schemas import Job
from village.sandbox.schemas.training import Base, Training
from village.sandbox.schemas.trials import NewTrial, Trial
from village.sandbox.training.installation import HOW_TO_INSTALL_RECIPE
from village.sandbox.trials import pack_trial, read_trial
from village.sandbox.verified_programs import VerifiedPrograms
from village.sandbox.watchdog import MIB, Watchdog
from village.settings.groups import SandboxSettings
from village.text.plain import one_line, shorten

log = logging.getLogger(__name__)
BASES = "/bases"
# No resident is this user, so none can look into a training or change its result.
_USER = "trainer-trainer"
_UID = 2000
_POLL_SECONDS = 0.5
_GAVE_UP = 3
_REASON_CHARS = 300
_TERMINATED = 128 + signal.SIGTERM
_KILLED = 128 + signal.SIGKILL
_NURSERY_WAIT_SECONDS = 1800
_WORKING_MIB = 1024
_NO_RECIPE = f"Nothing can be trained here now. {HOW_TO_INSTALL_RECIPE}"
STOPPED = "The operator stopped it."
_REASONS = {
    "revoked": "Its trainer lost the gpu capability.",
    "lease_expired": "Its lease on the GPU ran out before it was tested. Use shorter examples, or a smaller base.",
    "timed_out": "It ran far past its budget before it was tested. Use shorter examples, or a smaller base.",
    "out_of_memory": "It needed more memory than VILLAGE_TRAINING_MEMORY_MIB allows. Choose a smaller base.",
    "stopped": STOPPED,
}


def read_progress(job: RunningJob) -> Progress:
    """Returns the latest progress that the recipe has printed."""
    for line in reversed(str(job.output()).splitlines()):
        with suppress(ValidationError):
            return Progress.model_validate_json(line)
    return Progress(step="starting" if job.process else "waiting for its turn", total=1)


@dataclass
class TrainingProcesses:
    """Runs the recipe in the nursery if there is one, and otherwise on this host's CPU."""

    habitat: Habitat
    nursery: RemoteSandbox | None
    permits: Permits
    watchdog: Watchdog
    programs: VerifiedPrograms
    bases: Path
    trials: list[RunningJob] = field(default_factory=list)
    """The trials that are drawing examples now."""
    _cpu: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def settings(self) -> SandboxSettings:
        return self.watchdog.settings

    def find_recipe(self) -> Installation | None:
        if not self.nursery:
            return self.habitat.recipe
        offering = self.nursery.offering
        return Installation(offering.recipe) if offering and offering.recipe else None

    def _list_fitting_cards(self, parameters: int) -> list[int]:
        """Lists the nursery's cards that can hold a base. Raises Refused if it has cards and none of them can."""
        gpus = self.nursery.offering.gpus if self.nursery and self.nursery.offering else []
        needed_mib = 4 * parameters // MIB + _WORKING_MIB
        cards = [gpu.card for gpu in gpus if (gpu.memory_mib or needed_mib) >= needed_mib]
        if gpus and not cards:
            raise Refused(f"That base needs {needed_mib} MiB, which no card has. Choose a smaller one.")
        return cards

    def check_fit(self, parameters: int) -> None:
        """Refuses a base that cannot be trained here. Its weights pass through the host's memory even with a GPU."""
        if not self.find_recipe():
            raise Refused(_NO_RECIPE)
        if 0 < (most_mib := self.settings.training_memory_mib) * MIB <= 4 * parameters:
            raise Refused(
                f"That base needs more than the {most_mib} MiB of VILLAGE_TRAINING_MEMORY_MIB. Choose another."
            )
        self._list_fitting_cards(parameters)

    async def try_program(self, trial: NewTrial) -> Trial:
        used = self.programs.find(trial.code.uses)
        packed = pack_trial(trial, used)
        limits = replace(self.watchdog.choose_limits(_USER, packed.command), file_bytes=None, frozen=())
        command = Command(0, _USER, _UID, packed.command, limits, archive=build_archive(packed.bundle))
        job = RunningJob(0, _USER, Origin(), packed.kept_bytes or 0, set())
        process = await self.habitat.start(command)
        self.trials.append(job)
        timer = asyncio.get_running_loop().call_later(packed.wait_seconds, job.end, "timed_out")
        try:
            exit_code = await job.follow(process)
        finally:
            timer.cancel()
            process.kill()
            self.trials.remove(job)
        _raise_if_ended(job, "A program took too long or too much memory to make examples. Choose another.")
        ending = {"state": job.ended_as or "exited", "exit_code": exit_code, "output": job.output(), "ending": None}
        return read_trial(Job(id="", command=packed.command, place="trial", **ending), trial, used)

    async def run_recipe(self, training: Training, job: RunningJob, folder: Path, base: Base, start: int) -> None:
        """Runs the recipe once. Raises Refused with the reason if it fails, and Unavailable if it was cut short."""
        recipe = await self._wait_for_recipe(job)
        command = Command(job.number, _USER, _UID, "", CommandLimits(may_write_commons=False), work_folder=folder)
        # In the nursery, /tmp is shared with residents' commands.
        own_home = "HOME=$(mktemp -d); export TMPDIR=$HOME"
        command = replace(command, text=f"{own_home}; {recipe.command} {shlex.quote(command.work_folder_inside)}")
        if not self.nursery:
            command = replace(command, read_only={**recipe.mounts, f"{BASES}/{base.name}": self.bases / base.name})
        seconds = 60 * training.terms.minutes + self.settings.gpu_lease_seconds
        async with AsyncExitStack() as stack:
            if cards := self._list_fitting_cards(base.parameters):
                lease = NewLease(resident=training.trainer, job=f"{training.id}.{start}", seconds=seconds, cards=cards)
                command = replace(command, card=await stack.enter_async_context(self.permits.lease_card(job, lease)))
            else:
                while self._cpu.locked():
                    await _pause(job)
                await stack.enter_async_context(self._cpu)
                stack.callback(asyncio.get_running_loop().call_later(seconds, job.time_out).cancel)
            _raise_if_ended(job)
            exit_code = await self._follow(job, command)
            _raise_if_ended(job)
        if exit_code:
            raise Refused(_explain_exit(exit_code, str(job.output())))

    async def _follow(self, job: RunningJob, command: Command) -> int | None:
        """Returns the recipe's exit code. If its place or its host is shutting down, the job is interrupted."""
        await self.habitat.prepare(command)
        try:
            async with in_background(self._watch_memory(job)):
                exit_code = await job.follow(await (self.nursery or self.habitat).start(command))
            if exit_code != _TERMINATED:
                return exit_code
        except ConnectionError as error:
            log.warning("A training was cut short: %s", error)
            if self.nursery:
                await self.nursery.refresh()
        job.end("interrupted")
        return None

    async def _wait_for_recipe(self, job: RunningJob) -> Installation:
        """Waits for a nursery that does not answer, since it may be starting."""
        deadline = time.monotonic() + _NURSERY_WAIT_SECONDS
        while self.nursery and not self.nursery.offering and time.monotonic() < deadline:
            await _pause(job)
        if recipe := self.find_recipe():
            return recipe
        raise Refused(_NO_RECIPE)

    async def _watch_memory(self, job: RunningJob) -> None:
        """Ends a job that holds too much. The kernel's limit would not do, since CUDA maps far more than it uses."""
        while not await wait_at_most(job.ending, _POLL_SECONDS):
            if 0 < self.settings.training_memory_mib * MIB < (await job.measure_usage()).memory_bytes:
                job.end("out_of_memory")


def _explain_exit(exit_code: int, output: str) -> str:
    if exit_code == _KILLED:
        return "It was killed, as happens when the host runs out of memory. Choose a smaller base."
    lines = [line for line in output.splitlines() if line.strip() and not line.startswith('{"step"')]
    last_line = shorten(one_line(lines[-1]), _REASON_CHARS) if lines else "it printed no reason"
    return last_line if exit_code == _GAVE_UP else f"It crashed with exit code {exit_code}: {last_line}"


async def _pause(job: RunningJob) -> None:
    await wait_at_most(job.ending, _POLL_SECONDS)
    _raise_if_ended(job)


def _raise_if_ended(job: RunningJob, reason: str | None = None) -> None:
    if job.ended_as == "interrupted":
        raise Unavailable("It was cut short.")
    if job.ended_as:
        raise Refused(reason or _REASONS.get(job.ended_as, f"It was ended ({job.ended_as})."))
