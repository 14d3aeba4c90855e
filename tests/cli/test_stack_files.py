"""What is declared for compose and for Quadlet. tests/stack starts it."""

import dataclasses
from contextlib import ExitStack

import pytest
import yaml

from tests.support import Site
from village.core.files import bundled
from village.settings.configuration import load_configuration
from village.settings.groups import StackSettings
from village.stack.cdi import list_trial_flags
from village.stack.compose import OPTIONAL, Compose
from village.stack.declaration import Service
from village.stack.facts import collect_declared_facts
from village.stack.quadlet import render_units
from village.stack.rules import find_broken_rules

CORE = {"runner", "commons", "memory", "authority", "tools", "telemetry", "observatory", "habitat", "egress"}


def declared(site, also=()):
    return Compose(load_configuration(site.env), also).declared()


@pytest.fixture(scope="module")
def plain_site(tmp_path_factory):
    with ExitStack() as stack:
        return Site(tmp_path_factory.mktemp("plain"), stack).settle(ada=[])


@pytest.fixture(scope="module")
def everything(plain_site):
    """Made once, because podman-compose takes seconds."""
    return declared(plain_site, OPTIONAL)


@pytest.mark.thorough
def test_overlays_follow_the_settings_and_the_lanes(site):
    assert set(declared(site.settle(ada=[]).block(1, url="http://192.0.2.7:11434")).services) == CORE
    site.settle(ada=[], bo=[]).block(1, url="localhost:11434").block(2, url="http://127.0.0.1:11500/v1")
    stack = declared(
        site.set(VILLAGE_FORGE="Yes", MEMORY_GATEWAY_ENABLED="off", VILLAGE_WEBUI_BIND="::1", VILLAGE_WEBUI_PORT=None)
    )
    assert set(stack.services) == CORE | {"forge", "relay"}
    assert stack.services["relay"].network_mode == "pasta:-T,11434,-T,11500"
    assert (stack.services["memory"].ports, stack.services["observatory"].ports) == ([], ["[::1]:8080:8080"])


@pytest.mark.thorough
def test_the_browser_and_federation_are_left_out_until_they_are_asked_for(site):
    feeds = declared(site.settle(ada=[]).set(VILLAGE_FEDERATION="feeds")).services
    assert (feeds["federation"].ports, feeds["habitat"].image) == ([], "localhost/ai-village-habitat")
    both = declared(site.set(VILLAGE_FEDERATION="Gateway", VILLAGE_BROWSER="yes")).services
    assert both["federation"].ports == ["127.0.0.1:47042:47042/udp"]
    assert (both["habitat"].build["target"], both["habitat"].volumes) == ("habitat-browser", feeds["habitat"].volumes)


@pytest.mark.thorough
def test_every_container_keeps_the_rules_and_has_its_limits(everything):
    defaults = StackSettings()
    for name, service in everything.services.items():
        assert list(find_broken_rules(name, collect_declared_facts(service, everything), everything.name)) == [], name
        assert service.cap_drop == ["ALL"]
        kind = "habitat" if service.cap_add else "service"
        assert service.memory_mib == getattr(defaults, f"{kind}_memory_mib")
        assert service.pids_limit == getattr(defaults, f"{kind}_pids")


@pytest.mark.parametrize(
    "edit",
    [
        {"devices": ["nvidia.com/gpu=all"]},
        {"capabilities": ["NET_RAW"]},
        {"networks": ["ai-village-sandboxes (open)"]},
        {"networks": ["host"]},
        {"security": []},
        {"read_only": False},
        {"ports": ["0.0.0.0:80:80"]},
        {"mounts": ["/run/user/1000/podman/podman.sock -> /s"]},
    ],
)
def test_an_edit_of_the_compose_file_still_breaks_a_rule(everything, edit):
    facts = dataclasses.replace(collect_declared_facts(everything.services["habitat"], everything), **edit)
    assert len(list(find_broken_rules("habitat", facts, everything.name))) == 1


