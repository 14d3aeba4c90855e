"""A real file system that fills up: a small one in memory, in a mount namespace of the test's own."""

import json
import shlex
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from tests.support import bash, descendants, note, post, remember, wait_until
from village.downloads.programs import find_bubblewrap

pytestmark = pytest.mark.thorough


def fill(path):
    with suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**16))


def descendant(pid, ending):
    return next(iter(descendants(lambda process: process.cmdline()[-len(ending) :] == ending, pid)), None)


@pytest.mark.parametrize("scheduler", ["free", "rounds"])
def test_the_village_pauses_on_a_full_disk_and_resumes_with_nothing_lost(site, scheduler):
    numbers, forms = count(), [post, lambda text: remember(text, "shared"), lambda text: bash(f"echo {text}"), note]
    site.settle(ada=[], bo=[]).set(MEMORY_WRITES_PER_HOUR=0, VILLAGE_SCHEDULER=scheduler).root.mkdir()
    slow = {6: bash("sleep 3")}  # the disk first fills up under this command
    site.lane.decide = lambda request: slow.get(number := next(numbers)) or forms[number % 4](f"text-{number}")
    village, output = f"{shlex.quote(sys.executable)} -m village", site.folder / "output.txt"
    script = f"{village} run && {village} verify && {village} events >events && {village} turns >turns"
    small_disk = [find_bubblewrap(), "--dev-bind", "/", "/", "--size", str(64 * 2**20), "--tmpfs", site.root]
    with output.open("w") as file:
        process = subprocess.Popen([*small_disk, "sh", "-c", script], cwd=site.folder, stdout=file, stderr=file)
    wait_until(lambda: len(site.lane.requests) > 5)
    running = descendant(process.pid, ["village", "run"])
    site.stack.callback(lambda: running.is_running() and running.kill())
    ballast = Path(f"/proc/{running.pid}/root{site.root}/ballast")
    wait_until(lambda: descendant(running.pid, ["sleep", "3"]))
    for times in (1, 2, 3):
        fill(ballast)
        wait_until(lambda times=times: output.read_text().count("The disk is full. The village is paused") == times)
        before = len(site.lane.requests)
        ballast.unlink()
        wait_until(lambda before=before: len(site.lane.requests) > before + 8)
    running.terminate()
    assert process.wait(60) == 0, output.read_text()
    assert "Traceback" not in output.read_text()

    events, turns = ([*map(json.loads, (site.folder / name).read_text().splitlines())] for name in ("events", "turns"))
    stored = Counter(event["data"].get("message") or event["data"].get("content") for event in events)
    done = [turn["action"] for turn in turns if turn["outcome"] == "ok" and turn["action"]["action"] != "private_note"]
    assert {stored[text] for turn in done if (text := turn.get("message") or turn.get("content"))} == {1}
    assert sum(event["kind"] == "environment.disk_freed" for event in events) == 3
    assert Counter(event["kind"] for event in events)["job.ended"] == sum(
        "command" in (turn["action"] or {}) for turn in turns
    )
