"""The commands `village study run` and `village study report`."""

import asyncio
import os
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from village.backup.destinations import check_in_no_village
from village.console.output import say, warn
from village.core.errors import Conflict, Refused
from village.core.files import DEFAULT_ENV, write_private
from village.downloads.ollama_servers import serving_ollama
from village.downloads.programs import provide_bubblewrap
from village.embedded.configuration import load_founded_village, load_leniently
from village.embedded.requests import parse_time
from village.lab.study import forecast, loader, preflight
from village.lab.study.analysis import Analysis
from village.lab.study.cluster import RayPool
from village.lab.study.dispatcher import Dispatcher
from village.lab.study.folder import StudyFolder
from village.lab.study.jobs import StudyJob
from village.lab.study.live_report import render_live_report
from village.lab.study.pools import Pool, ProcessPool
from village.lab.study.protocol import Protocol, StudyLane
from village.lab.study.reports import render_study_report
from village.runner.admin import provenance
from village.settings.configuration import locate_village
from village.text.plain import one_line


@dataclass(frozen=True)
class StudyOptions:
    """The flags of `village study run` that say where and how it runs, and leave the protocol as it is."""

    out: Path | None
    workers: int | None
    ray: str | None
    env: Path
    share_lanes: bool
    retry_failed: bool
    dry_run: bool


def list_jobs(protocol: Protocol) -> list[StudyJob]:
    """Lists every run. The arms take turns, so that a change in a lane over time does not fall on one of them."""
    tokens = preflight.read_tokens(protocol)
    source = provenance.describe_code().source
    return [
        StudyJob(protocol=protocol, arm=arm, replicate=replicate, source=source, tokens=tokens)
        for replicate in range(1, protocol.replicates + 1)
        for arm in protocol.arms
    ]


def run(typed: Path, overrides: loader.Overrides, options: StudyOptions) -> bool:
    """Does the runs of a study that are still to be done, and reports. Returns whether no run has failed."""
    source = loader.find(typed)
    protocol = loader.load(source, overrides)
    folder = StudyFolder(options.out or Path(f"{source.stem}-study"))
    folder.check_fits(protocol)
    check_in_no_village(folder.path)
    jobs = list_jobs(protocol)
    asyncio.run(preflight.check_arms(source, jobs))
    say(one_line(protocol.question))
    say(f"{len(protocol.arms)} arms of {protocol.replicates} runs, {protocol.describe_length()}.")
    say(preflight.describe_limits(protocol))
    with ExitStack() as stack:
        pool: Pool = (
            RayPool(options.ray) if options.ray else ProcessPool(options.workers or _count_cores(), folder.scratch)
        )
        stack.enter_context(closing(pool))
        earlier_results = folder.read_results() if folder.protocol_file.exists() else {}
        kept = {name for name, result in earlier_results.items() if not (result.failure and options.retry_failed)}
        if waiting := [job for job in jobs if job.name not in kept]:
            stack.enter_context(_serving_village_lanes(protocol, options.env))
            _check_lanes(jobs[0], pool, options)
        if options.dry_run:
            say(f"The protocol is sound. {len(waiting)} runs are to be done, in {folder.path}.")
            say(forecast.describe_cost(waiting))
            say(" ".join(forecast.describe_power(protocol)))
            return True
        stack.enter_context(folder.lock(protocol))
        stack.callback(pool.close)  # before its files are taken away
        say(f"{len(kept)} runs are done already." if kept else f"Results go to {folder.path}.")
        if waiting:
            say("A line is printed as each run ends.")
        failures = {
            name: [*result.earlier_failures, result.failure]
            for name, result in earlier_results.items()
            if result.failure
        }
        try:
            Dispatcher(pool, folder, waiting, failures).run(len(jobs))
        except KeyboardInterrupt:
            say("Stopped. The same command resumes it, and does the unfinished runs again.")
            raise
        return _write_report(folder, folder.report)


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serving_village_lanes(protocol: Protocol, env: Path) -> AbstractContextManager[None]:
    """Runs Ollama on those of the study's lanes for which `village run` would start it."""
    if not env.is_file():
        return nullcontext()
    village = locate_village(env)
    endpoints = {lane.endpoint for lane in preflight.list_used_lanes(protocol).values()}
    residents = [resident for resident in village.residents if StudyLane(url=resident.url).endpoint in endpoints]
    return serving_ollama(replace(village, residents=residents))


def _check_lanes(job: StudyJob, pool: Pool, options: StudyOptions) -> None:
    """Checks that the lanes answer and that no live village uses them, and provides the sandbox for local runs."""
    if not options.share_lanes:
        if options.env != DEFAULT_ENV:
            load_leniently(options.env)
        preflight.check_not_live(job.protocol, options.env)
    for name, lane in preflight.list_used_lanes(job.protocol).items():
        if pool.count_slots(lane.endpoint) is None:  # a node's own lane may be out of reach from here
            asyncio.run(preflight.check_lane(name, lane, job.tokens.get(name, "")))
            say(f"The server of the lane {name} answers: {lane.model} at {lane.url}.")
    if not options.ray:
        provide_bubblewrap()


def _write_report(folder: StudyFolder, target: Path) -> bool:
    """Writes a study's report and prints its gist. Returns whether no run has failed."""
    analysis = Analysis(folder.read_protocol(), folder.read_results())
    write_private(target, render_study_report(analysis), mode=0o644)
    for warning in analysis.list_warnings():
        warn(warning)
    for arm in analysis.protocol.arms:
        say(f"Valid replies in {arm.name}: {analysis.describe_validity(arm.name)}.")
    say("\n".join(analysis.state_answers()))
    say(f"The report is {target}.")
    return not any(result.failure for result in analysis.results.values())


def report(study: Path | None, env: Path, since: str | None, until: str | None, out: Path | None) -> None:
    """Writes the report of the study in a folder or, if none is given, of a live village's days."""
    if study and (since or until):
        raise Refused(
            "--since and --until are for a live village, not for a study's folder. Leave out either those "
            "options or the folder."
        )
    target = out or (None if study else Path("report.html"))
    if target and target.exists():
        raise Conflict(f"{target} exists already. Name a new file with --out.")
    check_in_no_village(target or study or Path())
    if study:
        _write_report(StudyFolder(study), target or StudyFolder(study).report)
    elif target:
        page = asyncio.run(
            render_live_report(load_founded_village(env), parse_time(since, "--since"), parse_time(until, "--until"))
        )
        write_private(target, page, replace=False, mode=0o644)
        say(f"The report is {target}. It describes one village, and is no controlled comparison.")
