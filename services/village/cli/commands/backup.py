"""The commands that back a village up, restore it, mirror its record and prune its files."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.options import Env
from village.core.errors import Refused
from village.core.files import DEFAULT_ENV

app = typer.Typer()


def end_as_on_ctrl_c() -> None:
    """Makes SIGTERM and SIGHUP end the command as Ctrl-C does, so that it cleans up.

    Otherwise `timeout`, or a lost terminal, would leave an unpacked copy of the village behind.
    """
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


@app.command()
def backup(
    target: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="A new file, or a folder for one; without it, this folder.")
    ] = None,
    env: Env = DEFAULT_ENV,
    keep: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Of those made there by --keep or the schedule, keep the newest N."),
    ] = None,
    scheduled: Annotated[
        bool, typer.Option("--scheduled", help="Make one in VILLAGE_BACKUP_DIR, if it is due. This is for cron.")
    ] = False,
) -> None:
    """Write one private archive of the village, running or stopped, with its homes and settings."""
    from village.backup import creation, rotation

    if scheduled and (target or keep):
        raise Refused("--scheduled goes by VILLAGE_BACKUP_DIR and VILLAGE_BACKUPS_KEPT. Give it no folder or --keep.")
    end_as_on_ctrl_c()
    if scheduled:
        rotation.back_up_if_due(env)
    elif keep:
        rotation.back_up_and_keep(env, Path(target or "."), keep)
    else:
        creation.back_up(env, target or ".")


@app.command()
def restore(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="What `village backup` wrote.")],
    env: Env = DEFAULT_ENV,
    root: Annotated[Path | None, typer.Option(help="Where it goes, if there is no settings file yet.")] = None,
) -> None:
    """Bring a backup back into an empty root, and verify it."""
    from village.backup import restoration

    end_as_on_ctrl_c()
    restoration.restore(source, env, root)


@app.command()
def mirror(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="On storage that residents cannot reach.")],
    env: Env = DEFAULT_ENV,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
) -> None:
    """Append what is new of the journal, the turns, the manifests and the telemetry to a copy."""
    from village.backup.mirror import mirror

    mirror(env, folder, follow)


@app.command()
def prune(
    env: Env = DEFAULT_ENV,
    days: Annotated[int, typer.Option(metavar="N", min=0, max=36500, help="Keep what is newer than N days.")] = 30,
    caches: Annotated[
        bool, typer.Option("--caches", help="Also delete downloaded models and projections. Stop the village first.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would go, and what takes the disk.")] = False,
) -> None:
    """Free the disk of old logs, samples and leftovers. The record and the residents' files stay."""
    from village.backup import pruning

    pruning.prune(env, days=days, caches=caches, dry_run=dry_run)
