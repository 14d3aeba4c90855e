import json

import pytest

from tests.stack.support import podman


def differences(site, status=1):
    found = json.loads(site.cli("audit", "--json", status=status).stdout)
    assert found["ok"] == (status == 0)
    return "\n".join(found["differences"])


def test_the_stack_is_as_declared(shared):
    found = json.loads(shared.cli("audit", "--json").stdout)
    assert len(found["containers"]) == 11 + shared.keys["VILLAGE_NURSERY"]
    with_devices = {name for name, container in found["containers"].items() if container["actual"]["devices"]}
    assert with_devices == ({"nursery"} if shared.keys["VILLAGE_NURSERY"] else set())
    assert {probe["what"] for probe in found["probes"] if probe["reached"]} == {"the proxy", "the commons folder"}
    said = shared.cli("audit").stdout
    assert all(word in said for word in ("capabilities", "image digest", "limits", "All is as declared."))


@pytest.fixture
def recreate(shared):
    """Starts a container again with further flags, as an edited file would."""
    changed = []

    def recreate(service, *flags):
        _, _, name, *rest = shared.containers()[service]["Config"]["CreateCommand"]
        changed.append(f"{shared.name}-{service}")
        podman("run", "--detach", "--replace", name, *flags, *rest)

    yield recreate
    podman("rm", "--force", *changed)
    shared.cli("up")


def test_a_second_container_with_the_gpu_is_found(nursery, shared, recreate):
    recreate("habitat", "--device", "nvidia.com/gpu=all", "--runtime", "runc")
    said = differences(shared)
    assert "habitat: runtime: runc, where the host's default was declared" in said
    assert "habitat: devices: nvidia.com/gpu=all was not declared" in said
    assert "habitat: a resident reaches a GPU" in said


def test_an_added_capability_mount_and_option_are_found(shared, recreate):
    recreate("tools", "--cap-add=NET_RAW", f"--volume={shared.folder}:/mnt", "--security-opt", "seccomp=unconfined")
    said = differences(shared)
    for words in ("capabilities: NET_RAW was not declared", "-> /mnt was not declared", "security: seccomp=unconfined"):
        assert words in said
    assert all(line.startswith("tools: ") for line in said.splitlines())


def test_an_opened_network_is_found_by_inspection_and_by_a_probe(shared):
    podman("network", "connect", f"{shared.name}-gateway", f"{shared.name}-forge")
    try:
        said = differences(shared)
    finally:
        podman("network", "disconnect", f"{shared.name}-gateway", f"{shared.name}-forge")
    assert f"forge: networks: {shared.name}-gateway (internal) was not declared" in said
    assert "forge: a resident reaches the memory service" in said


def test_a_stranger_and_a_stopped_container_are_found(shared):
    podman("stop", f"{shared.name}-telemetry")
    with shared.guest("test-stranger", f"{shared.name}-sandboxes", "sleep", 600):
        said = differences(shared)
    assert "telemetry: it is not running" in said
    assert "test-stranger: it is no part of the stack" in said
    shared.cli("up")
    assert differences(shared, 0) == ""
