"""A real training in the nursery's container. `make test-stack-training` runs it, since its image is 6 GB."""

import time

import pytest

from tests.nursery.real import BASE, list_dates, share_and_train
from tests.stack.conftest import stand_in_gpus
from tests.stack.support import podman
from tests.support import bash, free_port, wait_until
from village.downloads.ollama_servers import serving_ollama
from village.settings.configuration import load_configuration

POLL_SECONDS = 10
LOOK_IN = bash("ls /training/N1; echo x > /bases/smol/x; ls /bases/smol") | {"place": "nursery"}


def read_training(site):
    time.sleep(POLL_SECONDS)  # each look starts a `village`, which would take a core from the training
    (nursery,) = site.lines("nursery", "--json")
    return nursery["trainings"][-1] if nursery["trainings"] else {}


def wait_for_step(site, least):
    def has_got_there():
        training = read_training(site)
        assert training.get("state", "running") == "running", training
        return training.get("progress") and training["progress"]["done"] >= least

    wait_until(has_got_there, patience=900)


@pytest.mark.timeout(5400)
def test_a_resident_trains_under_a_lease_through_a_restart_and_its_child_moves_in(fresh):
    site = fresh.settle(ada=[*share_and_train(list_dates()), LOOK_IN])
    site.set(VILLAGE_NURSERY=True, VILLAGE_NURSERY_IMAGE="nursery-torch", VILLAGE_CYCLE_SECONDS=2).cli("build")
    site.cli("nursery", "base", "add", BASE, "--name", "smol")
    with stand_in_gpus(site.folder):
        site.cli("up")
        wait_for_step(site, 10)
        site.restart_container("nursery")
        wait_until(lambda: read_training(site)["state"] != "running", patience=1800)
        model = site.lines("artifacts", "--json")[-1]
        assert model["state"] == "verified", read_training(site)
        print(model["training"])
        leases = [event["data"]["job"] for event in site.lines("events") if event["kind"] == "gpu.requested"]
        assert {"N1.1", "N1.2"} <= set(leases)
        printed = site.shown_to("ada")
        assert "Permission denied" in printed
        assert "Read-only file system" in printed

        url = f"http://127.0.0.1:{free_port()}"
        site.set(VILLAGE_SERVE_OLLAMA=True).block(2, name="server", model="kid", url=url)
        with serving_ollama(load_configuration(site.env)):
            site.remove(2).set(VILLAGE_SERVE_OLLAMA=None, VILLAGE_DEFAULT_NUM_PREDICT=200)
            block = site.cli("model", "import", "A2", "--name", "kid", "--url", url).stdout
            site.set(**dict(line.split("=") for line in block.splitlines() if line.startswith("OLLAMA_AGENT_")))
            site.cli("up")  # the relay needs the new lane's port
            wait_until(lambda: any(turn["action"] for turn in site.lines("turns", "kid")), patience=600)
            wait_until(lambda: "descends from A2" in site.cli("status").stdout)
        site.cli("audit")
        site.cli("backup", site.folder)
        site.cli("down")

    site.remove(2).set(VILLAGE_NURSERY_GPUS=False)
    site.cli("up")
    assert "nvidia" not in podman("exec", f"{site.name}-nursery", "ls", "/dev")
    assert "It has" in site.cli("nursery", "train", "--base", "smol", "--data", "A1", "--minutes", 0.1).stdout
    site.cli("verify")
