"""A lane with no model. It speaks Ollama's API and OpenAI's, and answers from a script or at random."""

import asyncio
import json
import math
import random
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from starlette.requests import ClientDisconnect

from village.text.plain import encodable, estimate_tokens

Body = dict[str, Any]
IDLE = {"action": "idle"}
_RESULTS = ("len(text)", "len(text)", "text.upper()", "text[::-1]", "text", "int(text)")
_WORDS = ("echo", "well", "mill", "barley", "lantern", "seven", "12", "3", "river", "ledger", "true", "pwd")


class Fault(BaseModel):
    """A step in a script at which the lane fails in a chosen way."""

    model_config = ConfigDict(extra="forbid")

    fault: Literal["hang", "garbage", "crash", "cut_off", "only_thinking", "overflow"]


class Script(BaseModel):
    """How one model behaves."""

    model_config = ConfigDict(extra="forbid")

    replies: list[Fault | Body | str] = []
    """The steps in order. Each is a fault, an action, or text that is sent as it is."""
    asides: list[Fault | Body | str] = []
    """The steps for calls that are no decisions. After these, the model keeps nothing and knows nothing."""
    then: Literal["idle", "repeat", "random"] = "idle"
    seconds: float = 0
    context: int = 8192
    can_think: bool = False
    can_see: bool = False
    pulled: bool = True
    digest: str = "scripted"
    gives_odds: bool = True
    """Whether a choice among letters has log-probabilities: random ones with `then: random`, else all on its answer."""


def sample_schema(schema: Body, chance: random.Random) -> Any:
    """Returns a random value that the schema admits."""
    if "anyOf" in schema:
        return sample_schema(chance.choice(schema["anyOf"]), chance)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return chance.choice(schema["enum"])
    match schema["type"]:
        case "object":
            return {name: sample_schema(part, chance) for name, part in schema["properties"].items()}
        case "null":
            return None
        case "boolean":
            return chance.random() < 0.5
        case "array":
            return [
                sample_schema(schema["items"], chance)
                for _ in range(chance.randint(1, min(schema.get("maxItems", 4), 4)))
            ]
        case "string":
            return " ".join(chance.choices(_WORDS, k=chance.randint(1, 6)))[: schema.get("maxLength")]
    least = schema.get("minimum", 0)
    return chance.randint(least, min(schema.get("maximum", least + 99), least + 99))


@dataclass
class ScriptedLane:
    """A model server that follows a script for each model, and keeps the requests that it gets."""

    scripts: dict[str, Script] = field(default_factory=dict)
    requests: deque[Body] = field(default_factory=lambda: deque(maxlen=5000))
    """The latest chat requests, for tests to read."""
    asides: deque[Body] = field(default_factory=lambda: deque(maxlen=5000))
    """The latest requests that were no decisions, which are not among the `requests`."""
    decide: Callable[[Body], Fault | Body | str] | None = None
    """A function that answers in the script's place when that has run out."""
    most_at_once: int = 0
    _in_flight: int = 0
    _positions: Counter[str] = field(default_factory=Counter)

    def app(self) -> FastAPI:
        app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})
        app.add_exception_handler(ClientDisconnect, lambda request, error: Response(status_code=400))
        app.get("/api/version")(self._version)
        app.get("/api/tags")(self._tags)
        app.get("/api/ps")(self._tags)
        app.get("/v1/models")(self._models)
        # These read their own bodies, so a plain route serves, which costs less to build and to call.
        app.add_route("/api/show", self._show, ["POST"])
        app.add_route("/api/pull", self._pull, ["POST"])
        app.add_route("/api/chat", self._chat, ["POST"])
        app.add_route("/v1/chat/completions", self._chat, ["POST"])
        return app

    async def _version(self) -> Body:
        return {"version": "scripted"}

    async def _tags(self) -> Body:
        return {
            "models": [
                {"name": name, "digest": script.digest, "context_length": script.context}
                for name, script in self.scripts.items()
                if script.pulled
            ]
        }

    async def _models(self) -> Body:
        return {"data": [{"id": name, "max_model_len": script.context} for name, script in self.scripts.items()]}

    async def _show(self, request: Request) -> Response:
        model = (await request.json())["model"]
        if not (script := self._find_script(model)):
            return _error_response(404, f"model '{model}' not found")
        abilities = {"completion": True, "thinking": script.can_think, "vision": script.can_see}
        capabilities = [name for name, is_able in abilities.items() if is_able]
        return JSONResponse({"capabilities": capabilities, "model_info": {"scripted.context_length": script.context}})

    async def _pull(self, request: Request) -> Response:
        lines: list[Body] = [{"error": "pull model manifest: file does not exist"}]
        if script := self.scripts.get((await request.json())["model"]):
            script.pulled = True
            lines = [
                {"status": "pulling", "digest": "a", "total": 1000, "completed": completed}
                for completed in (0, 500, 1000)
            ]
            lines.append({"status": "success"})
        return Response("".join(json.dumps(line) + "\n" for line in lines), media_type="application/x-ndjson")

    async def _chat(self, request: Request) -> Response:
        body = await request.json()
        if not (script := self._find_script(body["model"])):
            return _error_response(404, f"model '{body['model']}' not found")
        if body.get("think") and not script.can_think:
            return _error_response(400, f'"{body["model"]}" does not support thinking')
        if not body["messages"]:
            return JSONResponse({"done": True, "done_reason": "load"})
        is_aside = "properties" in (_find_schema(body) or {})
        (self.asides if is_aside else self.requests).append(body)
        self._in_flight += 1
        self.most_at_once = max(self.most_at_once, self._in_flight)
        try:
            step = self._next_aside(script, body) if is_aside else self._next_step(script, body)
            await asyncio.sleep(script.seconds)
            if step == Fault(fault="hang"):
                await request.receive()  # returns when the caller hangs up
            odds = _make_odds(step, body, script) if script.gives_odds and body.get("logprobs") else None
            return _build_response(step, body, odds, as_openai=request.url.path.startswith("/v1"))
        finally:
            self._in_flight -= 1

    def _find_script(self, model: str) -> Script | None:
        script = self.scripts.get(model)
        return script if script and script.pulled else None

    def _next_step(self, script: Script, body: Body) -> Fault | Body | str:
        position = self._positions[body["model"]]
        self._positions[body["model"]] += 1
        if script.replies and (position < len(script.replies) or script.then == "repeat"):
            return _parse_step(script.replies[position % len(script.replies)])
        if self.decide:
            return _parse_step(self.decide(body))
        if script.then == "random":
            return make_random_reply(body)
        return IDLE

    def _next_aside(self, script: Script, body: Body) -> Fault | Body | str:
        name = f"{body['model']} aside"
        self._positions[name] += 1
        if self._positions[name] <= len(script.asides):
            return _parse_step(script.asides[self._positions[name] - 1])
        return make_random_reply(body) if script.then == "random" else {"lines": [], "posts": [], "answer": ""}


