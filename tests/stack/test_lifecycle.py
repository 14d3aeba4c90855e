import os
import random
import signal
import socket
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx
import pytest

from benchmarks.stack import memory_mib
from tests.cli.test_full_disk import fill
from tests.stack.support import podman
from tests.support import IDLE, bash, free_port, post, remember, wait_until
from village.lanes.scripted import Script
from village.stack.podman import run_program
from village.stack.systemd import Units


def chatter(name):
    replies = [
        reply for n in range(500) for reply in (post(f"{name} {n}"), remember(f"{name} {n}"), bash(f"echo {n} >> log"))
    ]
    return Script(replies=replies, seconds=0.2)


def assert_nothing_doubled(site):
    site.cli("verify")
    turns, events = site.lines("turns"), site.lines("events")
    said = [turn["action"]["message"] for turn in turns if turn["outcome"] == "ok" and "message" in turn["action"]]
    assert sorted(event["data"]["message"] for event in events if event["kind"] == "board.posted") == sorted(said)
    for log in (site.root / "sandbox/homes").glob("*"):
        lines = podman("unshare", "cat", log / "log").split()
        assert len(lines) == len(set(lines))


def are_back(site, killed):
    healthy = {
        name: container["Id"]
        for name, container in site.containers().items()
        if container["State"]["Health"]["Status"] == "healthy"
    }
    return all(healthy.get(name, old) != old for name, old in killed.items())


def test_a_village_goes_from_embedded_to_the_stack_and_back(fresh):
    step = "echo {0} >> diary; echo {0} >> /commons/diary; echo {0} >> /stewardship/diary; cat diary /*/diary | xargs"
    fresh.settle(ada=[bash(step.format(1)), remember("the heron is grey")]).cli("run", "--turns", 2)
    in_the_stack = iter([bash(step.format(2))])
    fresh.lane.decide = lambda request: next(in_the_stack, IDLE)
    fresh.cli("up")
    wait_until(lambda: len(fresh.requests("ada")) > 3)
    assert "1 2 1 2 1 2" in fresh.lines("turns")[2]["result"]
    assert "running in the stack" in fresh.cli("run", "--turns", 1, status=1).stderr
    fresh.cli("down")
    assert fresh.containers() == {}
    fresh.lane.decide = lambda request: bash(step.format(3) + "; village-memory search heron")
    fresh.cli("run", "--turns", 1)
    last = fresh.lines("turns")[-1]["result"]
    assert "1 2 3 1 2 3 1 2 3" in last
    assert "the heron is grey" in last
    fresh.cli("verify")
    ways = [event["data"]["way"] for event in fresh.lines("events") if event["kind"] == "village.started"]
    assert ways == ["embedded", "stack", "embedded"]


def test_units_bring_back_every_killed_container_and_lose_nothing(fresh):
    fresh.settle(ada=chatter("ada"), bo=chatter("bo")).set(MEMORY_WRITES_PER_HOUR=0).cli("install")
    fresh.cli("audit")
    for services in (["runner"], ["commons"], ["habitat", "memory"], list(fresh.containers())):
        fresh.wait_for_turns(6)
        before = fresh.containers()
        podman("kill", *(before[name]["Id"] for name in services))
        wait_until(partial(are_back, fresh, {name: before[name]["Id"] for name in services}))
    fresh.wait_for_turns(6)
    fresh.cli("down")
    assert fresh.containers() == {}
    assert run_program("systemctl", "--user", "list-units", "--failed", "--no-legend", f"{fresh.name}-*") == ""
    assert_nothing_doubled(fresh)


@pytest.mark.skipif("KILLS" not in os.environ, reason="takes long; KILLS=200 asks for it")
def test_many_kills_across_the_services_lose_nothing(fresh):
    fresh.settle(ada=chatter("ada"), bo=chatter("bo")).set(MEMORY_WRITES_PER_HOUR=0).cli("install")
    chance, kills = random.Random(1), 0
    while kills < int(os.environ["KILLS"]):
        asked, before = len(fresh.lane.requests), fresh.containers()
        wait_until(lambda asked=asked: len(fresh.lane.requests) > asked + 3)
        for name in (chosen := chance.sample(sorted(before), len(before) - 1)):
            time.sleep(chance.uniform(0, 0.15))
            os.kill(before[name]["State"]["Pid"], signal.SIGKILL)
        kills += len(chosen)
        wait_until(partial(are_back, fresh, {name: before[name]["Id"] for name in chosen}), patience=300)
    fresh.wait_for_turns(6)
    fresh.cli("down")
    assert_nothing_doubled(fresh)
    print(f"{kills} kills, {len(fresh.lines('turns'))} turns")


@pytest.mark.skipif("SMALL_DISK" not in os.environ, reason="needs SMALL_DISK, a file system that it may fill")
def test_the_stack_pauses_on_a_full_disk_and_resumes_with_nothing_lost(fresh):
    fresh.root = Path(tempfile.mkdtemp(dir=os.environ["SMALL_DISK"]))
    fresh.stack.callback(podman, "unshare", "rm", "-rf", fresh.root)
    fresh.settle(ada=chatter("ada"), bo=chatter("bo")).set(VILLAGE_ROOT=fresh.root, MEMORY_WRITES_PER_HOUR=0).cli("up")
    fresh.stack.callback(fresh.cli, "down")
    for _ in range(2):
        fresh.wait_for_turns(6)
        fill(ballast := fresh.root / "ballast")
        wait_until(lambda: "Its disk has been full" in fresh.cli("status").stderr)
        ballast.unlink()
    fresh.wait_for_turns(6)
    fresh.cli("down")
    assert_nothing_doubled(fresh)
    assert sum(event["kind"] == "environment.disk_freed" for event in fresh.lines("events")) == 2


