"""Carries out `village up` and `down`.

The stack runs as systemd units once they are installed, and until then under compose.
"""

import asyncio
import time
from pathlib import Path

from village.backup_format.writer import back_up_if_outdated
from village.console.checks import CheckResult, print_results
from village.console.output import say, warn
from village.core.errors import Refused, Unavailable
from village.downloads.library_models import build_library_setup, provide_library_models
from village.downloads.memory_models import provide_memory_models
from village.downloads.models import provide_models
from village.embedded.changes import apply_configuration, make_announcer
from village.embedded.configuration import load_and_warn, load_leniently
from village.embedded.connection import ask_village, connect, take_run_lock
from village.embedded.ports import list_ports
from village.runner.schemas import Status
from village.settings.configuration import Configuration
from village.stack import ollama_unit, quadlet
from village.stack.compose import Compose
from village.stack.declaration import Stack
from village.stack.folders import make_mounted_folders, prepare_root
from village.stack.images import build_missing
from village.stack.ownership import check_is_ours
from village.stack.podman import (
    STACK_LABEL,
    Inspection,
    attempt,
    inspect,
    inspect_containers,
    inspect_running,
    read_log_tail,
    run_program,
)
from village.stack.preflight import check_before_start, check_from_containers
from village.stack.systemd import Units, systemctl, to_service_name

HEALTH_SECONDS = 180
_MAX_STARTS = 5
_COMPOSE_LABEL = "io.podman.compose.project"


def up(env: Path, *, check_lanes: bool = True, install: bool = False, ignore_units: bool = False) -> Configuration:
    """Checks the host, builds what is missing, and starts the stack or brings it up to date.

    If that fails, a stack that was not running is stopped again.
    """
    configuration = load_and_warn(env)
    name = configuration.settings.stack_name
    _refuse_on_failure(check_before_start(configuration))
    in_use = (
        f"The village at {configuration.layout.root} is in use by `village run` or another `village up`. Stop it first."
    )
    with take_run_lock(configuration.layout, in_use):
        build_library_setup(configuration).check_folders()
        compose = Compose(configuration)
        units = Units(name)
        stack = compose.declared()
        was_up = bool(inspect_running(name))
        was_installed = bool(units.installed())
        prepare_root(configuration.layout)
        make_mounted_folders(configuration.layout, stack)
        if was_up:  # a stopped village is backed up when it is opened
            asyncio.run(back_up_if_outdated(configuration))
        build_missing(configuration, stack)
        try:
            provide_memory_models(configuration)
            provide_library_models(build_library_setup(configuration))
            ollama_unit.start(configuration)
            _refuse_on_failure(check_from_containers(configuration, lanes=check_lanes))
            configuration = provide_models(configuration)
            if install and not was_installed:
                stop(configuration)
                was_up = False
            if not was_up:
                asyncio.run(_apply_settings(configuration))
            if install or (was_installed and not ignore_units):
                _start_units(stack, units, quadlet.render_units(stack) | ollama_unit.render_ollama_unit(configuration))
            else:
                _start_compose(stack, compose)
            wait_until_healthy(stack)
            if was_up:  # only now, since a part of it may have been down
                asyncio.run(_apply_settings(configuration))
        except BaseException:
            if not was_up:
                stop(configuration)
                units.replace_with(units.installed() if was_installed else {})
            raise
        _print_started(configuration, stack, ask_village(configuration, lambda clients: clients.runner.status()))
    return configuration


def build(env: Path, afresh: bool) -> None:
    configuration = load_and_warn(env)
    stack = Compose(configuration).declared()
    run_program("podman", "version")
    asyncio.run(back_up_if_outdated(configuration))
    build_missing(configuration, stack, afresh=afresh)
    say(f"Up to date: {' '.join(service.image for service in stack.services.values())}")


def down(env: Path) -> None:
    configuration = load_leniently(env)
    name = configuration.settings.stack_name
    run_program("podman", "version")
    check_is_ours(configuration)
    was_up = bool(inspect_running(name))
    stop(configuration)
    say("The stack is down. Its data stays." if was_up else "The stack was not running.")
    if Units(name).installed():
        say("It starts again at the next boot. `village uninstall` ends that.")


