"""Residents' files go through tar, which is made for trees with links, holes and hostile names."""

import os
import shutil
import subprocess
from pathlib import Path

from village.cli.output import warn
from village.cli.stack.folders import folders_of_residents, given_to_the_stack
from village.core.errors import Unavailable
from village.core.files import Layout
from village.core.text import one_line, shorten

_MOST_COMPLAINTS = 10


def _tar(*arguments: object, prefix: tuple[str, ...] = ()) -> subprocess.CompletedProcess[str]:
    if not (program := shutil.which("gtar") or shutil.which("tar")):
        raise Unavailable("Backups need GNU tar. Install it.")
    environment = {name: value for name, value in os.environ.items() if name != "TAR_OPTIONS"} | {"LC_ALL": "C"}
    command = [*prefix, program, "--force-local", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment, umask=0, check=False
    )


def pack(layout: Layout, target: Path) -> None:
    state = layout.state("sandbox")
    if not (folders := [one.relative_to(state) for one in folders_of_residents(layout)]):
        return
    moved = [one for one in folders if one.parent.name and (state / one).is_symlink()]
    names = [*sorted({one.parts[0] for one in folders}), *moved]
    prefix = ("podman", "unshare") if given_to_the_stack(layout) else ()
    options = ("--sparse", "--ignore-failed-read", "--warning=no-file-ignored", "--anchored")
    links = [f"--exclude={one.parent}/./{one.name}" for one in moved]
    done = _tar(
        "--create",
        "--file",
        target,
        *options,
        *links,
        "--directory",
        state,
        *(f"{name}/." for name in names),
        prefix=prefix,
    )
    if done.returncode not in (0, 1) or not target.exists():  # GNU tar's 1 says that a file changed meanwhile
        raise Unavailable(f"The homes could not be copied: {shorten(one_line(done.stderr), 400)}")
    for line in (complaints := done.stderr.splitlines())[:_MOST_COMPLAINTS]:
        warn(shorten(one_line(line), 200))
    if len(complaints) > _MOST_COMPLAINTS:
        warn(f"And {len(complaints) - _MOST_COMPLAINTS} more.")


def unpack(archive: Path, layout: Layout) -> None:
    """The files become this user's. The sandbox hands each home to its resident again."""
    options = ("--no-same-owner", "--no-same-permissions")
    done = _tar("--extract", "--file", archive, *options, "--directory", layout.state("sandbox"))
    if done.returncode:
        raise Unavailable(f"The homes could not be put back: {shorten(one_line(done.stderr), 400)}")
