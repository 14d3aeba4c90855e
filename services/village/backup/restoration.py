"""The command `village restore`. Nothing is put in place until all of it has passed `verify`."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from village.backup import verification
from village.backup_format import archive
from village.backup_format.extraction import unpack_tree
from village.console.output import format_local_time, say
from village.core.errors import Conflict, NotFound, Refused
from village.core.files import make_private_folder
from village.core.layout import Layout
from village.core.staging_folders import staging_folder
from village.runner.schemas.policy import LOCAL_FILE
from village.settings.configuration import load_configuration
from village.settings.env_file import change_env_file
from village.settings.groups import key_for
from village.settings.own_wording import find_own_wording
from village.text.plain import to_json

_MADE_BY_ANY_COMMAND = {"run", "logs", "secrets", "egress", "sandbox/etc", "lost+found"}
_STAGING = ".restoring-"


def restore(source: Path, env: Path, typed_root: Path | None) -> None:
    root = _choose_root(env, typed_root)
    with restoring(source, env, root) as (staging, contents):
        mark = to_json({"taken_at": contents.at, "events": contents.head.seq})
        Layout(staging / archive.STATE).restoring_mark.write_text(mark)
    say(
        f"Restored the village of {format_local_time(contents.at)} to {root}. "
        f"Its {contents.head.seq} events are verified."
    )
    say(f"Check the lanes in {env}. `village run` or `village up` carries on from there.")


@contextmanager
def restoring(source: Path, env: Path, root: Path) -> Iterator[tuple[Path, archive.BackupContents]]:
    """Unpacks and verifies a backup, yields the copy for the caller to change, and then puts it in place."""
    if not source.is_file():
        raise NotFound(f"There is no file {source}.")
    _check_destination(root, env)
    with staging_folder(root, _STAGING) as staging:
        contents = archive.read(source, staging)
        layout = Layout(staging / archive.STATE)
        if (staging / archive.HABITAT).exists():
            unpack_tree(staging / archive.HABITAT, layout.state("sandbox"))
        asyncio.run(verification.check_unpacked(staging, contents.head, f"{source} cannot be restored."))
        yield staging, contents
        _move_in(layout.root, root)
        _install_settings(staging, env, root)


def _choose_root(env: Path, typed_root: Path | None) -> Path:
    """Returns the root that the settings file names or, if there is no such file yet, the typed or default root."""
    if not env.exists():
        return (typed_root or env.parent / "village").expanduser().absolute()
    root = load_configuration(env).layout.root
    if typed_root and typed_root.expanduser().resolve() != root.resolve():
        raise Conflict(f"{env} names the root {root}. Leave --root out, or give --env a file that does not exist yet.")
    return root


def _check_destination(root: Path, env: Path) -> None:
    """Refuses a root that holds anything of a village, and a folder for the settings that cannot be written."""
    present = {path.relative_to(root).as_posix() for path in (*root.glob("*"), *root.glob("sandbox/*"))} - {"sandbox"}
    if any(not name.startswith(_STAGING) for name in present - _MADE_BY_ANY_COMMAND):
        raise Conflict(f"{root} is not empty, and a restore replaces nothing. Move it aside, or choose another root.")
    if (root / "sandbox").is_symlink():
        raise Conflict(f"{root / 'sandbox'} is a link. Remove it, restore, and then move that folder to its disk.")
    if not os.access(make_private_folder(env.parent), os.W_OK):
        raise Refused(
            f"The settings would be written to {env.parent}, where you may not write. Name a file in another "
            "folder with --env."
        )


def _move_in(restored: Path, root: Path) -> None:
    shutil.copytree(restored / "secrets", root / "secrets", dirs_exist_ok=True)  # it may hold the operator's own too
    for folder in (restored / "run", restored / "backups", restored / "secrets", root / "sandbox"):
        shutil.rmtree(folder, ignore_errors=True)
    for path in sorted(restored.iterdir()):
        path.chmod(0o700 if path.is_dir() else 0o600)
        path.rename(root / path.name)


def _install_settings(staging: Path, env: Path, root: Path) -> None:
    """Puts the backup's .env, local policy and own wording in place, each unless the operator has that file."""
    policy = staging / archive.SETTINGS / LOCAL_FILE
    if not env.exists():
        change_env_file(staging / archive.ENV, {key_for("root"): str(root)})
        (staging / archive.ENV).chmod(0o600)
        shutil.move(staging / archive.ENV, make_private_folder(env.parent) / env.name)
    if policy.exists() and not (env.parent / LOCAL_FILE).exists():
        shutil.move(policy, env.parent / LOCAL_FILE)
    present = find_own_wording(env.parent)
    for name, path in find_own_wording(staging / archive.SETTINGS).items():
        if name not in present:
            shutil.move(path, make_private_folder((env.parent / name).parent) / path.name)
