"""Runs a command of the operator's in a sandbox that belongs to no village, and leaves no record."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from village.contracts.bundles import Bundle
from village.core.errors import Unavailable
from village.core.files import make_private_folder
from village.core.trees import temporary_tree
from village.downloads.programs import find_bubblewrap
from village.sandbox import homes
from village.sandbox.bubblewrap import INNER_UID, Bubblewrap
from village.sandbox.confinement import Command, CommandLimits, ConfinedProcess, Folders
from village.sandbox.launcher import open_folder

_SECONDS = 300
_MAX_OUTPUT_BYTES = 64 * 2**20
_LIMITS = CommandLimits(processes=256, memory_bytes=4 * 2**30, file_bytes=2**30)


@dataclass(frozen=True)
class CommandResult:
    """The last line that a command printed, and whether it ended with exit code 0."""

    last_line: str
    succeeded: bool


async def run_own_command(text: str, files: Iterable[Bundle], read_only: Mapping[str, Path]) -> CommandResult:
    """Runs a shell command in a fresh home that has `files`. `read_only` has folders by their places inside."""
    with temporary_tree("village-command-") as folder:
        habitat = Bubblewrap(find_bubblewrap(), Folders.under(folder, folder, {}))
        if problem := await habitat.problem():
            raise Unavailable(f"This needs the sandbox, but {problem}. `village doctor` names the remedy.")
        command = Command(0, "00-operator", INNER_UID, text, _LIMITS, read_only=read_only)
        with open_folder(make_private_folder(habitat.folders.home(command.key))) as home:
            for bundle in files:
                homes.unpack(home, homes.Tree.from_bundle(bundle), "other")
        await habitat.prepare(command)
        process = await habitat.start(command)
        try:
            return await asyncio.wait_for(_follow(process), _SECONDS)
        except TimeoutError:
            return CommandResult(f"It took more than {_SECONDS} seconds.", succeeded=False)
        finally:
            process.kill()
            await process.wait()


async def _follow(process: ConfinedProcess) -> CommandResult:
    output = bytearray()
    while chunk := await process.read():
        output += chunk
        del output[:-_MAX_OUTPUT_BYTES]
    last_line = output.decode(errors="replace").rstrip().rpartition("\n")[2]
    return CommandResult(last_line, succeeded=await process.wait() == 0)
