"""Checks that the host has what the stack needs, for `village doctor` and `village up`."""

import getpass
import json
import os
from collections.abc import Iterator
from typing import Any

from village.console.checks import CheckResult
from village.core.errors import VillageError
from village.embedded.connection import is_running
from village.embedded.ports import list_ports
from village.runner.scenario.cast import read_founding_scenario
from village.settings.configuration import Configuration, list_shell_overrides
from village.settings.groups import key_for
from village.settings.types import parse_disks
from village.stack.cdi import check_cards, check_cdi_specs
from village.stack.compose import Compose
from village.stack.lane_checks import check_lane_reach, check_proxies
from village.stack.ownership import check_is_ours
from village.stack.podman import attempt, inspect_running, summarise_failure
from village.stack.systemd import has_user_manager

OLDEST_PODMAN = (5, 4)
SUBORDINATE_IDS = 65536
LIMITS = {
    "memory": ("service_memory_mib", "habitat_memory_mib", "memory_projection_mib"),
    "pids": ("service_pids", "habitat_pids"),
    "cpu": ("habitat_cpus",),
}
HOW_TO_DELEGATE_CONTROLLERS = (
    "run `sudo systemctl edit user@.service`, add `Delegate=cpu memory pids` under [Service], and reboot"
)
_INSTALL = "On Debian 13: sudo apt install podman uidmap passt aardvark-dns catatonit dbus-user-session"
_UNMOUNTABLE = ':\\"\n'


def inspect_podman_host() -> dict[str, Any] | None:
    """Returns what Podman says about this host, or None if Podman does not work."""
    result = attempt("podman", "info", "--format", "{{json .Host}}")
    return None if result.returncode else json.loads(result.stdout)


def list_missing_controllers(host: dict[str, Any]) -> list[str]:
    """Lists the cgroup controllers that the limits need and that this user lacks."""
    return [controller for controller in LIMITS if controller not in (host["cgroupControllers"] or ())]


def list_unenforceable_limits(host: dict[str, Any]) -> list[str]:
    """Lists the limits whose cgroup controller this user lacks. A container with one of these would not start."""
    return [name for controller in list_missing_controllers(host) for name in LIMITS[controller]]


def check_before_start(configuration: Configuration) -> list[CheckResult]:
    """Makes the checks that need no container. The first result says whether Podman works."""
    checks = [*_check_podman(configuration), *_check_folders(configuration), *_check_settings(configuration)]
    checks += [*_check_ports(configuration), *check_proxies(configuration.settings)]
    return checks + (list(check_cdi_specs()) if _has_gpus(configuration) else [])


def check_from_containers(configuration: Configuration, *, lanes: bool) -> list[CheckResult]:
    """Makes the checks that start a container: of the lanes, if asked, and of the nursery's cards."""
    checks = check_lane_reach(configuration) if lanes else []
    return checks + (list(_check_nursery(configuration)) if _has_gpus(configuration) else [])


def _has_gpus(configuration: Configuration) -> bool:
    return configuration.settings.nursery and configuration.settings.nursery_gpus


def _check_nursery(configuration: Configuration) -> Iterator[CheckResult]:
    try:
        stack = Compose(configuration).declared()
    except VillageError as error:
        yield CheckResult("FAIL", "the nursery's declaration cannot be read", str(error))
        return
    yield from check_cards(stack.services["nursery"])


def _check_podman(configuration: Configuration) -> Iterator[CheckResult]:
    result = attempt("podman", "--version")
    version = result.stdout.rpartition(" ")[2].strip()
    if result.returncode:
        yield CheckResult("FAIL", summarise_failure(result), _INSTALL)
        return
    if tuple(int(part) for part in version.split(".")[:2] if part.isdigit()) < OLDEST_PODMAN:
        yield CheckResult("FAIL", f"Podman {version} is too old", f"The stack needs 5.4 or newer. {_INSTALL}")
        return
    if os.geteuid() == 0:
        yield CheckResult(
            "FAIL",
            "the stack is rootless, and you are running this as root",
            "Log in as an ordinary user, and run the command again.",
        )
        return
    host = inspect_podman_host()
    if not host:
        yield CheckResult("FAIL", f"Podman does not work: {summarise_failure(attempt('podman', 'info'))}", _INSTALL)
        return
    yield CheckResult("ok", f"Podman {version}, rootless")
    if any(sum(span["size"] for span in spans or ()) <= SUBORDINATE_IDS for spans in host["idMappings"].values()):
        ranges = "--add-subuids 200000-265535 --add-subgids 200000-265535"
        remedy = (
            f"Add a range that no other user has: sudo usermod {ranges} {getpass.getuser()} && podman system migrate"
        )
        yield CheckResult("FAIL", f"this user has fewer than {SUBORDINATE_IDS} subordinate ids", remedy)
    if not has_user_manager():
        remedy = "Log in by ssh or at the console, not by su or sudo. It needs the package dbus-user-session."
        yield CheckResult(
            "FAIL", "this user has no systemd session, so the containers' health checks would not run", remedy
        )
    settings = configuration.settings
    limits = dict(settings)
    if not (settings.memory_semantic or settings.memory_rerank or settings.memory_graph):
        limits["memory_projection_mib"] = 0
    if unenforced := [name for name in list_unenforceable_limits(host) if limits[name]]:
        zeros = ", ".join(f"{key_for(name)}=0" for name in unenforced)
        remedy = f"Set {zeros}, or {HOW_TO_DELEGATE_CONTROLLERS}."
        yield CheckResult("FAIL", "this user lacks the cgroup controllers for the containers' limits", remedy)
    try:
        check_is_ours(configuration)
    except VillageError as error:
        yield CheckResult("FAIL", "the stack's name is taken", str(error))