def test_a_backup_of_the_live_stack_has_the_homes_and_a_damaged_database_is_named(fresh):
    fresh.settle(ada=chatter("ada"), bo=chatter("bo")).set(MEMORY_WRITES_PER_HOUR=0).cli("up")
    fresh.wait_for_turns(8)
    fresh.cli("backup", archive := fresh.folder / "copy.tar.gz")
    fresh.cli("mirror", fresh.folder / "mirror")
    fresh.cli("down")
    path = fresh.root / "memory/memory.db"
    path.write_bytes(damaged := b"\xa5" * path.stat().st_size)
    assert "memory.db is damaged" in fresh.cli("up", status=1).stderr
    assert path.read_bytes() == damaged
    fresh.root = fresh.folder / "restored"
    fresh.set(VILLAGE_ROOT=fresh.root).cli("restore", archive)
    assert (fresh.root / "sandbox/homes/01/log").read_text().startswith("0\n")
    fresh.cli("up")
    fresh.wait_for_turns(8)
    fresh.cli("down")
    assert_nothing_doubled(fresh)
    assert not [turn for turn in fresh.lines("turns") if "denied" in turn["result"]]


def test_installing_again_changes_only_what_differs_and_uninstalling_keeps_the_data(fresh):
    fresh.settle(ada=[post("hello")]).cli("up")
    fresh.cli("install")
    before = {name: container["Id"] for name, container in fresh.containers().items()}
    assert "The units are up to date." in fresh.cli("install").stdout
    said = fresh.set(VILLAGE_WEBUI_PORT=(port := free_port())).cli("install").stdout
    assert "Changed: test-fresh-observatory.container." in said
    assert [name for name, container in fresh.containers().items() if container["Id"] != before[name]] == [
        "observatory"
    ]
    assert "01-ada" in httpx.get(f"http://127.0.0.1:{port}", trust_env=False).text
    fresh.cli("uninstall")
    assert (fresh.containers(), Units(fresh.name).installed()) == ({}, {})
    assert "hello" in fresh.cli("events").stdout


def test_the_second_way_back_starts_what_systemd_did_not_and_keeps_a_pause(fresh):
    fresh.settle(ada=chatter("ada")).cli("install")
    listed = subprocess.run("crontab -l", shell=True, capture_output=True, text=True)
    if listed.returncode == 127:
        pytest.skip("cron is not installed")
    (line,) = [line for line in listed.stdout.splitlines() if line.endswith(fresh.name)]
    fresh.cli("pause")
    fresh.cli("down")
    command = line.removeprefix("@reboot ").replace(r"\%", "%").replace(" revive ", " revive --patience 0 ")
    subprocess.run(command, shell=True, check=True, env={"HOME": str(Path.home())})
    (status,) = fresh.lines("status", "--json")
    assert (status["running"], status["paused"]) == (True, True)
    fresh.cli("up")
    assert all(
        container["Config"]["Labels"]["PODMAN_SYSTEMD_UNIT"].startswith(fresh.name)
        for container in fresh.containers().values()
    )
    fresh.cli("uninstall")
    assert fresh.name not in subprocess.run(["crontab", "-l"], capture_output=True, text=True).stdout


def test_doctor_warns_if_and_only_if_the_host_cannot_limit_memory(shared):
    controllers = podman("info", "--format", "{{.Host.CgroupControllers}}")
    assert ("run without limits on: memory" in shared.cli("doctor", "--stack").stdout) == ("memory" not in controllers)


def test_the_idle_stack_is_small(shared):
    assert 100 < memory_mib(shared.name) * 2**20 / 1e6 <= 700


def test_what_stands_in_the_way_is_named_and_nothing_is_left_half_started(fresh, shared):
    def refusal(**keys):
        before = dict(fresh.keys)
        said = [fresh.set(**keys).cli(*command, status=1) for command in (["doctor", "--stack"], ["up"], ["install"])]
        fresh.keys = before
        assert (fresh.containers(), Units(fresh.name).installed()) == ({}, {})
        return [answer.stdout + answer.stderr for answer in said]

    fresh.settle(ada=[])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert all("VILLAGE_WEBUI_PORT" in said for said in refusal(VILLAGE_WEBUI_PORT=taken.getsockname()[1]))
    assert all("does not answer" in said for said in refusal(OLLAMA_AGENT_1_URL=f"http://127.0.0.1:{free_port()}"))
    with shared.guest("test-lane", f"{shared.name}-gateway", "python3", "-m", "http.server") as address:
        assert all("containers cannot reach" in said for said in refusal(OLLAMA_AGENT_1_URL=f"http://{address}:8000"))
    assert all("/usr/share belongs to root" in said for said in refusal(VILLAGE_ROOT="/usr/share"))
    assert all("VILLAGE_STACK_NAME" in said for said in refusal(VILLAGE_STACK_NAME=shared.name))
    assert shared.is_running()


def test_a_container_that_cannot_start_takes_the_others_down_with_it(fresh):
    fresh.settle(ada=[]).cli("pause")
    (fresh.root / "run/tools/api.sock").mkdir(parents=True)
    said = fresh.cli("up", status=1).stderr
    assert "The tools did not become healthy" in said
    assert "Is a directory" in said
    assert fresh.containers() == {}
    assert fresh.name not in podman("network", "ls")
