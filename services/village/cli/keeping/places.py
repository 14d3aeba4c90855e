"""Where a copy of the village may go."""

from pathlib import Path

from village.core.configuration import Configuration
from village.core.errors import Refused
from village.core.settings import parse_disks


def check_out_of_reach(configuration: Configuration, target: Path) -> None:
    settings, layout = configuration.settings, configuration.layout
    readable = [layout.state("sandbox"), layout.state("tools"), *parse_disks(settings.commons_disks).values()]
    readable += [configuration.beside(typed) for typed in (settings.library_dir, settings.library_documents) if typed]
    if any(target.resolve().is_relative_to(folder.resolve()) for folder in readable):
        raise Refused(f"Residents can reach {target}, and it would hold everyone's private text. Choose another place.")