def _check_folders(configuration: Configuration) -> Iterator[CheckResult]:
    root = configuration.layout.root.resolve()
    disks = parse_disks(configuration.settings.commons_disks)
    for path in (root, configuration.path.absolute(), *disks.values()):
        if set(str(path)) & set(_UNMOUNTABLE):
            yield CheckResult(
                "FAIL", f"Podman cannot mount {path}", "Use a path with no colon, backslash or double quote."
            )
    nearest = next(path for path in (root, *root.parents) if os.path.lexists(path))
    state = [root, *root.glob("*"), *root.glob("*/*.db"), *root.glob("run/*")] if nearest == root else []
    foreign = next((path for path in state if path.lstat().st_uid != os.geteuid() and path.name != "lost+found"), None)
    if foreign:
        owner = "root" if foreign.lstat().st_uid == 0 else "another user"
        yield CheckResult("FAIL", f"{foreign} belongs to {owner}", f"sudo chown -R {getpass.getuser()}: '{root}'")
    elif not nearest.is_dir() or not os.access(nearest, os.W_OK):
        remedy = f"Choose another VILLAGE_ROOT, or run: sudo install -d -o {getpass.getuser()} '{root}'"
        yield CheckResult("FAIL", f"this user cannot make a folder in {nearest}", remedy)
    for name, path in disks.items():
        if not path.is_dir():
            yield CheckResult(
                "FAIL", f"the disk {name} is not at {path}", "Mount it, or correct VILLAGE_COMMONS_DISKS."
            )


def _check_settings(configuration: Configuration) -> Iterator[CheckResult]:
    settings = configuration.settings
    if settings.scheduler == "rounds":
        yield CheckResult(
            "FAIL",
            "the rounds scheduler needs one process, so it cannot run in containers",
            "Set VILLAGE_SCHEDULER=free, or use `village run`.",
        )
    if settings.scenario or read_founding_scenario(configuration.layout):
        yield CheckResult("FAIL", "a scenario needs one process, so it cannot run in containers", "Use `village run`.")
    if keys := list_shell_overrides(configuration.path):
        text = f"{', '.join(keys)}: the value comes from this shell, which the containers do not have"
        yield CheckResult("FAIL", text, f"Write the value itself in {configuration.path}.")
    if configuration.ca_bundle and not configuration.ca_bundle.is_file():
        yield CheckResult("FAIL", f"there is no {settings.ca_bundle}", "Correct VILLAGE_CA_BUNDLE.")


def _check_ports(configuration: Configuration) -> Iterator[CheckResult]:
    settings = configuration.settings
    ports = list_ports(settings, in_the_stack=True).values()
    running = inspect_running(settings.stack_name).values()
    our_numbers = {
        int(binding["HostPort"])
        for container in running
        for bindings in (container["HostConfig"]["PortBindings"] or {}).values()
        for binding in bindings
    }
    numbers = [port.number for port in ports]
    if clashing := [port.setting for port in ports if numbers.count(port.number) > 1]:
        yield CheckResult("FAIL", f"{' and '.join(clashing)} are the same", "Give each service its own port.")
    if not running and is_running(configuration.layout):  # `village run` has the ports
        return
    for port in ports:
        try:
            if port.number not in our_numbers:
                port.listen().close()
        except VillageError as error:
            yield CheckResult("FAIL", f"port {port.number} is not free", str(error))
