"""`village policy`: what is in force, what the files would change, and changing it."""

import asyncio
import json
from pathlib import Path
from typing import Any

from village.cli.applying import describe, reach_founded
from village.cli.checking import load
from village.cli.output import say
from village.cli.reaching import reach
from village.core.configuration import Configuration, locate_village
from village.core.errors import NotFound
from village.core.files import bundled, write_if_changed
from village.core.text import to_json
from village.runner.changes import policy_settings, setting_changes
from village.runner.policy import LOCAL_FILE, Factors, Policy, load_policy, policy_with, read_values
from village.runner.schemas import Change


def show(env: Path, as_json: bool) -> None:
    values, shipped = _in_force(load(env, locate_village)).model_dump(), load_policy().model_dump()
    if as_json:
        print(to_json(values))
        return
    for name, value in values.items():
        say(f"{name}: {to_json(value)}" + ("" if value == shipped[name] else f"  (default {to_json(shipped[name])})"))


def with_presets(configuration: Configuration, presets: list[str]) -> Policy:
    return policy_with(_local_values(configuration, presets), configuration.path.parent / LOCAL_FILE)


def diff(env: Path, presets: list[str]) -> None:
    configuration = load(env, locate_village)
    wanted = with_presets(configuration, presets)
    _list(list(setting_changes(policy_settings(_in_force(configuration)), policy_settings(wanted))))


def apply(env: Path, presets: list[str]) -> None:
    configuration = load(env, locate_village)
    values, local = _local_values(configuration, presets), configuration.path.parent / LOCAL_FILE
    wanted = policy_with(values, local)

    async def do() -> list[Change]:
        async with reach_founded(configuration, load_policy()) as clients:
            await clients.runner.apply_policy(wanted, dry_run=True)
            if presets:  # or the next start would undo it
                write_if_changed(local, json.dumps(values, indent=2) + "\n", 0o644)
            return (await clients.runner.apply_policy(wanted)).changes

    _list(changes := asyncio.run(do()))
    if changes:
        say(f"Applied, and recorded as an intervention. {local} holds it.")


def _in_force(configuration: Configuration) -> Policy:
    async def ask() -> Policy:
        async with reach(configuration) as clients:
            return await clients.runner.policy()

    return asyncio.run(ask()) if configuration.layout.founded else load_policy()


def _local_values(configuration: Configuration, presets: list[str]) -> dict[str, Any]:
    local = configuration.path.parent / LOCAL_FILE
    return under_presets(read_values(local) if local.exists() else {}, presets)


def under_presets(values: dict[str, Any], presets: list[str]) -> dict[str, Any]:
    """A stage sets every factor. An intervention, or a file, only adds its keys."""
    config = bundled("config")
    shipped = {path.stem: path for folder in ("stages", "interventions") for path in sorted(config.glob(f"{folder}/*"))}
    for typed in presets:
        path = shipped.get(typed, Path(typed))
        if not path.is_file():
            raise NotFound(f"{typed!r} is no file and no preset. The presets: {', '.join(shipped)}.")
        policy_with(added := read_values(path), path)
        if path.parent.name == "stages":
            values = {name: value for name, value in values.items() if name not in Factors.model_fields}
        values = values | added
    return values


def _list(changes: list[Change]) -> None:
    for change in changes:
        say(describe(change))
    if not changes:
        say("Nothing to change.")
