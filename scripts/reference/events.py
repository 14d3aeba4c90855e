"""Renders events.md from the docstrings of the events' classes and fields."""

import ast
import functools
import importlib
import inspect
import itertools
from collections.abc import Iterator
from pathlib import Path

from reference.field_types import describe_type
from reference.markdown import code, escape, paragraphs, require_description, table
from village.contracts.events import EventData
from village.core.files import PACKAGE


def render() -> list[str]:
    _import_schemas()
    events = sorted(set(_find_events(EventData)), key=lambda event: event.kind)
    families = {name: list(members) for name, members in itertools.groupby(events, key=_name_family)}

    links = [f"[`{family}`](#{family}-events)" for family in families]
    blocks = [f"Jump to: {', '.join(links)}."]
    for family, members in families.items():
        blocks.append(f"## `{family}` events")
        for event in members:
            blocks += _render_event(event)
    return blocks


def _import_schemas() -> None:
    """Imports every module that may define an event, so that its classes can be found."""
    for path in sorted(PACKAGE.rglob("*.py")):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        if "schemas" in parts or "contracts" in parts:
            importlib.import_module(".".join(parts).removesuffix(".__init__"))


def _find_events(base: type[EventData]) -> Iterator[type[EventData]]:
    for event in base.__subclasses__():
        if "kind" in vars(event):
            yield event
        yield from _find_events(event)


def _name_family(event: type[EventData]) -> str:
    return event.kind.partition(".")[0]


def _render_event(event: type[EventData]) -> Iterator[str]:
    yield f"### `{event.kind}`"
    yield from paragraphs(require_description(event.__doc__, f"Give the event {event.__name__} a docstring."))
    schema = event.model_json_schema()
    rows = [
        (code(name), describe_type(field, schema), escape(_describe_field(event, name)))
        for name, field in schema["properties"].items()
    ]
    yield table(["Field", "Type", "Meaning"], rows) if rows else "It has no fields."


def _describe_field(event: type[EventData], name: str) -> str:
    """Returns the docstring below a field, in the event's class or in a base, or else its `description`."""
    for owner in event.__mro__:
        if owner.__module__.startswith("village."):
            docstrings = _read_field_docstrings(inspect.getfile(owner))
            if (owner.__name__, name) in docstrings:
                return docstrings[owner.__name__, name]
    remedy = f"Put a docstring below the field `{name}` of the event {event.__name__}."
    description = require_description(event.model_fields[name].description, remedy)
    return f"{description[0].upper()}{description[1:].removesuffix('.')}."


@functools.cache
def _read_field_docstrings(path: str) -> dict[tuple[str, str], str]:
    """Returns the docstrings of a module's fields, by class and field. Python does not keep them at run time."""
    module = ast.parse(Path(path).read_text(encoding="utf-8"))
    docstrings = {}
    for definition in module.body:
        if isinstance(definition, ast.ClassDef):
            for statements in itertools.pairwise(definition.body):
                match statements:
                    case ast.AnnAssign(target=ast.Name(id=field)), ast.Expr(value=ast.Constant(value=str(text))):
                        docstrings[definition.name, field] = text
    return docstrings
