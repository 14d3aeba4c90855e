"""Carries each training from its request to a registered model, or to a reason why there is none."""

import asyncio
import logging
import shutil
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from village.contracts.ids import OPERATOR
from village.contracts.models import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    Recipe,
    TrainingCost,
    TrainingRecord,
    TrainingTerms,
)
from village.core.errors import Conflict, Forbidden, Refused, Unavailable
from village.core.files import make_private_folder, write_private
from village.core.tasks import spawn, wait_at_most
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.tokens import Caller
from village.sandbox.homes import OpenFile
from village.sandbox.running_command import RunningJob
from village.sandbox.schemas.training import Base, NewTraining, NurseryStatus, Training
from village.sandbox.training.bases import Bases
from village.sandbox.training.drawing import draw_examples
from village.sandbox.training.items import evaluate, split_items
from village.sandbox.training.processes import BASES, STOPPED, TrainingProcesses, read_progress
from village.sandbox.training.store import TrainingStore
from village.sandbox.weights import WeightsStore
from village.text.plain import to_json

log = logging.getLogger(__name__)
_KEPT_OUTPUT_BYTES = 8192
_MOST_LISTED = 20
_MOST_INTERRUPTIONS = 5
_RETRY_SECONDS = 1
_PARAMETERS_PER_ADAPTER_BYTE = 6  # for the smallest bases, whose adapters are the largest in proportion


class _Result(BaseModel):
    """What the recipe leaves in result.json."""

    child: list[str]
    parent: list[str]
    cost: TrainingCost


