"""Defines what the sandbox service needs from whatever confines a command."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from village.contracts.ids import home_in_sandbox, resident_key


@dataclass(frozen=True)
class CommandLimits:
    """The bounds on one command, and where it may write. A bound of None means that there is none."""

    processes: int | None = None
    memory_bytes: int | None = None
    file_bytes: int | None = None
    frozen: tuple[str, ...] = ()
    """Folders at the top of the sandbox in which the command can read and delete, and cannot write."""
    may_write_commons: bool = True
    may_write_stewardship: bool = False


@dataclass(frozen=True)
class Command:
    """A shell command to run as a resident, with all that is needed to confine it."""

    job: int
    resident: str
    uid: int
    text: str
    limits: CommandLimits = field(default_factory=CommandLimits)
    card: int | None = None
    archive: bytes | None = None
    """If this is set, the command runs in a clean room that has only these files."""
    browser_socket: int | None = None
    """If this descriptor is set, the command is a browser's driver, and has it as its input."""
    read_only: Mapping[str, Path] = field(default_factory=dict)
    """Further folders of the host that bubblewrap shows, by their places inside."""
    work_folder: Path | None = None
    """If this is set, the command is a training. It can write only there, and has no home and no shared folder."""

    @property
    def key(self) -> str:
        return resident_key(self.resident)

    @property
    def home(self) -> str:
        return "/tmp" if self.work_folder else home_in_sandbox(self.key)

    @property
    def work_folder_inside(self) -> str:
        assert self.work_folder
        return f"/training/{self.work_folder.name}"


@dataclass(frozen=True)
class Installation:
    """The installed browser or recipe: the command that starts it, and the files that it needs."""

    command: str
    mounts: Mapping[str, Path] = field(default_factory=dict)
    """What bubblewrap must show besides the system, by its place inside."""


@dataclass(frozen=True)
class Usage:
    """What all of a command's processes together hold in memory and have written."""

    memory_bytes: int = 0
    written_bytes: int = 0


@dataclass(frozen=True)
class Folders:
    """The folders that commands work in, as the sandbox service sees them."""

    homes: Path
    commons: Path
    stewardship: Path
    etc: Path
    """What every command sees at /etc/village."""
    sockets: Path
    """The folder that holds each resident's socket."""
    disks: Mapping[str, Path] = field(default_factory=dict)

    @classmethod
    def under(cls, state: Path, sockets: Path, disks: Mapping[str, Path]) -> "Folders":
        """Returns the usual folders inside the sandbox's state folder."""
        state = state.resolve()
        return cls(state / "homes", state / "commons", state / "stewardship", state / "etc", sockets.resolve(), disks)

    def home(self, key: str) -> Path:
        return self.homes / key

    def socket(self, key: str) -> Path:
        return self.sockets / f"{key}.sock"


class ConfinedProcess(Protocol):
    """A command that is running in confinement."""

    async def read(self) -> bytes:
        """Returns more of the command's output, or nothing at its end."""

    async def wait(self) -> int: ...

    async def measure_usage(self) -> Usage: ...

    def kill(self) -> None:
        """Ends the command and everything that it started."""


class Habitat(Protocol):
    """The place that has the residents' homes and runs their commands. Using it needs no capability."""

    folders: Folders
    has_accounts: bool
    """Whether each resident is a Unix user of its own."""
    has_network: bool
    browser: Installation | None
    recipe: Installation | None
    """The training recipe, if it can run here and not only in the nursery."""

    async def problem(self) -> str | None:
        """Readies the habitat, and returns why commands cannot run here, or None if they can."""

    async def prepare_home(self, command: Command) -> None: ...

    def enter_home(self, command: Command) -> AbstractContextManager[int]:
        """Yields the home's descriptor. Meanwhile this thread has its owner's rights over files, and no more."""

    def enter_commons(self) -> AbstractContextManager[int]:
        """Yields the descriptor of /commons. What this thread makes there meanwhile belongs to all residents."""

    async def prepare(self, command: Command) -> None:
        """Readies the folders for a command, before it starts here or in another place."""

    async def start(self, command: Command) -> ConfinedProcess: ...

    def disk_use(self, folder: Path) -> int: ...


async def read_to_end(process: ConfinedProcess) -> bytes:
    chunks = []
    while chunk := await process.read():
        chunks.append(chunk)
    return b"".join(chunks)


async def run_probe(habitat: Habitat, probe: Command) -> str | None:
    """Runs a command that should succeed, and returns what went wrong, or None."""
    try:
        await habitat.prepare(probe)
        process = await habitat.start(probe)
        output = (await read_to_end(process)).decode(errors="replace").strip()
        return (output or "a command failed to start") if await process.wait() else None
    except OSError as error:
        return str(error)
