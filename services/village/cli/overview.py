"""What `village --help` prints: the everyday commands in groups. `village help` lists all of them."""

from typing import Any

from typer.core import TyperGroup

EVERYDAY = {
    "Start": ("run", "up", "down", "doctor", "apply"),
    "Watch": ("status", "recap", "logs", "artifacts"),
    "Talk": ("say", "ask", "give", "tasks", "goal"),
    "Look after": ("pause", "resume", "backup", "verify"),
}
_NAME_COLUMN = 11


def describe_commands(group: Any, context: Any, names: list[str] | tuple[str, ...]) -> list[str]:
    """Returns a line for each command, with its name and the first sentence of its help."""
    width = max(_NAME_COLUMN, *(len(name) + 2 for name in names))
    return [f"  {name:{width}}{group.get_command(context, name).get_short_help_str(120)}" for name in names]


class OverviewGroup(TyperGroup):
    """The `village` command, whose help fits one screen."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        lines = ["Usage: village COMMAND [ARGS]...", str(self.help), ""]
        for heading, names in EVERYDAY.items():
            lines += [f"{heading}:", *describe_commands(self, ctx, names)]
        lines += [
            "",
            "`village help` lists every command, and `village COMMAND --help` explains one.",
            "`village --version` prints the version.",
        ]
        formatter.write("\n".join(lines))
