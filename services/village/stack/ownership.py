"""Checks that a stack belongs to this village, since two villages on one host need two stack names."""

from pathlib import Path

from village.core.errors import Conflict
from village.settings.configuration import Configuration
from village.stack.podman import inspect_containers
from village.stack.quadlet import escape
from village.stack.systemd import Units


def holds_another_village(configuration: Configuration) -> bool:
    """Returns whether the containers or units with this stack's name mount another village's root."""
    name = configuration.settings.stack_name
    root = configuration.layout.root.resolve()
    callers = str(root / "secrets/callers")
    mounts = [mount for container in inspect_containers(name).values() for mount in container["Mounts"]]
    sources = {mount["Source"] for mount in mounts if mount["Destination"] == "/village/secrets/callers"}
    unit = Units(name).installed().get(f"{name}-commons.container")
    return any(Path(source).resolve() != Path(callers) for source in sources) or bool(
        unit and f"={escape(callers)}:" not in unit
    )


def check_is_ours(configuration: Configuration) -> None:
    if holds_another_village(configuration):
        raise Conflict(
            f"The stack {configuration.settings.stack_name} belongs to a village with another VILLAGE_ROOT. "
            "Give this village its own VILLAGE_STACK_NAME, or name the other village's settings file with "
            "--env."
        )