def _parse_step(step: Fault | Body | str) -> Fault | Body | str:
    return Fault.model_validate(step) if isinstance(step, dict) and "fault" in step else step


def _find_schema(body: Body) -> Any:
    return body.get("format") or body.get("response_format", {}).get("json_schema", {}).get("schema")


def _seed_random(body: Body) -> random.Random:
    """Returns a generator that gives the same numbers for the same seed and messages."""
    return random.Random(f"{body.get('options', body).get('seed')}{body['messages']}")


def make_random_reply(body: Body) -> Body | str:
    """Returns a value that fits the request's schema. A request with none is taken for a work call."""
    chance = _seed_random(body)
    if not (schema := _find_schema(body)):
        return f"```python\nimport sys\ntext = sys.stdin.read()\nprint({chance.choice(_RESULTS)})\n```"
    reply: Body = sample_schema(schema, chance)
    return reply


def _make_odds(step: Fault | Body | str, body: Body, script: Script) -> list[Body] | None:
    """Returns the log-probabilities for a reply that is one letter. A step may bring its own, as `odds` by letter."""
    if not isinstance(step, dict) or len(str(step.get("action"))) != 1:
        return None
    answer = str(step["action"])
    letters = _find_schema(body)["anyOf"][0]["properties"]["action"]["enum"]
    chance = _seed_random(body)
    weights = step.get("odds") or (
        {letter: chance.uniform(0.01, 1) for letter in letters} if script.then == "random" else {answer: 1}
    )
    logprobs = {letter: math.log(weight / sum(weights.values())) for letter, weight in weights.items()}
    rivals = [{"token": letter, "logprob": logprob} for letter, logprob in logprobs.items()]
    return [{"token": answer, "logprob": logprobs.get(answer, -99), "top_logprobs": rivals}]


def _extract_text(content: str | list[Body]) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _error_response(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


def _build_response(step: Fault | Body | str, body: Body, odds: list[Body] | None, *, as_openai: bool) -> Response:
    content = ""
    thinking = ""
    reason = "stop"
    match step:
        case Fault(fault="garbage" | "hang"):
            return Response(b"\xff\x00<html>not a model</html>")
        case Fault(fault="crash"):
            return _error_response(500, "model runner has unexpectedly stopped")
        case Fault(fault="overflow"):
            return _error_response(400, "the input length exceeds the context length")
        case Fault(fault="cut_off"):
            content = '{"action": "board_message", "to": "everyone", "message": "I was about to'
            reason = "length"
        case Fault():
            thinking = "Let me weigh every option first."
            reason = "length"
        case _:
            content = step if isinstance(step, str) else json.dumps(step)
    prompt_tokens = sum(estimate_tokens(_extract_text(message["content"])) for message in body["messages"])
    reply_tokens = estimate_tokens(encodable(content) + thinking)
    document: Body
    if as_openai:
        choice = {"message": {"role": "assistant", "content": content, "reasoning": thinking}, "finish_reason": reason}
        document = {
            "choices": [choice | ({"logprobs": {"content": odds}} if odds else {})],
            "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": reply_tokens},
        }
    else:
        document = {
            "message": {"role": "assistant", "content": content, "thinking": thinking},
            "done": True,
            "done_reason": reason,
            "prompt_eval_count": prompt_tokens,
            "eval_count": reply_tokens,
            **({"logprobs": odds} if odds else {}),
        }
    return Response(json.dumps(document), media_type="application/json")
