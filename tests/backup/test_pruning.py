"""What takes the disk, and what `village prune` frees."""

import asyncio
import os
import shutil
from datetime import UTC, datetime

import pytest

from tests.support import bash, remember
from village.backup.disk_use import measure_disk_use
from village.backup.pruning import prune
from village.core import layout as layout_module
from village.core.errors import Conflict
from village.core.layout import Layout
from village.core.staging_folders import staging_folder
from village.runtime.locks import StateLock

KB = 1000
OLD_AND_SPARE = [
    "logs/services.log.2",
    "logs/build.log",
    "telemetry/samples/2001-01-01.1h.jsonl",
    "backups/before-0.2.0-20010101T000000Z.tar.gz",
    "memory/memory.db.format-2",
]
OLD_AND_NEEDED = [
    "logs/services.log",
    "backups/village-20010101T000000Z.tar.gz",
    ".backup-of-the-operator/notes",
    "sandbox/homes/01/sandbox.db.format-1",
    "sandbox/commons/build.log",
    "sandbox/bases/1/model.safetensors",
    "sandbox/weights/abc",
    "tools/library/note.md",
    "memory/models/embedder/model.onnx",
]


@pytest.fixture
def root(site):
    site.settle(ada=[]).root.mkdir()
    Layout(site.root).mark_founded()
    return site.root


def write(path, size=10, *, is_old=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.urandom(size))
    if is_old:
        os.utime(path, (0, 0))
    return path


def leave_staging_folder(root):
    """Returns a copy of a staging folder, which is what a killed command leaves."""
    with staging_folder(root, ".import-") as content:
        write(content / "model.gguf")
        return shutil.copytree(content.parent, root / ".import-killed")


def put_on_path(monkeypatch, folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_only_what_is_old_and_spare_or_abandoned_goes_and_a_dry_run_only_lists_it(site, root, capsys):
    spare = [*(write(root / name, is_old=True) for name in OLD_AND_SPARE), leave_staging_folder(root)]
    needed = [write(root / name, is_old=True) for name in OLD_AND_NEEDED]
    needed += [
        write(root / "logs/services.log.1"),
        write(root / "tools/tools.db.format-1"),
        write(root / f"telemetry/samples/{datetime.now(UTC):%Y-%m-%d}.jsonl", is_old=True),
    ]
    with staging_folder(root, ".base-") as in_use:
        needed.append(write(in_use / "model.safetensors"))
        prune(site.env, days=30, caches=False, dry_run=True)
        said = capsys.readouterr().out
        assert sorted(line.strip() for line in said.splitlines() if str(root) in line) == sorted(map(str, spare))
        assert all(path.exists() for path in spare)

        prune(site.env, days=30, caches=False, dry_run=False)
        assert [path for path in spare + needed if path.exists()] == needed
        freed = capsys.readouterr().out.rpartition("Freed ")[2].strip()
        assert f"That would free {freed}" in said


def test_caches_go_only_while_stopped_and_their_folders_and_links_stay(site, root):
    model = write(root / "memory/models/embedder/model.onnx")
    shared = write(site.folder / "all my models/model.onnx")
    (root / "tools").mkdir()
    (root / "tools/models").symlink_to(shared.parent)
    lock = StateLock(Layout(root), ["memory"])
    assert lock.take()
    with pytest.raises(Conflict, match="Stop it first"):
        prune(site.env, days=30, caches=True, dry_run=False)
    assert model.exists()
    lock.release()
    prune(site.env, days=30, caches=True, dry_run=False)
    assert (list((root / "memory/models").iterdir()), shared.exists()) == ([], True)


def test_each_part_is_counted_once_and_a_residents_link_is_not_followed(site, root):
    write(root / "sandbox/homes/01/small", 100 * KB)
    write(site.folder / "disk/large", 900 * KB)
    (root / "sandbox/homes/02").symlink_to(site.folder / "disk")
    (root / "sandbox/homes/03").symlink_to(site.folder / "away")
    (root / "sandbox/homes/01/link").symlink_to(write(site.folder / "outside", 2000 * KB))
    write(root / "commons/commons.db", 500 * KB)
    write(root / "commons/commons.db.format-1", 300 * KB)
    write(root / "neo4j/data/store", 200 * KB)
    use = measure_disk_use(Layout(root))
    assert [(part, size // (100 * KB)) for part, size in use.parts.items()] == [
        ("homes", 10),
        ("record", 5),
        ("backups", 3),
        ("caches", 2),
        ("other", 0),
    ]
    assert (list(use.homes), use.uncounted) == (["02", "01"], [])
    assert "the largest is 02" in use.describe()


def test_counting_that_does_not_end_is_given_up_and_named(site, root, monkeypatch):
    write(root / "sandbox/homes/01/file")
    put_on_path(monkeypatch, site.folder, "du", "exec sleep 1000")
    use = measure_disk_use(Layout(root), 0.05)
    assert use.uncounted == ["homes", "other"]
    assert "at least" in use.describe()


def test_the_stacks_homes_are_counted_in_podmans_namespace(site, root, monkeypatch):
    home = write(root / "sandbox/homes/01/file", 100 * KB).parent
    monkeypatch.setattr(layout_module, "list_stack_owned_folders", lambda layout: [home])
    put_on_path(monkeypatch, site.folder, "podman", 'test "$1" = unshare && shift && exec "$@"')
    assert measure_disk_use(Layout(root)).homes["01"] >= 100 * KB
    put_on_path(monkeypatch, site.folder, "podman", "exit 125")
    assert measure_disk_use(Layout(root)).uncounted == ["homes"]


@pytest.mark.thorough
def test_a_pruned_village_verifies_and_replays(site):
    site.settle(ada=[remember("a secret"), bash("echo kept > file")]).set(VILLAGE_SCHEDULER="rounds")
    asyncio.run(site.run(2))
    write(site.root / "telemetry/samples/2001-01-01.jsonl")
    said = site.cli("prune", "--days", 0, "--caches").stdout
    assert ("Deleted old samples" in said, "Deleted caches" in said) == (True, True)
    site.cli("verify")
    assert "same hash" in site.cli("replay").stdout
    assert {"record", "homes"} <= set(site.lines("status", "--json")[0]["disk"]["parts"])
