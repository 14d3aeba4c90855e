"""Replay's speed, an export's memory, and how often a study of identical arms finds a difference."""

import json
import os
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import long_record
from benchmarks.driving import VILLAGE, Figure, lane, records_of, village, write_env
from village.lab.study import loader
from village.lab.study.analysis import Analysis
from village.lab.study.command import list_jobs
from village.lab.study.replicate import run_job
from village.settings.configuration import load_configuration

_TWINS = """
format = 1
question = "Do identical arms differ?"
replicates = 5
seed = {seed}
rounds = 5
measures = ["new_work_share", "action_variety", "specialisation"]
residents = [{{ name = "ada", role = "king", lane = "dice" }}, {{ name = "bo", lane = "dice" }}]
lanes.dice.script.then = "random"
arms = [{{ name = "one" }}, {{ name = "other" }}]
"""


def _timed(*arguments: object) -> tuple[str, float, resource.struct_rusage]:
    began = time.monotonic()
    with subprocess.Popen([VILLAGE, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        said, (_, status, used) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"`village {arguments[0]}` failed.")
    return said, time.monotonic() - began, used


def measure_replay() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        (script := Path(name) / "script.json").write_text(json.dumps({"dice": {"then": "random"}}))
        with lane(script) as port:
            keys = {"VILLAGE_SCHEDULER": "rounds", "MEMORY_WRITES_PER_HOUR": 0}
            env = write_env(Path(name), "random", [("dice", port)] * 9, **keys)
            _, _, used = _timed("run", "--turns", 150, "--no-observers", "--env", env)
        turns, events = len(records_of(env, "turns")), len(records_of(env, "events"))
        cost = f"{1000 * (used.ru_utime + used.ru_stime) / turns:.0f} ms of CPU a turn, {used.ru_maxrss / 1000:.0f} MB"
        yield f"A random village of {turns} turns and {events} events", cost
        said, seconds, _ = _timed("replay", "--env", env)
        assert "same hash" in said
        yield "Events rebuilt a second", f"{events / float(re.findall(r' in ([0-9.]+) s', said)[0]):.0f}"
        yield "All of `village replay`, with the second run", f"{seconds:.0f} s"
        village("snapshot", snapshot := Path(name) / "snapshot", "--env", env)
        yield "Its snapshot", f"{snapshot.stat().st_size / turns:.0f} bytes a turn"


def measure_export() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        (script := Path(name) / "script.json").write_text(json.dumps({"well": {}}))
        with lane(script) as port:
            village("run", "--turns", 0, "--env", env := write_env(Path(name), "long", [("well", port)] * 9))
        with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts at its parent's
            apart.submit(long_record.fill, load_configuration(env).layout, 10**6).result()
        for view, flags in (("public", ()), ("private", ("--private",))):
            _, seconds, used = _timed("export", Path(name) / view, *flags, "--env", env)
            yield f"The {view} export of a million events", f"{seconds:.0f} s, {used.ru_maxrss / 1000:.0f} MB at most"
        _, seconds, used = _timed("verify", Path(name) / "public")
        yield "Verifying the public one", f"{seconds:.0f} s, {used.ru_maxrss / 1000:.0f} MB at most"


def measure_false_findings(studies: int) -> Iterator[Figure]:
    """Whole runs and the report's own analysis, in this process."""
    found = 0
    with tempfile.TemporaryDirectory() as name:
        for seed in range(1, studies + 1):
            (path := Path(name) / "twins.toml").write_text(_TWINS.format(seed=seed))
            protocol = loader.load(path, loader.Overrides())
            results = {job.name: run_job(job)[0] for job in list_jobs(protocol)}
            if failures := [result.failure for result in results.values() if result.failure]:
                raise SystemExit(failures[0])
            found += Analysis(protocol, results).shows_a_difference
            if seed % 20 == 0 or seed == studies:
                yield f"Of {seed} studies of identical arms, with a difference", f"{found} ({found / seed:.1%})"
