"""The systemd timer that makes the stack's scheduled backups. No container sees enough of the village to do so.

It only asks whether one is due, so it holds no setting, and a change of the `.env` needs no new install.
"""

import sys

from village.settings.configuration import Configuration
from village.stack.quadlet import quote, render_unit
from village.stack.systemd import Units, systemctl

_EVERY_TEN_MINUTES = "*:0/10"


def render_backup_units(configuration: Configuration) -> dict[str, str]:
    """Returns the text of the timer and of the service that it starts, by file name."""
    name = f"{configuration.settings.stack_name}-backup"
    command = [sys.executable, "-P", "-m", "village", "backup", "--scheduled", f"--env={configuration.path.absolute()}"]
    service = render_unit(
        Unit=[("Description", "AI Village: a backup, if one is due")],
        Service=[("Type", "oneshot"), ("ExecStart", " ".join(map(quote, command)))],
    )
    timer = render_unit(
        Unit=[("Description", "AI Village: scheduled backups")],
        Timer=[("OnCalendar", _EVERY_TEN_MINUTES)],
        Install=[("WantedBy", "timers.target")],
    )
    return {f"{name}.service": service, f"{name}.timer": timer}


def install(configuration: Configuration) -> None:
    _open_units(configuration).replace_with(render_backup_units(configuration))
    systemctl("start", f"{configuration.settings.stack_name}-backup.timer")


def uninstall(configuration: Configuration) -> None:
    _open_units(configuration).replace_with({})


def _open_units(configuration: Configuration) -> Units:
    """Returns these units apart from the containers', which `village up` and `down` start and stop."""
    return Units(configuration.settings.stack_name, ("backup.service", "backup.timer"))
