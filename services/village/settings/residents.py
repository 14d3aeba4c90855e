"""A resident's block of the `.env`."""

import math
import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import (
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from village.settings.sampling import Sampling
from village.settings.types import (
    ApiToken,
    ApiType,
    Caseless,
    ContextSize,
    KeepAlive,
    LaneUrl,
    ModelName,
    PositiveCount,
    Role,
    Seed,
    ThinkLevel,
    Trait,
    move_login,
)


def block_key(number: int, field: str) -> str:
    """Returns the `.env` key of a block's field, for messages that name a remedy."""
    return f"OLLAMA_AGENT_{number}_{field.upper()}"


class ResidentSettings(Sampling):
    """One resident's settings, from its OLLAMA_AGENT_<number>_* block."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    number: int
    name: Annotated[str, Caseless] = Field(description="Up to 24 letters, digits, `-` and `_`; a letter first.")
    model: ModelName = Field(description="The model's name on its lane.")
    url: LaneUrl = Field(
        "http://127.0.0.1:11434",
        description="The [server's address](../guides/model-servers.md), with `user:password@` if a proxy wants that.",
    )
    role: Role = Field("resident", description="`resident`, `builder`, `steward` or `king`. Exactly one is King.")
    api_type: ApiType = Field("ollama", description="`ollama` or `openai`.")
    api_token: ApiToken = Field("", repr=False, description="Sent to the lane as a bearer token.")
    num_ctx: ContextSize = Field(description="The context window to ask for, in tokens.")
    num_predict: PositiveCount = Field(description="The most tokens for one reply, thinking included.")
    think_level: ThinkLevel = Field(description="`off`, `low`, `medium`, `high` or `max`; for models that can think.")
    keep_alive: KeepAlive = Field(description="How long the lane keeps the model loaded: `10m`, `90`, `-1`.")
    vision: bool | None = Field(None, description="Whether it is sent screenshots; else Ollama says, or it is not.")
    num_thread: PositiveCount | None = Field(None, description="CPU threads for the model; else the lane chooses.")
    seed: Seed | None = Field(None, description="The sampling seed.")
    temperament: Trait = Field("", description="A few words for the genome.")
    focus: Trait = Field("", description="A starting guess at what to do, which the resident may revise.")
    strengths: Trait = Field("", description="For the genome.")
    blind_spots: Trait = Field("", description="For the genome.")

    @property
    def key(self) -> str:
        return f"{self.number:02}"

    @property
    def id(self) -> str:
        return f"{self.key}-{self.name}"

    @property
    def endpoint(self) -> str:
        return self.url.removesuffix("/v1")

    @property
    def load(self) -> tuple[str, int, int | None]:
        """The model and the options that it is loaded with. Ollama loads it again when any of them changes."""
        return self.model, self.num_ctx, self.num_thread

    @property
    def keep_alive_seconds(self) -> float:
        units = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
        parts = re.findall(r"([\d.]+)([a-z]*)", self.keep_alive)
        return math.inf if self.keep_alive.startswith("-") else sum(float(size) * units[unit] for size, unit in parts)

    def setting(self, field: str) -> str:
        """Returns the `.env` key of one of this resident's fields."""
        return block_key(self.number, field)

    @model_validator(mode="before")
    @classmethod
    def _keep_login_secret(cls, values: Any) -> Any:
        return move_login(values, "url", "api_token")

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,23}", name):
            raise ValueError("use up to 24 ASCII letters, digits, - and _, with a letter first")
        return name


def lane_labels(residents: Iterable[ResidentSettings]) -> dict[str, str]:
    """Returns a label such as `lane 1` for each endpoint. What is published names a lane only in this way."""
    endpoints = dict.fromkeys(resident.endpoint for resident in sorted(residents, key=lambda resident: resident.number))
    return {endpoint: f"lane {number}" for number, endpoint in enumerate(endpoints, 1)}
