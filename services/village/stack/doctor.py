"""Makes the checks of `village doctor` that concern the stack."""

from collections.abc import Iterator

from village.console.checks import CheckResult
from village.downloads.ollama_servers import list_lanes_to_serve
from village.settings.configuration import Configuration
from village.stack.installation import format_linger_command
from village.stack.podman import attempt
from village.stack.preflight import (
    HOW_TO_DELEGATE_CONTROLLERS,
    check_before_start,
    check_from_containers,
    inspect_podman_host,
    list_missing_controllers,
)
from village.stack.systemd import is_lingering


def uses_stack(configuration: Configuration) -> bool:
    """Returns whether this village has been started as a stack, or has settings that mean nothing elsewhere."""
    settings = configuration.settings
    return settings.nursery or settings.forge or configuration.layout.socket("observatory").parent.exists()


def check_stack(configuration: Configuration) -> list[CheckResult]:
    checks = check_before_start(configuration)
    if checks[0].verdict == "ok":  # Podman works
        checks += check_from_containers(configuration, lanes=not list_lanes_to_serve(configuration))
        checks += _check_limits()
        checks += _check_boot()
    return checks


def _check_limits() -> Iterator[CheckResult]:
    """Warns of the kinds of limit that this user's containers cannot be given."""
    host = inspect_podman_host()
    if host and (missing := list_missing_controllers(host)):
        remedy = f"To turn them on, {HOW_TO_DELEGATE_CONTROLLERS}. Then delete the limits that the .env sets to 0."
        yield CheckResult("warn", f"the containers run without limits on: {', '.join(missing)}", remedy)


def _check_boot() -> Iterator[CheckResult]:
    """Checks whether installed units would start promptly at boot."""
    if is_lingering():
        yield CheckResult("ok", "this user lingers, so installed units start at boot")
    else:
        yield CheckResult("warn", "this user does not linger, so containers stop at logout", format_linger_command())
    if attempt("systemctl", "is-active", "--quiet", "network-online.target").returncode:
        remedy = "sudo systemctl add-wants multi-user.target network-online.target, and start it."
        yield CheckResult("warn", "network-online.target is not active, so units start 90 seconds late", remedy)
