"""The sandbox's actions, requests, answers and events."""

from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from village.authority.schemas import Capability
from village.contracts.actions import Action, Words, words
from village.contracts.bundles import Bundle
from village.contracts.events import EventData
from village.sandbox.schemas.training import Training
from village.text.plain import Excerpt, Text

MAX_COMMAND_CHARS = 24_000
JobState = Literal[
    "running",
    "exited",
    "timed_out",
    "out_of_memory",
    "out_of_disk",
    "flooded",
    "displaced",
    "stopped",
    "interrupted",
    "revoked",
    "lease_expired",
]
Place = Literal["habitat", "nursery", "forge"]
CleanRoom = Literal["clean_room", "trial"]
"""The place of an artifact's check, and that of a program's trial."""
REQUIRED_CAPABILITY: dict[Place, Capability] = {"nursery": "gpu", "forge": "builder"}


class ExecuteBash(Action):
    """Run a bash command: read a file with cat, write one with echo and >, run a script. /commons is shared."""

    action: Literal["execute_bash"] = "execute_bash"
    command: Words = words(MAX_COMMAND_CHARS, "a shell command")
    place: Place = "habitat"

    refreshed_by: ClassVar[tuple[str, ...]] = ("execute_bash",)
    whole_fields: ClassVar[tuple[str, ...]] = ("command",)


class JobOperation(Action):
    """The base of the actions on a resident's background jobs."""

    action: Literal["job_operation"] = "job_operation"

    may_repeat: ClassVar[bool] = True
    from_shell: ClassVar[bool] = True


class KeepJob(JobOperation):
    """Make a background job last, such as a server: it has no time limit, and is started again after a crash."""

    operation: Literal["keep"] = "keep"
    job: Words = words(40, "a job")


class StopJob(JobOperation):
    """End a background job of yours."""

    operation: Literal["stop"] = "stop"
    job: Words = words(40, "a job")


class ListJobs(JobOperation):
    """List your running jobs."""

    operation: Literal["list"] = "list"

    may_repeat: ClassVar[bool] = False
    refreshed_by: ClassVar[tuple[str, ...]] = ("execute_bash", "job_operation")


class GpuInventory(Action):
    """List the GPUs, and who holds them."""

    action: Literal["gpu_inventory"] = "gpu_inventory"

    from_shell: ClassVar[bool] = True


class NewJob(BaseModel):
    """A request to run a command."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    command: str = Field(min_length=1, max_length=MAX_COMMAND_CHARS)
    place: Place = "habitat"
    wait_seconds: float = Field(10, ge=0, le=3600, description="How long to wait for the command to end.")
    background: bool = Field(True, description="Whether it may go on after that. If not, it is ended.")


class NewCheck(BaseModel):
    """A request to run an artifact's check in a clean room that has only the bundle's files."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    command: str = Field(min_length=1, max_length=MAX_COMMAND_CHARS)
    bundle: Bundle
    wait_seconds: float = Field(gt=0, le=3600, description="After this it is ended.")

    place: ClassVar[CleanRoom] = "clean_room"
    background: ClassVar[bool] = False
    kept_bytes: ClassVar[int | None] = None
    """How much of its output is kept, if that is not as much as of any command."""


class HomePath(BaseModel):
    """The path of a file or folder in the caller's home."""

    model_config = ConfigDict(extra="forbid")

    path: Text = Field(min_length=1, max_length=400)


class HomeText(HomePath):
    """A text file in the caller's home."""

    text: Text


class NewCopy(BaseModel):
    """A request to copy a bundle into the caller's home."""

    model_config = ConfigDict(extra="forbid")

    bundle: Bundle
    label: str = Field(pattern="^[A-Z][0-9]{1,18}$", description="The folder that it goes in if its own path is taken.")


class NewGift(BaseModel):
    """The operator's request to put files into a resident's home, or else into /commons."""

    model_config = ConfigDict(extra="forbid")

    bundle: Bundle
    to: str | None = Field(None, max_length=100)


