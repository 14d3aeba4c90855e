"""The clients, against the shapes that real servers answer with."""

import asyncio
import json
from pathlib import Path

import httpx
import pytest

from tests.support import free_port
from village.lanes.endpoints import make_lane_client, open_lane
from village.lanes.errors import (
    Busy,
    CutOff,
    LoginRefused,
    ModelMissing,
    Overflow,
    ServerError,
    Unreachable,
    WrongAddress,
)
from village.lanes.ollama import PullStatus
from village.lanes.scripted import Script
from village.lanes.types import Message, ModelFacts, Question, Reply
from village.lanes.wire import LaneConnection
from village.runtime.sockets import listen_at, open_socket_address
from village.settings.residents import ResidentSettings

QUESTION = Question([Message("system", "Be brief."), Message("user", "Hello")], {"type": "object"})
DONE = {"done": True, "done_reason": "stop", "prompt_eval_count": 9, "prompt_eval_duration": 5 * 10**8, "eval_count": 2}


def resident(**fields):
    usual = {"number": 1, "name": "ada", "model": "tiny", "num_ctx": 4096, "num_predict": 99, "keep_alive": "10m"}
    return ResidentSettings(**usual | {"think_level": "off"} | fields)


def lines(*documents):
    return httpx.Response(200, text="".join(json.dumps(document) + "\n" for document in documents))


def said(content, thinking="", **rest):
    return {"message": {"role": "assistant", "content": content, "thinking": thinking}, "done": False} | rest


def error(status, message):
    return httpx.Response(status, json={"error": message})


def lane_that_answers(*answers, **fields):
    """The lane, and the list that its request bodies will be put in. The last answer is given again and again."""
    waiting, sent = list(answers), []

    def answer(request):
        sent.append(json.loads(request.content or "{}"))
        return waiting.pop(0) if len(waiting) > 1 else waiting[0]

    http = httpx.AsyncClient(transport=httpx.MockTransport(answer), base_url="http://lane")
    return open_lane(http, resident(**fields)), sent


async def test_a_request_carries_the_residents_settings():
    lane, sent = lane_that_answers(lines(said("{", done=False), said("}", **DONE)), temperature=0, seed=4, num_thread=1)
    assert await lane.chat(QUESTION) == Reply("{}", prompt_tokens=9, reply_tokens=2, reading_seconds=0.5)
    assert sent[0] == {
        "model": "tiny",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}],
        "format": {"type": "object"},
        "options": {
            "num_ctx": 4096,
            "num_predict": 99,
            "temperature": 0,
            "repeat_penalty": 1,
            "seed": 4,
            "num_thread": 1,
        },
        "keep_alive": "10m",
        "think": False,
        "stream": True,
        "truncate": False,
        "shift": False,
    }


