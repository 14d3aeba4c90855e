"""Renders commands.md from the help of the `village` command."""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import typer

from reference.markdown import code, escape, list_alternatives, paragraphs, require_description, table
from village.cli.main import app
from village.cli.overview import EVERYDAY

# Typer does not export the classes of its commands and parameters.
Command = Any
Parameter = Any


def render() -> list[str]:
    commands: dict[str, Command] = typer.main.get_command(app).commands
    everyday = [name for names in EVERYDAY.values() for name in names]
    public = sorted(name for name, command in commands.items() if not command.hidden)
    internal = sorted(name for name, command in commands.items() if command.hidden)
    others = [name for name in public if name not in everyday]

    blocks = ["## Everyday commands", _render_index(commands, everyday)]
    blocks += ["## Other commands", _render_index(commands, others)]
    blocks.append("## Usage of each command")
    for name in public:
        blocks += _render_command(commands[name], f"village {name}")
    blocks += ["## Internal commands", "Cron, systemd and the update script run these. `village help` omits them."]
    for name in internal:
        blocks += _render_command(commands[name], f"village {name}")
    return blocks


def _render_index(commands: dict[str, Command], names: list[str]) -> str:
    rows = [(f"[`{name}`](#village-{name})", _read_help(commands[name], name)[0]) for name in names]
    return table(["Command", "What it does"], rows)


def _read_help(command: Command, name: str) -> list[str]:
    return paragraphs(inspect.cleandoc(require_description(command.help, f"Give the command `{name}` a docstring.")))


def _render_command(command: Command, name: str) -> Iterator[str]:
    """Yields the section of a command, followed by those of its subcommands."""
    subcommands = getattr(command, "commands", {})
    parameters = [parameter for parameter in command.params if not parameter.hidden]
    parameters.sort(key=lambda parameter: (_is_option(parameter), parameter.name == "env"))

    yield f"### `{name}`"
    yield from _read_help(command, name)
    yield f"```text\n{_format_usage(command, name, parameters)}\n```"
    if parameters:
        rows = [(_format_name(parameter), _describe(parameter, name)) for parameter in parameters]
        yield table(["Argument or option", "Meaning"], rows)
    for word, subcommand in subcommands.items():
        yield from _render_command(subcommand, f"{name} {word}")


def _is_option(parameter: Parameter) -> bool:
    return parameter.param_type_name == "option"


def _format_usage(command: Command, name: str, parameters: list[Parameter]) -> str:
    options = [parameter for parameter in parameters if _is_option(parameter)]
    words = [name]
    words += [_name_value(parameter) for parameter in parameters if not _is_option(parameter)]
    words += [f"{option.opts[0]} {_name_value(option)}" for option in options if option.required]
    if any(not option.required for option in options):
        words.append("[OPTIONS]")
    if subcommands := "|".join(getattr(command, "commands", {})):
        words.append(f"[{subcommands}]" if command.invoke_without_command else subcommands)
    return " ".join(words)


def _name_value(parameter: Parameter) -> str:
    """Returns the placeholder for a parameter's value. Alternatives are separated by |."""
    annotation = parameter.type_descriptor.annotation
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    return parameter.metavar or parameter.name.upper()


def _format_name(parameter: Parameter) -> str:
    values = _name_value(parameter).split("|")
    if not _is_option(parameter):
        return list_alternatives([code(value.removesuffix("...").strip("[]")) for value in values])
    if parameter.is_flag:
        return ", ".join(map(code, [*parameter.opts, *parameter.secondary_opts]))
    first_spellings = ", ".join(code(f"{option} {values[0]}") for option in parameter.opts)
    return list_alternatives([first_spellings, *map(code, values[1:])])


def _describe(parameter: Parameter, command: str) -> str:
    remedy = f"Give `{parameter.opts[0]}` of `{command}` a help text."
    sentences = [escape(require_description(parameter.help, remedy))]
    if _is_option(parameter) and parameter.multiple:
        sentences.append("This option can be repeated.")
    is_flag = _is_option(parameter) and parameter.is_flag
    if not (parameter.required or is_flag or parameter.default in (None, "")):
        sentences.append(f"Default: {code(parameter.default)}.")
    return " ".join(sentences)
