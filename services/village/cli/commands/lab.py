"""The commands for research: manifests, replays, snapshots, forks, traces, exports and studies."""

from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env
from village.core.extras import require_extra
from village.core.files import DEFAULT_ENV
from village.core.signals import ending_as_on_ctrl_c

app = typer.Typer()
study = typer.Typer(help="Run a controlled experiment on villages, or write a report.", no_args_is_help=True)
app.add_typer(study, name="study")


@app.command()
def manifests(
    manifest: Annotated[
        str | None,
        typer.Argument(metavar="[HASH]", help="Print one manifest. Give the start of its hash, or `latest`."),
    ] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """List the manifests, which record the code, models and settings that the village ran with.

    A manifest is recorded at each start and after each intervention.
    """
    from village.lab import manifests

    manifests.show(env, manifest)


@app.command()
def replay(
    env: Env = DEFAULT_ENV,
    until: Annotated[
        int | None, typer.Option(min=1, max=2**62, metavar="SEQ", help="Stop after the event with this number.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the rebuilt state as JSON.")] = False,
) -> None:
    """Rebuild the village's state from its journal, and check that it matches the stored state.

    It calls no model, runs no command and changes nothing. At the first difference it says where that is, and exits
    with status 1.
    """
    from village.lab.replay.command import replay

    replay(env, until, as_json)


@app.command()
@ending_as_on_ctrl_c()
def snapshot(
    target: Annotated[
        str, typer.Argument(metavar="[FILE]", help="A new file, or a folder in which to make one.")
    ] = ".",
    env: Env = DEFAULT_ENV,
) -> None:
    """Save the village between turns, so that you can fork it.

    A snapshot is a backup without the village's secret key. It includes the homes and the settings.
    """
    from village.backup.creation import back_up

    back_up(env, target, as_snapshot=True)


@app.command()
@ending_as_on_ctrl_c()
def fork(
    source: Annotated[Path, typer.Argument(metavar="SNAPSHOT", help="A snapshot, a backup, or a run of a study.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the fork's .env and data.")],
    model: Annotated[
        list[str] | None, typer.Option(metavar="RESIDENT=MODEL", help="Give a resident another model.")
    ] = None,
    without: Annotated[list[str] | None, typer.Option(metavar="RESIDENT", help="Leave this resident out.")] = None,
    preset: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PRESET", help="Apply this policy preset (a name or a file) on top of the snapshot's policy."
        ),
    ] = None,
    env: Annotated[Path, typer.Option(hidden=True)] = DEFAULT_ENV,
) -> None:
    """Make a new village from a snapshot, with its own id, tokens and ports."""
    from village.lab import forks

    forks.fork(source, folder, forks.ForkChanges(model or [], without or [], preset or []))


@app.command()
def trace(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The claim, or a part of it, in quotes.")],
    env: Env = DEFAULT_ENV,
    exact: Annotated[
        bool, typer.Option("--exact", help="Find only these words, and no restatements in other words.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show how a claim spread: who said it first, who saw, repeated or saved it, and who checked it."""
    from village.lab import traces

    traces.trace(env, text, exact, as_json)


@app.command()
@ending_as_on_ctrl_c()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the dataset.")],
    env: Env = DEFAULT_ENV,
    private: Annotated[
        bool,
        typer.Option(
            "--private", help="Also export private data, such as prompts and direct messages. Secrets are still masked."
        ),
    ] = False,
    licence: Annotated[
        str | None,
        typer.Option(
            "--licence", "--license", metavar="ID", help="The licence for the dataset card, such as cc-by-4.0."
        ),
    ] = None,
    citation: Annotated[str | None, typer.Option(metavar="TEXT", help="The citation for the dataset card.")] = None,
) -> None:
    """Export the village's record as a dataset, in Parquet and JSON Lines.

    The folder also gets a dataset card, the manifests and checksums. By default it has only what is public.
    """
    require_extra("lab")
    from village.lab.export.writer import export

    export(env, folder, private, licence, citation)


@study.command("run")
@ending_as_on_ctrl_c()
def run_study(
    protocol: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="The study's protocol: a TOML file, or the name of a shipped study such as roles."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder for the runs and the report. By default, NAME-study in the current folder."
        ),
    ] = None,
    lane: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=MODEL[@URL]", help="Use this model, and this server, for the protocol's lane NAME."),
    ] = None,
    scripted: Annotated[
        bool,
        typer.Option(
            "--scripted", help="Use no models. Residents answer at random, which is enough to test a protocol."
        ),
    ] = False,
    replicates: Annotated[
        int | None, typer.Option(metavar="N", help="Run this many replicates instead of the protocol's number.")
    ] = None,
    rounds: Annotated[
        int | None, typer.Option(metavar="N", help="Run this many rounds instead of the protocol's number.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="How many villages to run at once. By default, one for each CPU core."),
    ] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Ray cluster at this address.")] = None,
    share_lanes: Annotated[
        bool, typer.Option("--share-lanes", help="Run even if your own village is using the same model servers.")
    ] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Run the failed runs again. The report still lists each failure.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check the protocol and estimate its cost.")] = False,
    env: Annotated[
        Path,
        typer.Option(
            "--env",
            metavar="FILE",
            help="Your own village's settings file, to check whether it is using the same model servers.",
        ),
    ] = DEFAULT_ENV,
) -> None:
    """Run a study, and write its report.

    Each replicate of each arm (experimental condition) runs in a village of its own. Run the same command again to
    resume a study that was interrupted.
    """
    require_extra("ray" if ray else "lab")
    from village.lab.study import command, loader

    overrides = loader.Overrides(lane or [], scripted, replicates, rounds)
    options = command.StudyOptions(out, workers, ray, env, share_lanes, retry_failed, dry_run)
    raise typer.Exit(0 if command.run(protocol, overrides, options) else 1)


@study.command()
def report(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A study's folder. Leave it out to report on your own village."),
    ] = None,
    env: Env = DEFAULT_ENV,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help='Start a village\'s report at this time, such as "2030-01-31 10:00".'),
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="End a village's report at this time.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A new file for the report. By default, report.html in the study's folder or the current folder.",
        ),
    ] = None,
) -> None:
    """Write a study's report again, or write a report on your own village."""
    require_extra("lab")
    from village.lab.study import command

    command.report(folder, env, since, until, out)