@dataclass
class Trainer:
    """Runs trainings in the background. One that a stop cuts short goes on from its checkpoint at the next start."""

    context: ServiceContext
    store: TrainingStore
    bases: Bases
    weights: WeightsStore
    processes: TrainingProcesses
    jobs: dict[str, RunningJob] = field(default_factory=dict)
    """The present process of each training that is being carried out."""
    _tasks: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    _beginning: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    _stopping: asyncio.Event = field(default_factory=asyncio.Event)

    def list_usable_bases(self) -> list[str]:
        """Lists the names of the bases, or none if nothing can be trained now."""
        return [base.name for base in self.bases.list_all()] if self.processes.find_recipe() else []

    def describe(self) -> NurseryStatus:
        trainings = [self.add_progress(training) for training in self.store.list_newest(_MOST_LISTED)]
        return NurseryStatus(bases=self.bases.list_all(), trainings=trainings, weights_bytes=self.weights.measure())

    def add_progress(self, training: Training) -> Training:
        job = self.jobs.get(training.id) if training.state == "running" else None
        return training.model_copy(update={"progress": job and read_progress(job)})

    async def begin(self, trainer: Caller, request: NewTraining, origin: Origin) -> Training:
        """Checks a request, holds out some of its data, records it and starts it."""
        async with self._beginning[trainer.key]:
            if earlier := self.store.find_requested(trainer, origin):
                return earlier
            await self._check_trainer(trainer, request)
            base = self.bases.find(request.base)
            self.processes.check_fit(base.parameters)
            await self.weights.check_room(trainer.id, base.parameters // _PARAMETERS_PER_ADAPTER_BYTE)
            seed = request.seed
            if seed is None:
                seed = self.context.entropy.random(f"training:{self.store.count() + 1}").randrange(2**31)
            data = request.data
            drawn = await draw_examples(data.programs, self.processes.programs, self.processes.try_program, seed)
            items = split_items(data.examples + drawn, seed)
            terms = TrainingTerms(
                base=base.name,
                base_digest=base.digest,
                data=data.sources,
                data_digest=items.digest(),
                training_items=len(items.training),
                seed=seed,
                minutes=request.minutes,
                recipe=Recipe(),
            )
            training = await self.store.begin(trainer, terms, items, origin)
            self._start(training)
            return training

    async def wait(self, training: str, seconds: float) -> Training:
        """Returns a training as it stands when it has ended, or after so many seconds."""
        if task := self._tasks.get(training):
            await asyncio.wait([task], timeout=seconds)
        if self._stopping.is_set():
            raise Unavailable("The sandbox is stopping.")
        return self.add_progress(self.store.get(training))

    async def cancel(self, training: str) -> Training:
        """Ends a training for good, as the operator."""
        if self.store.get(training).state != "running":
            raise Conflict(f"{training} has ended already.")
        await self.store.fail(training, STOPPED, by_operator=True)
        if task := self._tasks.get(training):
            self.jobs[training].end("stopped")
            await asyncio.wait([task])
        shutil.rmtree(self._get_folder(training), ignore_errors=True)
        return self.store.get(training)

    async def remove_base(self, name: str) -> None:
        base = self.bases.find(name)
        if running := [training.id for training in self.store.list_running() if training.terms.base == base.name]:
            raise Conflict(f"{running[0]} is training from {base.name}. Wait, or `village nursery stop {running[0]}`.")
        await self.bases.remove(base)

    def resume_all(self) -> None:
        running = {training.id: training for training in self.store.list_running()}
        for folder in self.context.layout.trainings.glob("*"):
            if folder.name not in running:
                shutil.rmtree(folder, ignore_errors=True)
        for training in running.values():
            self._start(training)

    async def stop(self) -> None:
        self._stopping.set()
        for job in [*self.jobs.values(), *self.processes.trials]:
            job.end("interrupted")
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _check_trainer(self, trainer: Caller, request: NewTraining) -> None:
        self.store.check_none_running(trainer)
        if trainer.id == OPERATOR:
            return
        if "gpu" not in await self.processes.permits.fetch_capabilities(trainer):
            raise Forbidden("Training needs the gpu capability. Ask the King.")
        if request.minutes > (most := self.processes.settings.max_training_minutes):
            raise Refused(f"A training may take {most} minutes. Ask for fewer.")

    def _start(self, training: Training) -> None:
        def forget(task: asyncio.Task[None]) -> None:
            del self._tasks[training.id]
            self.jobs.pop(training.id).recorded.set()

        if not self._stopping.is_set():
            self._renew_job(training)
            self._tasks[training.id] = spawn(self._carry_out(training))
            self._tasks[training.id].add_done_callback(forget)

    def _renew_job(self, training: Training) -> None:
        if earlier := self.jobs.get(training.id):
            earlier.recorded.set()
        origin = Origin(self.store.read_cause(training.id))
        # The number is below zero, so that the nursery can tell it from those of commands.
        job = RunningJob(-int(training.id[1:]), training.trainer, origin, _KEPT_OUTPUT_BYTES, {"gpu"})
        if training.trainer == OPERATOR:
            job.relies_on.clear()
        self.jobs[training.id] = job

    async def _carry_out(self, training: Training) -> None:
        try:
            await self._train(training)
            await self._keep_trying(lambda: self._register(training))
        except Unavailable:
            return  # the sandbox is stopping
        except Refused as refusal:
            await self._fail(training.id, str(refusal))
        except OSError as error:
            await self._fail(training.id, f"Its files could not be read or written ({error.strerror}).")
        except Exception:  # or it would pass for running until the next start
            log.exception("Training %s failed", training.id)
            await self._fail(training.id, "The village failed to finish it. See `village logs --services`.")

    async def _train(self, training: Training) -> None:
        """Runs the recipe until it has left a result, and starts it again if it is cut short."""
        folder = self._get_folder(training.id)
        for _ in range(_MOST_INTERRUPTIONS):
            self._check_is_running(training)
            if (folder / "result.json").exists():
                return None
            with suppress(Unavailable):
                base = self._write_plan(training)
                start = await self.store.count_start(training.id)
                return await self.processes.run_recipe(training, self.jobs[training.id], folder, base, start)
            self._renew_job(training)
            if await wait_at_most(self._stopping, _RETRY_SECONDS):
                raise Unavailable("The sandbox is stopping.")
        raise Refused(f"It was cut short {_MOST_INTERRUPTIONS} times. See `village logs --services`.")

    def _check_is_running(self, training: Training) -> None:
        if self.store.get(training.id).state != "running":
            raise Refused(STOPPED)

    def _write_plan(self, training: Training) -> Base:
        """Writes what the recipe is to do into the training's folder, and returns its base."""
        base = self.bases.find(training.terms.base)
        plan = training.terms.model_dump() | {
            "base": f"{BASES}/{base.name}",
            "parameters": base.parameters,
            "items": self.store.read_items(training.id).model_dump(),
        }
        write_private(make_private_folder(self._get_folder(training.id)) / "plan.json", to_json(plan), mode=0o644)
        self.bases.open_to_commands(base.name)
        return base

    async def _register(self, training: Training) -> None:
        self._check_is_running(training)
        folder = self._get_folder(training.id)
        result = _Result.model_validate_json((folder / "result.json").read_bytes())
        evaluation = evaluate(self.store.read_items(training.id), result.child, result.parent)
        name = f"adapter-{training.id}"
        details = {
            "author": self.store.get(training.id).trainer,
            "path": name,
            "purpose": f"{training.terms.base}, trained on {', '.join(training.terms.data)}"[:200],
            "training": TrainingRecord(**dict(training.terms), cost=result.cost, evaluation=evaluation),
        }
        origin = Origin(self.store.read_cause(training.id), f"training:{training.id}")
        with ExitStack() as opened:
            files = [
                OpenFile(f"{name}/{file}", False, opened.enter_context((folder / file).open("rb")))
                for file in (ADAPTER_CONFIG, ADAPTER_WEIGHTS)
            ]
            answer = await self.weights.register(files, details, origin)
        record = answer.artifact.training
        await self.store.finish(training.id, answer.artifact.id, record.evaluation if record else evaluation)
        shutil.rmtree(folder, ignore_errors=True)

    async def _fail(self, training: str, reason: str) -> None:
        shutil.rmtree(self._get_folder(training), ignore_errors=True)  # first, since the disk may be full
        with suppress(Unavailable):
            await self._keep_trying(lambda: self.store.fail(training, reason))

    async def _keep_trying(self, work: Callable[[], Awaitable[None]]) -> None:
        """Waits for the commons, or for room in the database. Raises Unavailable only if the sandbox stops."""
        while True:
            try:
                return await work()
            except Unavailable as error:
                log.info("A training waits: %s", error)
                if await wait_at_most(self._stopping, _RETRY_SECONDS):
                    raise

    def _get_folder(self, training: str) -> Path:
        return self.context.layout.trainings / training
