"""`village authority`, with which the operator grants, revokes and lists capabilities."""

from pathlib import Path

from village.authority.schemas import MAX_REASON_CHARS, NewRuling
from village.console.output import print_json_lines, say, warn
from village.core.errors import Refused
from village.embedded.configuration import load_founded_village, load_leniently
from village.embedded.connection import ask_village
from village.embedded.requests import change_village
from village.sandbox.browser.installation import HOW_TO_INSTALL_BROWSER, find_host_browser
from village.settings.configuration import Configuration
from village.text.plain import one_line


def make_ruling(env: Path, resident: str, capability: str, reason: str, *, granted: bool) -> None:
    """Grants or revokes a capability, as the operator."""
    try:
        request = NewRuling(resident=resident, capability=capability, granted=granted, reason=reason)
    except ValueError:
        raise Refused(f"Name a resident, a capability, and a reason of up to {MAX_REASON_CHARS} characters.") from None

    ruling = change_village(env, lambda clients: clients.authority.rule(request))
    say(f"{ruling.resident} {'now has' if granted else 'no longer has'} {ruling.capability}.")
    if granted and (remedy := _find_what_is_missing(load_leniently(env), ruling.capability)):
        warn(f"The capability has no use yet. {remedy}")


def _find_what_is_missing(configuration: Configuration, capability: str) -> str | None:
    """Returns what the village needs before a capability is of any use, or None if it has that."""
    settings = configuration.settings
    if capability == "builder" and not settings.forge:
        return "The forge needs the stack, with VILLAGE_FORGE=true."
    if capability == "browser" and not settings.browser:
        return "No browser can run here until you set VILLAGE_BROWSER=true and start the village again."
    if capability == "browser" and not find_host_browser() and not configuration.layout.image_ids.exists():
        return f"No browser can run here. {HOW_TO_INSTALL_BROWSER}"
    return None


def show_capabilities(env: Path, resident: str | None, as_json: bool) -> None:
    standings = ask_village(load_founded_village(env), lambda clients: clients.authority.held_capabilities(resident))
    if as_json:
        print_json_lines(standings)
        return
    for standing in standings:
        say(f"{standing.resident} ({standing.role}): {', '.join(standing.capabilities) or 'none'}")
        for ruling in standing.rulings:
            verb = "granted" if ruling.granted else "revoked"
            say(f"  {ruling.capability} {verb} by {ruling.ruler}: {one_line(ruling.reason)}")
