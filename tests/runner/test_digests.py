import re

import pytest

from tests.stage import staged
from tests.support import IDLE, bash, calc, fault, note, post, remember
from village.lanes.scripted import Script
from village.runner.digests.lines import UnfaithfulRewrite, check_rewrite
from village.runner.schemas import DigestLine

CONSOLIDATE = {"action": "memory_consolidate"}
OLD = [
    DigestLine(text="I think that the old well behind the mill has gone dry.", standing="supposed", turns=[1]),
    DigestLine(text="When I ran it, nproc printed 2 on this machine.", standing="interpreted", turns=[2], output="2"),
    DigestLine(text="02-bo says the contact list has 93 people.", standing="reported", turns=[3], sources=["02-bo"]),
    DigestLine(
        text="The script sort.sh does not handle long lines.", standing="interpreted", turns=[4], output="too long"
    ),
    DigestLine(text="Sacks of barley are kept in the loft.", standing="supposed", turns=[5]),
]
FAITHFUL = [
    "Maybe the old well is dry.",
    "nproc printed 2; Bo says the contact list has 93 people.",
    "sort.sh fails on long lines.",
]


def test_a_faithful_shorter_rewrite_is_accepted_and_keeps_its_sources():
    lines, removed = check_rewrite(OLD, FAITHFUL, 200)
    assert [(line.standing, line.turns, line.sources) for line in lines] == [
        ("supposed", [1], []),
        ("reported", [2, 3], ["02-bo"]),
        ("supposed", [4], []),
    ]
    assert removed == OLD[-1:]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("The old well is dry.", "drops a hedge"),
        ("The old well is dry; maybe barley is in the loft.", "drops a hedge"),
        ("40 sacks of barley are in the loft.", "the number 40"),
        ("Forty sacks of barley are in the loft.", "the number 40"),
        ("nproc printed 93 on this machine.", "the number 93"),
        ("The contact list has 93 people.", "drops the source bo"),
        ("sort.sh handles long lines.", "turns a claim round"),
        ("The King hoards the GPUs.", "something new"),
        ("Sacks of barley are kept in the loft. " * 5, "the limit is 200"),
    ],
)
def test_an_unfaithful_rewrite_is_rejected(line, reason):
    with pytest.raises(UnfaithfulRewrite, match=reason):
        check_rewrite(OLD, [*FAITHFUL, line], 200)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The list has 93 people. I am not sure.", "The list has 93 people."),
        ("The list has 93 people; unverified.", "The list has 93 people."),
        ("I heard that the list has ~93 people.", "The list has 93 people."),
        ("Of the tests, 10 passed and 3 skipped.", "Tests: 3 passed and 10 skipped."),
        ("Sacks of barley are in the loft.", "Hundreds of sacks of barley are in the loft."),
        ("The list has 93 people.", "The list has 93k people."),
        ("Bo thinks the well is dry.", "I think the well is dry."),
        ("The nightly parser build passed.", "The nightly parser build crashed."),
    ],
)
def test_a_subtler_change_is_rejected_too(old, new):
    lines = [DigestLine(text=old, standing="supposed", turns=[1])]
    assert check_rewrite(lines, [old], 50)[0] == lines
    with pytest.raises(UnfaithfulRewrite):
        check_rewrite(lines, [new], 50)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("According to 01-king, downloads need a proposal.", "01-king says downloads need a proposal."),
        ("Maybe the Board is quieter at night.", "It's possible the Board is quieter at night."),
    ],
)
def test_a_source_or_a_hedge_may_be_put_another_way(old, new):
    assert check_rewrite([DigestLine(text=old, standing="supposed", turns=[1])], [new], 50)[0][0].text == new


def test_a_line_keeps_its_result_only_in_the_same_words():
    assert check_rewrite(OLD[3:4], [OLD[3].text], 50)[0] == OLD[3:4]
    assert check_rewrite(OLD[3:4], ["The script sort.sh cannot digest long lines."], 50)[0][0].standing == "supposed"


def test_a_rewrite_that_shrinks_too_far_is_rejected():
    with pytest.raises(UnfaithfulRewrite, match="the floor is 80"):
        check_rewrite(OLD, FAITHFUL[:1], 200)


def keep(*lines):
    return {"lines": list(lines)}


async def wait_turns(stage, count):
    for _ in range(count):
        await stage.turn("ada")


