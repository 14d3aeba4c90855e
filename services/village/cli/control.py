"""`village status`, `pause`, `resume` and `restart`."""

from pathlib import Path
from typing import Literal

from rich.filesize import decimal as format_bytes
from rich.text import Text

from village.backup.disk_use import DiskUse, measure_disk_use
from village.backup.schedule import ScheduleStatus, read_schedule_status
from village.console.output import format_local_time, say, warn
from village.contracts.actions import describe_action
from village.embedded.configuration import load_leniently
from village.embedded.connection import ask_village
from village.embedded.requests import change_village
from village.runner.schemas import ResidentStatus, Status
from village.text.plain import format_count, shorten, to_json

_PAST_TENSE = {"pause": "Paused", "resume": "Resumed", "restart": "Restarted"}
_COUNTING_SECONDS = 1


def show_status(env: Path, resident: str | None, as_json: bool) -> None:
    configuration = load_leniently(env)
    if configuration.layout.founded:
        status = ask_village(configuration, lambda clients: clients.runner.status(resident))
    else:
        status = Status(running=False, paused=False, residents=[])
    is_of_whole_village = configuration.layout.founded and not resident
    disk = measure_disk_use(configuration.layout, _COUNTING_SECONDS) if is_of_whole_village else None
    backups = read_schedule_status(configuration) if is_of_whole_village else None
    if as_json:
        housekeeping = {"disk": disk and disk.model_dump(), "backups": backups and backups.model_dump()}
        print(to_json(status.model_dump() | housekeeping))
    elif not status.residents:
        names = shorten(", ".join(settings.id for settings in configuration.residents), 300)
        say(f"The village has not run yet. `village run` starts it, with {names}.")
    else:
        state = ("running" if status.running else "stopped") + (", and paused" if status.paused else "")
        say(f"The village at {configuration.layout.root} is {state}.")
        if status.scenario:
            say(f"It plays the scenario {status.scenario}.")
        if status.parent:
            say(f"It is {status.village}, a fork of {status.parent}.")
        if status.disk_full_since:
            warn(
                f"Its disk has been full since {format_local_time(status.disk_full_since)}. "
                "It resumes once there is room."
            )
        for resident_status in status.residents:
            say(_render_resident(resident_status))
        if disk:
            _print_disk_use(disk)
        if backups:
            _print_backups(backups, is_running=status.running)


def _print_disk_use(disk: DiskUse) -> None:
    say(f"\n{disk.describe()}")
    if disk.uncounted:
        say("Not all of it could be counted quickly. `village prune --dry-run` counts everything.")


def _print_backups(backups: ScheduleStatus, *, is_running: bool) -> None:
    line = f"Backups: {backups.count} in {backups.folder} ({format_bytes(backups.bytes)})."
    if backups.newest_at:
        line += f" The last was made at {format_local_time(backups.newest_at)}."
    if backups.is_under_way:
        line += " One is under way."
    say(line)
    if backups.failed_at:
        warn(f"The scheduled backup of {format_local_time(backups.failed_at)} failed. {backups.failure}")
    elif backups.is_overdue and is_running:
        warn(
            "A scheduled backup is due. `village run` and `village install` make it within ten minutes. "
            "Under plain `village up`, have cron run `village backup --scheduled`."
        )


def _render_resident(resident: ResidentStatus) -> Text:
    text = Text.assemble("\n", (resident.id, "bold"), f"  {resident.phase.replace('_', ' ')}")
    text.append(f"  ({resident.role}, {resident.model}, {format_count(resident.turns, 'turn')})", "dim")
    if resident.parentage:
        text.append(f"\n  descends from {resident.parentage.describe()}")
    if turn := resident.last_turn:
        action = f"{turn.action['action']}, {shorten(describe_action(turn.action), 100)}" if turn.action else "none"
        text.append(f"\n  last action  {format_local_time(turn.at)}  {action} [{turn.outcome}]")
    if resident.last_error and resident.last_error_at:
        failure = f"{resident.last_failure}: " if resident.last_failure else ""
        text.append(
            f"\n  last error   {format_local_time(resident.last_error_at)}  {failure}{resident.last_error}", "red"
        )
    return text


def intervene(env: Path, verb: Literal["pause", "resume", "restart"], resident: str | None) -> None:
    """Pauses, resumes or restarts one resident, or everyone."""
    resident_ids = change_village(env, lambda clients: clients.runner.control(verb, resident))
    say(f"{_PAST_TENSE[verb]} {shorten(', '.join(resident_ids), 300)}.")
