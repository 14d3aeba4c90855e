"""Hosts that cannot run the stack, as a mock of Podman describes them."""

import json
import os

import pytest
import yaml

from village.settings.configuration import load_configuration
from village.stack.cdi import check_cdi_specs
from village.stack.preflight import check_before_start, check_from_containers

MAPPED = [{"size": 1}, {"size": 65536}]
GOOD = {"cgroupControllers": ["memory", "pids"], "idMappings": {"uidmap": MAPPED, "gidmap": MAPPED}}


@pytest.fixture
def programs(tmp_path):
    (folder := tmp_path / "bin").mkdir()
    return folder


def mock_host(programs, version="5.4.2", **host):
    answers = f"case $1 in --version) echo podman version {version};; info) echo '{json.dumps(GOOD | host)}';; esac"
    for name, script in {"podman": answers, "systemctl": "true"}.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)


@pytest.fixture
def failures(site, programs, monkeypatch):
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setattr(os, "geteuid", lambda: 4321)
    mock_host(programs)

    def failures(**keys):
        found = check_before_start(load_configuration(site.settle(ada=[]).set(VILLAGE_WEBUI_PORT=1, **keys).env))
        return "\n".join(
            f"{problem.text}: {problem.remedy}"
            for problem in found
            if problem.verdict == "FAIL" and "port 1 " not in problem.text
        )

    return failures


@pytest.mark.thorough
@pytest.mark.parametrize("command", [["up"], ["install"], ["doctor", "--stack"]])
@pytest.mark.parametrize(("version", "words"), [(None, "podman is not installed"), ("4.3.1", "4.3.1 is too old")])
def test_no_podman_or_an_old_one_is_named_and_nothing_is_made(site, programs, command, version, words):
    if version:
        mock_host(programs, version)
    said = site.settle(ada=[]).cli(*command, status=1, PATH=programs).stdout
    assert words in said
    assert "sudo apt install podman" in said
    assert not site.root.exists()


@pytest.mark.thorough
@pytest.mark.parametrize("command", ["down", "audit", "build"])
def test_the_other_commands_say_so_too(site, programs, command):
    assert "podman is not installed" in site.settle(ada=[]).cli(command, status=1, PATH=programs).stderr


def test_a_good_host_passes(failures):
    assert failures() == ""


def test_missing_ids_and_controllers_are_named(failures, programs):
    mock_host(programs, idMappings={"uidmap": MAPPED[:1], "gidmap": MAPPED[:1]}, cgroupControllers=["pids"])
    assert "usermod --add-subuids" in failures()
    assert "Set VILLAGE_SERVICE_MEMORY_MIB=0, VILLAGE_HABITAT_MEMORY_MIB=0, or" in failures()
    assert "cgroup" not in failures(VILLAGE_SERVICE_MEMORY_MIB=0, VILLAGE_HABITAT_MEMORY_MIB=0)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"VILLAGE_ROOT": "/usr/share"}, "/usr/share belongs to root: sudo chown -R"),
        ({"VILLAGE_ROOT": "a:b"}, "no colon"),
        ({"VILLAGE_SCHEDULER": "rounds"}, "VILLAGE_SCHEDULER=free"),
        ({"VILLAGE_COMMONS_DISKS": "big=/no/such/disk"}, "the disk big is not at /no/such/disk"),
        ({"VILLAGE_CA_BUNDLE": "gone.pem"}, "Correct VILLAGE_CA_BUNDLE"),
        ({"HTTPS_PROXY": "localhost:3128"}, "HTTPS_PROXY is on the host's loopback"),
        ({"OLLAMA_AGENT_1_API_TOKEN": "${PATH}"}, "OLLAMA_AGENT_1_API_TOKEN: the value comes from this shell"),
    ],
)
def test_a_setting_that_containers_cannot_follow_is_named(failures, keys, words):
    assert words in failures(**keys)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "has nvidia.com/gpu=all"),
        ({"kind": "amd.com/gpu"}, "there is none for NVIDIA"),
        ({"cdiVersion": "1.0.0"}, "Change cdiVersion in that file to 0.7.0"),
        ({"devices": [{"name": "0"}]}, "no device named all"),
        ({"devices": None}, "cannot be read"),
        ({"containerEdits": {"mounts": [{"hostPath": "/usr/lib/libcuda.so.1.2.3"}]}}, "libcuda.so.1.2.3, which is not"),
        ({"containerEdits": {"hooks": [{"path": "/no/nvidia-cdi-hook"}]}}, "/no/nvidia-cdi-hook, which is not"),
    ],
)
def test_a_cdi_spec_is_judged(failures, tmp_path, changes, words):
    device = {"name": "all", "containerEdits": {"deviceNodes": [{"path": "/dev/nvidia0", "hostPath": "/dev/zero"}]}}
    spec = {"cdiVersion": "0.7.0", "kind": "nvidia.com/gpu", "devices": [device]} | changes
    (tmp_path / "nvidia.yaml").write_text(yaml.safe_dump(spec))
    (finding,) = check_cdi_specs((tmp_path,))
    assert (finding.verdict, words in finding.text + finding.remedy) == ("FAIL" if changes else "ok", True)


@pytest.fixture
def try_nursery(site, programs, monkeypatch):
    """Makes doctor's checks of the nursery with a Podman that answers as these cases of a shell's `case` say."""
    monkeypatch.setenv("PATH", str(programs))

    def try_nursery(cases):
        (programs / "podman").write_text(f'#!/bin/sh\ncase "$*" in --version) echo 5.4.2;; {cases} esac\n')
        (programs / "podman").chmod(0o755)
        configuration = load_configuration(site.settle(ada=[]).set(VILLAGE_NURSERY=True).env)
        return check_from_containers(configuration, lanes=False)

    return try_nursery


@pytest.mark.thorough
def test_a_missing_runtime_is_named_even_before_the_nurserys_image_is_built(try_nursery):
    (finding,) = try_nursery("--runtime=runc*) exit 125;;")
    assert (finding.verdict, "sudo apt install runc" in finding.remedy) == ("FAIL", True)
    (finding,) = try_nursery("")
    assert (finding.verdict, finding.text) == ("warn", "the GPUs were not tried")


@pytest.mark.thorough
def test_the_cards_are_tried_as_the_nursery_is_declared(try_nursery, tmp_path):
    refusal = f"run*) echo \"$*\" >'{tmp_path}/command'; echo 'Error: a hook failed' >&2; exit 126;;"
    (finding,) = try_nursery(f"'image inspect'*) echo '[{{}}]';; {refusal}")
    assert (finding.verdict, "a hook failed" in finding.text) == ("FAIL", True)
    flags = {"--runtime=runc", "--read-only=true", "--userns=keep-id:uid=1000,gid=1000", "--device=nvidia.com/gpu=all"}
    assert flags <= set((tmp_path / "command").read_text().split())
