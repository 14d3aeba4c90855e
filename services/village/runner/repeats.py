"""Holds back an exact repeat for a few turns. Only what was carried out counts, so failures never lock anyone out."""

from village.core.actions import Action
from village.core.errors import Refused
from village.core.events import digest
from village.runner.state import Done, State


class Repeat(Refused):
    """An action that is held back."""


def _digest(action: Action) -> str:
    """Some lanes add a space each time that a model copies its own words. In a command, spaces may be the fix."""
    values = [value if name in action.whole_fields else str(value).split() for name, value in action]
    return digest(repr(values))[:16]


def _within(state: State, hold_turns: int) -> list[Done]:
    return [done for done in state.recent if state.turns - done.turn < hold_turns]


def is_held_back(action: Action, state: State, hold_turns: int, in_sight_from: int) -> bool:
    """Running a test again after an edit is no repeat. Going to and fro between two commands is.

    Nor is looking something up again, once the result of a turn before `in_sight_from` has left the prompt.
    """
    wanted = _digest(action)
    for done in reversed(_within(state, hold_turns)):
        if action.refreshed_by and done.turn < in_sight_from:
            return False
        if done.digest == wanted:
            return True
        if done.was_new and done.action in action.refreshed_by:
            return False
    return False


def note_choice(action: Action | None, state: State, hold_turns: int) -> None:
    """`action` is None for one that was held back. A command that is run again may be work, and so is no copy."""
    attention = state.attention
    if action is None:
        state.stuck_until = state.turns + hold_turns
    elif action.action not in state.tried:
        state.tried = [*state.tried, action.action]
    if action is None or not (action.may_repeat or action.whole_fields or attention.show("reply", _digest(action))):
        attention.copies = [*attention.copies[-1:], state.turns]


def is_in_a_rut(state: State, rut_turns: int) -> bool:
    """A small model copies its own replies more and more as they pile up, and only a new episode ends that."""
    lately = [turn for turn in state.attention.copies if state.turns - turn < rut_turns]
    return len(lately) > 1 and state.turns - state.attention.began >= rut_turns


def with_done(action: Action, state: State, hold_turns: int) -> list[Done]:
    recent, mark = _within(state, hold_turns), _digest(action)
    if action.may_repeat:
        return recent
    was_new = all(done.digest != mark for done in recent)
    return [*recent, Done(turn=state.turns, action=action.action, digest=mark, was_new=was_new)]
