"""Writes what is generated from the code and from compose.yaml. With --check, only says whether it is stale."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from village.lab.export.tables import describe_tables
from village.runner.schemas.policy import Policy, read_values
from village.settings.configuration import Configuration
from village.settings.groups import GROUPS, ResidentDefaults, Settings, key_for
from village.settings.residents import ResidentSettings
from village.settings.sampling import Sampling
from village.stack.compose import OPTIONAL, Compose
from village.stack.quadlet import render_units

TOP = Path(__file__).resolve().parent.parent
MARK = "<!-- The rest is written by `make docs`. -->\n"


def default_of(name: str, field: FieldInfo) -> str:
    if name == "root":
        return "~/.local/share/ai-village"
    return "" if field.is_required() else as_typed(field.default)


def as_typed(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def table(title: str, rows: list[tuple[str, str, str | None]]) -> str:
    lines = [f"| `{key}` | {default} | {meaning} |" for key, default, meaning in rows]
    return "\n".join([f"\n## {title}\n", "| Key | Default | Meaning |", "|---|---|---|", *lines, ""])


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def fields(model: type[BaseModel]) -> list[tuple[str, FieldInfo]]:
    described = [(name, field) for name, field in model.model_fields.items() if field.description]
    return sorted(described, key=lambda item: item[0] in Sampling.model_fields)


def block_default(name: str, field: FieldInfo) -> str:
    if f"default_{name}" in ResidentDefaults.model_fields:
        return "the village's"
    return "required" if field.is_required() else code(default_of(name, field))


def settings_page(present: str) -> str:
    block = [(name.upper(), block_default(name, field), field.description) for name, field in fields(ResidentSettings)]
    tables = [table("A resident's block: `OLLAMA_AGENT_<number>_`", block)]
    for group in GROUPS:
        rows = [(key_for(name), code(default_of(name, field)), field.description) for name, field in fields(group)]
        tables.append(table(group.__doc__ or "", rows))
    shipped = read_values(TOP / "config/runtime-policy.json")
    policy = [(name, f"`{json.dumps(shipped[name])}`", field.description) for name, field in fields(Policy)]
    return present.partition(MARK)[0] + MARK + "".join(tables) + table("Policy keys", policy)


def env_example() -> str:
    lines = ["# Every setting, at its default. `village init` writes a shorter file to start from."]
    for group in GROUPS:
        lines.append(f"\n# {group.__doc__}")
        lines += [f"# {key_for(name)}={default_of(name, field)}" for name, field in fields(group)]
    lines.append("\n# One block per resident. docs/reference/settings.md explains each key.")
    needed = {"name": "king", "model": "qwen3:4b-instruct", "role": "king"}
    for name, field in fields(ResidentSettings):
        key = f"OLLAMA_AGENT_1_{name.upper()}"
        lines.append(f"{key}={needed[name]}" if name in needed else f"# {key}={default_of(name, field)}")
    return "\n".join(lines) + "\n"


def default_units() -> dict[str, str]:
    """With every optional service, for a checkout at ~/ai-village."""
    os.environ.clear()
    configuration = Configuration(
        Path("/HOME/ai-village/.env"), Settings(VILLAGE_ROOT="/HOME/.local/share/ai-village"), [], []
    )
    found = render_units(Compose(configuration, also=OPTIONAL).declared())
    return {f"quadlet/{name}": text.replace("/HOME/", "%h/") for name, text in found.items()}


def main() -> None:
    wanted = {
        "docs/reference/settings.md": settings_page((TOP / "docs/reference/settings.md").read_text(encoding="utf-8"))
    }
    wanted["docs/reference/export-schema.md"] = (
        (TOP / "docs/reference/export-schema.md").read_text(encoding="utf-8").partition(MARK)[0]
    )
    wanted["docs/reference/export-schema.md"] += f"{MARK}\n{describe_tables(private=True)}"
    wanted |= {".env.example": env_example(), **default_units()}
    for path in {*(TOP / name for name in wanted), *(TOP / "quadlet").glob("*")}:
        text = wanted.get(name := str(path.relative_to(TOP)))
        if text != (path.read_text(encoding="utf-8") if path.exists() else None):
            if "--check" in sys.argv:
                sys.exit(f"{name} is stale. Run `make docs`.")
            path.unlink() if text is None else path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
