"""The commands for what residents make, and for what the operator tells them."""

from pathlib import Path
from typing import Annotated

import typer

from village.cli.commands.options import AsJson, Env, Resident, Since, Until
from village.core.files import DEFAULT_ENV

app = typer.Typer()
goal = typer.Typer(help="Set, schedule, list or clear goals for the village.", no_args_is_help=True)
inbox = typer.Typer(help="Read letters from outside the village, and residents' messages to you.", no_args_is_help=True)
policy = typer.Typer(help="Show or change the policy, which sets the limits and rules of a turn.", no_args_is_help=True)
tasks = typer.Typer()
for name, group in (("tasks", tasks), ("goal", goal), ("inbox", inbox), ("policy", policy)):
    app.add_typer(group, name=name)

Presets = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PRESET]...", help="Presets to apply in order, each a name such as pairing or a JSON file."
    ),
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
_add_listing(app, "proposals", "proposal", "List the large additions, such as packages, that residents have proposed.")
_add_listing(app, "signals", "signal", "List the signals: texts that residents have published for people outside.")
_add_listing(inbox, "show", "letter", "List the letters from visitors and from other villages.")


@tasks.callback(invoke_without_command=True)
def list_tasks(
    context: typer.Context,
    env: Env = DEFAULT_ENV,
    since: Since = None,
    until: Until = None,
    resident: Resident = None,
    as_json: AsJson = False,
) -> None:
    """List the village's tasks, or add or drop one."""
    context.default_map = {"add": {"env": env}, "drop": {"env": env}}
    if not context.invoked_subcommand:
        _list_items(env, "task", since, until, resident, as_json)


@tasks.command("add")
def add_task(
    title: Annotated[str | None, typer.Argument(metavar="[TITLE]", help="The task's name, in a few words.")] = None,
    about: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What the program should read, and what it should print.")
    ] = None,
    cases: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Test cases, as JSON Lines with `input` and `output`. Residents are shown only the first case.",
        ),
    ] = None,
    to: Annotated[str | None, typer.Option(metavar="RESIDENT", help="Let only this resident take the task.")] = None,
    problem_set: Annotated[
        str | None,
        typer.Option("--set", metavar="NAME|FOLDER", help="Add every task of this problem set, such as ladder."),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="The seed for generating the set's test cases. By default they are random."),
    ] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Give the village a task, or a whole problem set.

    Give either a TITLE with --about, or --set. It is recorded in the journal as an intervention.
    """
    from village.cli import commissions

    if problem_set is not None and (title, about, cases) == (None, None, None):
        commissions.add_set(env, problem_set, seed, to)
    elif title is not None and about is not None and (problem_set, seed) == (None, None):
        commissions.add_task(env, title, about, cases, to)
    else:
        raise typer.BadParameter(
            "Give either a TITLE with --about (and optionally --cases), or --set (and optionally --seed)."
        )


@tasks.command("drop")
def drop_tasks(
    ids: Annotated[list[str], typer.Argument(metavar="TASK...", help="The tasks' ids, such as T1.")],
    env: Env = DEFAULT_ENV,
) -> None:
    """Close tasks that are not verified, so that residents stop working on them."""
    from village.cli import commissions

    commissions.drop_tasks(env, ids)


@app.command()
def artifacts(
    artifact: Annotated[
        str | None,
        typer.Argument(
            metavar="[ARTIFACT]", help="An id such as A7, to show that artifact with its ancestors and descendants."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Copy the artifact's files into this folder.")] = None,
    env: Env = DEFAULT_ENV,
    since: Since = None,
    until: Until = None,
    resident: Resident = None,
    as_json: AsJson = False,
) -> None:
    """List the programs and other artifacts that residents have made, or copy one out.

    The list shows who verified and who adopted each artifact.
    """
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
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message.")],
    to: Annotated[
        str, typer.Option(metavar="WHO", help="Who gets the message: everyone, one resident, or a #room.")
    ] = "everyone",
    env: Env = DEFAULT_ENV,
) -> None:
    """Post a message on the Board, as the operator."""
    from village.cli.messages import post_message

    post_message(env, text, to)


@goal.command("show")
def show_goals(env: Env = DEFAULT_ENV, since: Since = None, until: Until = None, as_json: AsJson = False) -> None:
    """List past, current and scheduled goals."""
    _list_items(env, "goal", since, until, None, as_json)


@goal.command("set")
def set_goal(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The goal, in the words that residents will read.")],
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help='When the goal starts, such as "2030-01-31 10:00". By default, now.'),
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When the goal ends. By default it lasts until you clear or replace it."),
    ] = None,
    room: Annotated[
        str | None, typer.Option("--room", metavar="ROOM", help="Set the goal only for the residents in this room.")
    ] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """Give the village a goal, now or at a later time.

    The goal is posted on the Board, replaces the goal before it, and stays in the residents' prompts until it ends.
    """
    from village.cli.messages import post_goal

    post_goal(env, text, at, until, room)


@goal.command("clear")
def clear_goal(
    which: Annotated[
        str | None,
        typer.Argument(metavar="[GOAL]", help="A goal's id, such as GOAL2. By default, the village's current goal."),
    ] = None,
    env: Env = DEFAULT_ENV,
) -> None:
    """End the current goal, or cancel a scheduled goal."""
    from village.cli.messages import end_goal

    end_goal(env, which)


@inbox.command("messages")
def show_messages(
    env: Env = DEFAULT_ENV, since: Since = None, until: Until = None, resident: Resident = None, as_json: AsJson = False
) -> None:
    """List the messages that residents have written to you."""
    from village.cli.filters import FilterOptions
    from village.cli.inbox import list_messages

    list_messages(env, FilterOptions(since, until, resident), as_json)


@inbox.command("add")
def send_letter(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The visitor's message.")],
    name: Annotated[str, typer.Option(metavar="NAME", help="The visitor's name.")] = "",
    env: Env = DEFAULT_ENV,
) -> None:
    """Give the residents a letter from a visitor, as the contact form does."""
    from village.cli.messages import pass_on_letter

    pass_on_letter(env, text, name)


@policy.command("show")
def show_policy(env: Env = DEFAULT_ENV, as_json: AsJson = False) -> None:
    """Print the policy that is in force."""
    from village.cli.policy import print_policy

    print_policy(env, as_json)


@policy.command("diff")
def diff_policy(presets: Presets = None, env: Env = DEFAULT_ENV) -> None:
    """Show what `village policy apply` would change."""
    from village.cli.policy import show_policy_changes

    show_policy_changes(env, presets or [])


@policy.command("apply")
def apply_policy(presets: Presets = None, env: Env = DEFAULT_ENV) -> None:
    """Put runtime-policy.local.json into effect.

    Any presets that you name are first written into that file. The change is recorded in the journal as an
    intervention.
    """
    from village.cli.policy import change_policy

    change_policy(env, presets or [])
