import asyncio
import json

import jsonschema
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from tests.support import IDLE, of, outcomes
from village.commons.schemas.board import BoardMessage
from village.lanes.errors import UnusableReply
from village.lanes.scripted import make_random_reply
from village.lanes.types import Reply
from village.runner.actions.base import Offer
from village.runner.decisions.parser import ActionParser
from village.runner.prompt.action_schema import ActionSchema
from village.runner.schemas.actions import Idle

ACTIONS = ActionParser([Idle, BoardMessage])
HELLO = {"action": "board_message", "to": "everyone", "message": "a {b}\nc"}
AWKWARD = [
    "\0",
    " ",
    "\n",
    "\ud800",
    "<|im_start|>",
    "\u2028",
    "'",
    '"',
    "\\",
    "-",
    "%s{{ 7*7 }}",
    "你好",
    "9**9**9",
    "e" * 60,
]
NUMBERS = ["1e999", "-1e999", "1e-999", "9" * 400, "9" * 5000, "-0.0", "1e308", "5e-324"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(HELLO, indent=2) + "\n\t\t",
        f"Sure! {{not this}} I will do:\n```json\n{json.dumps(HELLO)}\n```\nDone.",
        f'The form is {{"action": "..."}}, so {json.dumps(HELLO)}',
        f"{json.dumps(HELLO)} I repeat: {json.dumps(HELLO, sort_keys=True)}",
        json.dumps([HELLO]),
        json.dumps(HELLO).replace("\\n", "\n"),
    ],
)
def test_one_action_is_found_wherever_it_stands(text):
    assert ACTIONS.find(Reply(text)) == ACTIONS.find(Reply(text, finished=False)) == HELLO


@pytest.mark.parametrize(
    ("reply", "failure"),
    [
        (Reply("I will wait."), "invalid"),
        (Reply(""), "invalid"),
        (Reply(json.dumps(HELLO) + json.dumps(IDLE)), "invalid"),
        (Reply('{"action": "dance"}'), "invalid"),
        (Reply('{"action": ["idle"]}'), "invalid"),
        (Reply('{"action": "board_message", "to": "everyone"}'), "invalid"),
        (Reply('{"action": "board_message", "to": "everyone", "message": {}}'), "invalid"),
        (Reply('{"a":' * 50_000), "invalid"),
        (Reply('{"action": "board_message", "to": "ev', finished=False), "cut_off"),
        (Reply("\n", thought=True, finished=False), "only_thinking"),
    ],
    ids=range(10),
)
def test_anything_else_is_a_named_failure(reply, failure):
    with pytest.raises(UnusableReply) as raised:
        ACTIONS.find(reply)
    assert raised.value.failure == failure


def drawn(schema, number, count):
    replies = []

    @seed(number)
    @settings(max_examples=count, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(from_schema(schema))
    def collect(reply):
        replies.append(reply)

    collect()
    return replies


async def first_schema(site):
    await site.settle(ada=[], bo=[]).set(MEMORY_WRITES_PER_HOUR=20, VILLAGE_COMMAND_TIMEOUT_SECONDS=2).run(1)
    return site.requests("ada")[0]["format"]


async def assert_ok_or_refused(site, replies):
    def decide(request):
        if "format" not in request:
            return make_random_reply(request)
        return next(waiting) if request["model"] == "ada" else IDLE

    waiting = iter(replies)
    site.lane.decide = decide
    await site.run(len(replies))
    async with site.open() as village:
        turns = await village.clients.runner.turns(resident="ada", limit=1000)
        assert [turn for turn in turns if turn.outcome not in ("ok", "refused")] == []
        assert len(of(turns, "ada")) == len(replies) + 1
        assert {"ok", "refused"} == set(outcomes(turns))
        assert not any(resident.fault for resident in village.runner.roster.living)
        for service in (
            village.clients.commons,
            village.clients.memory,
            village.clients.sandbox,
            village.clients.runner,
        ):
            await service.verify()


@pytest.mark.thorough
@pytest.mark.parametrize("number", range(3))
async def test_any_reply_that_the_schema_admits_is_ok_or_refused(site, number):
    schema = await first_schema(site)
    replies = await asyncio.to_thread(
        lambda: [reply for branch in schema["anyOf"] for reply in drawn(branch, number, 15)]
    )
    await assert_ok_or_refused(site, replies)


@pytest.mark.thorough
async def test_so_are_the_awkward_ones_that_a_generator_seldom_finds(site):
    schema, replies = await first_schema(site), []
    for branch in schema["anyOf"]:
        plain = await asyncio.to_thread(drawn, branch, 0, 1)
        for name, field in branch["properties"].items():
            if field["type"] == "string" and not {"const", "enum"} & field.keys():
                replies += [json.dumps(plain[0] | {name: text}) for text in AWKWARD]
            elif field["type"] == "array" and field["items"]["type"] == "string":
                replies += [json.dumps(plain[0] | {name: [text, "7"]}) for text in AWKWARD]
            elif field["type"] in ("number", "array"):
                template = json.dumps(plain[0] | {name: "?" if field["type"] == "number" else ["?", 1]})
                replies += [template.replace('"?"', number) for number in NUMBERS]
    for field in (field for branch in schema["anyOf"] for field in branch["properties"].values()):
        field.pop("pattern", None)  # not every lane enforces one
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    for reply in replies:
        validator.validate(json.loads(reply, parse_int=float))
    await assert_ok_or_refused(site, replies)


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(['{"action"', ":", '"idle"', "}", "{", "[", ",", '"to"', "NaN", "1e999", '"\\ud800"', "```"])
    )
)
def test_any_text_gives_a_storable_action_or_a_named_failure(pieces):
    try:
        action = ACTIONS.find(Reply("".join(pieces)))
    except UnusableReply:
        return
    assert json.loads(json.dumps(action, allow_nan=False, ensure_ascii=False).encode())["action"] == "idle"


async def test_no_field_of_any_action_sorts_before_the_choice_of_action(village):
    kinds = [kind for family in village.runner.turn_loop.executor.world.handlers for kind in family.actions]
    branches = ActionSchema([Offer(kind) for kind in kinds], reply_tokens=768).to_json_schema()["anyOf"]
    assert {min(branch["properties"]) for branch in branches} == {"action"}
    assert len({branch["properties"]["action"]["const"] for branch in branches}) == len(kinds)


async def test_a_reply_in_either_form_is_recorded_as_documented_and_shown_back_in_the_order_it_was_written(stage):
    documented = {"action": "calc_operation", "operation": "hash_digest", "algorithm": "md5", "text": "a"}
    assert (await stage.turn("ada", documented)).action == documented
    turn = await stage.turn("ada", {"action": "calc_operation.hash_digest", "algorithm": "md5", "text": "b"})
    assert turn.action == documented | {"text": "b"}
    await stage.turn("ada")
    replies = [
        message["content"] for message in stage.site.requests("ada")[-1]["messages"] if message["role"] == "assistant"
    ]
    assert replies == [f'{{"action":"calc_operation.hash_digest","algorithm":"md5","text":"{text}"}}' for text in "ab"]
