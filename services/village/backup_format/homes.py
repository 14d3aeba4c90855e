"""Packs residents' files with GNU tar, which is made for trees with links, holes and hostile names."""

import os
import shutil
import subprocess
from pathlib import Path

from village.console.output import warn
from village.core.errors import Unavailable
from village.core.layout import Layout, list_resident_folders, make_owner_prefix
from village.text.plain import one_line, shorten

# An archive spells out every path, so its size would grow with the square of a runaway loop's depth.
MOST_DEPTH = 2000
_END_CHARS = 150


def _run_gnu_program(layout: Layout, name: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs a GNU program, inside Podman's user namespace if the residents' files belong to the stack."""
    program = shutil.which(f"g{name}") or shutil.which(name)
    if not program:
        raise Unavailable(f"Backups need GNU {name}. Install it.")
    environment = {key: value for key, value in os.environ.items() if key != "TAR_OPTIONS"} | {"LC_ALL": "C"}
    command = [*make_owner_prefix(layout), program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment, check=False)


def pack(layout: Layout, target: Path) -> None:
    """Packs the residents' folders into the tar file `target`. Whatever is left out is named in a warning."""
    sandbox = layout.state("sandbox")
    folders = [folder.relative_to(sandbox) for folder in list_resident_folders(layout)]
    if not folders:
        return
    linked = [folder for folder in folders if folder.parent.name and (sandbox / folder).is_symlink()]
    tops = [f"{name}/." for name in (*sorted({folder.parts[0] for folder in folders}), *linked)]
    options = ["--force-local", "--sparse", "--ignore-failed-read", "--anchored", "--no-wildcards-match-slash"]
    options += [f"--exclude={folder.parent}/./{folder.name}" for folder in linked]
    if too_deep := _find_too_deep(layout, [sandbox / top for top in tops]):
        options += [f"--exclude={top}{'/*' * (MOST_DEPTH + 1)}" for top in tops]
    tar = _run_gnu_program(
        layout, "tar", "--create", "--file", target.absolute(), *options, "--directory", sandbox, *tops
    )
    if tar.returncode not in (0, 1) or not target.exists():  # GNU tar's 1 says that a file changed meanwhile
        raise Unavailable(f"The homes could not be copied: {shorten(one_line(tar.stderr), 400)}")
    for path in too_deep:
        warn(f"What lies more than {MOST_DEPTH} folders deep is left out: {_abridge(path.removeprefix(f'{sandbox}/'))}")
    for complaint in tar.stderr.splitlines():
        warn(_abridge(complaint))


def _find_too_deep(layout: Layout, tops: list[Path]) -> list[str]:
    depth = MOST_DEPTH + 1
    output = _run_gnu_program(
        layout, "find", "-H", *tops, "-mindepth", depth, "-maxdepth", depth, "-printf", r"%h\0"
    ).stdout
    return sorted(set(filter(None, output.split("\0"))))


def _abridge(text: str) -> str:
    """Shortens a text in its middle, since the start says whose file it is and the end what was wrong."""
    text = one_line(text)
    return text if len(text) <= 2 * _END_CHARS else f"{text[:_END_CHARS]}…{text[-_END_CHARS:]}"
