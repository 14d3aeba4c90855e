"""Renders actions.md from the actions' classes, and from the explanations in actions.toml.

An action's docstring and its fields' descriptions are written for the models, and changing them changes the prompts.
So what a person needs to know is kept apart from them.
"""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reference.field_types import Schema, describe_limits, describe_type
from reference.markdown import MissingDescription, code, escape, require_description, table
from village.contracts.actions import Action
from village.runner import world

_EXPLANATIONS = Path(__file__).with_suffix(".toml")
_WHERE = "scripts/reference/actions.toml"
Section = dict[str, Any]


def render() -> list[str]:
    sections: list[Section] = tomllib.loads(_EXPLANATIONS.read_text(encoding="utf-8"))["section"]
    actions = _find_actions()
    explained = {label for section in sections for label in section["actions"]}
    if missing := sorted(actions.keys() - explained):
        raise MissingDescription(f"Describe the action `{missing[0]}` in {_WHERE}.")
    if unknown := sorted(explained - actions.keys()):
        raise MissingDescription(f"No handler has the action `{unknown[0]}`. Correct or remove it in {_WHERE}.")

    links = [f"[{section['title']}](#{section['title'].lower().replace(' ', '-')})" for section in sections]
    blocks = [f"Jump to: {', '.join(links)}."]
    for section in sections:
        blocks += [f"## {section['title']}", section["about"].strip()]
        for label in section["actions"]:
            blocks += _render_action(actions[label], section)
    return blocks


def _find_actions() -> dict[str, type[Action]]:
    """Returns the actions of every handler that `world.py` imports, by their labels."""
    declared = [getattr(imported, "actions", None) for imported in vars(world).values()]
    return {action.label(): action for actions in declared if isinstance(actions, tuple) for action in actions}


def _render_action(action: type[Action], section: Section) -> Iterator[str]:
    label = action.label()
    told = escape(require_description(action.__doc__, f"Give the action {action.__name__} a docstring."))
    needs = section.get("needs", {})

    yield f"### `{label}`"
    yield section["actions"][label]
    yield f"- Capability: {needs.get(label, needs.get('all', 'none'))}.\n- The resident is told: “{told}”"
    schema = action.model_json_schema()
    rows = [_render_field(name, schema, label, section) for name in schema["properties"] if name not in action.tags()]
    if rows:
        yield table(["Field", "Type", "Default", "Meaning"], rows)


def _render_field(name: str, schema: Schema, label: str, section: Section) -> list[str]:
    field = schema["properties"][name]
    meanings = section.get("fields", {})
    meaning = meanings.get(f"{label.rpartition('.')[2]}.{name}", meanings.get(name))
    return [
        code(name),
        ", ".join(filter(None, [describe_type(field, schema), describe_limits(field)])),
        "required" if name in schema.get("required", ()) else _format_default(field.get("default")),
        require_description(meaning, f"Describe the field `{name}` of the action `{label}` in {_WHERE}."),
    ]


def _format_default(value: object) -> str:
    if value in (None, "", [], {}):
        return "empty"
    return code(value if isinstance(value, str) else json.dumps(value))
