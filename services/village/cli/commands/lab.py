"""The commands for research: manifests, replays, snapshots, forks, traces, exports and studies."""

from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.backup import end_as_on_ctrl_c
from village.cli.commands.options import AsJson, Env, Time
from village.core.extras import require_extra
from village.core.files import DEFAULT_ENV

app = typer.Typer()
study = typer.Typer(help="Run a protocol, and report on it.", no_args_is_help=True)
app.add_typer(study, name="study")


@app.command()
def manifests(
    manifest: Annotated[str | None, typer.Argument(metavar="[HASH]", help="Its start, or `latest`.")] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """List what the village ran on at each start and intervention, or print one manifest."""
    from village.lab import manifests

    manifests.show(env, manifest)


@app.command()
def replay(
    env: Env = DEFAULT_ENV,
    until: Annotated[int | None, typer.Option(min=1, max=2**62, metavar="SEQ", help="The last event.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the rebuilt state.")] = False,
) -> None:
    """Rebuild the state from the record, with no model and no shell, and name the first difference."""
    from village.lab.replay.command import replay

    replay(env, until, as_json)


@app.command()
def snapshot(
    target: Annotated[str, typer.Argument(metavar="[FILE]", help="A new file, or a folder for one.")] = ".",
    env: Env = DEFAULT_ENV,
) -> None:
    """Save the village at a turn's boundary, homes included, to fork from."""
    from village.backup.creation import back_up

    end_as_on_ctrl_c()
    back_up(env, target, as_snapshot=True)


@app.command()
def fork(
    source: Annotated[Path, typer.Argument(metavar="SNAPSHOT", help="A snapshot, a backup or a study's run.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, for its .env and its state.")],
    model: Annotated[list[str] | None, typer.Option(metavar="RESIDENT=MODEL", help="Another model.")] = None,
    without: Annotated[list[str] | None, typer.Option(metavar="RESIDENT", help="One resident fewer.")] = None,
    preset: Annotated[list[str] | None, typer.Option(help="A stage, a factor or a file, on top of its policy.")] = None,
    env: Annotated[Path, typer.Option(hidden=True)] = DEFAULT_ENV,
) -> None:
    """Make a new village from a snapshot, with its own id and tokens."""
    from village.lab import forks

    end_as_on_ctrl_c()
    forks.fork(source, folder, forks.ForkChanges(model or [], without or [], preset or []))


@app.command()
def trace(
    text: Annotated[str, typer.Argument(help="A claim, or a part of one.")],
    env: Env = DEFAULT_ENV,
    exact: Annotated[bool, typer.Option("--exact", help="Leave out restatements in other words.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show who first said something, who saw, repeated or saved it, and whether anyone checked."""
    from village.lab import traces

    traces.trace(env, text, exact, as_json)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    env: Env = DEFAULT_ENV,
    private: Annotated[bool, typer.Option("--private", help="Everything but secrets.")] = False,
    licence: Annotated[str | None, typer.Option("--licence", "--license", help="Such as cc-by-4.0.")] = None,
    citation: Annotated[str | None, typer.Option(metavar="TEXT", help="How the card asks to be cited.")] = None,
) -> None:
    """Write the record as a dataset: Parquet, JSON Lines, a card, manifests and checksums."""
    require_extra("lab")
    from village.lab.export.writer import export

    end_as_on_ctrl_c()
    export(env, folder, private, licence, citation)


@study.command("run")
def run_study(
    protocol: Annotated[Path, typer.Argument(metavar="FILE", help="A protocol, or the name of a shipped one.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Else NAME-study, here. It resumes there.")] = None,
    lane: Annotated[list[str] | None, typer.Option(metavar="NAME=MODEL[@URL]", help="In place of the file's.")] = None,
    scripted: Annotated[bool, typer.Option("--scripted", help="No models: everyone answers at random.")] = False,
    replicates: Annotated[int | None, typer.Option(help="In place of the file's.")] = None,
    rounds: Annotated[int | None, typer.Option(help="In place of the file's.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Runs at once; else one for each core.")] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    share_lanes: Annotated[bool, typer.Option("--share-lanes", help="Even if a live village uses them.")] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="The report still lists each failure.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check it, and estimate its cost.")] = False,
    env: Annotated[Path, typer.Option("--env", metavar="FILE", help="The live village's settings.")] = DEFAULT_ENV,
) -> None:
    """Run every replicate of every arm, each in a village of its own, and write the report."""
    require_extra("ray" if ray else "lab")
    from village.lab.study import command, loader

    end_as_on_ctrl_c()
    overrides = loader.Overrides(lane or [], scripted, replicates, rounds)
    options = command.StudyOptions(out, workers, ray, env, share_lanes, retry_failed, dry_run)
    raise typer.Exit(0 if command.run(protocol, overrides, options) else 1)


@study.command()
def report(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="A study's; else the village's.")] = None,
    env: Env = DEFAULT_ENV,
    since: Time = None,
    until: Time = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A new file; else report.html.")] = None,
) -> None:
    """Write a study's report again, or describe a date range of a live village."""
    require_extra("lab")
    from village.lab.study import command

    command.report(folder, env, since, until, out)
