"""Finds services that have crashed or gone silent, and a disk, a home or the commons that is full."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

from village.contracts.ids import resident_key
from village.runner.schemas import Status
from village.runtime.crashes import Crash
from village.settings.briefs import TelemetryBrief
from village.settings.groups import key_for
from village.telemetry.auditor.findings import FindingEnded, FindingUpdate
from village.telemetry.auditor.timers import StateTimer, WatchedTime
from village.telemetry.schemas import Finding, FindingKind, Sample

_OUTAGE_KINDS = ("service_down", "disk_full", "home_full")
_SILENT_MINUTES = 5
"""This is longer than a stop or a start of the stack takes, during which services are silent too."""
_LEAST_FREE_MIB = 16
_COMMONS = "commons"
_SEE_LOGS = "See `village logs --services`. If it does not come back, run `village up`."


class OutageDetector:
    """Keeps the outages that hold, in memory. One that nothing is known of for the moment stands as it was."""

    def __init__(
        self, lasting: list[Finding], known_crashes: dict[str, int], find_crashes: Callable[[], Mapping[str, Crash]]
    ) -> None:
        self._holding = {(finding.kind, finding.subject): finding for finding in lasting if is_outage(finding)}
        self._recent = dict(self._holding)
        self._known_crashes = known_crashes
        self._find_crashes = find_crashes
        self._time = WatchedTime()
        self._silence = StateTimer()

    def see(self, sample: Sample, status: Status | None, is_full: Mapping[str, bool], brief: TelemetryBrief) -> None:
        """Takes in a sample. `is_full` has the homes that the sandbox has measured, by key, and the commons."""
        outages = [
            *self._check_services(sample, brief),
            *self._check_disk(sample, status, brief),
            *self._check_homes(sample, is_full, brief),
        ]
        self._holding = {(outage.kind, outage.subject): outage for outage in outages}
        self._recent |= self._holding

    def list_updates(self, lasting: list[Finding]) -> list[FindingUpdate]:
        """Returns what brings the stored findings, of which `lasting` still hold, in line with the last sample."""
        stored = {(finding.kind, finding.subject) for finding in lasting if is_outage(finding)}
        return [*self._holding.values(), *(FindingEnded(*key) for key in stored - self._holding.keys())]

    def take_recent(self) -> list[Finding]:
        """Returns the outages that hold, and any that have come and gone since the last call."""
        recent = self._recent | self._holding
        self._recent = {}
        return list(recent.values())

    def _check_services(self, sample: Sample, brief: TelemetryBrief) -> Iterator[Finding]:
        now = self._time.advance(datetime.fromisoformat(sample.at), brief.telemetry_interval_seconds)
        silent = [name for name, health in sample.services.items() if health.state != "up"]
        overdue = self._silence.find_overdue(silent, now, _SILENT_MINUTES * 60)
        crashes = self._find_crashes()
        numbers = {name: crash.number for name, crash in crashes.items()}
        known = numbers | self._known_crashes  # a crash from before the very first look is no news
        crashed = [name for name, number in numbers.items() if number not in (0, known[name])]
        still_down = [name for name, crash in crashes.items() if crash.is_still_down]
        self._known_crashes.update(numbers)
        for name in dict.fromkeys([*crashed, *still_down, *silent]):
            if name in crashed:
                yield self._report("service_down", name, f"The {name} service crashed.", _SEE_LOGS, sample)
            elif earlier := self._holding.get(("service_down", name)):
                yield earlier.model_copy(update={"last_at": sample.at})
            elif name in overdue:
                summary = f"The {name} service has not answered for {_SILENT_MINUTES} minutes."
                yield self._report("service_down", name, summary, _SEE_LOGS, sample)

    def _check_disk(self, sample: Sample, status: Status | None, brief: TelemetryBrief) -> Iterator[Finding]:
        advice = "Make room. `village status` says what takes it."
        if status and status.disk_full_since:
            yield self._report("disk_full", "disk", "The disk is full, and the village waits for room.", advice, sample)
        elif sample.host is None:
            yield from filter(None, [self._holding.get(("disk_full", "disk"))])
        elif sample.host.free_disk_mib < max(brief.min_free_disk_mib, _LEAST_FREE_MIB):
            summary = f"The disk has only {sample.host.free_disk_mib} MiB free. When it is full, the village pauses."
            yield self._report("disk_full", "disk", summary, advice, sample, setting=key_for("min_free_disk_mib"))

    def _check_homes(self, sample: Sample, is_full: Mapping[str, bool], brief: TelemetryBrief) -> Iterator[Finding]:
        living = {resident_key(resident): resident for lane in brief.lanes for resident in lane.models}
        for owner in (*living, _COMMONS):
            if is_full.get(owner, ("home_full", owner) in self._holding):
                resident = living.get(owner)
                summary = "Its home is full." if resident else "The shared folder /commons is full."
                setting = key_for("max_home_mib" if resident else "max_commons_mib")
                to = f" --to {resident}" if resident else ""
                advice = f"Raise {setting}, or ask: `village say{to} 'Please delete files that are not needed.'`"
                yield self._report("home_full", owner, summary, advice, sample, setting=setting, resident=resident)

    def _report(
        self,
        kind: FindingKind,
        subject: str,
        summary: str,
        advice: str,
        sample: Sample,
        *,
        setting: str | None = None,
        resident: str | None = None,
    ) -> Finding:
        """Returns an outage. It is measured, so it cites no event, and no guard need sort it."""
        earlier = self._holding.get((kind, subject))
        return Finding(
            kind=kind,
            subject=subject,
            resident=resident,
            summary=summary,
            setting=setting,
            advice=advice,
            events=[],
            lasts=True,
            first_at=earlier.first_at if earlier else sample.at,
            last_at=sample.at,
            verdict="notify",
            sorted_by="rules",
        )


def is_outage(finding: Finding) -> bool:
    return finding.kind in _OUTAGE_KINDS
