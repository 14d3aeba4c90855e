"""Finds stalls, and GPUs that are leased and idle.

No event can show these, since the trouble is that nothing happens.
"""

from dataclasses import dataclass
from datetime import datetime

from village.commons.journal_client import JournalClient
from village.commons.schemas.journal import Event, Selection
from village.contracts.ids import resident_key
from village.runner.schemas import ResidentStatus, Status
from village.runtime.tokens import SERVICES
from village.settings.briefs import TelemetryBrief
from village.settings.groups import key_for
from village.telemetry.auditor.findings import FindingEnded, FindingUpdate, list_names
from village.telemetry.auditor.timers import StateTimer, WatchedTime
from village.telemetry.schemas import Finding, ResidentsGpu, Sample

_AT_REST = ("stopped", "paused", "asleep", "disk_full", "retired", "pulling", "resting")
_RUNNER = "runner"
_IDLE_PERCENT = 2
_MOST_CITED = 20
_STUCK_AT = {
    "deciding": ("for its lane's reply", "ollama_timeout_seconds", "Check the lane, or lower {}."),
    "queued": ("for a lane that it shares", "lane_concurrency", "Give it a lane of its own, or raise {}."),
}


@dataclass(frozen=True)
class _Stall:
    """A resident that is overdue for a turn."""

    resident: ResidentStatus
    seconds: float


class StallDetector:
    """Watches the samples for a silent runner, residents that get no turn, and leased GPUs that do nothing."""

    def __init__(self, journal: JournalClient) -> None:
        self._journal = journal
        self._time = WatchedTime()
        self._turns = StateTimer()
        self._silence = StateTimer()
        self._leases = StateTimer()

    async def see(
        self, sample: Sample, status: Status | None, brief: TelemetryBrief, lasting: list[Finding]
    ) -> list[FindingUpdate]:
        """Returns the findings that hold now, and the end of each of `lasting` that no longer does.

        While the runner or the nursery is silent, what was last known of it stands.
        """
        now = self._time.advance(datetime.fromisoformat(sample.at), brief.telemetry_interval_seconds)
        current: list[Finding] = []
        judged: list[Finding] = []
        for seconds in self._silence.find_overdue([] if status else [_RUNNER], now, brief.stall_seconds).values():
            current.append(_report_silent_runner(seconds, sample.at))
        if status:
            working = {
                (resident.id, resident.turns): resident
                for resident in status.residents
                if resident.phase not in _AT_REST
            }
            stalled = self._turns.find_overdue(working, now, brief.stall_seconds + brief.cycle_seconds)
            stalls = [_Stall(working[state], seconds) for state, seconds in stalled.items()]
            for subject, group in _group_by_cause(stalls, lasting).items():
                current.append(await self._report_stall(subject, group, sample.at))
            retired = {resident_key(resident.id) for resident in status.residents if resident.phase == "retired"}
            judged += [finding for finding in lasting if finding.kind == "stall" or finding.subject in retired]
        if sample.resident_gpus or not brief.nursery:
            idle = {gpu.lease: gpu for gpu in sample.resident_gpus if gpu.lease and _is_idle(gpu)}
            wasted = self._leases.find_overdue(idle, now, brief.gpu_idle_seconds)
            current += [
                await self._report_idle_gpu(idle[lease], seconds, sample.at) for lease, seconds in wasted.items()
            ]
            judged += [finding for finding in lasting if finding.kind == "idle_gpu"]
        holding = {(finding.kind, finding.subject) for finding in current}
        return [
            *current,
            *(
                FindingEnded(finding.kind, finding.subject)
                for finding in judged
                if (finding.kind, finding.subject) not in holding
            ),
        ]

    async def _report_stall(self, subject: str, stalled: dict[str, _Stall], at: str) -> Finding:
        """Reports the residents that are stalled for one cause, and cites the last turn of each."""
        residents = sorted(stalled)
        first = min(stalled.values(), key=lambda stall: stall.resident.phase != "deciding").resident
        duration = _format_duration(min(stall.seconds for stall in stalled.values()))
        what, setting, advice = _STUCK_AT.get(first.phase, ("", "", "See `village logs --services`."))
        is_shared = len(residents) > 1
        if is_shared:
            summary = f"{list_names(residents)} have had no turn for {duration}, and wait for {subject}."
        else:
            summary = f"It has had no turn for {duration}{what and f', and waits {what}'}."
        events: list[Event] = []
        for resident in residents[:_MOST_CITED]:
            events += await self._journal.select(Selection(actor=resident, kind=["turn"], limit=1))
        return Finding(
            kind="stall",
            subject=subject,
            resident=None if is_shared else first.id,
            residents=residents if is_shared else [],
            lane=first.lane if what else None,
            summary=summary,
            setting=key_for(setting) if setting else None,
            advice=f"{advice.format(key_for(setting))} `village restart {first.id}` starts it afresh.",
            events=sorted(event.seq for event in events),
            lasts=True,
            last_at=at,
        )

    async def _report_idle_gpu(self, gpu: ResidentsGpu, seconds: float, at: str) -> Finding:
        leasing = await self._journal.select(Selection(kind=["gpu"], limit=500))
        setting = key_for("gpu_lease_seconds")
        return Finding(
            kind="idle_gpu",
            subject=f"lease {gpu.lease}",
            resident=gpu.leased_to,
            summary=f"It holds card {gpu.card}, which has done nothing for {_format_duration(seconds)}.",
            setting=setting,
            advice=f"Lower {setting}, or end the job with `village restart {gpu.leased_to}`.",
            events=sorted(event.seq for event in leasing if event.data["lease"] == gpu.lease),
            lasts=True,
            last_at=at,
        )


def _group_by_cause(stalls: list[_Stall], lasting: list[Finding]) -> dict[str, dict[str, _Stall]]:
    """Groups the stalls that wait for one lane, and leaves out those that another finding accounts for."""
    if any(finding.kind == "service_down" and finding.subject in SERVICES for finding in lasting):
        return {}
    failing_lanes = {finding.lane for finding in lasting if finding.kind == "lane_fails"}
    groups: dict[str, dict[str, _Stall]] = {}
    for stall in stalls:
        resident = stall.resident
        if resident.lane not in failing_lanes:
            subject = resident.lane if resident.phase in _STUCK_AT else resident_key(resident.id)
            groups.setdefault(subject, {})[resident.id] = stall
    return groups


def _report_silent_runner(seconds: float, at: str) -> Finding:
    return Finding(
        kind="stall",
        subject=_RUNNER,
        summary=f"The runner has not answered for {_format_duration(seconds)}.",
        advice="See `village logs --services`.",
        events=[],
        lasts=True,
        last_at=at,
    )


def _is_idle(gpu: ResidentsGpu) -> bool:
    return gpu.busy_percent is not None and gpu.busy_percent <= _IDLE_PERCENT


def _format_duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} seconds"
