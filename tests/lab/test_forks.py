import asyncio
import json
import tarfile

import pytest

from tests.support import Site, bash, forked_command, village_command, wait_until
from village.backup.creation import back_up
from village.core.errors import Refused
from village.lab.forks import ForkChanges, fork
from village.lanes.scripted import Script
from village.settings.configuration import load_configuration


def lines(env, *command):
    done = forked_command(*command, "--env", env)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def snapshot(lived):
    lived.set(VILLAGE_LIBRARY_DIR=lived.folder / "vault")
    (lived.folder / "vault").mkdir()
    back_up(lived.env, target := lived.folder / "at-9.tar.gz", as_snapshot=True)
    return target


def test_a_fork_has_the_past_and_its_own_id_tokens_and_ports(lived, snapshot, capsys):
    fork(snapshot, lived.folder / "other", ForkChanges(["bo=cy"], ["cy"], ["pairing"]))
    assert "VILLAGE_LIBRARY_DIR" in capsys.readouterr().err
    child = Site(lived.folder / "other", lived.stack)

    async def look(site):
        async with site.open() as village:
            await village.settle()
            clients = village.clients
            return await clients.runner.status(), await clients.commons.events(), clients.keyring.token("operator")

    (status, past, token), (own, events, own_token) = asyncio.run(look(lived)), asyncio.run(look(child))
    forked = next(event for event in events if event.kind == "intervention.forked")
    assert (own.parent, own.village != status.village, own_token != token) == (status.village, True, True)
    assert forked.data == {"parent": status.village, "events": forked.seq - 1, "hash": past[forked.seq - 2].hash}
    assert [(resident.model, resident.phase) for resident in own.residents[1:]] == [
        ("cy", "stopped"),
        ("cy", "retired"),
    ]
    assert (child.folder / "village/sandbox/homes/01/tool.sh").exists()
    settings = load_configuration(child.env).settings
    assert (settings.library_dir, settings.memory_port != lived.keys["MEMORY_PORT"]) == ("", True)
    with tarfile.open(snapshot) as archive:
        assert not [name for name in archive.getnames() if "secrets" in name]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (ForkChanges([], ["ada"], []), "is King"),
        (ForkChanges(["di=x"], [], []), "No resident"),
        (ForkChanges(["bo"], [], []), "Write"),
    ],
)
def test_a_mistake_leaves_nothing_and_nothing_is_replaced(lived, snapshot, changes, said):
    with pytest.raises(Refused, match=said):
        fork(snapshot, lived.folder / "other", changes)
    assert not (lived.folder / "other").exists()
    for again in (
        lambda: fork(snapshot, lived.folder, changes),
        lambda: back_up(lived.env, snapshot, as_snapshot=True),
    ):
        with pytest.raises(Refused, match="exists already"):
            again()
    assert lived.env.exists()


def test_a_fork_keeps_clear_of_its_parent(lived, snapshot, monkeypatch):
    with pytest.raises(Refused, match="can reach"):
        fork(snapshot, lived.root / "sandbox/commons/other", ForkChanges([], [], []))
    monkeypatch.setenv("VILLAGE_ROOT", str(lived.root))
    fork(snapshot, lived.folder / "other", ForkChanges([], [], []))
    assert load_configuration(lived.folder / "other/.env").layout.root == lived.folder / "other/village"


@pytest.mark.thorough
def test_a_fork_of_a_running_village_begins_at_a_boundary_and_goes_on_as_its_parent_did(site):
    site.set(VILLAGE_SCHEDULER="rounds")
    slow = Script(replies=[bash("sleep 0.3; echo x >> tally; wc -l < tally")], then="repeat")
    site.settle(ada=slow, bo=slow).policy(repeat_hold_turns=0, rest_turns=0)
    parent = site.start("run", "--no-observers")
    wait_until(lambda: len(site.lane.requests) > 3)
    site.cli("snapshot", site.folder / "now.tar.gz")
    assert forked_command("fork", site.folder / "now.tar.gz", site.folder / "other").returncode == 0
    env = site.folder / "other/.env"
    kinds = [event["kind"] for event in lines(env, "events")]
    assert kinds.count("turn.decided") == kinds.count("turn.ended") > 0
    assert forked_command("run", "--turns", 2, "--no-observers", "--env", env).returncode == 0
    turns = lines(env, "turns")
    wait_until(lambda: len(site.lines("turns")) >= len(turns))
    parent.terminate()
    parent.wait()
    assert [turn | {"call": 0} for turn in site.lines("turns")[: len(turns)]] == [turn | {"call": 0} for turn in turns]
    assert "same hash" in village_command("replay", "--env", env).stdout


def test_a_fork_shares_nothing_writable_however_the_keys_are_spelt_and_whatever_the_shell_has(lived, monkeypatch):
    (vault := lived.folder / "vault").mkdir()
    lines = [
        f"village_library_dir={vault}",
        f"export Village_Commons_Disks = 'data={vault}'",
        "ollama_agent_3_focus=Mills",
    ]
    lived.env.write_text(lived.env.read_text() + "\n".join(lines))
    back_up(lived.env, snapshot := lived.folder / "at-9.tar.gz", as_snapshot=True)
    fork(snapshot, lived.folder / "other", ForkChanges([], ["cy"], []))
    monkeypatch.setenv("VILLAGE_ROOT", str(lived.root))
    monkeypatch.setenv("VILLAGE_LIBRARY_DIR", str(vault))
    child = load_configuration(lived.folder / "other/.env")
    assert (child.settings.library_dir, child.settings.commons_disks) == ("", "")
    assert child.layout.root == lived.folder / "other/village"
    assert [resident.name for resident in child.residents] == ["ada", "bo"]
