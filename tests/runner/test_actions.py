"""Each action, from the lane's reply to what the resident is shown."""

import json
import re
from collections import Counter

from tests.support import IDLE, bash, calc, caller, note, of, offered, outcomes, post, remember, search
from village.contracts.actions import split_tags


async def test_each_result_is_the_start_of_the_next_message(site):
    script = [bash("echo $((6*7))"), post("Hello"), remember("The well is dry."), search("wells"), calc("48213*977")]
    turns = await site.settle(ada=[*script, note("Dig."), IDLE]).run(8)
    assert [turn.action for turn in turns[:5]] == script
    assert outcomes(turns) == ["ok"] * 8
    assert [turn.result for turn in turns[:7]] == [
        "The command ended with exit code 0. It printed:\n> 42",
        "Your message to everyone is on the Board.",
        "Saved as private memory M1, supposed.",
        "Memory M1, saved by you just now, supposed:\n> The well is dry.",
        "The answer: 47104101",
        "Your note is saved.",
        "You waited.",
    ]
    for turn, request in zip(turns, site.requests("ada")[1:], strict=False):
        assert request["messages"][-1]["content"].startswith(turn.result)
        assert split_tags(json.loads(request["messages"][-2]["content"])) == turn.action


async def test_a_failing_command_is_still_ok_and_a_refusal_says_what_to_do(site):
    script = [bash("exit 9"), calc("9**9**9"), post("hi", to="zed"), post("x" * 4001), post("  "), bash("\0")]
    turns = await site.settle(ada=script, bo=[]).run(6)
    assert outcomes(of(turns, "ada")) == ["ok", *["refused"] * 5]
    results = [turn.result for turn in of(turns, "ada")]
    for result, words in zip(
        results, ["code 9", "Try smaller", "Use a peer's id", "4000", "blank", "NUL"], strict=True
    ):
        assert words in result
    assert await site.events("board.posted") == []


async def test_the_schema_offers_real_peers_and_nothing_that_crashes_a_lane(site):
    await site.settle(ada=[], bo=[], operator=[]).block(1, num_ctx=32768, num_predict=8192).run(1)
    (request,), (usual,) = site.requests("ada"), site.requests("bo")
    assert offered(request)["board_message"]["to"]["enum"] == ["everyone", "02-bo", "03-operator", "operator"]
    assert "maxLength" not in offered(request)["execute_bash"]["command"]
    assert offered(usual)["execute_bash"]["command"]["maxLength"] == 1536
    for branch in request["format"]["anyOf"] + usual["format"]["anyOf"]:
        assert next(iter(branch["properties"])) == branch["required"][0] == "action"
        for field in branch["properties"].values():
            assert max(field.get("maxLength", 0), field.get("maxItems", 0)) < 2000
            assert "default" not in field
            # Anchored, with no escape, and no wildcard or negated class that could run past the closing quote.
            assert re.fullmatch(r"\^(\[[^]^\\]+\]|[^.[\\])*\$", field.get("pattern", "^$"))


async def test_a_command_that_the_schema_cut_short_is_not_run(site):
    turns = await site.settle(ada=[bash("touch made; #".ljust(1536, "x")), bash("ls")]).run(2)
    assert outcomes(turns) == ["refused", "ok"]
    assert turns[1].result.endswith("It printed nothing.")


async def test_long_output_keeps_both_ends_and_says_how_much_was_cut(site):
    (turn,) = await site.settle(ada=[bash("seq 100000")]).run(1)
    assert "\n> 1\n> 2\n" in turn.result
    assert turn.result.endswith("> 99999\n> 100000")
    head, cut, tail = re.split(
        r"\n\[\.\.\. (\d+) bytes cut \.\.\.\]\n", turn.result.replace("> ", "").partition("\n")[2]
    )
    assert len(head) + int(cut) + len(tail + "\n") == 588_895
    assert len(head + tail) <= 2400


async def test_a_search_drops_its_worst_hits(site):
    async with site.settle(ada=[search("barley mill")]).open() as village:
        for content in ["barley mill", *(f"barley {number} " + "word " * 60 for number in range(11))]:
            await caller(village, "memory", "ada").post("/v1/memories", json={"content": content})
    (turn,) = await site.run(1)
    assert turn.result.startswith("Memory M1, saved by you just now, supposed:\n> barley mill\n")
    assert turn.result.endswith(f"({12 - turn.result.count('Memory M')} weaker matches are left out.)")


