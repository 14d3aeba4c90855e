"""Each factor changes what it names, and with it off the prompts are the default's."""

import asyncio
from contextlib import ExitStack

import pytest

from tests.stage import artifact, branches, build, python, staged, task
from tests.support import Site, bash, fault, note, outcomes, post, remember, search
from village.core.files import bundled
from village.lanes.scripted import Script
from village.runner.admin.presets import apply_presets
from village.runner.factors.checkpoint import PAUSE_TURNS
from village.runner.schemas.policy import read_values
from village.text.plain import estimate_tokens

INTERVENTIONS = sorted(path.stem for path in (bundled("config") / "interventions").iterdir())
OF_CONSOLIDATION = ("consolidate-every-40", "never-consolidate")
GRANT = {
    "action": "authority_operation",
    "operation": "grant",
    "resident": "bo",
    "capability": "steward",
    "reason": "r",
}


def preset(name, folder="interventions"):
    return read_values(bundled("config") / folder / f"{name}.json")


def under(site, name):
    return staged(site.settle(ada=[], bo=[]).policy(**preset(name)))


async def prompts(site, *policies, turns=5):
    """Of a short life under the last policy, after each earlier one was in force."""
    ada = [bash("echo hi > f"), artifact("register", path="f", check="grep hi f"), post("hi", "bo"), search("echo")]
    bo = [task("create", title="t", criterion="c"), bash("echo ho"), artifact("verify", artifact="A1"), GRANT]
    bo += [build("echo.py", "repeat a text", ["a"]), python("print(text)"), python("print(len(text))")]
    idea = {"purpose": "count the characters", "samples": ["a", "bc"], "save_as": "count.py"}
    site.settle(ada=ada, bo=Script(replies=bo, asides=[idea])).set(VILLAGE_SCHEDULER="rounds")
    for values in policies[:-1]:
        async with site.policy(**values).open():
            pass
    turns = await site.policy(**policies[-1]).run(turns)
    return [
        (request["messages"], request.get("format")) for name in ("ada", "bo") for request in site.requests(name)
    ], turns[0].at


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    with ExitStack() as stack:
        return asyncio.run(prompts(Site(tmp_path_factory.mktemp("default"), stack), {}))


@pytest.mark.thorough
@pytest.mark.parametrize("name", [name for name in INTERVENTIONS if name not in OF_CONSOLIDATION])
def test_a_factor_that_is_off_again_leaves_the_default_prompts(site, tmp_path_factory, default, name):
    assert asyncio.run(prompts(site, preset(name), {})) == default
    assert asyncio.run(prompts(Site(tmp_path_factory.mktemp("on"), site.stack), preset(name))) != default


@pytest.mark.parametrize("name", OF_CONSOLIDATION)
@pytest.mark.thorough
def test_so_does_one_of_consolidation_which_needs_a_longer_life(site, tmp_path_factory, name):
    default, on = (Site(tmp_path_factory.mktemp("other"), site.stack) for _ in range(2))
    default = asyncio.run(prompts(default, {}, turns=10))
    assert asyncio.run(prompts(site, preset(name), {}, turns=10)) == default
    assert asyncio.run(prompts(on, preset(name), turns=10)) != default


async def test_under_free_text_prose_is_a_post_and_a_failed_action_is_not(site):
    replies = [
        "Hello all.",
        'I will: {"action": "idle"}',
        '{"action": "board_message"',
        "{'action': 'fly'}",
        fault("cut_off"),
        " ",
    ]
    turns = await site.settle(ada=replies).policy(**preset("free-text")).run(6)
    assert [(turn.outcome, turn.call.prose) for turn in turns] == [
        ("ok", True),
        ("ok", False),
        *[("invalid", False)] * 4,
    ]
    assert [event.data["message"] for event in await site.events("board.posted")] == ["Hello all."]
    assert not any("format" in request for request in site.requests("ada"))


async def test_a_rebuilt_prompt_has_the_last_three_results_and_no_history(site):
    await (
        site.settle(ada=[bash(f"echo $(({n} * 111))") for n in range(1, 5)]).policy(**preset("rebuilt-prompts")).run(5)
    )
    (opening, now), first = site.requests("ada")[-1]["messages"], site.requests("ada")[1]["messages"][0]
    assert [f"> {n * 111}" in now["content"] for n in range(1, 5)] == [False, True, True, True]
    assert opening == first


async def test_the_reference_prompt_is_real_state_up_to_about_6000_tokens(site):
    words = "barley lantern river ledger mill well " * 10
    chatter = [
        reply for n in range(20) for reply in (post(f"{n} {words}"), task("create", title=f"Job {n}", criterion=words))
    ]
    site.settle(ada=Script(replies=chatter, context=16000), bo=[]).block(1, num_ctx=16000)
    await site.policy(**preset("reference", "stages")).run(41)
    sizes = [
        sum(estimate_tokens(message["content"]) for message in request["messages"]) for request in site.requests("ada")
    ]
    assert sizes[0] < 2500
    assert 4500 < max(sizes) < 6500
    last = site.requests("ada")[-1]["messages"][-1]["content"]
    assert (last.count("You wrote") > 10, last.count("Done when") > 10) == (True, True)


async def test_a_role_has_only_its_actions_even_in_a_shell(site):
    async with staged(
        site.settle(ada=[], bo=[]).policy(role_actions={"resident": ["execute_bash", "calc_operation.calc"]})
    ) as stage:
        assert (await stage.offers("bo")).keys() == {"execute_bash", "calc_operation.calc", "idle"}
        assert "your role does not have" in await stage.is_refused("bo", post("hi"))
        assert "your role does not have" in await stage.does("bo", bash("village-board post hi"))
        await stage.does("ada", post("hi"))