def test_only_the_runner_has_the_key_and_no_service_has_anothers_state(everything, plain_site):
    def holders(path):
        mounts = ((name, mount) for name, service in everything.services.items() for mount in service.volumes)
        return {name for name, mount in mounts if (plain_site.root / path).is_relative_to(mount.source)}

    assert holders("secrets/village.key") == {"runner"}
    assert holders("run/relay") == {"relay", "runner", "telemetry", "tools"}
    assert holders("run/nursery") == {"nursery", "habitat"}
    assert holders("secrets/observatory") == {"runner", "observatory"}
    assert holders("secrets/telemetry") == {"runner", "telemetry"}
    assert holders("secrets/sandbox") == {"runner", "habitat"}
    assert holders("secrets/federation") == {"runner", "federation"}
    for service, container in {
        "sandbox": "habitat",
        **{name: name for name in ("commons", "memory", "runner", "telemetry")},
    }.items():
        assert holders(f"{service}/{service}.db") == {container}


@pytest.fixture
def changes(everything):
    """For each key of a service, a value that the habitat does not have."""
    changes = {
        "container_name": "other",
        "image": "other",
        "command": ["other"],
        "user": "5:5",
        "userns_mode": "auto",
        "read_only": False,
        "init": False,
        "restart": "no",
        "network_mode": "host",
        "shm_size": "1g",
        "mem_limit": "1m",
        "pids_limit": 1,
        "cpus": 1.5,
        "ports": ["1:1"],
        "devices": ["/dev/fuse"],
        "runtime": "runc",
        "healthcheck": everything.services["tools"].healthcheck,
        **{name: type(getattr(everything.services["habitat"], name))() for name in ("labels", "environment")},
        **{name: [] for name in ("cap_drop", "cap_add", "security_opt", "volumes", "networks")},
    }
    assert set(Service.model_fields) - set(changes) == {"build", "http_proxy"}
    return changes


def test_quadlet_leaves_out_nothing_that_compose_can_say(everything, changes):
    for field, value in changes.items():
        services = everything.services | {"habitat": everything.services["habitat"].model_copy(update={field: value})}
        assert render_units(everything.model_copy(update={"services": services})) != render_units(everything), field


def test_doctors_container_lacks_only_what_ties_a_service_to_the_village(everything, changes):
    habitat = everything.services["habitat"]
    ignored = {
        field
        for field, value in changes.items()
        if list_trial_flags(habitat.model_copy(update={field: value})) == list_trial_flags(habitat)
    }
    ties = {"container_name", "labels", "volumes", "networks", "network_mode", "ports"}
    assert ignored == ties | {"image", "command", "healthcheck", "restart"}


def test_the_shipped_units_are_one_for_each_service_with_the_gpu_in_one():
    shipped = {
        path.stem.removeprefix("ai-village-"): path.read_text() for path in bundled("quadlet").glob("*.container")
    }
    assert set(yaml.safe_load(bundled("compose.yaml").read_text())["services"]) == CORE
    assert set(shipped) == CORE | set(OPTIONAL)
    assert [name for name, text in shipped.items() if "AddDevice" in text] == ["nursery"]
    assert [name for name, text in shipped.items() if "--runtime=runc" in text] == ["nursery"]


@pytest.mark.thorough
def test_an_awkward_path_means_the_same_everywhere(site):
    site.settle(ada=[]).set(VILLAGE_ROOT=None, VILLAGE_COMMONS_DISKS="big=/mnt/a $b é")
    site.env.write_text(f"\ufeffexport VILLAGE_ROOT = 'my 100% village'\r\n{site.env.read_text()}")
    stack = declared(site)
    assert stack.services["commons"].volumes[0].source == str(site.folder / "my 100% village/commons")
    assert stack.services["habitat"].volumes[-1].source == "/mnt/a $b é"
    unit = render_units(stack)["ai-village-habitat.container"]
    assert f"Volume={site.folder}/my 100%% village/sandbox:/village/sandbox\n" in unit
    assert "Volume=/mnt/a $$b é:/disks/big:nosuid\n" in unit
