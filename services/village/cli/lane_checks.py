"""The part of `village doctor` that gives each resident's lane a real turn."""

import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from village.console.checks import CheckResult
from village.contracts.actions import read_label
from village.downloads.programs import find_bubblewrap
from village.embedded.changes import apply_configuration
from village.embedded.village import open_embedded
from village.lanes.endpoints import make_lane_client, open_lane
from village.lanes.errors import Busy, LaneError, ModelMissing, TimedOut, Unreachable
from village.lanes.remedies import advise, find_remedy
from village.lanes.timeouts import call_patiently
from village.lanes.types import ModelFacts
from village.runner.schemas.policy import LOCAL_FILE, Policy
from village.runner.service import Runner
from village.settings.configuration import Configuration
from village.settings.groups import Settings
from village.settings.residents import ResidentSettings

_ANSWER_SECONDS = 10
_MIN_EPISODE_TOKENS = 2000
_THINKING_TOKENS = {"off": 0, "low": 1024, "medium": 2048, "high": 4096, "max": 4096}
_KEPT_SETTINGS = ("ollama_timeout_seconds", "memory_gateway_enabled", "webui_bind")


@asynccontextmanager
async def open_trial_village(configuration: Configuration, policy: Policy) -> AsyncIterator[Runner]:
    """Yields the runner of a new village with the same residents, so that the real one records nothing."""
    with tempfile.TemporaryDirectory(prefix="village-doctor-") as root:
        kept = {name: getattr(configuration.settings, name) for name in _KEPT_SETTINGS}
        trial = replace(configuration, settings=Settings.model_construct(root=Path(root), pull_models=False, **kept))
        async with open_embedded(trial, bubblewrap=find_bubblewrap()) as village:
            await apply_configuration(village.clients, trial, policy=policy)
            async with village.sandbox.open():
                yield village.runner


async def examine_lane(runner: Runner, settings: ResidentSettings, *, pulls_models: bool) -> list[CheckResult]:
    """Tests one resident's lane. It lets Unreachable through, since the remedy for that depends on the host."""
    try:
        await _ask_for_facts(settings, runner.config.settings.ollama_timeout_seconds)
    except Unreachable:
        raise
    except ModelMissing:
        advice = find_remedy("model_missing", settings.number).advice
        if pulls_models and settings.api_type == "ollama":
            advice = f"The village pulls it when it starts, as does `ollama pull {settings.model}`."
        return [CheckResult("FAIL", f"model missing: {settings.model}", advice)]
    except TimedOut:
        return [
            CheckResult("FAIL", "timed out", "The model server accepts connections but does not answer. Restart it.")
        ]
    except LaneError as error:
        return [CheckResult("FAIL", str(error), advise(error, settings.number))]
    return [CheckResult("ok", "reachable"), *await _take_turn(runner, settings)]


async def _ask_for_facts(settings: ResidentSettings, timeout_seconds: float) -> None:
    """Asks the lane about its model. A lane that hangs is found out here, long before a turn would give up on it."""
    async with make_lane_client(settings.endpoint) as http:
        with suppress(Busy):  # the turn waits for it
            lane = open_lane(http, settings)
            await call_patiently(
                lane.describe, answer_seconds=min(_ANSWER_SECONDS, timeout_seconds), wait_seconds=timeout_seconds
            )


async def _take_turn(runner: Runner, settings: ResidentSettings) -> list[CheckResult]:
    """Has the model decide one turn, and judges how that went. The action that it chooses is not carried out."""
    resident = runner.roster.everyone[settings.key]
    decision = await runner.turn_loop.decide(resident)
    runner.caller.leave(resident)
    if decision.failure or not decision.action:
        turn = CheckResult("FAIL", f"a real turn gave no valid action: {decision.failure}", decision.call.error or "")
    else:
        turn = CheckResult(
            "ok", f"a real turn gave a valid action in {decision.call.seconds:.1f} s: {read_label(decision.action)}"
        )
    if not resident.facts or (decision.result and decision.result.outcome == "lane_error"):
        return [turn]
    departures = [CheckResult("warn", departure) for departure in resident.departures]
    facts = judge_facts(settings, resident.facts, runner.config.policy.episode_tokens)
    return [CheckResult("ok", "model present"), turn, *departures, *facts]


def judge_facts(resident: ResidentSettings, facts: ModelFacts, episode_tokens: int) -> Iterator[CheckResult]:
    """Compares what the lane says of its model with the resident's settings: thinking, context and device."""
    key = resident.setting
    level = resident.think_level
    if facts.can_think is None:
        yield CheckResult("ok", f"thinking: the lane does not say whether the model can; {level} is tried")
    elif not facts.can_think:
        yield CheckResult("ok", "thinking: the model cannot, so it is not asked to")
    elif resident.num_predict < _THINKING_TOKENS[level]:
        text = f"thinking: {level}, which may use up all {resident.num_predict} output tokens"
        yield CheckResult("warn", text, find_remedy("only_thinking", resident.number).advice)
    else:
        yield CheckResult("ok", f"thinking: {level}")

    if facts.context - resident.num_predict < _MIN_EPISODE_TOKENS:
        text = f"context: {facts.context} tokens, of which replies may take {resident.num_predict}; too little is left"
        verdict: Literal["warn", "FAIL"] = "FAIL" if facts.context <= resident.num_predict else "warn"
        yield CheckResult(verdict, text, f"Lower {key('num_predict')}, or raise {key('num_ctx')} if the model allows.")
    elif facts.context < resident.num_ctx:
        text = f"context: really {facts.context} tokens, not {resident.num_ctx}"
        yield CheckResult(
            "warn",
            text,
            f"The village uses the model's real context size. Set {key('num_ctx')}={facts.context} to match.",
        )
    elif resident.api_type == "openai":
        yield CheckResult("ok", f"context: {facts.context} tokens; this API cannot set it, so check the server's own")
    else:
        yield CheckResult("ok", f"context: {facts.context} tokens")

    usable = episode_tokens + resident.num_predict
    if facts.context > usable:
        yield CheckResult(
            "warn",
            f"context: only {usable} of it is used, since the policy's episode_tokens is {episode_tokens}",
            f"Raise episode_tokens to {facts.context - resident.num_predict} in {LOCAL_FILE}, "
            f"or set {key('num_ctx')}={usable} to save memory.",
        )

    if facts.share_on_gpu is not None and facts.share_on_gpu < 1:
        text = f"device: {1 - facts.share_on_gpu:.0%} of the model is on the CPU, which is slow"
        yield CheckResult("warn", text, f"If the lane has a GPU, lower {key('num_ctx')} or take a smaller model.")
    elif facts.share_on_gpu:
        yield CheckResult("ok", "device: all on the GPU")