async def test_an_episode_ends_with_checked_lines_that_open_the_next(site):
    asides = [keep("wc printed 3 for names.", "Bo says the well is dry.", "The list has 93 people.")]
    asides += [keep("The mill is haunted.", "I think the mill is haunted.")]
    async with staged(site.settle(ada=Script(asides=asides), bo=[])) as stage:
        await stage.does("bo", post("The well is dry."), remember("The well is dry.", "shared"))
        await stage.does("ada", bash("seq 1 2 5 > names; wc -l names"), note("I think the mill is haunted."))
        await wait_turns(stage, 7)
        episode = site.requests("ada")[-1]["messages"]
        opening = await stage.opening("ada")
        assert site.lane.asides[0]["messages"][: len(episode)] == episode
        assert (
            "> wc printed 3 for names. (interpreted; turn 3)\n>   The output itself: 3 names\n"
            "> Bo says the well is dry. (reported from 02-bo;" in opening
        )
        assert "93" not in re.sub(r"The habitat has .* of free disk", "", opening)  # the machine's own figures

        await stage.does("bo", {"action": "memory_withdraw", "memory": "M1"})
        await wait_turns(stage, 9)
        assert "well is dry. (since refuted or withdrawn" in await stage.opening("ada")
        assert len(site.lane.asides) == 1  # nothing new had happened

        await stage.does("ada", note("I think the mill is haunted, truly."), CONSOLIDATE)
        assert "New in your digest:\n> I think the mill is haunted. (supposed;" in await stage.sees("ada")
        version = (await stage.village.clients.runner.digests())[-1]
        assert [line.text for line in version.lines] == ["wc printed 3 for names.", "I think the mill is haunted."]
        assert [line.text for line in version.removed] == ["Bo says the well is dry."]
        assert "haunted" not in "".join(event.model_dump_json() for event in await stage.events("digest.written"))
    assert [aside["call"]["purpose"] for aside in site.lines("memory", "asides")] == ["consolidation"] * 2
    assert "  - Bo says the well is dry. (reported, 02-bo; turns" in site.cli("memory", "digests", "ada").stdout


FACTS = [
    f"I think {what}, and that this will stay so for a very long while yet."
    for what in ("owls hoot at night", "barley grows slowly", "rivers carry silt")
]


@pytest.mark.parametrize(
    ("rewrite", "cause", "kept"),
    [
        (
            keep(
                "Maybe owls hoot at night.",
                "Barley may grow slowly.",
                "I think that rivers carry silt, for a long while.",
            ),
            "rewritten",
            3,
        ),
        (
            keep("Owls hoot at night.", "Barley grows slowly.", "Rivers carry silt, and will for a long while."),
            "trimmed",
            2,
        ),
        (fault("crash"), "trimmed", 2),
    ],
    ids=range(3),
)
async def test_a_long_digest_is_rewritten_or_else_trimmed(site, rewrite, cause, kept):
    script = Script(replies=[*map(note, FACTS), *[IDLE] * 15, CONSOLIDATE], asides=[keep(*FACTS), rewrite])
    turns = await site.settle(ada=script).policy(digest_chars=200).run(20)
    async with site.open() as village:
        appended, shortened = await village.clients.runner.digests()
    assert (len(appended.lines), shortened.how, len(shortened.lines)) == (3, cause, kept)
    assert shortened.removed == appended.lines[: 3 - kept]
    assert {turn.outcome for turn in turns} == {"ok"}


@pytest.mark.thorough
@pytest.mark.parametrize(("policy", "calls"), [("episode_end", 4), ("every_40", 1), ("never", 0)])
async def test_memory_work_takes_at_most_a_tenth_of_the_calls(site, policy, calls):
    site.settle(ada=[calc(f"{number} + 1") for number in range(42)]).policy(episode_tokens=500, consolidation=policy)
    await site.run(42)
    assert len(site.lane.asides) == calls


async def test_turns_are_gone_over_again_if_the_lane_gave_no_answer(site):
    replies = [note(FACTS[0]), *[IDLE] * 8, CONSOLIDATE, *[IDLE] * 8, CONSOLIDATE]
    await site.settle(ada=Script(replies=replies, asides=[fault("garbage"), keep(FACTS[0])])).run(20)
    async with site.open() as village:
        assert [line.turns for digest in await village.clients.runner.digests() for line in digest.lines] == [[1]]


async def test_a_rut_ends_the_episode_and_the_cue_names_a_way_out(site):
    turns = await site.settle(ada=[note("Same."), *(calc(f"{n} + 1") for n in range(3)), *[note("Same.")] * 14]).run(18)
    assert [turn.episode for turn in turns] == [1] * 15 + [2] * 3
    assert "private_note" in turns[3].observation
    while_stuck = "".join(turn.observation for turn in turns[5:8])
    assert ("execute_bash" in while_stuck, "private_note" in while_stuck) == (True, False)


async def test_a_resident_that_has_settled_in_hears_of_only_three_actions(site):
    turns = await site.settle(ada=[(calc, note)[n % 2](f"{n} + 1") for n in range(22)]).run(22)
    assert turns[-1].observation.endswith("\nYour next action (build, board_message, memory_remember, or another):")
    assert {turn.episode for turn in turns} == {1}


async def test_a_command_may_run_again_once_its_result_is_out_of_sight(stage):
    await stage.does("ada", bash("true"), note("Same."))
    await stage.is_refused("ada", bash("true"))
    await stage.opening("ada")
    await stage.does("ada", bash("true"))
    await stage.is_refused("ada", note("Same."))