@pytest.mark.parametrize(("typed", "sent_as"), [("-1", -1), ("300", 300), ("0", 0), ("-1m", "-1m"), ("24h", "24h")])
async def test_seconds_of_keep_alive_are_sent_as_a_number(typed, sent_as):
    lane, sent = lane_that_answers(lines(said("", **DONE)), keep_alive=typed)
    await lane.chat(QUESTION)
    assert sent[0]["keep_alive"] == sent_as


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (error(404, "model 'tiny' not found"), ModelMissing),
        (error(404, {"message": "model 'tiny' not found", "type": "not_found_error"}), ModelMissing),
        (httpx.Response(404, text="404 page not found"), ServerError),
        (error(400, "the input length exceeds the context length"), Overflow),
        (error(400, {"message": "the request exceeds the available context size"}), Overflow),
        (error(400, '"tiny" does not support chat'), ServerError),
        (error(500, "model runner has unexpectedly stopped"), ServerError),
        (error(503, "server busy, please try again"), Busy),
        (error(200, {"code": 429, "message": "Provider returned error"}), Busy),
        (error(500, {"message": "Context size has been exceeded."}), Overflow),
        (error(400, {"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}}), Overflow),
        (httpx.Response(400, json=[{"error": {"message": "The input token count exceeds the maximum"}}]), Overflow),
        (error(400, {"message": "tiny is not a valid model ID"}), ModelMissing),
        (error(500, "prediction aborted, token repeat limit reached"), CutOff),
        (httpx.Response(401, text="<html>Authorization Required</html>"), LoginRefused),
        (httpx.Response(404, text="Cannot POST /v1/models"), WrongAddress),
        (httpx.Response(308, headers={"Location": "https://lane"}), WrongAddress),
        (error(200, "Unexpected endpoint or method."), WrongAddress),
        (lines(said("Once"), {"error": "unexpected EOF"}), ServerError),
        (httpx.Response(200, content=b"\xff<html>"), ServerError),
        (httpx.Response(200, content=b"[" * 100_000), ServerError),
        (lines([1, 2]), ServerError),
        (lines({"message": 5, "done": True}), ServerError),
        (httpx.Response(200), ServerError),
    ],
)
@pytest.mark.parametrize("api_type", ["ollama", "openai"])
async def test_failures_are_told_apart(answer, failure, api_type):
    lane, _ = lane_that_answers(answer, api_type=api_type)
    with pytest.raises(failure):
        await lane.chat(QUESTION)


async def test_an_answer_that_never_ends_is_dropped():
    async def endless():
        while True:
            yield b"x" * 2**20

    lane, _ = lane_that_answers(httpx.Response(200, content=endless()))
    with pytest.raises(ServerError, match="does not end"):
        await lane.chat(QUESTION)


async def test_an_error_does_not_repeat_the_token():
    lane, _ = lane_that_answers(error(401, "bad key sk-123"), api_token="sk-123")
    with pytest.raises(ServerError, match=r"bad key \[token\]$"):
        await lane.chat(QUESTION)


@pytest.mark.parametrize(
    ("chunk", "text", "thought", "finished"),
    [
        (said('{"a', done=True, done_reason="length"), '{"a', False, False),
        (said('{"a": "000000'), '{"a": "000000', False, False),
        (said("", "Hmm", done=True, done_reason="length"), "", True, False),
        (said("", "Hmm", **DONE), "", True, True),
        (said("<think>Hmm</think>{}", **DONE), "{}", True, True),
        (said("Hmm, so.</think>{}", **DONE), "{}", True, True),
        (said('<think>Perhaps {"a": 1}', **DONE), "", True, True),
        (said('So: {"a": "<think></think>"}', **DONE), 'So: {"a": "<think></think>"}', False, True),
        (said('{"a": "Hmm"}</think>{}', **DONE), "{}", True, True),
        (said('{"a": "</think>"}', **DONE), '{"a": "</think>"}', False, True),
    ],
)
async def test_thinking_is_dropped_and_a_cut_is_noticed(chunk, text, thought, finished):
    reply = await lane_that_answers(lines(chunk))[0].chat(QUESTION)
    assert (reply.text, reply.thought, reply.finished) == (text, thought, finished)
    assert "Hmm" not in repr(reply)


@pytest.mark.parametrize(("capabilities", "think"), [(["completion"], False), (["completion", "thinking"], "high")])
async def test_only_a_model_that_can_think_is_asked_to(capabilities, think):
    lane, sent = lane_that_answers(lines({"capabilities": capabilities}), lines(said("", **DONE)), think_level="high")
    await lane.describe()
    await lane.chat(QUESTION)
    assert sent[1]["think"] == think


@pytest.mark.parametrize(
    ("refusal", "then"), [('"tiny" does not support thinking', False), ('invalid think value: "max"', True)]
)
async def test_a_refused_thinking_level_is_stepped_down_for_good(refusal, then):
    lane, sent = lane_that_answers(error(400, refusal), *[lines(said("", **DONE)) for _ in range(2)], think_level="max")
    await lane.chat(QUESTION)
    await lane.chat(QUESTION)
    assert [request["think"] for request in sent] == ["max", then, then]


async def test_the_real_context_is_the_least_that_the_lane_reports():
    shown = {"capabilities": [], "model_info": {"x.context_length": 2048, "x.rope.original_context_length": 64}}
    running = {"models": [{"name": "tiny:latest", "size": 100, "size_vram": 25, "context_length": 1024}]}
    lane, _ = lane_that_answers(lines(shown), lines(said("Hi", **DONE)), lines(shown), lines(running))
    assert await lane.describe() == ModelFacts(2048, can_think=False)
    await lane.chat(QUESTION)
    assert await lane.describe() == ModelFacts(1024, can_think=False, share_on_gpu=0.25, confirmed=True)


async def test_a_lane_that_hides_its_other_routes_is_taken_at_its_settings():
    assert await lane_that_answers(httpx.Response(403, text="Forbidden"))[0].describe() == ModelFacts(4096)


async def test_a_pull_adds_up_its_layers():
    layers = [{"digest": "a", "total": 10, "completed": 10}, {"digest": "b", "total": 5}]
    seen = []
    await lane_that_answers(lines(*layers, {"status": "success"}))[0].pull(lambda *progress: seen.append(progress))
    assert seen == [(10, 10), (10, 15)]
    for broken in (lines(*layers), lines({"error": "file does not exist"})):
        with pytest.raises(ModelMissing):
            await lane_that_answers(broken)[0].pull(lambda *progress: None)


async def test_odds_come_back_when_asked_for():
    odds = [{"token": "A", "logprob": -0.1, "bytes": [65], "top_logprobs": [{"token": "B", "logprob": -2.5}]}]
    lane, sent = lane_that_answers(lines(said("A", **DONE, logprobs=odds)))
    reply = await lane.chat(Question(QUESTION.messages, top_logprobs=5))
    assert (sent[0]["logprobs"], sent[0]["top_logprobs"], reply.logprobs[0].top_logprobs[0].logprob) == (True, 5, -2.5)


async def test_an_openai_request_alternates_roles_and_drops_a_refused_effort():
    choice = {"message": {"content": "{}", "reasoning_content": "Hmm"}, "finish_reason": "length"}
    answers = error(400, {"message": "unknown field reasoning_effort"}), lines({"choices": [choice]})
    lane, sent = lane_that_answers(*answers, api_type="openai", think_level="low")
    reply = await lane.chat(Question([*QUESTION.messages, Message("user", "Again")], {"type": "object"}))
    assert reply == Reply("{}", thought=True, finished=False)
    assert sent[0].pop("reasoning_effort") == "low"
    assert sent[0] == sent[1]
    assert sent[1] == {
        "model": "tiny",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello\n\nAgain"}],
        "max_tokens": 99,
        "repeat_penalty": 1,
        "repetition_penalty": 1,
        "chat_template_kwargs": {"enable_thinking": True},
        "response_format": {"type": "json_schema", "json_schema": {"name": "action", "schema": {"type": "object"}}},
    }


@pytest.mark.parametrize("api_type", ["ollama", "openai"])
@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
async def test_a_url_works_with_or_without_v1_and_no_proxy_captures_it(site, monkeypatch, api_type, suffix):
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    site.lane.scripts["tiny"] = Script(replies=["hello"], context=1000)
    settings = resident(url=site.url + suffix, api_type=api_type)
    async with make_lane_client(settings.endpoint) as http:
        lane = open_lane(http, settings)
        assert ((await lane.describe()).context, (await lane.chat(QUESTION)).text) == (1000, "hello")


async def test_a_closed_port_is_unreachable():
    async with make_lane_client(f"http://127.0.0.1:{free_port()}") as http:
        with pytest.raises(Unreachable):
            await open_lane(http, resident()).chat(QUESTION)


async def test_a_lane_that_is_down_behind_the_relay_is_unreachable(tmp_path):
    server = await asyncio.start_unix_server(
        lambda reader, writer: writer.close(), sock=listen_at(tmp_path / "11434.sock")
    )
    with open_socket_address(tmp_path / "11434.sock") as address:
        async with server, make_lane_client("http://127.0.0.1:11434", Path(address).parent) as http:
            with pytest.raises(Unreachable):
                await LaneConnection(http).fetch(PullStatus, "/api/ps")


async def test_a_screenshot_goes_out_in_each_apis_own_form():
    question = Question([Message("user", "Look."), Message("user", "Again.").with_image(b"\xff\xd8")])
    lane, sent = lane_that_answers(lines(said("ok", **DONE)))
    await lane.chat(question)
    assert [message.get("images") for message in sent[0]["messages"]] == [None, ["/9g="]]
    lane, sent = lane_that_answers(httpx.Response(200, json={"choices": [said("ok")]}), api_type="openai")
    await lane.chat(question)
    assert sent[0]["messages"][0]["content"] == [
        {"type": "image_url", "image_url": {"url": "data:image/jpeg;base64,/9g="}},
        {"type": "text", "text": "Look.\n\nAgain."},
    ]


@pytest.mark.parametrize(
    ("capabilities", "vision", "can_see"), [(["vision"], None, True), ([], None, False), (["vision"], False, False)]
)
async def test_the_block_has_the_last_word_on_whether_a_model_sees(capabilities, vision, can_see):
    lane, _ = lane_that_answers(httpx.Response(200, json={"capabilities": capabilities}), vision=vision)
    assert (await lane.describe()).can_see is can_see


def completion(finish_reason="stop", **message):
    return lines({"choices": [{"message": message, "finish_reason": finish_reason}]})


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (completion(content=None, reasoning='{"a": 1}'), '{"a": 1}'),
        (completion(content="\n", reasoning_content='```json\n{"a": 1}\n```'), '```json\n{"a": 1}\n```'),
        (completion(content="", reasoning_content='Perhaps {"a": 1}, or perhaps not.'), ""),
        (completion("length", content="", reasoning_content='{"a": 1}'), ""),
        (completion(content='{"a": 2}', reasoning_content='{"a": 1}'), '{"a": 2}'),
        (completion(content=[{"type": "thinking", "thinking": []}, {"type": "text", "text": "{}"}]), "{}"),
    ],
)
async def test_reasoning_counts_as_the_answer_only_if_it_is_nothing_else(answer, text):
    lane, _ = lane_that_answers(answer, api_type="openai", think_level="low")
    assert (await lane.chat(QUESTION)).text == text


