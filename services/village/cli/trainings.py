"""`village nursery`, `village nursery train` and `village nursery stop`."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from village.console.output import format_size, say
from village.console.progress import with_progress
from village.contracts.example_lines import parse_examples
from village.contracts.progress import Progress
from village.core.errors import BadSettings, Refused, TooLarge, Unavailable
from village.core.files import read_typed_file
from village.downloads.programs import provide_bubblewrap
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village
from village.embedded.connection import ask_village, connect, is_running, take_run_lock, wait_for_village_or_lock
from village.embedded.requests import build_request, change_village
from village.runner.training_data import collect_data
from village.runtime.locks import StateLock
from village.sandbox.schemas.training import MAX_DATA_BYTES, MAX_EXAMPLE_CHARS, NewTraining, Training, TrainingData
from village.settings.configuration import Configuration
from village.text.plain import to_json

_ARTIFACT_ID = re.compile("[Aa][0-9]+")
_WAIT_SECONDS = 60


def show_nursery(env: Path, as_json: bool) -> None:
    nursery = ask_village(load_founded_village(env), lambda clients: clients.sandbox.describe_nursery())
    if as_json:
        print(to_json(nursery.model_dump()))
        return
    bases = ", ".join(f"{base.name} ({base.parameters / 1e6:,.0f} million parameters)" for base in nursery.bases)
    say(f"Bases: {bases}." if bases else "There is no base yet. `village nursery base add MODEL` adds one.")
    if nursery.weights_bytes:
        say(f"The weights of all models take {format_size(nursery.weights_bytes)}.")
    for training in nursery.trainings:
        terms = training.terms
        say(f"{training.id}  {training.state}  {training.trainer}  {terms.base} on {', '.join(terms.data)}")
        say(f"  {_describe(training)}")


def _describe(training: Training) -> str:
    if evaluation := training.evaluation:
        verdict = "verified: it is better on its own data" if evaluation.is_better else "unverified"
        return f"The model {training.artifact} is {verdict}. It has {evaluation.describe()}"
    if progress := training.progress:
        return f"It is {progress.step}" + (f": {progress.done} of {progress.total}." if progress.done else ".")
    return training.reason or "It goes on when the village runs."


def stop_training(env: Path, typed: str) -> None:
    name = typed.strip().upper()
    if not re.fullmatch("N[0-9]{1,15}", name):
        raise Refused("Give a training's id, such as N1. `village nursery` lists them.")
    training = change_village(env, lambda clients: clients.sandbox.cancel_training(name))
    say(f"{training.id} has ended. {_describe(training)}")


def train_as_operator(env: Path, base: str, sources: list[str], minutes: float, seed: int | None) -> None:
    """Starts a training and follows it to its end. A stopped village is opened for that long, and takes no turn."""
    configuration = load_founded_village(env)
    artifacts = [source for source in sources if _ARTIFACT_ID.fullmatch(source)]
    own_data = _read_files([Path(source) for source in sources if source not in artifacts])
    request = build_request(NewTraining, base=base, data=own_data, minutes=minutes, seed=seed)

    async def train() -> Training:
        async with _connect_with_sandbox(configuration) as clients:
            request.data = await collect_data(clients.commons, artifacts)
            request.data.sources += own_data.sources
            request.data.examples += own_data.examples
            return await _follow(
                clients, await clients.sandbox.train(build_request(NewTraining, **request.model_dump()))
            )

    training = asyncio.run(train())
    if training.state == "failed":
        raise Refused(f"{training.id} failed. {training.reason}")
    say(f"{_describe(training)}\n`village model import {training.artifact} --name NAME` loads it into a lane.")


def _read_files(paths: list[Path]) -> TrainingData:
    data = TrainingData(sources=["file"] if paths else [])
    size = 0
    for path in paths:
        text = read_typed_file(path)
        size += len(text.encode())
        if size > MAX_DATA_BYTES:
            raise TooLarge(f"A training takes up to {MAX_DATA_BYTES >> 20} MiB of examples. Give it fewer.")
        try:
            data.examples += parse_examples(text, MAX_EXAMPLE_CHARS)
        except ValueError as problem:
            raise BadSettings(path, [str(problem)]) from None
    return data


async def _follow(clients: Clients, training: Training) -> Training:
    name = training.id

    async def wait() -> Training:
        latest = training
        while latest.state == "running":
            latest = await clients.sandbox.wait_for_training(name, _WAIT_SECONDS)
        return latest

    async def read_progress() -> Progress:
        return (await clients.sandbox.wait_for_training(name, 0)).progress or Progress()

    say(
        f"{name} trains on {training.terms.training_items} items. After Ctrl-C it goes on whenever the village runs, "
        f"unless you end it with `village nursery stop {name}`."
    )
    try:
        return await with_progress(wait(), read_progress)
    except Unavailable:
        raise Unavailable(f"The village stopped. {name} goes on when it runs again; see `village nursery`.") from None


@asynccontextmanager
async def _connect_with_sandbox(configuration: Configuration) -> AsyncIterator[Clients]:
    """Yields the clients of the running village, or else serves its services here, so that other commands work too."""
    from village.embedded.village import open_embedded  # slow to import, and a running village does not need it

    layout = configuration.layout
    state_lock = StateLock(layout)
    async with AsyncExitStack() as stack:
        if is_running(layout) or await wait_for_village_or_lock(layout, state_lock):
            yield await stack.enter_async_context(connect(configuration))
            return
        stack.callback(state_lock.release)
        stack.enter_context(take_run_lock(layout, "The village is starting. Try again in a moment."))
        bubblewrap = await asyncio.to_thread(provide_bubblewrap)
        village = await stack.enter_async_context(open_embedded(configuration, bubblewrap=bubblewrap))
        await village.check_positions()
        await village.runner.manifests.write_if_behind(village.settle)
        await stack.enter_async_context(village.live(None))
        if problem := village.sandbox.shell_problem:
            raise Unavailable(f"A training needs the sandbox, but {problem}. `village doctor` names the remedy.")
        village.sandbox.configure(configuration.settings)
        yield village.clients
