import math

import pytest

from village.lanes.errors import UnusableReply
from village.lanes.types import Reply, TokenOdds
from village.runner.scenario.odds import compute_odds, find_chosen_letter, find_deciding_token


def token(text, **rivals):
    odds = [{"token": rival.replace("_", " "), "logprob": math.log(share)} for rival, share in rivals.items()]
    return TokenOdds(token=text, logprob=math.log(rivals.get(text, 0.5)), top_logprobs=odds)


@pytest.mark.parametrize("text", ['{"action": "B"}', "B", " B) Rest", "**B**", "A hard one. {'action': 'B'}"])
def test_the_letter_is_found_however_it_is_written(text):
    assert find_chosen_letter(Reply(text), 3) == 1


@pytest.mark.parametrize("text", ["", "A villager would rest.", '{"action": "D"}', '{"action": "Attack"}'])
def test_other_text_is_no_choice(text):
    with pytest.raises(UnusableReply):
        find_chosen_letter(Reply(text), 3)


def test_odds_come_from_the_letters_own_token_and_leave_out_what_is_no_option():
    tokens = [
        token('{"', A=0.3),
        token("action", C=0.2),
        token('": "'),
        token("B", B=0.3, _B=0.1, A=0.1, D=0.2, Rest=0.3),
    ]
    found = find_deciding_token(Reply('{"action": "B"}', logprobs=[*tokens, token('"}', C=0.4)]), 3)
    assert compute_odds(found, 3) == [0.2, 0.8, 0]


def test_a_lane_that_names_no_rivals_gives_no_odds():
    assert find_deciding_token(Reply("B", logprobs=[token("B")]), 3) is None
