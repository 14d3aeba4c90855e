"""The models of a study's protocol. docs/guides/studies.md explains each key."""

from typing import Annotated, Any, Literal

from pydantic import Field, PrivateAttr, model_validator

from village.authority.schemas import Capability
from village.commons.schemas.tasks import Title
from village.contracts.actions import Words
from village.contracts.events import digest
from village.lab.study.materials import Materials
from village.lanes.scripted import Script
from village.runner.scenario import catalogue
from village.settings.groups import MemorySettings, RunnerSettings, SandboxSettings
from village.settings.residents import ResidentSettings
from village.settings.sampling import Sampling
from village.settings.toml_file import Name, TomlTable
from village.settings.types import (
    ApiToken,
    ApiType,
    Citation,
    ContextSize,
    KeepAlive,
    LaneUrl,
    Licence,
    ModelName,
    PositiveCount,
    Role,
    Seed,
    ThinkLevel,
    Trait,
    move_login,
)
from village.text.plain import to_json

COMMONS = "/commons"
SETTING_GROUPS = (RunnerSettings, SandboxSettings, MemorySettings)
TOKENS_PER_TURN = 500
"""What a turn costs with its further calls, in written and newly read tokens. See docs/reference/figures.md."""
Prose = Annotated[Words, Field(min_length=1, max_length=2000)]
_ALWAYS_FIXED = (
    "model",
    "api_type",
    "num_ctx",
    "num_predict",
    "think_level",
    "keep_alive",
    "num_thread",
    "temperature",
    "script",
)


def _optional(default: Any, **limits: Any) -> Any:
    """Declares a key that is stored only if it is set, since a stored study is sealed with a digest of its keys."""
    return Field(default, exclude_if=lambda value: value == default, **limits)


class StudyLane(TomlTable, Sampling):
    """A model on a server, or a script that stands in for one. `slots` is how many runs it takes at once."""

    model: ModelName = "scripted"
    url: LaneUrl = "http://127.0.0.1:11434"
    api_type: ApiType = "ollama"
    api_token_variable: str = ""
    login: ApiToken = Field("", exclude=True, repr=False)
    """A login that was typed into the address."""
    slots: PositiveCount = 1
    num_ctx: ContextSize = 8192
    num_predict: PositiveCount = 768
    think_level: ThinkLevel = "off"
    keep_alive: KeepAlive = "10m"
    num_thread: PositiveCount | None = None
    script: Script | None = None

    @model_validator(mode="before")
    @classmethod
    def _keep_login_secret(cls, values: Any) -> Any:
        return move_login(values, "url", "login")

    @property
    def endpoint(self) -> str:
        """The server's address in one spelling, so that lanes on the same server can be recognised."""
        return self.url.removesuffix("/v1").replace("//localhost:", "//127.0.0.1:")

    def describe_fixed(self) -> dict[str, Any]:
        """Returns what may not change about the lane once the study has begun.

        Stored studies are sealed with a digest of this, so a further option appears only once it is set.
        """
        fixed = self.model_dump(mode="json", include=set(_ALWAYS_FIXED))
        further = self.sampling_options().keys() - self.default_sampling()
        return {name: fixed[name] for name in _ALWAYS_FIXED} | self.model_dump(mode="json", include=further)


class StudyResident(TomlTable):
    """A resident of each run, with its role, its traits and the name of its lane."""

    name: Name
    lane: Name
    role: Role = "resident"
    temperament: Trait = ""
    focus: Trait = ""
    strengths: Trait = ""
    blind_spots: Trait = ""


class StudyStep(TomlTable):
    """An intervention that is made after a given round of each run."""

    after_round: int = Field(ge=0)
    do: Literal[
        "say",
        "set_goal",
        "add_task",
        "grant",
        "revoke",
        "restart",
        "pause",
        "resume",
        "retire",
        "add_resident",
        "swap_model",
    ]
    resident: Name | None = None
    text: Prose | None = None
    title: Title | None = _optional(None)
    cases: Words | None = _optional(None)
    capability: Capability | None = _optional(None)
    lane: Name | None = _optional(None)
    newcomer: StudyResident | None = _optional(None)

    def describe(self) -> str:
        """Returns the step in a few words, for a report."""
        newcomer = f"{self.newcomer.name} on {self.newcomer.lane}" if self.newcomer else None
        return " ".join(
            filter(None, [self.do, self.resident, newcomer, self.capability, self.lane, self.title, self.text])
        )


class SeedFile(TomlTable):
    """A file or folder that each run starts with. It goes `to` `/commons`, to a resident's home, or to `everyone`'s."""

    path: Words
    to: str


