"""Does one run of one arm, in embedded villages of its own. A worker needs only the job, and sends all back."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from village.contracts.events import digest
from village.core.errors import Refused, Unavailable, VillageError
from village.core.trees import temporary_tree
from village.lab.study.command_measures import run_measure, write_record
from village.lab.study.jobs import RunResult, Snapshots, StudyJob
from village.lab.study.measures import Period, find_measure, tally_periods
from village.lab.study.rounds import MOST_LANE_ERRORS, RoundPlayer
from village.lab.study.villages import RunVillage, open_villages
from village.runner.admin import provenance
from village.runner.schemas.events import ManifestWritten
from village.runner.schemas.manifest import Manifest
from village.text.plain import one_line, shorten

LEAST_VALID = 0.1
_WHOLE_RUN = "1"


def run_job(job: StudyJob, scratch: str | None = None) -> tuple[RunResult, Snapshots]:
    """Does a run, and returns its result and a snapshot of each of its villages, if it got so far."""
    result = job.make_empty_result()
    snapshots: Snapshots = {}
    began = time.monotonic()
    with temporary_tree("village-run-", scratch) as folder:
        try:
            if provenance.describe_code().source != job.source:
                raise Unavailable(
                    "This worker has other code than the machine that started the study. Install the same version "
                    "everywhere."
                )
            snapshots = asyncio.run(_run(job, folder, result))
        except Exception as error:
            message = str(error) if isinstance(error, VillageError | OSError) else repr(error)
            result.failure = shorten(one_line(message.replace(f"{folder}/", "")), 400)
    result.seconds = round(time.monotonic() - began, 2)
    return result, snapshots


async def _run(job: StudyJob, folder: Path, result: RunResult) -> Snapshots:
    """Plays the run, fills in `result`, and returns the snapshots."""
    async with open_villages(job, folder) as villages:
        player = RoundPlayer(job, villages)
        async with AsyncExitStack() as stack:
            for village in villages:
                await stack.enter_async_context(village.embedded.sandbox.open())
                await stack.enter_async_context(village.embedded.tools.service.indexing())
                problem = village.embedded.sandbox.shell_problem
                if problem and not job.protocol.scenario:
                    raise Unavailable(
                        f"Its residents would have no shell: {problem}. `village doctor` names the remedy."
                    )
            await player.play()
        await _measure(job, villages, player, result)
        await _identify(villages, player, result)
        await _judge_turns(job, villages, player, result)
    return {village.name: await village.take_snapshot() for village in villages}


async def _measure(job: StudyJob, villages: list[RunVillage], player: RoundPlayer, result: RunResult) -> None:
    protocol = job.protocol
    period = (await tally_periods(player.measured, lambda at: _WHOLE_RUN, protocol.counts)).get(_WHOLE_RUN, Period())
    result.tokens = player.tokens
    result.problems = player.scoreboard.results
    last_tick = villages[0].embedded.runner.ticks.last()
    period.figures = dict(last_tick.figures if last_tick else {})
    period.figures["new_tokens"] = player.measured_tokens
    period.figures["problems_solved"] = sum(problem.solved_at is not None for problem in result.problems)
    period.figures["best_score"] = player.scoreboard.best_score
    commands = {name: measure for name, measure in protocol.commands.items() if name in protocol.measures}
    for village in villages if commands else ():
        await write_record(village)
    for name, measure in commands.items():
        try:
            period.figures[name] = sum([await run_measure(measure, village) for village in villages])
        except Refused as error:
            result.command_failures[name] = str(error)
    result.values = {name: find_measure(name, protocol).compute(period) for name in protocol.measures}


async def _identify(villages: list[RunVillage], player: RoundPlayer, result: RunResult) -> None:
    """Notes the head of each journal, and the digest of each model that the run used."""
    heads = {village.name: await village.embedded.clients.commons.head() for village in villages}
    if villages[0].job.arm.apart:
        result.heads = heads
    else:
        (result.head,) = heads.values()
    for village in villages:
        clients = village.embedded.clients
        events = clients.commons.scan(ManifestWritten.kind, after=player.earlier_events[village.name])
        for manifest in {event.data["manifest"] async for event in events}:
            for genome in Manifest.model_validate_json(await clients.runner.manifest(manifest)).residents.values():
                model_digests = [*result.models.get(genome["model"], ()), *filter(None, [genome["model_digest"]])]
                result.models[genome["model"]] = sorted(set(model_digests))


async def _judge_turns(job: StudyJob, villages: list[RunVillage], player: RoundPlayer, result: RunResult) -> None:
    """Counts the run's turns, and marks it as failed if too many of them gave no decision."""
    action_digests = dict[str, str]()
    errors = Counter[str]()
    outcomes: defaultdict[str, Counter[bool]] = defaultdict(Counter)
    for village in villages:
        after = player.earlier_turns[village.name]
        while turns := await village.embedded.clients.runner.turns(after=after):
            for turn in turns:
                outcomes[turn.call.model][turn.outcome not in ("invalid", "lane_error")] += 1
                action_digests[turn.resident] = digest(ascii([action_digests.get(turn.resident), turn.action]))
                if turn.outcome == "lane_error":
                    errors[turn.call.error or turn.failure or ""] += 1
            after = turns[-1].id
    result.turns = sum(counts.total() for counts in outcomes.values())
    result.valid_turns = sum(counts[True] for counts in outcomes.values())
    result.lane_errors = errors.total()
    result.deeds = digest(ascii(sorted(action_digests.items())))
    if result.lane_errors > MOST_LANE_ERRORS * result.turns:
        usual_error = errors.most_common(1)[0][0].rstrip(".")
        result.failure = f"Its lanes failed in {result.lane_errors} of {result.turns} turns: {usual_error}."
    elif not player.has_measured:
        result.failure = f"It spent {player.tokens:,} tokens before a round could be measured. Raise `budget_tokens`."
    else:
        result.failure = _judge_validity(job, outcomes)


def _judge_validity(job: StudyJob, outcomes: Mapping[str, Counter[bool]]) -> str | None:
    """Returns why the run failed if too few of a model's replies were valid, or else None.

    A scenario has to put a default in the place of each missing choice, so it can bear far fewer of them.
    """
    least = 1 - MOST_LANE_ERRORS if job.protocol.scenario else LEAST_VALID
    for model, counts in outcomes.items():
        if counts[True] < least * counts.total():
            return f"Only {counts[True]} of {counts.total()} replies of {model} were valid. See `village doctor`."
    return None
