"""The policy: the operator's choices for the runner, as data. It never sets a model or a context window."""

import difflib
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from village.core.errors import BadSettings
from village.core.files import bundled, read_typed_file
from village.settings.types import Role
from village.text.plain import encodable, one_line, shorten

LOCAL_FILE = "runtime-policy.local.json"
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
RoomName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,29}$")]
_MODEL_SETTING = re.compile("model|ctx|context|num_predict|keep_alive|think|ollama", re.IGNORECASE)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)


class Hours(_Strict):
    """The village's opening hours. If it closes no later than it opens, it closes on the next day."""

    days: list[Day] = Field(min_length=1)
    opens: str
    closes: str
    zone: str

    @field_validator("opens", "closes")
    @classmethod
    def _check_time(cls, typed: str) -> str:
        if not re.fullmatch("([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00", typed):
            raise ValueError('write a time such as "10:00"')
        return typed

    @field_validator("zone")
    @classmethod
    def _check_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("name a time zone such as Europe/Berlin, and have tzdata installed") from None
        return name


class PolicyLimits(_Strict):
    """The sizes, counts and waits of the policy, which are not meant to steer behaviour."""

    episode_tokens: int = Field(
        ge=500, description="A new episode starts when the prompt would pass this many tokens, or the model's context."
    )
    result_chars: int = Field(ge=100, description="The most characters of an action's result that a resident is shown.")
    post_chars: int = Field(
        ge=20,
        description=(
            "The most characters of a resident's post that are shown. The limit is twice this with the full "
            "prompt, and three times this for a direct message."
        ),
    )
    posts_per_turn: int = Field(
        ge=1,
        le=100,
        description="How many new posts a resident is shown in one turn, and how many new direct messages.",
    )
    memory_snippets: int = Field(
        ge=0, le=4, description="How many related memories a resident is shown in one turn without searching."
    )
    snippet_chars: int = Field(ge=20, description="The most characters of each such memory that are shown.")
    foreground_seconds: float = Field(
        ge=0, le=3600, description="A command that runs longer than this continues as a background job."
    )
    rounds_command_seconds: float = Field(
        gt=0, le=3600, description="Under `rounds`, which has no background jobs, a command is ended after this long."
    )
    repeat_hold_turns: int = Field(
        ge=0, le=100, description="For this many turns after an action, an exact repeat of it is refused."
    )
    rest_turns: int = Field(
        ge=0,
        le=100,
        description=(
            "After a resident has repeated itself, or nearly so, that action is not offered for this many turns."
        ),
    )
    rut_turns: int = Field(
        ge=0,
        description=(
            "An episode of at least this many turns ends if the resident copied an earlier reply twice within "
            "this many turns. 0 turns this off."
        ),
    )
    digest_chars: int = Field(
        ge=200,
        le=8000,
        description="A resident's digest is rewritten to be shorter when it has more characters than this.",
    )
    idle_wait_seconds: float = Field(
        ge=0, description="How much longer than usual a resident waits after choosing `idle`."
    )
    longest_wait_seconds: float = Field(
        ge=0, description="Each further `idle` in a row doubles the wait between turns, up to this limit."
    )
    wake_gap_seconds: float = Field(
        ge=0, description="News such as a direct message cuts a resident's wait short, at most once in this time."
    )
    screenshots_in_prompt: int = Field(
        ge=1, le=10, description="How many of the newest screenshots are sent to a model that can see."
    )
    turns_in_a_row: int = Field(
        ge=1, description="How many turns a resident may take in a row on a lane that it shares with others."
    )
    lane_patience_seconds: float = Field(
        ge=0, description="Once a resident has waited this long for a shared lane, those ahead take only one turn each."
    )
    task_lease_seconds: float = Field(
        gt=0,
        le=30 * 86400,
        description="A resident's claim on a task ends after this long without a report of progress.",
    )
    check_seconds: float = Field(
        gt=0,
        le=3600,
        description="The time limit for one run of an artifact's check. One run of a program gets a sixth of it.",
    )