class Job(BaseModel):
    """One run of a command, with its state and its output so far."""

    id: str
    command: str
    state: JobState
    exit_code: int | None
    output: Excerpt
    ending: int | None
    """Its position among its owner's background jobs that have ended."""
    place: Place | CleanRoom
    waiting: bool = False
    """Whether it is in the queue for a GPU."""
    resident: str = ""
    lasting: bool = False
    """Whether it is, or was, started again when it ends."""

    @property
    def number(self) -> int:
        return int(self.id.removeprefix("J"))

    @property
    def is_conclusive(self) -> bool:
        """Whether its ending says something of what it ran, and not merely of the village."""
        return self.state in ("exited", "timed_out", "flooded", "out_of_memory")


class JobPage(BaseModel):
    """One page of a list of jobs."""

    items: list[Job]


class Gpu(BaseModel):
    """One of the nursery's cards. A figure that its driver does not give is None."""

    card: int
    name: str | None
    memory_mib: int | None
    free_mib: int | None
    compute_capability: str | None
    driver: str | None


class Resources(BaseModel):
    """What the host and the sandbox have for the calling resident to use."""

    cores: int
    free_memory_mib: int
    free_disk_mib: int
    home_is_full: bool
    commons_is_full: bool
    shell_problem: str | None
    """Why no command can run here."""
    places: list[Place]
    """The places that exist now, whoever may use them."""
    gpus: list[Gpu]
    gpu_lease_seconds: float
    disks: list[str]
    has_network: bool
    has_browser: bool
    """Whether a browser is installed, whoever may use it."""
    last_ending: int
    """How many of the caller's background jobs have ended."""
    files: dict[str, int]
    """Some of what the caller's home holds, each with the time of its last change."""
    jobs: list[Job] = []
    """The caller's background jobs."""
    lasting_jobs: int = 0
    """How many of them may last."""
    bases: list[str] = []
    """The models that can be trained from now."""
    training_minutes: int = 0
    """The largest budget for a training."""
    training: Training | None = None
    """The caller's latest."""


class Fullness(BaseModel):
    """Which of the folders that have been measured since the sandbox started are full."""

    is_full: dict[str, bool]
    """A home is named by its resident's key, and the shared folders as `commons`."""


class JobStarted(EventData):
    """A command was accepted to run in the sandbox. Every such command is a job."""

    kind: ClassVar[str] = "job.started"

    job: str
    """The job's id, such as J12."""
    place: Place | CleanRoom
    """Where it runs. `clean_room` is for an artifact's check, and `trial` for a test run of a program."""
    seal: str
    """A salted hash that commits the journal to the command."""


class JobEnded(EventData):
    """A job ended, by itself or because it was stopped."""

    kind: ClassVar[str] = "job.ended"

    job: str
    """The job's id."""
    state: JobState
    """How the job ended. `exited` means that it ended by itself."""
    exit_code: int | None
    """The command's exit code, if it has one."""
    background: bool
    """Whether the job had moved to the background."""
    seal: str
    """A salted hash that commits the journal to the output."""


class JobKept(EventData):
    """A resident made a background job a lasting job, which has no time limit and is restarted if it fails."""

    kind: ClassVar[str] = "job.kept"

    job: str
    """The job's id."""


class JobStopped(EventData):
    """The operator ended a resident's job."""

    kind: ClassVar[str] = "intervention.job_stopped"

    job: str
    """The job's id."""


class FilesGiven(EventData):
    """The operator put a file or a folder into a home, or into /commons."""

    kind: ClassVar[str] = "intervention.files_given"

    to: str
    """The id of the resident whose home it is, or `everyone` for /commons."""
    path: str
    """Where the file or folder was put."""
    digest: str
    """The hash of its contents."""
    size: int
    """Its size in bytes."""
