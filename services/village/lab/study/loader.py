"""Reads a protocol and the files that it names."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from village.core.errors import BadSettings, NotFound, Refused
from village.core.files import bundled
from village.lab.problems.sets import load_problem_set
from village.lab.study.mistakes import check_problem_measures, find_mistakes
from village.lab.study.protocol import (
    Arm,
    Protocol,
)
from village.lanes.endpoints import infer_api_type
from village.runner.admin.presets import apply_presets
from village.runner.scenario import catalogue
from village.runner.schemas.policy import build_policy
from village.settings.toml_file import read_toml, validate_toml


@dataclass(frozen=True)
class Overrides:
    """What the command line changes in a protocol: its lanes, and the size of the study."""

    lanes: list[str] = field(default_factory=list)
    scripted: bool = False
    replicates: int | None = None
    rounds: int | None = None


def find(typed: Path) -> Path:
    """Returns the file that was typed, or else the shipped protocol of that name."""
    shipped = {path.stem: path for path in sorted((bundled("config") / "studies").glob("*.toml"))}
    if typed.is_file():
        return typed
    if str(typed) not in shipped:
        raise NotFound(f"There is no file {typed}. The shipped protocols: {', '.join(shipped)}.")
    return shipped[str(typed)]


def load(path: Path, overrides: Overrides) -> Protocol:
    """Reads and checks a protocol, and gives each arm all of its conditions. Raises BadSettings for mistakes."""
    values = read_toml(path)
    validate_toml(Protocol, values, path)  # before the flags reach into it
    protocol = validate_toml(Protocol, _apply_overrides(values, overrides), path)
    if problems := list(dict.fromkeys(find_mistakes(protocol))):
        raise BadSettings(path, problems)
    protocol.arms = [_complete_arm(protocol, arm) for arm in protocol.arms]
    _read_materials(protocol, path.parent)
    if problems := list(check_problem_measures(protocol)):
        raise BadSettings(path, problems)
    return protocol


def _apply_overrides(values: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    lanes = values["lanes"]
    for typed in overrides.lanes:
        match = re.fullmatch(r"([^=]+)=(.+?)(?:@(https?://.+))?", typed)
        if not match or match[1] not in lanes or re.search(r"@[\w.-]+:\d+$", match[2]):
            raise Refused(
                f"Write --lane NAME=MODEL or NAME=MODEL@http://HOST:PORT. This protocol's lanes: {', '.join(lanes)}."
            )
        name, model, url = match.groups()
        address = {"url": url, "api_type": infer_api_type(url)} if url else {}
        lanes[name] |= {"model": model, "script": None, **address}
    for name, lane in lanes.items():
        if overrides.scripted and not lane.get("script"):
            lane.update(model=f"scripted-{name}", script={"then": "random"})
    sizes = {"replicates": overrides.replicates, "rounds": overrides.rounds}
    return values | {name: size for name, size in sizes.items() if size is not None}


def _complete_arm(protocol: Protocol, arm: Arm) -> Arm:
    """Returns the arm with the protocol's shared conditions and the whole policy filled in."""
    policy = apply_presets(apply_presets({}, protocol.presets) | protocol.policy, arm.presets) | arm.policy
    return Arm(
        name=arm.name,
        residents=arm.residents or protocol.residents,
        policy=build_policy(policy, arm.name).model_dump(),
        settings=protocol.settings | arm.settings,
        options=_complete_options(protocol, arm),
        steps=sorted([*protocol.steps, *arm.steps], key=lambda step: step.after_round),
        files=[*protocol.files, *arm.files],
        constitution=arm.constitution or protocol.constitution,
        snapshot=arm.snapshot or protocol.snapshot,
        apart=arm.apart,
    )


def _complete_options(protocol: Protocol, arm: Arm) -> dict[str, Any]:
    """Returns the scenario's options with the defaults, so that a later version's cannot change the study."""
    if not protocol.scenario:
        return {}
    options = catalogue.validate_options(protocol.scenario, protocol.options | arm.options).model_dump(mode="json")
    return {name: value for name, value in options.items() if value not in ("", None)}


def _read_materials(protocol: Protocol, folder: Path) -> None:
    """Reads every file that the complete arms name, and seals the protocol with their digests."""
    materials = protocol.materials
    materials.folder = folder
    if protocol.problems:
        materials.problem_set = load_problem_set(protocol.problems.set, folder).keep_only(protocol.problems.only)
    for arm in protocol.arms:
        if arm.constitution:
            materials.add_constitution(arm.constitution)
        if arm.snapshot:
            materials.add_snapshot(arm.snapshot)
        for seed in arm.files:
            materials.add_bundle(seed.path)
        for typed in filter(None, (step.cases for step in arm.steps)):
            materials.add_cases(typed)
    for typed in (typed for measure in protocol.commands.values() for typed in measure.files):
        materials.add_bundle(typed)
    protocol.digests = materials.list_digests()
