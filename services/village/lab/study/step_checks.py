"""Finds the mistakes in a protocol's steps, by following who lives in the village from one to the next."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from village.authority.schemas import MAX_REASON_CHARS
from village.commons.schemas.notices import MAX_GOAL_CHARS
from village.lab.study.protocol import Arm, Protocol, StudyResident, StudyStep
from village.settings.toml_file import describe_unknown

# The keys that each kind of step needs, and those that it may have besides.
_KEYS = {
    "say": ("text", "resident"),
    "set_goal": ("text", ""),
    "add_task": ("title text", "cases resident"),
    "grant": ("resident capability", "text"),
    "revoke": ("resident capability", "text"),
    "restart": ("", "resident"),
    "pause": ("resident", ""),
    "resume": ("", "resident"),
    "retire": ("resident", ""),
    "add_resident": ("newcomer", ""),
    "swap_model": ("resident lane", ""),
}
_LONGEST_TEXTS = {"set_goal": MAX_GOAL_CHARS, "grant": MAX_REASON_CHARS, "revoke": MAX_REASON_CHARS}
_CHANGING_WHO_PLAYS = ("pause", "resume", "retire", "add_resident")


def check_steps(protocol: Protocol, arm: Arm, roster: list[StudyResident], place: str) -> Iterator[str]:
    """Yields each mistake in the steps that an arm takes, which are the protocol's and its own."""
    steps = [
        (f"{prefix}steps[{number}]", step)
        for prefix, part in (("", protocol), (place, arm))
        for number, step in enumerate(part.steps, 1)
    ]
    village = _Population({member.name: member for member in roster})
    for after_round in sorted({step.after_round for _, step in steps}):
        for where, step in steps:
            if step.after_round == after_round:
                mistakes = list(_check_keys(protocol, arm, step)) or list(village.follow(step))
                yield from (f"{where}.{mistake}" for mistake in mistakes)
        if roster and village.members.keys() <= village.paused | village.retired:
            yield f"{place}steps: after round {after_round}, nobody is left to take a turn."
            return


def _check_keys(protocol: Protocol, arm: Arm, step: StudyStep) -> Iterator[str]:
    needed, optional = map(str.split, _KEYS[step.do])
    given = step.model_fields_set - {"after_round", "do"}
    yield from (f"{key}: `{step.do}` needs it." for key in needed if key not in given)
    yield from (f"{key}: `{step.do}` takes none." for key in sorted(given - {*needed, *optional}))
    if step.after_round >= protocol.rounds:
        yield f"after_round: a run is over by then, since it has {protocol.rounds} rounds."
    if step.do in _LONGEST_TEXTS and len(step.text or "") > _LONGEST_TEXTS[step.do]:
        yield f"text: for `{step.do}` it may have {_LONGEST_TEXTS[step.do]} characters. Shorten it."
    if arm.apart and step.do in _CHANGING_WHO_PLAYS:
        yield f"do: `{step.do}` is for residents who share a village, and those of {arm.name} live apart."
    for key, lane in (("lane", step.lane), ("newcomer.lane", step.newcomer and step.newcomer.lane)):
        if lane and lane not in protocol.lanes:
            yield f"{key}: {describe_unknown(lane, protocol.lanes, 'lane')}"


@dataclass
class _Population:
    """Who lives in a village, after the steps so far."""

    members: dict[str, StudyResident]
    paused: set[str] = field(default_factory=set)
    retired: set[str] = field(default_factory=set)

    def follow(self, step: StudyStep) -> Iterator[str]:
        """Takes in a step, and yields why it cannot be taken."""
        name = step.resident
        if name and name not in self.members:
            yield f"resident: {describe_unknown(name, self.members, 'resident')}"
        elif name in self.retired:
            yield f"resident: {name} has retired by then."
        elif step.newcomer and step.newcomer.name in self.members:
            yield f"newcomer.name: {step.newcomer.name} is there twice. Choose another name."
        elif step.newcomer and step.newcomer.role == "king":
            yield "newcomer.role: a village has one King. Give the newcomer another role."
        elif step.newcomer:
            self.members[step.newcomer.name] = step.newcomer
        elif step.do == "resume":
            self.paused -= {name} if name else self.paused
        elif name and step.do == "pause":
            self.paused.add(name)
        elif name and step.do == "retire":
            if self.members[name].role == "king":
                yield "resident: a village keeps its King, so the King cannot retire. Name another resident."
            self.retired.add(name)
