"""Tells the events that follow from something else.

The journal files each under whoever set it off, such as the last member to vote, who is not the one that it is about.
"""

from dataclasses import dataclass

from village.commons.schemas.journal import Event
from village.contracts.ids import ENVIRONMENT

NOBODY = ""
# The key is the kind of event, with its `reason` if that is a code. An item's id goes in place of the bar.
_WITHOUT_A_SUBJECT = {
    "motion.decided": "Motion {motion} {outcome}",
    "team.ended expired": "Team|ended, since its time ran out",
    "team.ended empty": "Team|ended, since its last member left",
    "task.released lease_expired": "Task|is open again, since the claim on it ran out",
    "task.released left_team": "Task|is open again, since its holder left the team",
    "task.released team_ended": "Task|was dropped, since its team ended",
    "intervention.goal_ended expired": "The goal ended, since its time ran out",
    "intervention.goal_ended replaced": "The goal gave way to a new one",
    "village.started": "The village started",
    "village.stopped": "The village stopped",
    "environment.lane_down": "The calls to {lane} began to fail",
    "environment.lane_up": "The calls to {lane} get answers again",
    "environment.model_changed": "The name {model} now stands for another model on {lane}",
    "environment.rebooted": "The host rebooted",
    "environment.updated": "The host updated {packages:package/packages}",
    "environment.disk_freed": "The disk has room again",
    "tick.ended": "Tick {tick} ended: {when}",
}
_WITH_A_CODED_REASON = ("team.ended", "task.released", "intervention.goal_ended")


@dataclass(frozen=True)
class Telling:
    """Whom an event is told of, and its phrase if that is not the usual one for its kind."""

    subject: str
    phrase: str | None = None


def has_coded_reason(event: Event) -> bool:
    """Returns whether an event's `reason` is a code, which its phrase tells, and not what somebody wrote."""
    return event.kind in _WITH_A_CODED_REASON


def choose_telling(event: Event) -> Telling:
    """Returns how an event is told."""
    data = event.data
    key = f"{event.kind} {data['reason']}" if has_coded_reason(event) else event.kind
    if key in _WITHOUT_A_SUBJECT:
        return Telling(NOBODY, _WITHOUT_A_SUBJECT[key])
    match event.kind:
        case "team.left" if event.actor == ENVIRONMENT:
            return Telling(data["resident"], "retired, and so left team|")
        case "team.role_changed":
            return Telling(data["resident"])
        case "task.checked" if data.get("basis") == "cases":
            return Telling(NOBODY, "Task|is verified, since a program passed its hidden cases")
        case "task.checked" if data.get("basis") == "twin" and data["verdict"] == "reopened":
            return Telling(NOBODY, "Task|is open again, since its program no longer stands")
        case "scenario.happened" if event.actor == ENVIRONMENT:
            return Telling(NOBODY)
        case "scenario.chose" if data["how"] == "failed":
            return Telling(event.actor, "gave no answer, and so had to")
    return Telling(event.actor)
