"""Runs inside a network namespace with only a loopback: a study here, and on two Ray nodes of which one is killed."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.lab.protocols import on_lane, outcomes, results, write
from tests.support import Site, wait_until
from village.lanes.scripted import Script

BIN, ADDRESS = Path(sys.executable).parent, "127.0.0.1:6379"
folder = Path(sys.argv[1])


def node(stack, resources, *flags):
    command = [BIN / "ray", "start", "--block", "--num-cpus=2", "--node-ip-address=127.0.0.1", *flags]
    command += ["--object-store-memory=100000000", f"--resources={json.dumps(resources)}", "--disable-usage-stats"]
    process = stack.enter_context(
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    )
    stack.callback(kill, process)
    assert any("Ray runtime started" in line for line in process.stdout)
    return process


def kill(process):
    if process.poll() is None:
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            subprocess.run(["kill", "-9", str(member.pid)], capture_output=True)


def study(out, *flags):
    command = [BIN / "village", "study", "run", protocol, "--out", folder / out, *flags]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


with ExitStack() as stack:
    site = Site(folder, stack).settle(ada=Script(then="random", seconds=0.2))
    like_together = 'replicates = 4\nbudget_tokens = 9000\nproblems = { set = "ladder", only = ["digit-sum"] }'
    protocol = write(folder, *on_lane(site.url), "replicates = 2", like_together, more="apart = true")
    assert study("local").wait() == 0
    lane = {f"lane:{site.url.removeprefix('http://')}": 1}
    node(stack, lane, "--head", "--include-dashboard=false", f"--temp-dir={sys.argv[2]}")
    second = node(stack, lane, f"--address={ADDRESS}")
    site.lane.most_at_once, running = 0, study("ray", "--ray", ADDRESS)
    wait_until(lambda: results(folder / "ray") and site.lane._in_flight == 2, patience=120)
    kill(second)
    said = running.communicate()[0]
    same = outcomes(folder / "ray") == outcomes(folder / "local")
    print(json.dumps([running.returncode, said, len(results(folder / "ray")), same, site.lane.most_at_once]))
