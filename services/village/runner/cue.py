"""The last line of an observation, which names actions only while that helps."""

from village.runner.menu import Menu
from village.runner.plugins import Rules
from village.runner.resident import Resident

_NEWCOMER_TURNS = 20
_SAME_IN_A_ROW = 3


def cue(resident: Resident, menu: Menu, rules: Rules) -> str:
    """A small model favours the first name, so each takes that place in turn.

    Led to an action that it has no use for, a model copies its last one of that kind. Led nowhere, the smallest copy
    their last reply for ever. So a newcomer hears what it has not tried, and a stuck one what it has not lately.
    """
    state, offered = resident.state, {kind.tags()["action"] for kind in menu.offers}
    possible = [name for name in rules.wording.cued if name in offered]
    lately = [done.action for done in state.recent]
    if state.turns < state.stuck_until or (lately and lately[-_SAME_IN_A_ROW:].count(lately[-1]) == _SAME_IN_A_ROW):
        names = [name for name in possible if name not in lately] or possible
    else:
        names = [name for name in possible if name not in state.tried and state.turns < _NEWCOMER_TURNS]
    first = (resident.settings.number + state.turns) % max(len(names), 1)
    return rules.wording.say("cue", actions=[*names[first:], *names[:first]])
