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
    """Summarise the last 24 hours: what was built, what broke, and what it cost."""
    from village.cli.filters import FilterOptions
    from village.cli.recap import show_recap

    show_recap(env, FilterOptions(since, until), as_json)


@app.command()
def events(
    env: Env = DEFAULT_ENV, since: Since = None, until: Until = None, resident: Resident = None, follow: Follow = False
) -> None:
    """Print the journal's events as JSON Lines, oldest first."""
    from village.cli.filters import FilterOptions
    from village.cli.records import print_events

    if follow and until is not None:
        raise Refused("--follow has no end, so it cannot be combined with --until. Leave out one of the two.")
    print_events(env, FilterOptions(since, until, resident), follow)


@app.command()
def turns(
    who: Who = None, env: Env = DEFAULT_ENV, since: Since = None, until: Until = None, resident: Resident = None
) -> None:
    """Print every finished turn as JSON Lines, oldest first."""
    from village.cli.filters import FilterOptions
    from village.cli.records import print_turns

    if who is not None and resident is not None:
        raise Refused("Name the resident once: as the argument, or with --resident.")
    print_turns(env, FilterOptions(since, until, resident if who is None else who))


@app.command()
def prompt(
    turn: Annotated[
        int, typer.Argument(metavar="TURN", min=1, max=2**62, help="The turn's id, as `village turns` prints it.")
    ],
    env: Env = DEFAULT_ENV,
    as_json: AsJson = False,
) -> None:
    """Print the exact prompt that the model was sent in one turn."""
    from village.cli.records import print_prompt

    print_prompt(env, turn, as_json)


@app.command()
def metrics(
    env: Env = DEFAULT_ENV,
    by: Annotated[
        Literal["resident", "model", "village"],
        typer.Option(help="Show one row for each resident, for each model, or for the whole village."),
    ] = "resident",
    period: Annotated[
        Literal["all", "hour", "day", "week", "month"], typer.Option(help="Split the figures by this period, in UTC.")
    ] = "all",
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")] = False,
) -> None:
    """Show figures for the residents' decisions, work, results, messages and cost."""
    from village.cli.filters import FilterOptions
    from village.cli.metrics import show_metrics

    form = "json" if as_json else "csv" if as_csv else "table"
    show_metrics(env, form, FilterOptions(since, until), by=by, period=period)


@app.command()
def findings(
    env: Env = DEFAULT_ENV,
    limit: Annotated[
        int,
        typer.Option("--limit", "-n", metavar="N", min=1, max=1000, help="How many of the newest findings to show."),
    ] = 40,
    since: Since = None,
    until: Until = None,
    resident: Resident = None,
    as_json: AsJson = False,
) -> None:
    """List the problems that the auditor has found, such as loops, stalls and unsupported claims."""
    from village.cli.filters import FilterOptions
    from village.cli.metrics import show_findings

    show_findings(env, FilterOptions(since, until, resident), limit, as_json)


@app.command()
def verify(
    export: Annotated[
        Path | None,
        typer.Argument(metavar="[EXPORT]", help="Check this exported dataset instead. No village is needed."),
    ] = None,
    env: Env = DEFAULT_ENV,
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Also compare the journal with the copy that `village mirror` keeps in this folder."
        ),
    ] = None,
) -> None:
    """Check that the journal and the databases are intact.

    It checks the journal's hash chain, and compares the stored data with the events. At the first damage it says where
    that is, and exits with status 1.
    """
    if export and against:
        raise Refused("--against is for a village's own journal, and cannot check an export. Give only one of the two.")
    if export:
        from village.lab.export.verification import check_export

        check_export(export)
    else:
        from village.cli.records import verify_record

        verify_record(env, against)
