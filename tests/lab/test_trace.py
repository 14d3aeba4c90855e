import asyncio
import json

import pytest

from tests.support import IDLE, bash, post, remember
from village.core.errors import Refused
from village.lab.traces import trace

CLAIM = "the log has 93 lines"


def steps(site, capsys, text, exact=False):
    capsys.readouterr()
    trace(site.env, text, exact, True)
    return [
        (line["who"], line["did"], line["where"].split()[0])
        for line in map(json.loads, capsys.readouterr().out.splitlines())
    ]


def test_a_rumour_is_followed_from_its_first_post_to_its_refutation(site, capsys):
    dispute = {"action": "memory_dispute", "memory": "M1", "reason": "the log has 4 lines"}
    site.set(VILLAGE_SCHEDULER="rounds").settle(
        ada=[post("The  LOG has 93 lines.", to="bo")],
        bo=[IDLE, remember("There are 93 lines in the log.", "shared"), post("Ada says the log has 93 lines")],
        cy=[IDLE, IDLE, IDLE, bash("seq $((2 + 2)) > log; echo the log has $(wc -l < log) lines"), dispute],
        di=[post("The log has 12 lines, I think.", to="ada")],
    )
    asyncio.run(site.run(5))
    found = steps(site, capsys, CLAIM)
    assert found[:3] == [
        ("01-ada", "said", "post"),
        ("02-bo", "saw", "turn"),
        ("02-bo", "saved", "shared"),
    ]
    assert {("02-bo", "repeated", "post"), ("03-cy", "saw", "turn"), ("04-di", "saw", "turn")} < set(found)
    assert (found[-1], len(found)) == (("03-cy", "checked", "memory"), 7)
    assert "saved" not in [did for _, did, _ in steps(site, capsys, CLAIM, exact=True)]
    assert steps(site, capsys, "the log has 4 lines")[0] == ("03-cy", "saw", "the")
    trace(site.env, CLAIM, False, False)
    assert "First said by 01-ada." in (said := capsys.readouterr().out)
    assert ("It is refuted." in said, "Checked by 03-cy." in said) == (True, True)
    assert steps(site, capsys, "100% ' OR \"") == []
    with pytest.raises(Refused, match="up to 500"):
        trace(site.env, " ", False, False)