async def test_a_memory_carries_its_turn_and_episode(site):
    await site.settle(ada=[IDLE, remember("Seen.", "shared")]).run(2)
    async with site.open() as village:
        record = (await caller(village, "memory", "observer").get("/v1/memories/M1")).json()
    assert (record["agent"], record["source_event"], record["thread"]) == ("01-ada", "turn:2", "episode:1")


async def test_a_reply_cannot_name_its_own_sender(site):
    await site.settle(ada=[post("hi") | {"author": "02-bo"}, remember("x") | {"agent": "02-bo"}], bo=[]).run(2)
    assert {event.actor for event in await site.events("board.posted", "memory.saved")} == {"01-ada"}


async def test_an_exact_repeat_is_held_back_for_a_while_and_blocks_nothing_else(site):
    script = [post("a"), post("a"), post("b"), post(" a"), IDLE, IDLE, post("a")]
    turns = await site.settle(ada=script).policy(repeat_hold_turns=4).run(7)
    assert outcomes(turns) == ["ok", "refused", "ok", "refused", "ok", "ok", "ok"]


async def test_a_command_may_run_again_after_a_new_one_but_not_in_a_loop(site):
    test, edit = bash("cat x"), bash("echo 1 > x")
    turns = await site.settle(ada=[test, test, edit, test, edit, test]).run(6)
    assert outcomes(turns) == ["ok", "refused", "ok", "ok", "refused", "refused"]


async def test_a_command_with_other_spacing_is_another_command(site):
    assert outcomes(await site.settle(ada=[bash("echo 'a b'"), bash("echo 'a  b'")]).run(2)) == ["ok", "ok"]


async def test_each_everyday_action_is_named_as_often_as_any_other_and_first_in_turn(site):
    turns = await site.settle(ada=[]).run(14)
    cues = [turn.observation.rpartition("(")[2].split(", ")[:-1] for turn in turns]
    assert set(Counter(name for cue in cues for name in cue).values()) == {6}
    assert {cue[0] for cue in cues} == {
        "build",
        "execute_bash",
        "board_message",
        "memory_remember",
        "memory_search",
        "task_operation",
        "private_note",
    }


async def test_failures_are_not_repeats(site):
    turns = await site.settle(ada=["", "", "", calc("1/0"), calc("1/0"), post("back")]).run(6)
    assert outcomes(turns) == ["invalid"] * 3 + ["refused", "refused", "ok"]
    assert turns[3].result == turns[4].result


async def test_without_the_gateway_there_are_no_memory_actions(site):
    turns = await site.settle(ada=[remember("x")]).set(MEMORY_GATEWAY_ENABLED="false").run(1)
    assert outcomes(turns) == ["refused"]
    await site.set(MEMORY_GATEWAY_ENABLED="true").run(1)
    without, with_gateway = (set(offered(request)) for request in site.requests("ada"))
    assert without == {name for name in with_gateway if not name.startswith("memory_")} != with_gateway


async def test_an_openai_lane_takes_the_same_turns(site):
    site.settle(ada=[calc("1+1"), "no idea", post("hi")]).block(1, api_type="openai", url=f"{site.url}/v1")
    assert outcomes(await site.run(3)) == ["ok", "invalid", "ok"]
    assert [message["role"] for message in site.requests("ada")[-1]["messages"]] == [
        "system",
        "user",
        "assistant",
        "user",
    ]


async def test_a_command_that_a_bare_quote_cut_short_comes_back_with_the_remedy(stage):
    assert (await stage.does("ada", bash("echo 'echo "))).endswith(
        '\nA bare " ends the command in your JSON. Escape it, as in \\"hi\\".'
    )
    assert "bare" not in await stage.does("ada", bash("echo 'echo' |"))


async def test_an_opening_names_the_home_by_the_path_that_the_shell_has(stage):
    assert "Your home has nothing" in await stage.sees("ada")
    assert "> /home/01" in await stage.does("ada", bash("pwd | tee where"))
    assert "In your home, /home/01:\n> where\n" in await stage.opening("ada")