class Factors(_Strict):
    """The choices of the policy that may steer behaviour. A change of any opens new episodes."""

    replies: Literal["schema", "free_text"] = Field(
        description=(
            "With `schema`, a JSON schema restricts each reply to the possible actions. With `free_text`, the "
            "model gets no schema."
        )
    )
    prompt: Literal["compact", "full"] = Field(
        description="`compact`, or `full` to open each episode with a guide, more examples and more of the village."
    )
    history: Literal["append", "rebuilt"] = Field(
        description=(
            "With `append`, each turn adds to the episode's prompt. With `rebuilt`, each turn gets a new prompt."
        )
    )
    role_actions: dict[Role, list[str]] = Field(
        description="Maps a role to the only actions that it may take, besides `idle`. Other roles keep all actions."
    )
    hints: bool = Field(
        True, description="End each prompt by suggesting some actions, and remind a resident of an unanswered message."
    )
    second_idea: bool = Field(
        True,
        description="When a build gives nothing new, such as a copy of a program, ask its author for another idea.",
    )
    pairing: bool = Field(description="Name another resident as each resident's partner to consult.")
    templates: bool = Field(description="Show sample tasks, with their criteria, at the start of each episode.")
    runner_notes: bool = Field(
        description="After each command, save a private memory of it, marked as written by the runner."
    )
    direct_messages: bool = Field(description="Let residents write to one another privately.")
    artifact_archive: bool = Field(description="Let residents build, share and see artifacts.")
    king_powers: bool = Field(
        description="Let the King grant and revoke capabilities, and decide on offers from other villages."
    )
    checkpoint: Literal["off", "advisory", "mandatory"] = Field(
        description="Make residents search and save memories around their work: `off`, `advisory` or `mandatory`."
    )
    consolidation: Literal["episode_end", "every_40", "never"] = Field(
        description="When a resident adds to its digest: `episode_end`, `every_40` (actions) or `never`."
    )
    rooms: list[RoomName] = Field(max_length=12, description="The names of the Board's rooms.")


class Policy(Factors, PolicyLimits):
    """The whole policy: its factors, its limits and the opening hours."""

    hours: Hours | None = Field(description="The days and hours in which residents take turns. `null` means always.")

    def factors(self) -> str:
        """Returns the factors as JSON, by which an episode notices that they have changed."""
        return self.model_dump_json(include=set(Factors.model_fields))


def load_policy(folder: Path | None = None) -> Policy:
    """Returns the shipped policy, overridden by the local file in `folder` if there is one."""
    if folder and (folder / LOCAL_FILE).exists():
        return build_policy(read_values(folder / LOCAL_FILE), folder / LOCAL_FILE)
    return build_policy({}, "The shipped policy")


def build_policy(values: dict[str, Any], source: object) -> Policy:
    """Returns the shipped policy, overridden by `values`. If they are wrong, BadSettings names `source`."""
    try:
        return Policy.model_validate(read_values(bundled("config") / "runtime-policy.json") | values)
    except ValidationError as error:
        problems = [_explain_problem(detail["loc"], detail["type"], detail["msg"]) for detail in error.errors()]
        raise BadSettings(source, problems) from None


def read_values(path: Path) -> dict[str, Any]:
    """Reads a policy file, which must hold one JSON object with no key twice."""

    def refuse_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        names = [name for name, _ in pairs]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise BadSettings(path, [f"{_format_key(twice)}: it is there twice. Keep one."])
        return dict(pairs)

    try:
        values = json.loads(read_typed_file(path).strip() or "{}", object_pairs_hook=refuse_duplicate_keys)
    except (ValueError, RecursionError) as error:
        raise BadSettings(path, [f"It is not JSON: {error}."]) from None
    if not isinstance(values, dict):
        raise BadSettings(path, ['It must hold one object, such as {"idle_wait_seconds": 30}.'])
    return values


def _format_key(key: str) -> str:
    return shorten(one_line(encodable(key)), 80)


def _explain_problem(place: tuple[int | str, ...], kind: str, message: str) -> str:
    key = _format_key(".".join(str(part) for part in place if part != "[key]"))
    if kind != "extra_forbidden":
        return f"{key}: {message.removeprefix('Value error, ')}."
    if _MODEL_SETTING.search(key):
        return f"{key}: policy never sets a model or a context. Change those in the .env, and run `village apply`."
    known = list((Hours if len(place) > 1 else Policy).model_fields)
    near = difflib.get_close_matches(str(place[-1]), known, 1)
    return f"{key}: not a policy key. " + (f"Did you mean {near[0]}?" if near else f"The keys are {', '.join(known)}.")