class Conditions(TomlTable):
    """What a run is made of. A protocol states the shared conditions, and an arm those in which it differs."""

    residents: list[StudyResident] = Field([], max_length=1000)
    presets: list[str] = []
    policy: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    options: dict[str, bool | int | float | str] = {}
    steps: list[StudyStep] = []
    files: list[SeedFile] = _optional([])
    constitution: Words | None = _optional(None)
    snapshot: Words | None = _optional(None)


class Arm(Conditions):
    """One of the sets of conditions that a study compares. The first arm is the control."""

    name: Name
    apart: bool = _optional(False)
    """Whether each resident lives in a village of its own."""


class Count(TomlTable):
    """A protocol's own measure, which counts residents' events of some kinds, perhaps only those with some words."""

    about: Prose
    events: list[str] = Field(min_length=1)
    words: list[Annotated[str, Field(min_length=1)]] = []
    per_turn: bool = False


class MeasureCommand(TomlTable):
    """A protocol's own measure, which is the number that a shell command prints of a run's final state."""

    about: Prose
    command: Prose
    files: list[Words] = []


class ProblemChoice(TomlTable):
    """The problems that every run of every arm is given: a set, or only some of it."""

    set: Words
    only: list[Name] = []


class Protocol(Conditions):
    """A study's question, arms, lanes and measures.

    Once it is loaded, each arm holds all of its conditions, and its whole policy.
    """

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
    lanes: dict[Name, StudyLane] = Field(min_length=1)
    arms: list[Arm] = Field(min_length=2, max_length=50)
    budget_tokens: int | None = _optional(None, ge=1)
    problems: ProblemChoice | None = _optional(None)
    commands: dict[Name, MeasureCommand] = _optional({})
    licence: Licence = _optional("")
    citation: Citation = _optional("")
    digests: dict[str, str] = _optional({})
    """The digest of each file that it names. Loading fills these in."""
    _materials: Materials = PrivateAttr(default_factory=Materials)

    @property
    def materials(self) -> Materials:
        """The contents of the files that it names. A protocol that is read back from a study's folder has none."""
        return self._materials

    @property
    def comparisons(self) -> int:
        """The number of tests in the study, for which every p-value is corrected."""
        return len(self.measures) * (len(self.arms) - 1)

    def fixed(self) -> dict[str, Any]:
        """Returns what may not change once the study has begun, which is all but where the lanes are."""
        lanes = {name: lane.describe_fixed() for name, lane in self.lanes.items()}
        return self.model_dump(mode="json", exclude=set(Conditions.model_fields)) | {"lanes": lanes}

    @property
    def digest(self) -> str:
        return digest(to_json(self.fixed()))

    def derive_seed(self, arm: Arm, replicate: int) -> int:
        """Returns a run's seed. Arms share no seed, so their runs are independent."""
        return int(digest(f"{self.seed} {arm.name} {replicate}"), 16) % 2**31

    def derive_case_seed(self, replicate: int) -> int:
        """Returns the seed of a replicate's cases, which are the same in every arm."""
        return int(digest(f"{self.seed} {replicate}"), 16) % 2**63

    def describe_length(self) -> str:
        if self.budget_tokens:
            return f"each up to {self.budget_tokens:,} tokens or {self.rounds} rounds"
        return f"{self.rounds} rounds each"

    def estimate_turns(self, arm: Arm) -> int:
        """Returns about how many turns a run takes, until its rounds or its budget are spent."""
        turns = self.rounds * self._count_players(arm)
        return min(turns, self.budget_tokens // TOKENS_PER_TURN) if self.budget_tokens else turns

    def list_lanes(self, arm: Arm) -> dict[str, StudyLane]:
        """Returns the lanes that an arm uses at any time, by name."""
        names = [member.lane for member in arm.residents]
        names += [step.newcomer.lane if step.newcomer else step.lane or "" for step in arm.steps]
        return {name: self.lanes[name] for name in names if name}

    def list_real_lanes(self, arm: Arm) -> dict[str, StudyLane]:
        return {name: lane for name, lane in self.list_lanes(arm).items() if not lane.script}

    def _count_players(self, arm: Arm) -> int:
        """Returns how many take turns in an arm. A scenario may make up its own residents."""
        if not self.scenario:
            return len(arm.residents)
        blocks = [build_resident(self.lanes[member.lane], member, 1) for member in arm.residents]
        parts = catalogue.find(self.scenario).cast(catalogue.validate_options(self.scenario, arm.options), blocks)
        return len(parts or blocks)


def build_resident(lane: StudyLane, member: StudyResident, number: int, token: str = "") -> ResidentSettings:
    """Returns the settings of a protocol's resident on a lane."""
    genome = lane.model_dump(include=set(ResidentSettings.model_fields)) | member.model_dump(exclude={"lane"})
    return ResidentSettings(number=number, api_token=token, **genome)
