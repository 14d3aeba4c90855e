"""An idle stack with every service: its memory and the round trip of a command. Then what telemetry takes."""

import asyncio
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.driving import Figure, lane, turns_of, village, write_env
from village.embedded.connection import connect
from village.sandbox.schemas import NewJob
from village.settings.configuration import load_configuration
from village.settings.groups import key_for
from village.stack.cdi import check_cdi_specs
from village.stack.podman import inspect_containers
from village.stack.preflight import inspect_podman_host, list_unenforceable_limits

NAME = "bench-village"
COMMANDS = 300
LANES, CYCLE_SECONDS, WATCH_SECONDS = 9, 10, 60
_PODMANS_HELPERS = ("pasta", "aardvark-dns", "rootlessport")


def memory_mib(stack: str) -> float:
    """The proportional set size of each container's processes and monitor, and of Podman's network helpers."""
    monitors = [psutil.Process(container["State"]["ConmonPid"]) for container in inspect_containers(stack).values()]
    processes = {process for monitor in monitors for process in (monitor, *monitor.children(recursive=True))}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path((process.cmdline() or [""])[0]).name.startswith(_PODMANS_HELPERS):
                processes.add(process)
    # Only the root of Podman's user namespace may read those of a subordinate id.
    files = [f"/proc/{process.pid}/smaps_rollup" for process in processes]
    read = subprocess.run(["podman", "unshare", "cat", *files], capture_output=True, text=True, check=False)
    sizes = [int(line.split()[1]) for line in read.stdout.splitlines() if line.startswith("Pss:")]
    assert "denied" not in read.stderr, read.stderr
    return sum(sizes) / 1024


def measure() -> Iterator[Figure]:
    folder = Path(tempfile.mkdtemp(prefix="village-bench-", dir="/var/tmp"))
    keys = dict.fromkeys(map(key_for, list_unenforceable_limits(inspect_podman_host() or {"cgroupControllers": []})), 0)
    keys |= {"VILLAGE_STACK_NAME": NAME, "VILLAGE_FORGE": True, "VILLAGE_CYCLE_SECONDS": CYCLE_SECONDS}
    keys |= {"VILLAGE_NURSERY": next(check_cdi_specs()).verdict == "ok"}
    (script := folder / "script.json").write_text('{"well": {"then": "random"}}')
    with ExitStack() as stack:
        stack.callback(subprocess.run, ["podman", "unshare", "rm", "-rf", folder], check=True)
        env = write_env(folder, "root", [("well", stack.enter_context(lane(script))) for _ in range(LANES)], **keys)
        stack.callback(village, "down", "--env", env)
        village("pause", "--env", env)
        village("up", "--env", env)
        seconds = asyncio.run(_round_trips(env))
        yield f"A command's round trip, median of {COMMANDS}", f"{statistics.median(seconds) * 1000:.1f} ms"
        yield "The same, 95th percentile", f"{statistics.quantiles(seconds, n=20)[-1] * 1000:.1f} ms"
        yield f"Memory of {len(inspect_containers(NAME))} idle containers", f"{memory_mib(NAME) * 2**20 / 1e6:.0f} MB"
        village("resume", "--env", env)
        (telemetry,) = psutil.Process(inspect_containers(NAME)["telemetry"]["State"]["Pid"]).children()
        busy = telemetry.cpu_percent(WATCH_SECONDS)
        yield f"Telemetry with {LANES} lanes and {len(turns_of(env))} turns", f"{busy:.1f}% of a core"
        yield "Its resident memory", f"{telemetry.memory_info().rss / 1e6:.0f} MB"


async def _round_trips(env: Path) -> list[float]:
    """From the request on the habitat's socket to the answer, with the job stored and its output read."""
    seconds = []
    async with connect(load_configuration(env)) as clients:
        sandbox = clients.sandbox.acting_as(clients.keyring.token("01"))
        for number in range(COMMANDS):
            started = time.perf_counter()
            job = await sandbox.run(NewJob(command=f"echo {number}"))
            seconds.append(time.perf_counter() - started)
            assert str(job.output) == f"{number}\n"
            await asyncio.sleep(0.05)
    return seconds
