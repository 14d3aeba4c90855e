"""Fetches the heartbeat's URL, so that something outside this host notices when that stops."""

from datetime import datetime, timedelta
from pathlib import Path

from village.runner.schemas import Status
from village.telemetry.alerts.channels import call_url

_LEAST_GAP = timedelta(minutes=1)


class Heartbeat:
    """Beats about once a minute while the runner answers and has room to work. A paused village is well."""

    def __init__(self, relay: Path | None) -> None:
        self._relay = relay
        self._last_beat: datetime | None = None

    async def beat(self, url: str, status: Status | None, now: datetime) -> None:
        is_well = status and not status.disk_full_since
        is_early = self._last_beat and timedelta(0) <= now - self._last_beat < _LEAST_GAP
        if url and is_well and not is_early:
            await call_url("VILLAGE_HEARTBEAT_URL", "GET", url, self._relay)
            self._last_beat = now
