"""Finds stalls, and GPUs that are leased and idle.

No event can show these, since the trouble is that nothing happens.
"""

from datetime import datetime

from village.commons.journal_client import JournalClient
from village.commons.schemas.journal import Selection
from village.contracts.ids import resident_key
from village.runner.schemas import ResidentStatus, Status
from village.settings.briefs import TelemetryBrief
from village.settings.groups import key_for
from village.telemetry.auditor.findings import FindingEnded, FindingUpdate
from village.telemetry.auditor.timers import StateTimer, WatchedTime
from village.telemetry.schemas import Finding, ResidentsGpu, Sample

_AT_REST = ("stopped", "paused", "asleep", "disk_full", "retired", "pulling", "resting")
_RUNNER = "runner"
_IDLE_PERCENT = 2
_STUCK_AT = {
    "deciding": ("for its lane's reply", "ollama_timeout_seconds", "Check the lane, or lower {}."),
    "queued": ("for a lane that it shares", "lane_concurrency", "Give it a lane of its own, or raise {}."),
}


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
            current.append(await self._report_silent_runner(seconds, sample.at))
        if status:
            working = {
                (resident.id, resident.turns): resident
                for resident in status.residents
                if resident.phase not in _AT_REST
            }
            stalled = self._turns.find_overdue(working, now, brief.stall_seconds + brief.cycle_seconds)
            current += [
                await self._report_stall(working[state], seconds, sample.at) for state, seconds in stalled.items()
            ]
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

    async def _report_silent_runner(self, seconds: float, at: str) -> Finding:
        return Finding(
            kind="stall",
            subject=_RUNNER,
            summary=f"The runner has not answered for {_format_duration(seconds)}.",
            advice="See `village logs --services`.",
            events=[event.seq for event in await self._journal.select(Selection(limit=1))],
            lasts=True,
            last_at=at,
        )

    async def _report_stall(self, resident: ResidentStatus, seconds: float, at: str) -> Finding:
        last = await self._journal.select(Selection(actor=resident.id, limit=1))
        last = last or await self._journal.select(Selection(kind=["village"], limit=1))
        what, setting, advice = _STUCK_AT.get(
            resident.phase, ("", "", "See `village status` and `village logs --services`.")
        )
        return Finding(
            kind="stall",
            subject=resident_key(resident.id),
            resident=resident.id,
            summary=f"It has had no turn for {_format_duration(seconds)}{what and f', and waits {what}'}.",
            setting=key_for(setting) if setting else None,
            advice=advice.format(key_for(setting)),
            events=[event.seq for event in last],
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
            advice=f"Lower {setting}, or end the job with `village restart`.",
            events=sorted(event.seq for event in leasing if event.data["lease"] == gpu.lease),
            lasts=True,
            last_at=at,
        )


def _is_idle(gpu: ResidentsGpu) -> bool:
    return gpu.busy_percent is not None and gpu.busy_percent <= _IDLE_PERCENT


def _format_duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} seconds"
