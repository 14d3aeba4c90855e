"""Starts the processes of a training: the recipe, and the trials that draw its examples."""

import asyncio
import logging
import shlex
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from village.authority.schemas import NewLease
from village.contracts.progress import Progress
from village.core.errors import Refused, Unavailable
from village.core.tasks import in_background, wait_at_most
from village.runtime.client import Origin
from village.sandbox.check_setup import build_archive
from village.sandbox.confinement import Command, Habitat, Installation
from village.sandbox.permits import Permits
from village.sandbox.remote_sandbox import RemoteSandbox
from village.sandbox.running_command import RunningJob
from village.sandbox.schemas import Gpu, Job
from village.sandbox.schemas.training import Training
from village.sandbox.schemas.trials import NewTrial, Trial
from village.sandbox.training.installation import HOW_TO_INSTALL_RECIPE
from village.sandbox.trials import pack_trial, read_trial
from village.sandbox.verified_programs import VerifiedPrograms
from village.sandbox.watchdog import MIB, Watchdog
from village.settings.groups import SandboxSettings
from village.text.plain import one_line, shorten

T = TypeVar("T")
log = logging.getLogger(__name__)
BASES = "/bases"
# No resident is this user, so none can look into a training or change its result.
_USER = "trainer-trainer"
_UID = 2000
_POLL_SECONDS = 0.5
_GAVE_UP = 3
_REASON_CHARS = 300
_REASONS = {
    "revoked": "Its trainer lost the gpu capability.",
    "lease_expired": "Its lease on the GPU ran out before it was tested. Use shorter examples, or a smaller base.",
    "timed_out": "It ran far past its budget before it was tested. Use shorter examples, or a smaller base.",
    "out_of_memory": "It needed more memory than VILLAGE_TRAINING_MEMORY_MIB allows. Choose a smaller base.",
    "displaced": "The operator stopped it.",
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
    _cpu: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def settings(self) -> SandboxSettings:
        return self.watchdog.settings

    def find_recipe(self) -> Installation | None:
        if not self.nursery:
            return self.habitat.recipe
        offering = self.nursery.offering
        return Installation(offering.recipe) if offering and offering.recipe else None

    def _list_gpus(self) -> list[Gpu]:
        return self.nursery.offering.gpus if self.nursery and self.nursery.offering else []

    def check_fit(self, parameters: int) -> None:
        """Refuses a base that cannot be trained here. Its weights pass through the host's memory even with a GPU."""
        if not self.find_recipe():
            raise Refused(f"Nothing can be trained here now. {HOW_TO_INSTALL_RECIPE}")
        needed_mib = 4 * parameters // MIB
        rooms = {
            "VILLAGE_TRAINING_MEMORY_MIB allows": self.settings.training_memory_mib,
            "the largest card has": max((gpu.memory_mib or 0 for gpu in self._list_gpus()), default=0),
        }
        for limit, room_mib in rooms.items():
            if 0 < room_mib <= needed_mib:
                raise Refused(f"That base needs over {needed_mib} MiB, and {limit} {room_mib}. Choose a smaller one.")

    async def try_program(self, trial: NewTrial) -> Trial:
        used = self.programs.find(trial.code.uses)
        packed = pack_trial(trial, used)
        limits = replace(self.watchdog.choose_limits(_USER, packed.command), file_bytes=None, frozen=())
        command = Command(0, _USER, _UID, packed.command, limits, archive=build_archive(packed.bundle))
        job = RunningJob(0, _USER, Origin(), packed.kept_bytes or 0, set())
        process = await self.habitat.start(command)
        timer = asyncio.get_running_loop().call_later(packed.wait_seconds, job.end, "timed_out")
        try:
            exit_code = await job.follow(process)
        finally:
            timer.cancel()
            process.kill()
        ending = {"state": job.ended_as or "exited", "exit_code": exit_code, "output": job.output(), "ending": None}
        return read_trial(Job(id="", command=packed.command, place="trial", **ending), trial, used)

    async def run_recipe(self, training: Training, job: RunningJob, folder: Path, base: Path, start: int) -> None:
        """Runs the recipe once. Raises Refused with the reason if it fails, and Unavailable if it was cut short."""
        recipe = await self._wait_for(job, self.find_recipe)
        command = Command(job.number, _USER, _UID, "", work_folder=folder)
        command = replace(command, text=f"{recipe.command} {shlex.quote(command.work_folder_inside)}")
        seconds = 60 * training.terms.minutes + self.settings.gpu_lease_seconds
        async with AsyncExitStack() as stack:
            if cards := [gpu.card for gpu in self._list_gpus()]:
                lease = NewLease(resident=training.trainer, job=f"{training.id}.{start}", seconds=seconds, cards=cards)
                command = replace(command, card=await stack.enter_async_context(self.permits.lease_card(job, lease)))
            else:
                await self._wait_for(job, lambda: not self._cpu.locked())
                await stack.enter_async_context(self._cpu)
                stack.callback(asyncio.get_running_loop().call_later(seconds, job.end, "timed_out").cancel)
            _raise_if_ended(job)
            if not self.nursery:
                command = replace(command, read_only={**recipe.mounts, f"{BASES}/{base.name}": base})
            await self.habitat.prepare(command)
            try:
                async with in_background(self._watch_memory(job)):
                    exit_code = await job.follow(await (self.nursery or self.habitat).start(command))
            except ConnectionError as error:
                job.end("interrupted")
                log.warning("Training %s was cut short: %s", training.id, error)
            _raise_if_ended(job)
        if exit_code:
            last_line = shorten(one_line(str(job.output()).rstrip().rpartition("\n")[2]), _REASON_CHARS)
            raise Refused(last_line if exit_code == _GAVE_UP else f"It crashed with exit code {exit_code}: {last_line}")

    async def _wait_for(self, job: RunningJob, find: Callable[[], T | None]) -> T:
        while not (found := find()):
            await wait_at_most(job.ending, _POLL_SECONDS)
            _raise_if_ended(job)
        return found

    async def _watch_memory(self, job: RunningJob) -> None:
        """Ends a job that holds too much. The kernel's limit would not do, since CUDA maps far more than it uses."""
        while not await wait_at_most(job.ending, _POLL_SECONDS):
            if 0 < self.settings.training_memory_mib * MIB < (await job.measure_usage()).memory_bytes:
                job.end("out_of_memory")


def _raise_if_ended(job: RunningJob) -> None:
    if job.ended_as == "interrupted":
        raise Unavailable("It was cut short.")
    if job.ended_as:
        raise Refused(_REASONS.get(job.ended_as, f"It was ended ({job.ended_as})."))
