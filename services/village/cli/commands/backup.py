"""The commands that back a village up, restore it, mirror its record and prune its files."""

from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.options import Env
from village.core.errors import Refused
from village.core.files import DEFAULT_ENV
from village.core.signals import ending_as_on_ctrl_c

app = typer.Typer()


@app.command()
@ending_as_on_ctrl_c()
def backup(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="[FILE]", help="A new file, or a folder in which to make one. By default, the current folder."
        ),
    ] = None,
    env: Env = DEFAULT_ENV,
    keep: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Then delete all but the newest N backups that --keep or the schedule made in that folder.",
        ),
    ] = None,
    scheduled: Annotated[
        bool,
        typer.Option(
            "--scheduled", help="Make a backup in VILLAGE_BACKUP_DIR, only if one is due. Use this from cron."
        ),
    ] = False,
) -> None:
    """Write the whole village into one archive, while it runs or is stopped.

    The archive includes the homes, the settings and the secrets. It is not encrypted, and only you can read it.
    """
    from village.backup import creation, rotation

    if scheduled and (target or keep):
        raise Refused("--scheduled uses VILLAGE_BACKUP_DIR and VILLAGE_BACKUPS_KEPT. Give it no folder or --keep.")
    if scheduled:
        rotation.back_up_if_due(env)
    elif keep:
        rotation.back_up_and_keep(env, Path(target or "."), keep)
    else:
        creation.back_up(env, target or ".")


@app.command()
@ending_as_on_ctrl_c()
def restore(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="An archive that `village backup` wrote.")],
    env: Env = DEFAULT_ENV,
    root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for the village's data, if the --env file does not exist yet."),
    ] = None,
) -> None:
    """Restore a backup into an empty folder, and verify it.

    If the --env file exists, the village goes into its VILLAGE_ROOT. Otherwise the backup's own settings are written to
    that file.
    """
    from village.backup import restoration

    restoration.restore(source, env, root)


@app.command()
def mirror(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder for the copy. Residents must not be able to reach it.")
    ],
    env: Env = DEFAULT_ENV,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep copying until Ctrl-C.")] = False,
) -> None:
    """Keep an append-only copy of the journal, the turns, the manifests and the telemetry.

    Each run adds what is new. `village verify --against DIR` then shows whether the journal was rewritten.
    """
    from village.backup.mirror import mirror

    mirror(env, folder, follow)


@app.command()
def prune(
    env: Env = DEFAULT_ENV,
    days: Annotated[int, typer.Option(metavar="N", min=0, max=36500, help="Keep the files of the last N days.")] = 30,
    caches: Annotated[
        bool,
        typer.Option(
            "--caches", help="Also delete the search models and the data of Chroma and Neo4j. Stop the village first."
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Delete nothing. List what would be deleted, and what uses the disk.")
    ] = False,
) -> None:
    """Free disk space by deleting old logs, old telemetry samples and leftover files.

    The journal, the databases and the residents' files are kept.
    """
    from village.backup import pruning

    pruning.prune(env, days=days, caches=caches, dry_run=dry_run)
