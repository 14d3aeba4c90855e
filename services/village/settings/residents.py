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
    name: Annotated[str, Caseless] = Field(
        description="The resident's name: up to 24 letters, digits, `-` and `_`, starting with a letter."
    )
    model: ModelName = Field(description="The model's name, as its server lists it.")
    url: LaneUrl = Field(
        "http://127.0.0.1:11434",
        description=(
            "The address of the resident's [model server](../guides/model-servers.md). Include `user:password@` "
            "if a proxy in front of it needs a login."
        ),
    )
    role: Role = Field(
        "resident",
        description=(
            "`resident`, `builder`, `steward` or `king`. The role sets the capabilities that the resident starts "
            "with. Exactly one resident must be `king`."
        ),
    )
    api_type: ApiType = Field(
        "ollama", description="The server's API: `ollama`, or `openai` for any server with an OpenAI-compatible API."
    )
    api_token: ApiToken = Field("", repr=False, description="The bearer token for the server, if it needs one.")
    num_ctx: ContextSize = Field(description="The size of the context window to ask for, in tokens.")
    num_predict: PositiveCount = Field(description="The most tokens that one reply may have, including any thinking.")
    think_level: ThinkLevel = Field(
        description="How much a reasoning model may think: `off`, `low`, `medium`, `high` or `max`."
    )
    keep_alive: KeepAlive = Field(
        description="How long Ollama keeps the model loaded after a call: `10m`, `90` (seconds) or `-1` (for ever)."
    )
    vision: bool | None = Field(
        None,
        description=(
            "Whether the model is sent screenshots. If empty, Ollama is asked whether the model can see, and "
            "models on other servers are sent none."
        ),
    )
    num_thread: PositiveCount | None = Field(
        None, description="How many CPU threads the model uses. If empty, the server chooses."
    )
    seed: Seed | None = Field(None, description="A fixed sampling seed for all of this resident's calls.")
    temperament: Trait = Field("", description="A few words on the resident's temperament, which go into its prompt.")
    focus: Trait = Field(
        "", description="A first suggestion of what to work on. The prompt says that the resident may revise it."
    )
    strengths: Trait = Field("", description="A few words on the resident's strengths, which go into its prompt.")
    blind_spots: Trait = Field("", description="A few words on the resident's weaknesses, which go into its prompt.")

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