@pytest.mark.parametrize(
    ("refusal", "field", "value"),
    [
        (error(400, "Bad request"), "repetition_penalty", None),
        (error(400, {"message": "property 'seed' is unsupported"}), "seed", None),
        (httpx.Response(422, json={"detail": [{"type": "extra_forbidden", "loc": ["body", "seed"]}]}), "seed", None),
        (error(400, "unknown variant `none` of reasoning_effort, expected `low`"), "reasoning_effort", "low"),
        (error(400, "Unrecognized request argument supplied: reasoning_effort"), "reasoning_effort", None),
        (
            error(500, "Only user and assistant roles are supported!"),
            "messages",
            [{"role": "user", "content": "Be brief.\n\nHello"}],
        ),
    ],
)
async def test_a_refused_request_is_changed_in_what_was_refused(refusal, field, value):
    lane, sent = lane_that_answers(refusal, completion(content="{}"), api_type="openai", seed=7)
    assert (await lane.chat(QUESTION)).text == "{}"
    assert sent[0][field] != value
    assert sent[1].get(field) == value


async def test_changes_that_did_not_help_are_undone():
    lane, sent = lane_that_answers(error(400, "The schema's reasoning is unsupported."), api_type="openai")
    for _ in range(2):
        with pytest.raises(ServerError):
            await lane.chat(QUESTION)
    assert sent[: len(sent) // 2] == sent[len(sent) // 2 :]
    assert lane.departures() == []


async def test_an_ollama_template_with_no_place_for_the_system_text_gets_it_from_the_user():
    lane, sent = lane_that_answers(lines({"template": "[INST] {{ .Prompt }} [/INST]"}), lines(said("{}", **DONE)))
    await lane.describe()
    await lane.chat(QUESTION)
    assert sent[1]["messages"] == [{"role": "user", "content": "Be brief.\n\nHello"}]
