"""The samples, findings and metrics that telemetry stores and serves."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field

from village.contracts.gauges import Gauge
from village.contracts.ids import resident_key
from village.runtime.database import MAX_ROW_ID

SAMPLE_VERSION = 1
PROMETHEUS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
Moment = Annotated[AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))]
Span = Literal["hour", "day", "week", "month", "year"]
Period = Literal["all", "hour", "day", "week", "month"]
Grouping = Literal["resident", "model", "village"]
Verdict = Literal["notify", "log"]
SortedBy = Literal["filter", "rules", "model"]
FindingKind = Literal[
    "loop",
    "near_repeats",
    "stall",
    "idling",
    "lane_fails",
    "only_thinks",
    "unsupported_claim",
    "unsourced_number",
    "one_theme",
    "idle_gpu",
    "peer_rewrote",
    "review",
    "service_down",
    "disk_full",
    "home_full",
    "message",
    "signal",
]
"""The last two are news, which goes to the webhook in the form of a finding and is not stored as one."""


class Health(BaseModel):
    """Whether a service or a lane answered, and how quickly."""

    state: str = "waiting"
    """`up`, `waiting` for a first answer, or why it is down."""
    seconds: float | None = None


class LoadedModel(BaseModel):
    """A model that a lane has in memory."""

    name: str
    size_mib: int
    gpu_mib: int
    context: int | None


class LaneSample(Health):
    """The health and the models of one lane."""

    residents: list[str] = []
    loaded: list[LoadedModel] | None = None
    """It is None if the lane does not say, as an OpenAI server does not."""
    installed: int | None = None
    missing: list[str] = []
    """Models that its residents need and that it does not list."""


class HostSample(BaseModel):
    """The host's processor, memory and disk."""

    cores: int
    cpu_percent: float | None
    load: float
    memory_mib: int
    free_memory_mib: int
    disk_mib: int
    free_disk_mib: int


class ResidentsGpu(Gauge):
    """The readings of a GPU that residents can lease, with its present lease."""

    lease: int | None = None
    leased_to: str | None = None


class EgressSample(BaseModel):
    """How many requests the proxy has allowed and refused since it started."""

    allowed: int
    refused: int


class Sample(BaseModel):
    """The state of the host, the services, the lanes and the GPUs at one moment."""

    v: int = SAMPLE_VERSION
    at: str
    host: HostSample | None
    services: dict[str, Health]
    lanes: dict[str, LaneSample]
    resident_gpus: list[ResidentsGpu]
    host_gpus: list[Gauge]
    """The GPUs that an embedded village sees. No resident has them, and a lane may."""
    egress: EgressSample | None
    turns: int | None
    seq: int | None = None


class History(BaseModel):
    """The sampled figures over one span of time, in equal steps."""

    span: Span
    step_seconds: int
    times: list[str]
    series: dict[str, list[float | None]]
    """The mean in each step, or null where nothing was measured."""


class Finding(BaseModel):
    """A sign of trouble that the auditor has seen, with the events that show it."""

    id: int = 0
    kind: FindingKind
    subject: str
    """What it is about. A further sighting of the same kind and subject extends it."""
    resident: str | None = None
    residents: list[str] = Field([], description="Set in place of `resident` if it is about several.")
    lane: str | None = Field(None, description="The lane that is at fault.")
    summary: str
    setting: str | None = None
    advice: str = ""
    events: list[int] = Field(description="The seqs that show it. What was only measured has none.")
    model: str | None = Field(None, description="Set if a model wrote it. Code has checked only its citations.")
    lasts: bool = Field(False, description="Whether it is a state that still holds.")
    first_at: str = ""
    last_at: str
    sightings: int = 1
    verdict: Verdict | None = Field(None, description="The guard's, once it has seen this.")
    sorted_by: SortedBy | None = None
    notified_at: str | None = None

    def is_about(self, resident: str) -> bool:
        """Returns whether it is about this resident, under its present name or an earlier one."""
        return resident_key(resident) in map(resident_key, [self.resident or "", *self.residents])


class FindingQuery(BaseModel):
    """A request for a page of findings."""

    before: int = Field(MAX_ROW_ID, ge=0, le=MAX_ROW_ID)
    limit: int = Field(100, ge=1, le=1000)
    since: Moment | None = Field(None, description="Only those that still hold, or were seen since then.")
    lasting: bool = Field(False, description="Only those that still hold.")


class FindingPage(BaseModel):
    """A page of findings, newest first."""

    items: list[Finding]


class MetricsQuery(BaseModel):
    """Says how to group the metrics, and which hours to count."""

    by: Grouping = "resident"
    period: Period = "all"
    since: Moment | None = Field(None, description="From the start of this hour.")
    until: Moment | None = Field(None, description="Hours that start before this.")
    topics: bool = Field(True, description="False leaves them out, which is faster.")


class Metrics(BaseModel):
    """The figures of one group in one period. docs/reference/metrics.md defines each."""

    resident: str | None = None
    model: str | None = None
    period: str | None = None
    turns: int = 0
    lane_errors: int = 0
    valid: int = 0
    valid_share: float | None = None
    refused: int = 0
    actions: dict[str, int] = {}
    new_work: int = 0
    repeated_work: int = 0
    tasks_created: int = 0
    tasks_asserted: int = 0
    tasks_verified: int = 0
    artifacts_registered: int = 0
    artifacts_verified: int = 0
    artifacts_adopted: int = 0
    talks_to: dict[str, int] = {}
    topics: int | None = None
    topic_spread: float | None = None
    prompt_tokens: int = 0
    reply_tokens: int = 0
    lane_seconds: float = 0
    verified_results: int = 0
    tokens_per_verified: float | None = None
    lane_seconds_per_verified: float | None = None
    tasks_by_cases: int = 0
    tasks_by_twin: int = 0
    tasks_by_peer: int = 0
    artifacts_by_twin: int = 0
    artifacts_by_cases: int = 0
    artifacts_by_score: int = 0
    artifacts_by_check: int = 0
    artifacts_by_evaluation: int = 0
    artifacts_by_emptied: int = 0
    programs_verified: int = 0
    programs_by_twin: int = 0
    programs_by_cases: int = 0
    programs_by_score: int = 0
    programs_relying: int = 0
    longest_chain: int = 0
    tokens_per_program: float | None = None
    lane_minutes_per_program: float | None = None


class MetricsPage(BaseModel):
    """The metrics that a query asked for."""

    seq: int
    """The last event that was counted."""
    items: list[Metrics]


class Pulse(BaseModel):
    """How many turns each resident took in each of 24 hours."""

    turns: dict[str, list[int]]


class Reached(BaseModel):
    """The last event that telemetry has counted."""

    seq: int
