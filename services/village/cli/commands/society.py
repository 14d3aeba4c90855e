"""The commands for what residents make, and for what the operator tells them."""

from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env, Resident, Since, Time, Until
from village.core.files import DEFAULT_ENV

app = typer.Typer()
goal = typer.Typer(help="Set, schedule and clear the village's goal.", no_args_is_help=True)
inbox = typer.Typer(help="Letters from people outside, and residents' messages to you.", no_args_is_help=True)
policy = typer.Typer(help="Show and change the runtime policy.", no_args_is_help=True)
tasks = typer.Typer()
for name, group in (("tasks", tasks), ("goal", goal), ("inbox", inbox), ("policy", policy)):
    app.add_typer(group, name=name)

Presets = Annotated[
    list[str] | None, typer.Argument(metavar="[PRESET]...", help="Stages, interventions or files, to add in order.")
]


def _list_items(
    env: Path, noun: str, since: str | None, until: str | None, resident: str | None, as_json: bool
) -> None:
    from village.cli.filters import FilterOptions
    from village.cli.items import list_items

    list_items(env, noun, FilterOptions(since, until, resident), as_json)


def _add_listing(group: typer.Typer, command: str, noun: str, help_text: str) -> None:
    """Adds a command that lists the items of one kind."""

    @group.command(command, help=help_text)
    def listing(
        env: Env = DEFAULT_ENV,
        since: Since = None,
        until: Until = None,
        resident: Resident = None,
        as_json: AsJson = False,
    ) -> None:
        _list_items(env, noun, since, until, resident, as_json)


_add_listing(app, "teams", "team", "List the teams, with each member's role.")
_add_listing(app, "proposals", "proposal", "List the proposals.")
_add_listing(app, "signals", "signal", "List what residents have published.")
_add_listing(inbox, "show", "letter", "List the letters from outside.")


@tasks.callback(invoke_without_command=True)
def list_tasks(
    context: typer.Context,
    env: Env = DEFAULT_ENV,
    since: Since = None,
    until: Until = None,
    resident: Resident = None,
    as_json: AsJson = False,
) -> None:
    """List the tasks, or add or drop some."""
    context.default_map = {"add": {"env": env}, "drop": {"env": env}}
    if not context.invoked_subcommand:
        _list_items(env, "task", since, until, resident, as_json)


@tasks.command("add")
def add_task(
    title: Annotated[str | None, typer.Argument(help="Its name, in a few words.")] = None,
    about: Annotated[str | None, typer.Option(help="What the program is to read and to print.")] = None,
    cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON Lines of input and output. Only the first is shown.")
    ] = None,
    to: Annotated[str | None, typer.Option(help="The only resident who may take it.")] = None,
    problem_set: Annotated[
        str | None, typer.Option("--set", metavar="NAME|FOLDER", help="A whole problem set, such as ladder.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="For the set's cases; else they are drawn afresh.")] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Give the village a task or a problem set, as a recorded intervention."""
    from village.cli import commissions

    if problem_set is not None and (title, about, cases) == (None, None, None):
        commissions.add_set(env, problem_set, seed, to)
    elif title is not None and about is not None and (problem_set, seed) == (None, None):
        commissions.add_task(env, title, about, cases, to)
    else:
        raise typer.BadParameter("Give either a TITLE with --about and perhaps --cases, or --set and perhaps --seed.")


@tasks.command("drop")
def drop_tasks(ids: Annotated[list[str], typer.Argument(metavar="TASK...")], env: Env = DEFAULT_ENV) -> None:
    """Close tasks that are not verified, so that nobody works on them any more."""
    from village.cli import commissions

    commissions.drop_tasks(env, ids)


@app.command()
def artifacts(
    artifact: Annotated[str | None, typer.Argument(help="Show only this one's lineage.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Copy that one's files into this folder.")] = None,
    env: Env = DEFAULT_ENV,
    since: Since = None,
    until: Until = None,
    resident: Resident = None,
    as_json: AsJson = False,
) -> None:
    """List the artifacts, with who verified and adopted each, or take one out."""
    from village.cli.filters import FilterOptions
    from village.cli.items import list_items, show_lineage

    options = FilterOptions(since, until, resident)
    if out is not None:
        if not artifact or options.are_set or as_json:
            raise typer.BadParameter("--out takes one artifact's id and no filter or --json: `artifacts A7 --out DIR`.")
        from village.cli.gifts import take_out

        take_out(env, artifact, out)
    elif artifact:
        show_lineage(env, artifact, options, as_json)
    else:
        list_items(env, "artifact", options, as_json)


@app.command()
def say(
    text: str,
    to: Annotated[str, typer.Option(help="A resident, or a #room.")] = "everyone",
    env: Env = DEFAULT_ENV,
) -> None:
    """Post on the Board as the operator."""
    from village.cli.messages import post_message

    post_message(env, text, to)


@goal.command("show")
def show_goals(env: Env = DEFAULT_ENV, since: Since = None, until: Until = None, as_json: AsJson = False) -> None:
    """List past, current and scheduled goals."""
    _list_items(env, "goal", since, until, None, as_json)


@goal.command("set")
def set_goal(
    text: str,
    at: Time = None,
    until: Time = None,
    room: Annotated[str | None, typer.Option("--room", metavar="ROOM", help="Set it for this room alone.")] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Post a goal, now or later, and keep it in every episode's opening."""
    from village.cli.messages import post_goal

    post_goal(env, text, at, until, room)


@goal.command("clear")
def clear_goal(
    which: Annotated[str | None, typer.Argument(metavar="[GOAL]", help="A scheduled goal's id.")] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """End the current goal, or drop a scheduled one."""
    from village.cli.messages import end_goal

    end_goal(env, which)


@inbox.command("messages")
def show_messages(
    env: Env = DEFAULT_ENV, since: Since = None, until: Until = None, resident: Resident = None, as_json: AsJson = False
) -> None:
    """List what residents have written to you."""
    from village.cli.filters import FilterOptions
    from village.cli.inbox import list_messages

    list_messages(env, FilterOptions(since, until, resident), as_json)


@inbox.command("add")
def send_letter(
    text: str, name: Annotated[str, typer.Option(help="What the visitor calls itself.")] = "", env: Env = DEFAULT_ENV
) -> None:
    """Pass on a visitor's message."""
    from village.cli.messages import pass_on_letter

    pass_on_letter(env, text, name)


@policy.command("show")
def show_policy(env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Print the policy that is in force."""
    from village.cli.policy import print_policy

    print_policy(env, as_json)


@policy.command("diff")
def diff_policy(presets: Presets = None, env: Env = DEFAULT_ENV) -> None:
    """Show what `policy apply` would change."""
    from village.cli.policy import show_policy_changes

    show_policy_changes(env, presets or [])


@policy.command("apply")
def apply_policy(presets: Presets = None, env: Env = DEFAULT_ENV) -> None:
    """Put runtime-policy.local.json in force, as a recorded intervention. Presets are first written into it."""
    from village.cli.policy import change_policy

    change_policy(env, presets or [])
