from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from village.core.actions import Action, Words, words
from village.core.events import EventData
from village.core.text import Excerpt

MAX_COMMAND_CHARS = 24_000
JobState = Literal[
    "running", "exited", "timed_out", "out_of_memory", "out_of_disk", "flooded", "displaced", "interrupted"
]


class ExecuteBash(Action):
    """Execute a bash command, to look around or to write and run files. /commons is shared. There is no network."""

    action: Literal["execute_bash"] = "execute_bash"
    command: Words = words(MAX_COMMAND_CHARS, "a shell command")

    refreshed_by: ClassVar[tuple[str, ...]] = ("execute_bash",)
    whole_fields: ClassVar[tuple[str, ...]] = ("command",)


class NewJob(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    command: str = Field(min_length=1, max_length=MAX_COMMAND_CHARS)
    wait_seconds: float = Field(10, ge=0, le=3600, description="How long to wait for the command to end.")
    background: bool = Field(True, description="Whether it may go on after that. If not, it is ended.")


class Job(BaseModel):
    id: str
    command: str
    state: JobState
    exit_code: int | None
    output: Excerpt
    ending: int | None


class JobPage(BaseModel):
    items: list[Job]


class Resources(BaseModel):
    cores: int
    free_memory_mib: int
    free_disk_mib: int
    home_is_full: bool
    commons_is_full: bool
    shell_problem: str | None
    """Why no command can run here."""


class JobStarted(EventData):
    kind: ClassVar[str] = "job.started"

    job: str
    seal: str


class JobEnded(EventData):
    kind: ClassVar[str] = "job.ended"

    job: str
    state: JobState
    exit_code: int | None
    background: bool
    seal: str