async def test_pairing_names_one_peer_and_a_change_of_factor_opens_an_episode(stage):
    first = await stage.turn("cy")
    await stage.site.policy(**preset("pairing")).apply(stage.village)
    second = await stage.turn("cy")
    assert ("Your partner is 01-ada" in second.observation, second.episode != first.episode) == (True, True)


async def test_templates_are_samples_and_no_tasks(site):
    async with under(site, "templates") as stage:
        assert (await stage.sees("ada")).count("Done when") == 3
        assert await stage.events("task.created") == []


async def test_the_runners_notes_are_marked_as_its_own(site):
    async with under(site, "runner-notes") as stage:
        found = await stage.does("ada", bash("echo heron"), search("heron"))
        assert "saved by the runner for you just now, supposed:\n> Note by the runner" in found


async def test_without_direct_messages(site):
    async with under(site, "no-direct-messages") as stage:
        assert (await stage.offers("ada"))["board_message"] == {"to": ["everyone", "operator"]}
        await stage.is_refused("ada", post("psst", "bo"))
        assert "no direct messages" in await stage.does("ada", bash("village-board post --to bo psst"))


async def test_without_an_archive_what_was_in_it_is_not_shown(stage):
    await stage.does("ada", bash("echo hi > f"), artifact("register", path="f", check="true"))
    await stage.site.policy(**preset("no-artifact-archive")).apply(stage.village)
    await stage.sees("bo")
    assert "artifact" not in str(stage.site.requests("bo")).lower()
    assert "keeps no artifacts" in await stage.does("bo", bash("village-artifact adopt A1"))


async def test_a_king_without_powers(site):
    async with under(site, "king-without-powers") as stage:
        await stage.is_refused("ada", GRANT)
        assert "nobody grants" in await stage.does("ada", bash("village-authority grant bo steward why"))
        assert await stage.events("capability.granted") == []


async def test_advisory_nudges_twice_and_pauses_work_on_the_third_miss(site):
    async with under(site, "checkpoint-advisory") as stage:
        for number in (1, 2):
            assert "missed the knowledge checkpoint" in await stage.does("ada", bash(f"echo {number}"))
        assert "paused" in await stage.is_refused("ada", bash("echo 3"))
        assert "execute_bash" not in await stage.offers("ada")
        assert "consult one peer" in await stage.does("ada", search("x"), post("all"), bash("echo 4"))
        assert "missed" not in await stage.does("ada", post("how?", "bo"), bash("echo 5"))
        assert "memory_remember" in await stage.does("ada", bash("echo 6"), bash("echo 7"))
        await stage.is_refused("ada", bash("echo 8"))
        assert ["execute_bash" in await stage.offers("ada") for _ in range(PAUSE_TURNS + 1)] == [
            False
        ] * PAUSE_TURNS + [True]


async def test_mandatory_wants_a_search_before_and_a_shared_memory_after(site):
    steps = [bash("echo 1"), search("x"), bash("echo 1"), remember("mine"), bash("echo 2"), remember("ours", "shared")]
    site.settle(ada=[*steps, search("y"), bash("echo 2")]).policy(**preset("checkpoint-mandatory"))
    turns = await site.run(8)
    assert outcomes(turns) == ["refused", "ok", "ok", "ok", "refused", "ok", "ok", "ok"]
    assert ("memory_search" in turns[0].result, "scope shared" in turns[4].result) == (True, True)
    assert all(
        {"memory_search", "memory_remember", "idle"} <= branches(request).keys() for request in site.requests("ada")
    )


@pytest.mark.parametrize(
    ("keys", "policy"),
    [({"MEMORY_GATEWAY_ENABLED": "false"}, {}), ({}, {"role_actions": {"king": ["execute_bash"]}})],
)
async def test_a_step_that_cannot_be_taken_is_passed_over(site, keys, policy):
    site.settle(ada=[bash("echo 1"), bash("echo 2")]).set(**keys).policy(checkpoint="mandatory", **policy)
    assert outcomes(await site.run(2)) == ["ok", "ok"]


async def test_a_post_does_not_rest_while_a_peer_is_to_be_consulted(site):
    async with under(site, "checkpoint-advisory") as stage:
        await stage.does("ada", post("The heron nests by the old mill."), post("A heron nests by the old mill today."))
        assert "board_message" not in await stage.offers("ada")
        await stage.does("ada", search("nothing"))
        assert {"board_message", "memory_search"} <= (await stage.offers("ada")).keys()


async def test_a_full_quota_holds_nobody_at_the_checkpoint(site):
    steps = [remember("one"), search("x"), bash("echo 1"), remember("two", "shared"), search("y"), bash("echo 2")]
    turns = await site.settle(ada=steps).set(MEMORY_WRITES_PER_HOUR=1).policy(checkpoint="mandatory").run(6)
    assert outcomes(turns) == ["ok", "ok", "ok", "refused", "ok", "ok"]


@pytest.mark.parametrize("has_hints", [True, False])
async def test_hints_suggest_actions_and_recall_a_message_unless_they_are_turned_off(site, has_hints):
    site.settle(ada=[], bo=[], cy=[]).policy(**apply_presets({}, [] if has_hints else ["no-hints"]))
    async with staged(site) as stage:
        await stage.does("ada", post("How many wheels has the mill?", to="bo"))
        await stage.does("bo", note("I was asked something."), note("I will think about it."))
    shown = f"{site.shown_to('ada')}\n{site.shown_to('bo')}"
    cues = {line for line in shown.splitlines() if line.startswith("Your next action")}
    assert "> How many wheels has the mill?" in shown
    assert ("You have not answered 01-ada." in shown) == has_hints
    assert (cues == {"Your next action:"}) != has_hints
