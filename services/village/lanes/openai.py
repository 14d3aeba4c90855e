"""Servers that speak OpenAI's chat completions: llama.cpp, vLLM, LM Studio, Ollama's /v1 and others."""

import re
from itertools import groupby
from typing import Annotated, Any

from pydantic import BaseModel, Field

from village.core.blocks import ResidentSettings
from village.lanes.errors import BadRequest, ModelMissing, ServerError
from village.lanes.thinking import without_thinking
from village.lanes.types import Message, ModelFacts, Progress, Question, Reply, TokenOdds
from village.lanes.wire import Wire

_Count = Annotated[int, Field(ge=0, lt=2**62)]
_EFFORTS = {"off": "none", "max": "high"}


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Logprobs(BaseModel):
    content: list[TokenOdds] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Usage(BaseModel):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Listed(BaseModel):
    id: str
    max_model_len: int | None = None
    context_length: int | None = None


class _Listing(BaseModel):
    data: list[_Listed] | None = None


def _content(messages: list[Message]) -> str | list[dict[str, Any]]:
    text = "\n\n".join(one.text for one in messages)
    urls = [f"data:image/jpeg;base64,{image}" for one in messages for image in one.images]
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [*images, {"type": "text", "text": text}] if images else text


class OpenAILane:
    def __init__(self, wire: Wire, resident: ResidentSettings) -> None:
        self._wire = wire
        self._resident = resident
        self._effort: str | None = _EFFORTS.get(resident.think_level, resident.think_level)

    async def describe(self) -> ModelFacts:
        """Some servers answer to any name, so only a refused chat shows that a model is missing."""
        try:
            listed = (await self._wire.fetch(_Listing, "/v1/models")).data or []
        except ServerError:
            listed = []
        stated = [one.max_model_len or one.context_length for one in listed if one.id == self._resident.model]
        context = min(size for size in [self._resident.num_ctx, *stated] if size and size > 0)
        return ModelFacts(context=context, can_see=bool(self._resident.vision))

    async def load(self) -> None:
        request = {"model": self._resident.model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        await self._wire.fetch(_Completion, "/v1/chat/completions", request)

    async def pull(self, progress: Progress) -> None:
        raise ModelMissing(f"the lane does not serve {self._resident.model}, and this API cannot download models")

    async def chat(self, question: Question) -> Reply:
        try:
            completion = await self._wire.fetch(_Completion, "/v1/chat/completions", self._request(question))
        except BadRequest as error:
            if self._effort is None or not re.search("reasoning|think", str(error)):
                raise
            self._effort = None
            return await self.chat(question)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        answer, thought_inline = without_thinking(choice.message.content or "")
        return Reply(
            text=answer,
            thought=thought_inline or bool(choice.message.reasoning or choice.message.reasoning_content),
            finished=choice.finish_reason != "length",
            prompt_tokens=usage.prompt_tokens,
            reply_tokens=usage.completion_tokens,
            logprobs=choice.logprobs.content if choice.logprobs else None,
        )

    def _request(self, question: Question) -> dict[str, Any]:
        resident = self._resident
        # Many chat templates insist that roles alternate. Ollama joins such messages itself, in the same way.
        runs = groupby(question.messages, key=lambda message: message.role)
        request = {
            "model": resident.model,
            "messages": [{"role": role, "content": _content(list(run))} for role, run in runs],
            "max_tokens": resident.num_predict,
            "temperature": resident.temperature,
            "seed": question.seed if resident.seed is None else resident.seed,
            "reasoning_effort": self._effort,
        }
        if question.schema:
            named = {"name": "action", "schema": question.schema}
            request["response_format"] = {"type": "json_schema", "json_schema": named}
        if question.top_logprobs:
            request |= {"logprobs": True, "top_logprobs": question.top_logprobs}
        return {name: value for name, value in request.items() if value is not None}
