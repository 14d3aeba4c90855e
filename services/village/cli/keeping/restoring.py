"""`village restore`. Nothing is in place until all of it has passed `verify`."""

import asyncio
import shutil
import tempfile
from pathlib import Path

import dotenv

from village.cli.keeping import archive, habitat
from village.cli.output import local_time, say
from village.cli.records import check_record
from village.core.configuration import Configuration, load_configuration
from village.core.errors import Conflict, Damaged, NotFound
from village.core.files import Layout, private_folder
from village.core.settings import Settings, key_for
from village.core.text import to_json
from village.runner.policy import LOCAL_FILE

_MADE_BY_ANY_COMMAND = {"run", "logs", "secrets", "egress", "sandbox/etc", "lost+found"}
_STAGING = ".restoring-"


def restore(source: Path, env: Path, typed_root: Path | None) -> None:
    if not source.is_file():
        raise NotFound(f"There is no file {source}.")
    root = _root_for(env, typed_root)
    there = {path.relative_to(root).as_posix() for path in (*root.glob("*"), *root.glob("sandbox/*"))} - {"sandbox"}
    if any(not name.startswith(_STAGING) for name in there - _MADE_BY_ANY_COMMAND):
        raise Conflict(f"{root} is not empty, and a restore replaces nothing. Move it aside, or choose another root.")
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=private_folder(root)) as name:
        staging = Path(name)
        contents, layout = archive.read(source, staging), Layout(staging / archive.STATE)
        if (staging / archive.HABITAT).exists():
            habitat.unpack(staging / archive.HABITAT, layout)
        _verify(staging, layout, contents, source)
        layout.restoring_mark.write_text(to_json({"taken_at": contents.at, "events": contents.head.seq}))
        _move_in(layout.root, root)
        _put_settings(staging, env, root)
    say(f"Restored the village of {local_time(contents.at)} to {root}. Its {contents.head.seq} events are verified.")
    say(f"Check the lanes in {env}. `village run` or `village up` carries on from there.")


def _root_for(env: Path, typed: Path | None) -> Path:
    if not env.exists():
        return (typed or env.parent / "village").expanduser().absolute()
    root = load_configuration(env).layout.root
    if typed and typed.expanduser().resolve() != root.resolve():
        raise Conflict(f"{env} names the root {root}. Leave --root out, or give --env a file that does not exist yet.")
    return root


def _verify(staging: Path, layout: Layout, contents: archive.Contents, source: Path) -> None:
    """With settings that name no folder and no server, since those may not be on this host."""
    settings = Settings().model_copy(update={"root": layout.root, "commons_disks": ""})
    if asyncio.run(check_record(Configuration(staging / archive.ENV, settings, [], []))) != contents.head:
        raise Damaged(f"{source} is damaged: its journal does not end where it should. Take another backup.")


def _move_in(restored: Path, root: Path) -> None:
    for name in ("run", "backups"):
        shutil.rmtree(restored / name, ignore_errors=True)
    for name in ("secrets", "sandbox"):
        shutil.rmtree(root / name, ignore_errors=True)
    for path in sorted(restored.iterdir()):
        path.chmod(0o700 if path.is_dir() else 0o600)
        path.rename(root / path.name)


def _put_settings(staging: Path, env: Path, root: Path) -> None:
    """The operator's own files come first."""
    policy = staging / archive.SETTINGS / LOCAL_FILE
    if not env.exists():
        dotenv.set_key(staging / archive.ENV, key_for("root"), str(root))
        (staging / archive.ENV).chmod(0o600)
        shutil.move(staging / archive.ENV, private_folder(env.parent) / env.name)
    if policy.exists() and not (env.parent / LOCAL_FILE).exists():
        shutil.move(policy, env.parent / LOCAL_FILE)
