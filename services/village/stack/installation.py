"""Carries out `village install` and `uninstall`, and `village revive`, which cron runs after a reboot."""

import getpass
import os
import shlex
import sys
import time
from pathlib import Path

from village.console.output import say, warn
from village.core.errors import Unavailable
from village.embedded.configuration import load_leniently
from village.embedded.connection import is_running
from village.settings.configuration import Configuration
from village.stack import backup_timer, lifecycle
from village.stack.ownership import check_is_ours
from village.stack.podman import attempt, run_program, summarise_failure
from village.stack.systemd import Units, has_user_manager, is_lingering


def install(env: Path, check_lanes: bool) -> None:
    """Starts the stack as systemd units, with a timer for backups, and adds a cron line in case a boot fails them."""
    configuration = lifecycle.up(env, check_lanes=check_lanes, install=True)
    backup_timer.install(configuration)
    if not is_lingering() and attempt("loginctl", "--no-ask-password", "enable-linger").returncode:
        warn(
            "The village stops when you log out, and after a reboot it starts only when you log in. To "
            f"change that, run: {format_linger_command()}"
        )
    if problem := _set_cron_line(configuration, _build_cron_line(configuration)):
        warn(
            f"The cron job that starts the village if systemd fails to could not be added ({problem}). "
            "Install cron, then run this again."
        )
    say("Installed. The village comes back after a reboot.")


def format_linger_command() -> str:
    return f"sudo loginctl enable-linger {getpass.getuser()}"


def uninstall(env: Path) -> None:
    configuration = load_leniently(env)
    units = Units(configuration.settings.stack_name)
    check_is_ours(configuration)
    _set_cron_line(configuration, None)
    backup_timer.uninstall(configuration)
    if not units.installed():
        say("Nothing was installed.")
        return
    lifecycle.stop(configuration)
    units.replace_with({})
    say(f"Uninstalled. The images, and the data in {configuration.layout.root}, stay.")


def revive(env: Path, patience_seconds: float) -> None:
    """Starts what systemd has not: its units may have failed, or be waiting for a network that never comes."""
    configuration = load_leniently(env)
    deadline = time.monotonic() + patience_seconds
    os.environ.setdefault("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")  # cron sets none
    while not is_running(configuration.layout):
        if time.monotonic() >= deadline:
            if not has_user_manager():
                raise Unavailable(
                    f"This user has no systemd session yet, so no unit can be installed. Run: {format_linger_command()}"
                )
            lifecycle.stop(configuration)
            lifecycle.up(env, check_lanes=False, ignore_units=True)
            return
        time.sleep(1)


def _build_cron_line(configuration: Configuration) -> str:
    """Returns the cron line that runs `village revive` after a reboot."""
    command = shlex.join([sys.executable, "-m", "village", "revive", f"--env={configuration.path.absolute()}"])
    log = shlex.quote(str(configuration.layout.logs / "revive.log"))
    return f"@reboot PATH=/usr/local/bin:/usr/bin:/usr/sbin {command} >{log} 2>&1".replace("%", r"\%")


def _set_cron_line(configuration: Configuration, line: str | None) -> str | None:
    """Sets or removes this stack's cron line, and returns why that failed, or None. Other lines stay as they are."""
    mark = f" # AI Village: {configuration.settings.stack_name}"
    listing = attempt("crontab", "-l")
    if listing.returncode and "no crontab" not in listing.stderr:
        return summarise_failure(listing)
    before = listing.stdout.splitlines()
    after = [entry for entry in before if not entry.endswith(mark)] + ([line + mark] if line else [])
    if sorted(after) != sorted(before):
        run_program("crontab", "-", stdin="".join(f"{entry}\n" for entry in after))
    return None
