"""The commands that print, count and verify what a village has recorded."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from village.cli.commands.options import AsJson, Env, Follow, Resident, Since, Until, Who
from village.core.errors import Refused
from village.core.files import DEFAULT_ENV

app = typer.Typer()


@app.command()
def recap(since: Since = None, until: Until = None, env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Show the last day on one screen: what was built, what broke, and what it cost."""
    from village.cli.filters import FilterOptions
    from village.cli.recap import show_recap

    show_recap(env, FilterOptions(since, until), as_json)


@app.command()
def events(
    env: Env = DEFAULT_ENV, since: Since = None, until: Until = None, resident: Resident = None, follow: Follow = False
) -> None:
    """Print the journal as JSON Lines, oldest first."""
    from village.cli.filters import FilterOptions
    from village.cli.records import print_events

    if follow and until is not None:
        raise Refused("--follow has no end. Leave it out, or --until.")
    print_events(env, FilterOptions(since, until, resident), follow)


@app.command()
def turns(
    who: Who = None, env: Env = DEFAULT_ENV, since: Since = None, until: Until = None, resident: Resident = None
) -> None:
    """Print every turn as JSON Lines, oldest first."""
    from village.cli.filters import FilterOptions
    from village.cli.records import print_turns

    if who is not None and resident is not None:
        raise Refused("Name the resident once: as the argument, or with --resident.")
    print_turns(env, FilterOptions(since, until, resident if who is None else who))


@app.command()
def prompt(
    turn: Annotated[int, typer.Argument(min=1, max=2**62, help="A turn's id.")],
    env: Env = DEFAULT_ENV,
    as_json: AsJson = False,
) -> None:
    """Print exactly what the model saw in one turn."""
    from village.cli.records import print_prompt

    print_prompt(env, turn, as_json)


@app.command()
def metrics(
    env: Env = DEFAULT_ENV,
    by: Annotated[Literal["resident", "model", "village"], typer.Option(help="One row for each.")] = "resident",
    period: Annotated[Literal["all", "hour", "day", "week", "month"], typer.Option(help="In UTC.")] = "all",
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Count decisions, work, results, talk and cost."""
    from village.cli.filters import FilterOptions
    from village.cli.metrics import show_metrics

    form = "json" if as_json else "csv" if as_csv else "table"
    show_metrics(env, form, FilterOptions(since, until), by=by, period=period)


@app.command()
def findings(
    env: Env = DEFAULT_ENV,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=1000, help="How many of the newest.")] = 40,
    since: Since = None,
    until: Until = None,
    resident: Resident = None,
    as_json: AsJson = False,
) -> None:
    """List what the auditor has flagged: loops, stalls, failing lanes and unsupported claims."""
    from village.cli.filters import FilterOptions
    from village.cli.metrics import show_findings

    show_findings(env, FilterOptions(since, until, resident), limit, as_json)


@app.command()
def verify(
    export: Annotated[Path | None, typer.Argument(metavar="[EXPORT]", help="Check this, with no village.")] = None,
    env: Env = DEFAULT_ENV,
    against: Annotated[Path | None, typer.Option(metavar="DIR", help="Also compare the journal with a mirror.")] = None,
) -> None:
    """Check the hash chain and every database; name the first damage."""
    if export and against:
        raise Refused("--against is for a village's own journal. Leave it out, or the export.")
    if export:
        from village.lab.export.verification import check_export

        check_export(export)
    else:
        from village.cli.records import verify_record

        verify_record(env, against)
