"""Renders settings.md and .env.example from the fields of the settings and the policy."""

import json

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from reference.markdown import code, require_description, table
from village.core.files import bundled
from village.runner.schemas.policy import Policy, read_values
from village.settings.groups import GROUPS, ResidentDefaults, key_for
from village.settings.residents import ResidentSettings
from village.settings.sampling import Sampling

_HEADINGS = ("Key", "Default", "Meaning")
_FIRST_RESIDENT = {"name": "king", "model": "qwen3:4b-instruct", "role": "king"}


def render() -> list[str]:
    rows = [
        (code(name.upper()), _format_resident_default(name, field), _describe(name, field))
        for name, field in _list_fields(ResidentSettings)
    ]
    blocks = ["## A resident's block", "Each key starts with `OLLAMA_AGENT_<number>_`.", table(_HEADINGS, rows)]

    for group in GROUPS:
        rows = [
            (code(key_for(name)), code(_format_default(name, field)), _describe(name, field))
            for name, field in _list_fields(group)
        ]
        blocks += [f"## {group.__doc__}", table(_HEADINGS, rows)]

    shipped = read_values(bundled("config") / "runtime-policy.json")
    rows = [
        (code(name), code(json.dumps(shipped[name])), _describe(name, field)) for name, field in _list_fields(Policy)
    ]
    where = "These keys go in `runtime-policy.local.json`, beside the `.env`. See [Policy](policy.md)."
    return [*blocks, "## Policy keys", where, table(_HEADINGS, rows)]


def render_env_example() -> str:
    lines = ["# Every setting, at its default. `village init` writes a shorter file to start from."]
    for group in GROUPS:
        lines.append(f"\n# {group.__doc__}")
        lines += [f"# {key_for(name)}={_format_default(name, field)}" for name, field in _list_fields(group)]
    lines.append("\n# One block per resident. docs/reference/settings.md explains each key.")
    for name, field in _list_fields(ResidentSettings):
        key = f"OLLAMA_AGENT_1_{name.upper()}"
        if name in _FIRST_RESIDENT:
            lines.append(f"{key}={_FIRST_RESIDENT[name]}")
        else:
            lines.append(f"# {key}={_format_default(name, field)}")
    return "\n".join(lines) + "\n"


def _list_fields(model: type[BaseModel]) -> list[tuple[str, FieldInfo]]:
    """Returns the fields that have a key, with the sampling options last. A resident's number is part of its keys."""
    fields = [(name, field) for name, field in model.model_fields.items() if name != "number"]
    return sorted(fields, key=lambda item: item[0] in Sampling.model_fields)


def _describe(name: str, field: FieldInfo) -> str:
    """Returns a field's description, which is Markdown."""
    return require_description(field.description, f"Give the setting `{name}` a description.")


def _format_default(name: str, field: FieldInfo) -> str:
    """Returns a default as it would be typed in the `.env`."""
    if name == "root":  # the real default depends on who runs this script
        return "~/.local/share/ai-village"
    if field.is_required() or field.default is None:
        return ""
    return str(field.default).lower() if isinstance(field.default, bool) else str(field.default)


def _format_resident_default(name: str, field: FieldInfo) -> str:
    if inherited := ResidentDefaults.model_fields.get(f"default_{name}"):
        return f"[`{inherited.default}`](#defaults-for-resident-blocks)"
    return "required" if field.is_required() else code(_format_default(name, field))
