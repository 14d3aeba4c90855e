"""The runner's limits, as data. They steer no behaviour, and never touch a model or a context window."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from village.core.errors import BadSettings
from village.core.files import bundled, read_typed_file

LOCAL_FILE = "runtime-policy.local.json"


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)

    episode_tokens: int = Field(ge=500, description="The most that an episode may hold, if the context allows.")
    result_chars: int = Field(ge=100, description="The most of one result that a resident is shown.")
    post_chars: int = Field(ge=20, description="The most of a post to everyone that is shown; direct ones get thrice.")
    posts_per_turn: int = Field(ge=1, le=100, description="New posts shown in a turn, and as many direct messages.")
    memory_snippets: int = Field(ge=0, le=4, description="Memories recalled unasked in a turn.")
    snippet_chars: int = Field(ge=20, description="The most of a recalled memory that is shown.")
    foreground_seconds: float = Field(ge=0, le=3600, description="After this, a command becomes a background job.")
    rounds_command_seconds: float = Field(gt=0, le=3600, description="Under `rounds`, a command is ended after this.")
    repeat_hold_turns: int = Field(ge=0, le=100, description="For how many turns an exact repeat is held back.")
    idle_wait_seconds: float = Field(ge=0, description="Extra wait after `idle`.")
    wake_gap_seconds: float = Field(ge=0, description="The least time between two early wakings of one resident.")
    turns_in_a_row: int = Field(ge=1, description="Turns that a resident may take before yielding a shared endpoint.")
    lane_patience_seconds: float = Field(ge=0, description="Once anyone has queued this long, each takes one turn.")


def load_policy(folder: Path | None = None) -> Policy:
    """The shipped policy, under the local file in `folder` if there is one."""
    source = bundled("config") / "runtime-policy.json"
    values = _read(source)
    if folder and (folder / LOCAL_FILE).exists():
        source = folder / LOCAL_FILE
        values |= _read(source)
    try:
        return Policy.model_validate(values)
    except ValidationError as error:
        unknown = f"not a policy key. The keys are {', '.join(Policy.model_fields)}"
        problems = [
            f"{one['loc'][0]}: {unknown if one['type'] == 'extra_forbidden' else one['msg']}." for one in error.errors()
        ]
        raise BadSettings(source, problems) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(read_typed_file(path).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise BadSettings(path, [f"It is not JSON: {error}."]) from None
    if not isinstance(values, dict):
        raise BadSettings(path, ['It must hold one object, such as {"idle_wait_seconds": 30}.'])
    return values
