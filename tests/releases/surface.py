"""The public surface, as one line for each thing that a program may rely on."""

import inspect
from typing import get_args

import typer
from pydantic import BaseModel

import village.scenarios
from village.cli.main import app as command_line
from village.contracts.events import EventData
from village.federation.app import create_app as federation_app
from village.lab.export.tables import list_tables
from village.lab.study.protocol import Protocol
from village.observatory.app import create_app as observatory_app
from village.observatory.pages import artifacts, days, findings, home, instruments, messages, people, works
from village.runner.schemas import Outcome
from village.runner.schemas.policy import Policy
from village.sandbox.launcher import SHELL_COMMANDS
from village.settings.configuration import BLOCK_FIELDS, VILLAGE_KEYS
from village.telemetry.schemas import FindingKind


def commands(command, words):
    yield f"command {words}"
    for place, parameter in enumerate(command.params, 1):
        names = parameter.opts if parameter.opts[0].startswith("-") else [f"<{place}>"]
        yield from (f"command {words} {name}" for name in names)
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{words} {name}")


def fields(schema, models, path="", within=()):
    """Each field of a body as a dotted path, so that renaming a class changes nothing here."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        if name not in within:
            yield from fields(models[name], models, path, (*within, name))
    for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("prefixItems", ())):
        yield from fields(part, models, path, within)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from fields(schema[key], models, path, within)
    for name, field in schema.get("properties", {}).items():
        yield path + name
        yield from fields(field, models, f"{path}{name}.", within)


def routes(service, document):
    models = document.get("components", {}).get("schemas", {})
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            line = f"route {service} {method.upper()} {path}"
            yield line
            if asked := sorted(
                parameter["name"] for parameter in route.get("parameters", ()) if parameter["in"] == "query"
            ):
                yield f"{line} ?: {' '.join(asked)}"
            successes = [answer for status, answer in route["responses"].items() if status.startswith("2")]
            for direction, body in (("takes", route.get("requestBody", {})), ("gives", successes[0])):
                schemas = [content.get("schema", {}) for content in body.get("content", {}).values()]
                if names := [name for schema in schemas for name in fields(schema, models)]:
                    yield f"{line} {direction}: {' '.join(dict.fromkeys(names))}"


def events(base=EventData):
    for kind in base.__subclasses__():
        if "kind" in vars(kind) and kind.__module__.startswith("village."):
            yield f"event {kind.kind}: {' '.join(kind.model_fields)}"
        yield from events(kind)


def scenario_names():
    for name in village.scenarios.__all__:
        thing = getattr(village.scenarios, name)
        members = []
        if inspect.isclass(thing):
            members = [*vars(thing), *getattr(thing, "__annotations__", ())]
            members = [
                member
                for member in members
                if not member.startswith(("_", "model_")) and not hasattr(BaseModel, member)
            ]
        yield f"python village.scenarios.{name}: {' '.join(sorted(set(members)))}"


async def surface(watched):
    embedded, context = watched.stage.village, watched.telemetry.context
    apps = embedded.apps | {"tools": embedded.tools.app, "telemetry": watched.observers.app}
    apps |= {"observatory": observatory_app(context, None)[0], "federation": federation_app(None, None)}
    lines = [line for name, app in apps.items() for line in routes(name, app.openapi())]
    page_modules = (home, people, works, artifacts, days, messages, instruments, findings)
    lines += [f"page {route.path}" for pages in page_modules for route in pages.routes.routes]
    lines += commands(typer.main.get_command(command_line), "village")
    lines += [f"shell {name}" for name in SHELL_COMMANDS]
    lines += [
        f"setting {key}" for key in (*VILLAGE_KEYS, *(f"OLLAMA_AGENT_N_{field.upper()}" for field in BLOCK_FIELDS))
    ]
    lines += [f"policy {name}" for name in Policy.model_fields]
    lines += [
        f"export {table.name}: {' '.join(column.name for column in table.columns)}"
        for table in list_tables(private=True)
    ]
    lines += [f"protocol: {' '.join(Protocol.model_fields)}", f"finding: {' '.join(get_args(FindingKind))}"]
    actions = (action for family in embedded.runner.turn_loop.executor.world.handlers for action in family.actions)
    lines += [f"action {action.label()}: {' '.join(action.model_fields)}" for action in actions]
    for tool in embedded.tools.service._tools.values():
        lines.append(f"tool {tool.name}: {' '.join(tool.card().input_schema['properties'])}")
    return sorted({*lines, *events(), *scenario_names(), f"outcome: {' '.join(get_args(Outcome))}"})


def promises(lines):
    """A line with a colon promises each of the words after it."""
    parts = (line.partition(":") for line in lines)
    return {f"{head} {word}".strip() for head, _, words in parts for word in ("", *words.split())}
