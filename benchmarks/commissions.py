"""How many small commissions a village does within three turns, beside the bare model in one call."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.commission_set import REPORTED, TUNING, Commission
from benchmarks.driving import Figure
from village.commons.schemas.tasks import NewCommission, Task
from village.contracts.programs import Example, digest_output
from village.core.trees import temporary_tree
from village.downloads.programs import find_bubblewrap
from village.embedded.changes import apply_configuration
from village.embedded.village import EmbeddedVillage, open_embedded
from village.lab.problems.drawing import draw_tasks
from village.lab.problems.sets import load_problem_set
from village.lanes.types import Message, Question
from village.runner.resident import Resident
from village.runner.schemas import Call
from village.runner.workshop.writer import extract_file
from village.sandbox.schemas.trials import Code, NewTrial, TrialInput
from village.settings.configuration import load_configuration

TURNS = 3
BARE_PROMPT = """Write a Python program that reads standard input and prints to standard output.
{title}: {about}
Example input:
{input}
Example output:
{output}
Reply with only the code, in one fenced block."""


@dataclass(frozen=True)
class Result:
    """What a resident did about one commission, and whether it and the bare model passed."""

    actions: list[str]
    passed: bool
    bare_passed: bool


def measure(env: Path, *, tuning: bool) -> Iterator[Figure]:
    """Each commission goes to one resident, in a new village with the residents and the policy of `env`."""
    results = []
    for number, commission in enumerate(TUNING if tuning else REPORTED):
        result = asyncio.run(_play(env, number, commission))
        results.append(result)
        yield commission.title, f"{result.passed} ({', '.join(result.actions)}); bare {result.bare_passed}"
    yield f"Passed within {TURNS} turns", f"{sum(result.passed for result in results)} of {len(results)}"
    yield "Passed in the first turn", str(sum(result.passed and len(result.actions) == 1 for result in results))
    yield "Passed by the bare model in one call", str(sum(result.bare_passed for result in results))


def measure_ladder(env: Path) -> Iterator[Figure]:
    """Gives each problem of the ladder to the first resident's bare model, in one call."""
    ladder = load_problem_set("ladder", Path())
    requests = asyncio.run(draw_tasks(ladder, 1))
    results = defaultdict(list)
    for number, problem in enumerate(ladder.problems):
        results[problem.tier].append(asyncio.run(_try_bare(env, number, requests[problem.name])))
        yield problem.name, str(results[problem.tier][-1])
    for tier, passed in results.items():
        yield f"Passed in tier {tier}", f"{sum(passed)} of {len(passed)}"


@asynccontextmanager
async def _open_new_village(env: Path, seed: int) -> AsyncIterator[EmbeddedVillage]:
    with temporary_tree("village-bench-") as root:
        configuration = load_configuration(env)
        settings = configuration.settings.model_copy(update={"root": root, "scheduler": "rounds", "seed": seed})
        configuration = replace(configuration, settings=settings)
        async with open_embedded(configuration, bubblewrap=find_bubblewrap()) as village:
            await apply_configuration(village.clients, configuration, lambda plan: None)
            async with village.sandbox.open():
                yield village


async def _play(env: Path, number: int, commission: Commission) -> Result:
    cases = [Example(**case) for case in commission.list_cases()]
    async with _open_new_village(env, number) as village:
        residents = village.runner.roster.living
        resident = residents[number % len(residents)]
        request = NewCommission(title=commission.title, about=commission.about, cases=cases, to=resident.id)
        task = await village.clients.commons.add_commission(request)
        actions = []
        while task.state != "verified" and len(actions) < TURNS:
            await village.runner.turn_loop.take_turn(resident)
            actions.append(resident.state.last_action.get("action", "refused"))
            task = await village.clients.commons.item(Task, task.id)
        return Result(actions, task.state == "verified", await _ask_bare(village, resident, request))


async def _try_bare(env: Path, number: int, request: NewCommission) -> bool:
    async with _open_new_village(env, number) as village:
        resident = village.runner.roster.living[0]
        await village.runner.caller.prepare(resident)
        return await _ask_bare(village, resident, request)


async def _ask_bare(village: EmbeddedVillage, resident: Resident, commission: NewCommission) -> bool:
    cases = commission.cases
    caller = village.runner.caller
    prompt = BARE_PROMPT.format(title=commission.title, about=commission.about, **dict(cases[0]))
    question = Question([Message("user", prompt)], seed=caller.choose_seed(resident, "bare"))
    reply = await caller.ask(resident, question, Call(purpose="build", at="", model=""), tokens=0)
    code = Code(language="python", source=extract_file(reply.text, "python") or "")
    trial = NewTrial(code=code, runs=[TrialInput(input=case.input) for case in cases], seconds=5)
    runs = (await village.clients.sandbox.acting_as(resident.token).try_program(trial)).runs
    return [run.digest for run in runs] == [digest_output(case.output) for case in cases]