def wait_until_healthy(stack: Stack) -> None:
    """Waits until every container is healthy, and gives up early on one that keeps restarting."""
    deadline = time.monotonic() + HEALTH_SECONDS
    starts = {name: set[str]() for name in stack.services}
    while True:
        containers = inspect_containers(stack.name)
        states = {name: containers.get(name, {}).get("State", {}) for name in stack.services}
        waiting = [name for name, state in states.items() if not _is_healthy(state)]
        if not waiting:
            return
        for name in waiting:
            starts[name].add(states[name].get("StartedAt", ""))
        looping = [name for name in waiting if len(starts[name]) > _MAX_STARTS]
        if looping or time.monotonic() > deadline:
            name = (looping or waiting)[0]
            raise Unavailable(f"The {name} did not become healthy. It said:\n{read_log_tail(stack.name, name)}")
        time.sleep(0.5)


def _is_healthy(state: Inspection) -> bool:
    return bool(state.get("Running")) and (state.get("Health") or {}).get("Status") == "healthy"


def _refuse_on_failure(checks: list[CheckResult]) -> None:
    """Shows the checks that are not in order, and refuses to go on if any is a failure."""
    troubles = [check for check in checks if check.verdict != "ok"]
    if troubles and not print_results("The stack", troubles):
        raise Refused("The stack was not started.")


async def _apply_settings(configuration: Configuration) -> None:
    """Brings the village in line with its settings."""
    announce = make_announcer(configuration)
    async with connect(configuration, to_change=True) as clients:
        await apply_configuration(clients, configuration, announce)


def _list_outdated(stack: Stack) -> list[str]:
    """Lists the containers that are no longer declared, or whose image has been built anew."""
    image_ids = {name: inspect("image", service.image)[0]["Id"] for name, service in stack.services.items()}
    return [
        container["Name"]
        for name, container in inspect_containers(stack.name).items()
        if container["Image"] != image_ids.get(name)
    ]


def _start_compose(stack: Stack, compose: Compose) -> None:
    say("Starting the containers.")
    if outdated := _list_outdated(stack):
        run_program("podman", "rm", "--force", *outdated)
    compose.run("up", "--detach", "--no-build")


def _start_units(stack: Stack, units: Units, unit_files: dict[str, str]) -> None:
    # `village revive` may have started them under compose.
    containers = inspect_containers(stack.name).values()
    if under_compose := [
        container["Name"] for container in containers if _COMPOSE_LABEL in container["Config"]["Labels"]
    ]:
        run_program("podman", "rm", "--force", *under_compose)
    changed = units.replace_with(unit_files)
    say(f"Changed: {', '.join(changed)}." if changed else "The units are up to date.")
    if outdated := _list_outdated(stack):
        attempt("systemctl", "--user", "stop", *(f"{name}.service" for name in outdated))
    systemctl("start", "--no-block", *map(to_service_name, unit_files))


def stop(configuration: Configuration) -> None:
    """Stops the stack, with the runner first and the commons last, so that every event reaches the journal."""
    name = configuration.settings.stack_name
    files = Units(name).installed()
    services = set(inspect_containers(name)) | {
        Path(file).stem.rpartition("-")[2] for file in files if ".container" in file
    }
    for group in (services & {"runner"}, services & {"habitat"}, services - {"commons"}, services):
        containers = [f"{name}-{service}" for service in sorted(group)]
        if containers and files:
            attempt("systemctl", "--user", "stop", *(f"{container}.service" for container in containers))
        if containers:
            run_program("podman", "rm", "--force", "--ignore", *containers)
    if files:
        attempt("systemctl", "--user", "stop", *map(to_service_name, files))
    ollama_unit.stop(configuration)
    networks = run_program("podman", "network", "ls", "--quiet", "--filter", f"label={STACK_LABEL}={name}").split()
    attempt("podman", "network", "rm", *networks)


def _print_started(configuration: Configuration, stack: Stack, status: Status) -> None:
    say(f"A village of {len(status.residents)} is running at {configuration.layout.root}: {', '.join(stack.services)}.")
    for port in list_ports(configuration.settings, in_the_stack=True).values():
        say(f"The {port.title} is at {port.url}.")
    if status.paused:
        warn("Paused until `village resume`: everyone.")
    say("`village logs -f` shows who does what, and `village down` stops it.")
