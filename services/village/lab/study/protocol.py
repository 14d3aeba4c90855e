"""A study's protocol. docs/studies.md explains each key."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from village.core.blocks import ResidentSettings
from village.core.events import digest
from village.core.setting_types import (
    ApiType,
    ContextSize,
    KeepAlive,
    LaneUrl,
    ModelName,
    PositiveCount,
    Role,
    Seed,
    ThinkLevel,
    Trait,
)
from village.core.text import to_json
from village.lanes.scripted import Script

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,23}$")]
Prose = Annotated[str, Field(min_length=1, max_length=2000)]
_WHEREABOUTS = {"url", "api_token_variable", "slots"}


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Lane(Part):
    model: ModelName = "scripted"
    url: LaneUrl = "http://127.0.0.1:11434"
    api_type: ApiType = "ollama"
    api_token_variable: str = ""
    slots: PositiveCount = 1
    num_ctx: ContextSize = 8192
    num_predict: PositiveCount = 768
    think_level: ThinkLevel = "off"
    keep_alive: KeepAlive = "10m"
    num_thread: PositiveCount | None = None
    temperature: Annotated[float, Field(ge=0, le=5)] | None = None
    script: Script | None = None

    @property
    def endpoint(self) -> str:
        return self.url.removesuffix("/v1").replace("//localhost:", "//127.0.0.1:")


class Member(Part):
    name: Name
    lane: Name
    role: Role = "resident"
    temperament: Trait = ""
    focus: Trait = ""
    strengths: Trait = ""
    blind_spots: Trait = ""


class Step(Part):
    after_round: int = Field(ge=0)
    do: Literal["say", "restart", "pause", "resume", "retire"]
    resident: Name | None = None
    text: Prose | None = None


class Conditions(Part):
    residents: list[Member] = Field([], max_length=1000)
    presets: list[str] = []
    policy: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    options: dict[str, bool | int | float | str] = {}
    steps: list[Step] = []


class Arm(Conditions):
    name: Name


class Count(Part):
    about: Prose
    events: list[str] = Field(min_length=1)
    words: list[Annotated[str, Field(min_length=1)]] = []
    per_turn: bool = False


class Protocol(Conditions):
    """Once it is loaded, each arm holds all of its conditions, and its whole policy."""

    format: Literal[1]
    question: Prose
    limits: Prose | None = None
    scenario: Name | None = None
    replicates: int = Field(ge=1, le=10_000)
    seed: Seed
    rounds: int = Field(ge=1, le=1_000_000)
    measure_after_round: int = Field(0, ge=0)
    measures: list[str] = Field(min_length=1, max_length=50)
    counts: dict[Name, Count] = {}
    lanes: dict[Name, Lane] = Field(min_length=1)
    arms: list[Arm] = Field(min_length=2, max_length=50)

    def fixed(self) -> dict[str, Any]:
        """What may not change once the study has begun, which is all but where the lanes are."""
        left_out: dict[str, Any] = dict.fromkeys(Conditions.model_fields, True) | {"lanes": {"__all__": _WHEREABOUTS}}
        return self.model_dump(mode="json", exclude=left_out)

    @property
    def digest(self) -> str:
        return digest(to_json(self.fixed()))

    def seed_of(self, arm: Arm, replicate: int) -> int:
        """Arms share no seed, so their runs are independent."""
        return int(digest(f"{self.seed} {arm.name} {replicate}"), 16) % 2**31

    def real_lanes(self, arm: Arm) -> dict[str, Lane]:
        return {one.lane: self.lanes[one.lane] for one in arm.residents if not self.lanes[one.lane].script}


def resident_on(lane: Lane, member: Member, number: int, token: str = "") -> ResidentSettings:
    genome = lane.model_dump(include=set(ResidentSettings.model_fields)) | member.model_dump(exclude={"lane"})
    return ResidentSettings(number=number, api_token=token, **genome)
