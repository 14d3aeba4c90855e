"""`village doctor`: tests the host and each lane, and names the remedy for whatever is wrong."""

import asyncio
import platform
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from village.cli.checking import load_and_warn
from village.cli.findings import Finding, report
from village.cli.first_run.programs import find_bubblewrap
from village.cli.output import say
from village.cli.ports import ports_of
from village.cli.reaching import is_running, reach
from village.cli.stack.doctor import stack_findings, uses_stack
from village.core.blocks import ResidentSettings
from village.core.client import is_loopback
from village.core.configuration import Configuration
from village.core.errors import Unavailable
from village.lanes.endpoints import lane_client, open_lane
from village.lanes.errors import LaneError, ModelMissing, Unreachable
from village.lanes.remedies import remedy
from village.lanes.types import ModelFacts
from village.sandbox.browsing.installation import LACKING, on_this_host
from village.sandbox.bubblewrap import Bubblewrap
from village.sandbox.confinement import Folders

_ANSWER_SECONDS = 10
_ROOM_FOR_AN_EPISODE = 2000
_ROOM_TO_THINK = {"off": 0, "low": 1024, "medium": 2048, "high": 4096, "max": 4096}
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


@dataclass(frozen=True)
class Host:
    system: Literal["linux", "macos", "wsl1", "wsl2"]
    apparmor_restricts: bool = False

    @classmethod
    def here(cls) -> "Host":
        release = platform.release()
        if sys.platform == "darwin":
            return cls("macos")
        if "microsoft" in release.lower():
            return cls("wsl1" if "Microsoft" in release else "wsl2")
        return cls("linux", _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1")


def sandbox_remedy(host: Host, installed: bool) -> str:
    if host.system == "macos":
        return "macOS has no bubblewrap. The village runs without a shell; for one, use a Linux VM such as Lima."
    if host.system == "wsl1":
        return "WSL 1 has no namespaces. In PowerShell: wsl --set-version DISTRIBUTION 2"
    if host.apparmor_restricts:
        return (
            "Ubuntu's AppArmor restricts user namespaces. Run `sudo apt install bubblewrap`, write `profile bwrap "
            "/usr/bin/bwrap flags=(unconfined) { userns, }` under the line `abi <abi/4.0>,` in /etc/apparmor.d/bwrap, "
            "and run `sudo systemctl reload apparmor`."
        )
    if not installed:
        return "`village run` installs it without root. Or: sudo apt install bubblewrap (0.8 or newer)."
    return "Allow user namespaces: sudo sysctl user.max_user_namespaces=15000. A container must be allowed them too."


def unreachable_remedy(host: Host, resident: ResidentSettings) -> str:
    if not is_loopback(resident.url):
        return f"Check {resident.setting('url')}, the firewall, and that Ollama there has OLLAMA_HOST=0.0.0.0."
    start = {
        "macos": "Open the Ollama app, or run `ollama serve`.",
        "wsl2": "Run `ollama serve` inside WSL. One on Windows needs networkingMode=mirrored in .wslconfig.",
    }.get(host.system, "Run `ollama serve`, with OLLAMA_HOST set to that address.")
    return f"{start} Or set VILLAGE_SERVE_OLLAMA=true, or correct {resident.setting('url')}."


def model_findings(resident: ResidentSettings, facts: ModelFacts) -> Iterator[Finding]:
    key, level = resident.setting, resident.think_level
    if facts.can_think is None:
        yield Finding("ok", f"thinking: the lane does not say whether the model can; {level} is tried")
    elif not facts.can_think:
        yield Finding("ok", "thinking: the model cannot, so it is not asked to")
    elif resident.num_predict < _ROOM_TO_THINK[level]:
        text = f"thinking: {level}, which may use up all {resident.num_predict} output tokens"
        yield Finding("warn", text, remedy("only_thinking", resident.number).advice)
    else:
        yield Finding("ok", f"thinking: {level}")

    if facts.context - resident.num_predict < _ROOM_FOR_AN_EPISODE:
        text = f"context: {facts.context} tokens, of which replies may take {resident.num_predict}; too little is left"
        verdict: Literal["warn", "FAIL"] = "FAIL" if facts.context <= resident.num_predict else "warn"
        yield Finding(verdict, text, f"Lower {key('num_predict')}, or raise {key('num_ctx')} if the model allows.")
    elif facts.context < resident.num_ctx:
        text = f"context: really {facts.context} tokens, not {resident.num_ctx}"
        yield Finding("warn", text, f"Episodes keep to the real size. Set {key('num_ctx')}={facts.context} to match.")
    elif resident.api_type == "openai":
        yield Finding("ok", f"context: {facts.context} tokens; this API cannot set it, so check the server's own")
    else:
        yield Finding("ok", f"context: {facts.context} tokens")

    if facts.share_on_gpu is not None and facts.share_on_gpu < 1:
        text = f"device: {1 - facts.share_on_gpu:.0%} of the model is on the CPU, which is slow"
        yield Finding("warn", text, f"If the lane has a GPU, lower {key('num_ctx')} or take a smaller model.")
    elif facts.share_on_gpu:
        yield Finding("ok", "device: all on the GPU")


async def _examine_lane(configuration: Configuration, resident: ResidentSettings, host: Host) -> list[Finding]:
    settings, findings = configuration.settings, []
    try:
        async with lane_client(resident.endpoint) as http:
            lane = open_lane(http, resident)
            await asyncio.wait_for(lane.describe(), min(_ANSWER_SECONDS, settings.ollama_timeout_seconds))
            findings.append(Finding("ok", "reachable"))
            await asyncio.wait_for(lane.load(), settings.ollama_timeout_seconds)
            facts = await asyncio.wait_for(lane.describe(), _ANSWER_SECONDS)
        return [*findings, Finding("ok", "model present"), *model_findings(resident, facts)]
    except Unreachable:
        if settings.serve_ollama and is_loopback(resident.url) and not is_running(configuration.layout):
            when = "`village run` and `village up` serve this lane. Run `doctor` again while one does."
            return [Finding("warn", "not tested", when)]
        failure = Finding("FAIL", "unreachable", unreachable_remedy(host, resident))
    except ModelMissing:
        pulls = settings.pull_models and resident.api_type == "ollama"
        how = (
            f"The village pulls it when it starts, as does `ollama pull {resident.model}`."
            if pulls
            else remedy("model_missing", resident.number).advice
        )
        failure = Finding("FAIL", f"model missing: {resident.model}", how)
    except TimeoutError:
        failure = Finding("FAIL", "timed out", "The lane takes connections and does not answer. Restart it.")
    except LaneError as error:
        failure = Finding(
            "FAIL", str(error), f"Check {resident.setting('api_type')} and API_TOKEN, and the lane's log."
        )
    return [*findings, failure]


async def _examine_host(configuration: Configuration, host: Host) -> list[Finding]:
    program, settings = find_bubblewrap(), configuration.settings
    with tempfile.TemporaryDirectory() as folder:
        problem = await Bubblewrap(program, Folders.under(Path(folder), Path(folder), {})).problem()
    findings = [Finding("ok", "sandbox: bubblewrap runs a command")]
    if problem:
        fixes_itself = host == Host("macos") or (program is None and not host.apparmor_restricts)
        findings = [
            Finding("warn" if fixes_itself else "FAIL", f"sandbox: {problem}", sandbox_remedy(host, bool(program)))
        ]
    if settings.browser:
        findings.append(
            Finding("ok", "browser: Chromium and Playwright") if on_this_host() else Finding("FAIL", "browser", LACKING)
        )
    for port in () if is_running(configuration.layout) else ports_of(settings).values():
        try:
            port.listen().close()
            findings.append(Finding("ok", f"{port.title}: port {port.number} is free"))
        except Unavailable as error:
            findings.append(Finding("FAIL", port.title, str(error)))
    return findings


async def _last_errors(configuration: Configuration) -> dict[str, Finding]:
    """What a probe cannot show: how the model did in its latest real turn."""
    if not configuration.layout.founded:
        return {}
    async with reach(configuration) as clients:
        turns = [one.last_turn for one in (await clients.runner.status()).residents if one.last_turn]
    failed = [turn for turn in turns if turn.outcome == "invalid"]
    return {turn.resident: Finding("warn", f"last turn: {turn.failure}", turn.call.error or "") for turn in failed}


def examine(env: Path, for_stack: bool = False) -> bool:
    """Returns whether nothing failed."""
    configuration, host = load_and_warn(env), Host.here()

    async def examine_all() -> bool:
        if for_stack or uses_stack(configuration):
            healthy = report("This machine, for the stack", stack_findings(configuration))
        else:
            healthy = report("This machine, for `village run`", await _examine_host(configuration, host))
            say("  `village doctor --stack` tests it for `village up`.")
        last_errors = await _last_errors(configuration)
        one_at_a_time = {resident.endpoint: asyncio.Lock() for resident in configuration.residents}

        async def examine_lane(resident: ResidentSettings) -> list[Finding]:
            async with one_at_a_time[resident.endpoint]:
                return await _examine_lane(configuration, resident, host)

        for resident, task in [(one, asyncio.create_task(examine_lane(one))) for one in configuration.residents]:
            findings = await task + ([last_errors[resident.id]] if resident.id in last_errors else [])
            healthy &= report(f"{resident.id}: {resident.model} at {resident.url}", findings)
        return healthy

    return asyncio.run(examine_all())
