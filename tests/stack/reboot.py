"""The two halves of a test that needs its host rebooted between them, which .ci/stack does with update_host.sh."""

from collections import defaultdict

from tests.stack.real import Starter
from tests.stack.support import clear_away, sandbox_of
from tests.support import wait_until
from village.core.files import cache_folder, make_private_folder
from village.embedded.connection import ask_village, is_running
from village.sandbox.schemas import NewJob
from village.settings.configuration import load_configuration
from village.stack.podman import inspect_containers

FOLDER = cache_folder() / "tests/reboot"
VILLAGE = Starter(FOLDER, "test-reboot")
# One turn may rightly cause several of these, which then differ in that field.
TOLD_APART_BY = {
    "digest.written": "cause",
    "memory.saved": "scope",
    "memory.revised": "memory",
    "task.released": "task",
    "motion.decided": "motion",
}


def done_twice(events, turns):
    """A build and a verification run many jobs, in clean rooms, where they change nothing."""
    actions, steps = {f"turn:{turn['id']}": turn["action"] or {} for turn in turns}, defaultdict(list)
    started = [event["data"] for event in events if event["kind"] == "job.started"]
    in_clean_rooms = {job["job"] for job in started if job["place"] in ("clean_room", "trial")}
    for event in events:
        is_exempt = event["kind"].startswith("environment.") or event["data"].get("job") in in_clean_rooms
        if (event["cause"] or "").startswith("turn:") and not is_exempt:
            steps[event["kind"], event["cause"], event["data"].get(TOLD_APART_BY.get(event["kind"]))].append(event)
    assert steps
    return [(actions.get(cause), found) for (_, cause, _), found in steps.items() if len(found) > 1]


async def start_lasting_server(clients):
    """Its owner is paused, and so cannot stop it."""
    artisan = sandbox_of(clients, "03")
    job = await artisan.run(NewJob(command="echo herons > page.txt; python3 -m http.server 8123", wait_seconds=0))
    await artisan.keep_job(job.id)


async def fetch_page(clients):
    fetch = NewJob(
        command="curl -s --retry 30 --retry-connrefused --retry-delay 1 localhost:8123/page.txt", wait_seconds=60
    )
    return str((await sandbox_of(clients, "03").run(fetch)).output)


def test_before_the_reboot():
    make_private_folder(FOLDER)
    VILLAGE.init()
    VILLAGE.cli("install")
    VILLAGE.wait_for_decisions("king", "explorer", "artisan")
    VILLAGE.save_memory()
    VILLAGE.cli("pause", "artisan")
    ask_village(load_configuration(VILLAGE.env), start_lasting_server)
    for record in ("events", "turns"):
        (FOLDER / record).write_text(VILLAGE.cli(record))


def test_after_the_reboot(request):
    request.addfinalizer(lambda: clear_away(VILLAGE.env, FOLDER))
    wait_until(lambda: is_running(load_configuration(VILLAGE.env).layout), patience=150)
    events = VILLAGE.lines("events")
    (rebooted,) = [event["seq"] for event in events if event["kind"] == "environment.rebooted"]
    VILLAGE.wait_for_decisions("king", "explorer", after=max(turn["id"] for turn in VILLAGE.lines("turns")))
    units = {
        container["Config"]["Labels"]["PODMAN_SYSTEMD_UNIT"] for container in inspect_containers(VILLAGE.name).values()
    }
    assert all(unit.startswith(VILLAGE.name) for unit in units)
    VILLAGE.cli("audit")
    assert VILLAGE.count_saved_memories() == 1
    assert ask_village(load_configuration(VILLAGE.env), fetch_page) == "herons\n"
    VILLAGE.cli("down")

    VILLAGE.cli("verify")
    assert VILLAGE.cli("events").startswith((FOLDER / "events").read_text())
    assert set((FOLDER / "turns").read_text().splitlines()) < set(VILLAGE.cli("turns").splitlines())
    events = VILLAGE.lines("events")
    assert done_twice(events, VILLAGE.lines("turns")) == []
    assert "03-artisan" not in {event["actor"] for event in events[rebooted:] if event["kind"] == "turn.decided"}
    (update,) = [event for event in events if event["kind"] == "environment.updated"]
    assert (update["seq"] < rebooted, update["data"]["packages"] > 0, update["data"]["rebooting"]) == (True,) * 3
