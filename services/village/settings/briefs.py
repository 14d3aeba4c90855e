"""Briefs: the parts of the `.env` that the observers and the tools need, kept as files among the secrets."""

from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from village.contracts.events import digest
from village.core.files import write_if_changed
from village.settings.groups import (
    JudgeSettings,
    LookupSettings,
    ObservatorySettings,
    Settings,
    TelemetrySettings,
    WakeSettings,
)
from village.settings.residents import ResidentSettings, lane_labels
from village.settings.types import ApiType

Brief = TypeVar("Brief", bound=BaseModel)


class LaneTarget(BaseModel):
    """A lane as telemetry needs to know it, without its token."""

    label: str
    endpoint: str
    api_type: ApiType
    has_token: bool
    models: dict[str, str]
    """The name of each resident's model, by the resident's id."""


class ToolsBrief(LookupSettings, JudgeSettings, WakeSettings):
    """The settings that the tools service is given."""

    memory_gateway_enabled: bool = True


class TelemetryBrief(TelemetrySettings, JudgeSettings, WakeSettings):
    """The settings that telemetry is given."""

    cycle_seconds: float = 0
    min_free_disk_mib: int = 0
    nursery: bool = False
    lanes: list[LaneTarget] = []


class ObservatoryBrief(ObservatorySettings):
    """The settings that the Observatory is given, with a digest in the place of its password."""

    signal_auth_password: str = Field("", exclude=True)
    login_digest: str | None = None
    """The digest of `user:password`, or None while the contact form is closed."""
    is_local: bool = False
    """Whether only this machine can reach the port."""


def _brief_path(secrets: Path, service: str) -> Path:
    return secrets / service / "brief.json"


def write_briefs(secrets: Path, settings: Settings, residents: list[ResidentSettings]) -> bool:
    """Writes each service's brief, and returns whether any has changed."""
    lanes = []
    for endpoint, label in lane_labels(residents).items():
        users = [resident for resident in residents if resident.endpoint == endpoint]
        first = users[0]
        models = {resident.id: resident.model for resident in users}
        lanes.append(
            LaneTarget(
                label=label, endpoint=endpoint, api_type=first.api_type, has_token=bool(first.api_token), models=models
            )
        )
    values = dict(settings) | {"lanes": lanes, "is_local": settings.webui_bind.is_loopback}
    if settings.contact_is_open:
        values["login_digest"] = digest(f"{settings.signal_auth_user}:{settings.signal_auth_password}")
    briefs = {
        "telemetry": TelemetryBrief(**values),
        "observatory": ObservatoryBrief(**values),
        "tools": ToolsBrief(**values),
    }
    written = [write_if_changed(_brief_path(secrets, name), brief.model_dump_json()) for name, brief in briefs.items()]
    return any(written)


class BriefReader(Generic[Brief]):
    """Reads a service's brief, and reads it again whenever the file is replaced."""

    def __init__(self, secrets: Path, service: str, kind: type[Brief]) -> None:
        self._path = _brief_path(secrets, service)
        self._kind = kind
        self._version: tuple[int, int] | None = None
        self._brief = kind()

    def read(self) -> Brief:
        """Returns the latest brief, or the defaults until one has been written."""
        if self._path.exists():
            status = self._path.stat()
            version = (status.st_ino, status.st_mtime_ns)
            if version != self._version:
                self._brief = self._kind.model_validate_json(self._path.read_bytes())
                self._version = version
        return self._brief
