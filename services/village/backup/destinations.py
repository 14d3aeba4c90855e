"""Checks that a copy of the village is not put where residents could read it."""

from pathlib import Path

from village.core.errors import Refused
from village.core.layout import Layout, list_resident_folders
from village.sandbox.mounts import SYSTEM
from village.settings.configuration import Configuration
from village.settings.types import parse_disks


def list_outside_folders(configuration: Configuration) -> list[Path]:
    """Returns the operator's own folders that residents use: the commons' disks and the Library's."""
    settings = configuration.settings
    library = [configuration.beside(typed) for typed in (settings.library_dir, settings.library_documents) if typed]
    return [*parse_disks(settings.commons_disks).values(), *library]


def check_out_of_reach(configuration: Configuration, target: Path) -> None:
    """Refuses a target that this village's residents can read."""
    if not configuration.residents:
        raise Refused(
            f"{configuration.path} has a mistake, so it is unknown which folders residents can read. Run "
            "`village check`, and correct the file."
        )
    # The inner folders are named too, since any of them may be a link.
    state_folders = map(configuration.layout.state, ("sandbox", "sandbox/homes", "tools", "tools/library"))
    readable = [*state_folders, *list_resident_folders(configuration.layout), *map(Path, SYSTEM)]
    if any(
        target.resolve().is_relative_to(path.resolve()) for path in (*readable, *list_outside_folders(configuration))
    ):
        raise Refused(f"Residents can reach {target}, and it would hold everyone's private text. Choose another place.")


def check_in_no_village(target: Path) -> None:
    """Refuses a target in any village's sandbox or tools. A fork or a study has no configuration to ask."""
    for root in target.resolve().parents:
        if Layout(root).founded and target.resolve().relative_to(root).parts[0] in ("sandbox", "tools"):
            raise Refused(f"The residents of {root} can reach {target}. Choose another place.")
