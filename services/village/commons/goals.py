"""The operator's goals. The village and each room have at most one that is current; the others wait for their time."""

from village.commons.board import add_post
from village.commons.item_store import ItemWriter
from village.commons.schemas.board import BoardPosted
from village.commons.schemas.notices import Goal, GoalEnded, GoalSet, GoalStarted, NewGoal
from village.contracts.ids import EVERYONE
from village.core.clock import stamp
from village.core.errors import Conflict, Refused
from village.runtime.database import next_id


def set_goal(writer: ItemWriter, request: NewGoal) -> Goal:
    """Schedules a goal, and starts it if its time is now."""
    starts_at = stamp(request.starts_at) if request.starts_at else writer.now
    ends_at = request.ends_at and stamp(request.ends_at)
    if starts_at < writer.now:
        raise Refused(f"That start has passed: the village's time is {writer.now}. Leave it out to start now.")
    if ends_at and ends_at <= starts_at:
        raise Refused(f"A goal must end after it starts, which is at {starts_at}.")
    goal = writer.record(
        Goal,
        GoalSet(goal=writer.next_id(Goal), text=request.text, starts_at=starts_at, ends_at=ends_at, room=request.room),
    )
    keep_schedule(writer)
    return writer.get(Goal, goal.id)


def clear(writer: ItemWriter, typed: str | None) -> Goal:
    """Ends the goal with the typed id, or else the current goal of the whole village."""
    goals = [writer.get(Goal, typed)] if typed else _list_current(writer, None)
    if not goals or goals[0].state == "ended":
        raise Conflict("There is no such goal to clear. `village goal show` lists them, with their ids.")
    return writer.record(Goal, GoalEnded(goal=goals[0].id, reason="cleared"))


def keep_schedule(writer: ItemWriter) -> None:
    """Ends the goals that have expired, then starts those that are due and posts them on the Board."""
    over = "state IN ('scheduled', 'current') AND json_extract(body, '$.ends_at') <= ?"
    for goal in writer.select(Goal, over, writer.now):
        writer.record(Goal, GoalEnded(goal=goal.id, reason="expired"))
    due = writer.select(Goal, "state = 'scheduled' AND json_extract(body, '$.starts_at') <= ?", writer.now)
    for room in dict.fromkeys(goal.room for goal in due):
        *overtaken, goal = sorted((goal for goal in due if goal.room == room), key=lambda goal: goal.starts_at)
        for replaced in [*_list_current(writer, room), *overtaken]:
            writer.record(Goal, GoalEnded(goal=replaced.id, reason="replaced"))
        post = BoardPosted(post=next_id(writer.db, "posts"), to=room or EVERYONE, message=goal.text, salt=None)
        add_post(writer.db, post.draft(writer.now, writer.actor))
        writer.record(Goal, GoalStarted(goal=goal.id, post=post.post))


def _list_current(writer: ItemWriter, room: str | None) -> list[Goal]:
    return [goal for goal in writer.select_in_state(Goal, "current") if goal.room == room]
