"""Finds the mistakes in a protocol that the types of its keys cannot catch, and names each with its place."""

from collections.abc import Iterator

from pydantic import ValidationError

from village.contracts.ids import EVERYONE
from village.core.errors import BadSettings, Refused, VillageError
from village.lab.study.measures import BUILT_IN, OF_A_RUN, list_event_kinds, list_scenario_measures
from village.lab.study.protocol import (
    COMMONS,
    SETTING_GROUPS,
    Arm,
    Conditions,
    Protocol,
    StudyLane,
    StudyResident,
    build_resident,
)
from village.lab.study.step_checks import check_steps
from village.runner.admin.presets import apply_presets
from village.runner.scenario import catalogue
from village.runner.schemas.policy import build_policy
from village.settings.configuration import VILLAGE_KEYS
from village.settings.groups import key_for
from village.settings.toml_file import check_unique, describe_unknown

_SET_BY_THE_STUDY = {
    "scheduler",
    "seed",
    "pull_models",
    "scenario",
    "scenario_options",
    "scenario_needs_viewer",
    "tick_seconds",
}
_FIRST_TURN_TOKENS = 1000
_SETTINGS = [key_for(name) for group in SETTING_GROUPS for name in group.model_fields if name not in _SET_BY_THE_STUDY]


def find_mistakes(protocol: Protocol) -> Iterator[str]:
    if protocol.digests:
        yield "digests: a study works these out itself. Leave them out."
    if protocol.scenario and protocol.scenario not in catalogue.list_installed():
        yield f"scenario: {describe_unknown(protocol.scenario, catalogue.list_installed(), 'scenario')}"
        return
    if protocol.measure_after_round and list_scenario_measures(protocol).keys() & protocol.measures:
        yield "measure_after_round: a scenario's measures cover its whole run. Leave it out."
    for name in ("problems_solved", "best_score"):
        if name in protocol.measures and protocol.measure_after_round:
            yield f"measure_after_round: {name} covers the whole run. Leave it out."
    known = [*BUILT_IN, *OF_A_RUN, *list_scenario_measures(protocol), *protocol.counts, *protocol.commands]
    for number, name in enumerate(protocol.measures, 1):
        if name not in known:
            yield f"measures[{number}]: {describe_unknown(name, known, 'measure')}"
    yield from check_unique(protocol.measures, "measures")
    yield from check_unique(known, "counts and commands, with the built-in measures")
    yield from check_unique([arm.name for arm in protocol.arms], "arms")
    for name, count in protocol.counts.items():
        for kind in set(count.events) - list_event_kinds():
            yield f"counts.{name}.events: {describe_unknown(kind, sorted(list_event_kinds()), 'event')}"
    for name, lane in protocol.lanes.items():
        if not lane.script and "model" not in lane.model_fields_set:
            yield f"lanes.{name}: give it a model, or a script."
    if protocol.measure_after_round >= protocol.rounds:
        yield f"measure_after_round: nothing is left to measure, since a run has {protocol.rounds} rounds."
    yield from _check_conditions(protocol, protocol, "")
    for number, arm in enumerate(protocol.arms, 1):
        place = f"arms[{number}]."
        roster = arm.residents or protocol.residents
        yield from _check_conditions(protocol, arm, place)
        if not roster:
            yield f"{place}residents: it has none. List them here, or at the top for every arm."
        yield from _check_scenario(protocol, arm, roster, place)
        yield from _check_start(protocol, arm, roster, place)
        yield from check_steps(protocol, arm, roster, place)


def check_problem_measures(protocol: Protocol) -> Iterator[str]:
    """Checks, once its files are read, that a protocol has the kinds of problem that it measures."""
    problem_set = protocol.materials.problem_set
    are_scored = [bool(problem.scorer) for problem in problem_set.problems] if problem_set else []
    if "problems_solved" in protocol.measures and all(are_scored) and not protocol.materials.cases:
        yield "measures: problems_solved needs exact `problems`, or a step that adds a task with `cases`."
    if "best_score" in protocol.measures and not any(are_scored):
        yield "measures: best_score needs a scored problem among the `problems`."


def _check_scenario(protocol: Protocol, arm: Arm, roster: list[StudyResident], place: str) -> Iterator[str]:
    if not protocol.scenario:
        if protocol.options or arm.options:
            yield f"{place}options: they are a scenario's options. Set `scenario` at the top, or leave them out."
        return
    for key in (
        "steps",
        "presets",
        "policy",
        "files",
        "constitution",
        "snapshot",
        "apart",
        "problems",
        "budget_tokens",
    ):
        for prefix, part in (("", protocol), (place, arm)):
            if getattr(part, key, None):
                yield (
                    f"{prefix}{key}: this is for the open village, which has no scenario. Leave it out, and use the "
                    "scenario's `options`."
                )
    blocks = [build_resident(StudyLane(), member, number) for number, member in enumerate(roster, 1)]
    try:
        options = catalogue.validate_options(protocol.scenario, protocol.options | arm.options)
        if any(block.role == "king" for block in blocks):
            catalogue.find(protocol.scenario).cast(options, blocks)
    except Refused as error:
        yield f"{place}options: {error}"


def _check_start(protocol: Protocol, arm: Arm, roster: list[StudyResident], place: str) -> Iterator[str]:
    """Checks the files, the budget and the snapshot that an arm's runs start with."""
    targets = [COMMONS, EVERYONE, *(member.name for member in roster)]
    for prefix, files in (("", protocol.files), (place, arm.files)):
        for number, seed in enumerate(files, 1):
            if seed.to not in targets:
                yield f"{prefix}files[{number}].to: {describe_unknown(seed.to, targets, 'place')}"
    least_budget = _FIRST_TURN_TOKENS * len(roster)
    if protocol.budget_tokens and protocol.budget_tokens < least_budget:
        yield f"budget_tokens: the first round alone takes about {least_budget:,}. Raise it."
    if arm.apart and (arm.snapshot or protocol.snapshot):
        yield f"{place}apart: a snapshot's residents have shared a village. Start this arm afresh."


def _check_conditions(protocol: Protocol, conditions: Conditions, place: str) -> Iterator[str]:
    for number, member in enumerate(conditions.residents, 1):
        if member.lane not in protocol.lanes:
            yield f"{place}residents[{number}].lane: {describe_unknown(member.lane, protocol.lanes, 'lane')}"
    yield from check_unique([member.name for member in conditions.residents], f"{place}residents")
    if conditions.residents and [member.role for member in conditions.residents].count("king") != 1:
        yield f'{place}residents: exactly one needs role = "king".'
    try:
        apply_presets({}, conditions.presets)
    except VillageError as error:
        yield f"{place}presets: {error}"
    try:
        build_policy(conditions.policy, place)
    except BadSettings as error:
        yield from (f"{place}policy.{problem}" for problem in error.problems)
    for key in conditions.settings.keys() - _SETTINGS:
        if key in VILLAGE_KEYS:
            yield (f"{place}settings: {key}: a study sets this itself, or its embedded villages lack it. Leave it out.")
        else:
            yield f"{place}settings: {describe_unknown(key, _SETTINGS, 'setting')}"
    for group in SETTING_GROUPS:
        try:
            group.model_validate(conditions.settings)
        except ValidationError as error:
            yield from (f"{place}settings.{detail['loc'][0]}: {detail['msg']}." for detail in error.errors())
