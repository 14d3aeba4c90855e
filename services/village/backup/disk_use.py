"""Counts what takes the disk under a village's root."""

import os
import shutil
import subprocess
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import BaseModel
from rich.filesize import decimal as format_bytes

from village.core.layout import CACHES, Layout, list_resident_folders, make_owner_prefix

# A path belongs to the first part that has a pattern for it.
_PARTS = {
    "homes": ("sandbox/homes/*",),
    "shared folders": ("sandbox/commons", "sandbox/stewardship"),
    "bases and weights": ("sandbox/bases", "sandbox/weights", "sandbox/training"),
    "telemetry": ("telemetry/*",),
    "backups": ("backups/*", "*.db.format-*"),
    "caches": (*CACHES, *(f"{name}/*" for name in CACHES)),
    "Library": ("tools/library*", "tools/index.db*"),
    "record": ("*.db", "*.db-wal", "*.db-shm"),
    "logs": ("logs/*", "neo4j/logs"),
    "other": ("*",),
}
_DU_FINISHED = (0, 1)  # 1 says that a file vanished meanwhile, or could not be read


class DiskUse(BaseModel):
    """The bytes that a village takes, and those that are left on its root's disk."""

    free_bytes: int
    parts: dict[str, int]
    """The bytes of each part, largest first."""
    homes: dict[str, int]
    """The bytes of each home, by its resident's number, largest first."""
    uncounted: list[str]
    """The parts that are larger than `parts` says, since they could not be counted to their end."""

    def describe(self) -> str:
        """Returns a line on the whole, and a line for each part."""
        total = ("at least " if self.uncounted else "") + format_bytes(sum(self.parts.values()))
        lines = [f"Disk: it takes {total}, and {format_bytes(self.free_bytes)} are free."]
        for part, size in self.parts.items():
            line = f"  {part:<18} {format_bytes(size):>9}"
            if part in self.uncounted:
                line += "  or more"
            elif part == "homes" and len(self.homes) > 1:
                number, largest = next(iter(self.homes.items()))
                line += f"  (the largest is {number}, with {format_bytes(largest)})"
            lines.append(line)
        return "\n".join(lines)


def measure_disk_use(layout: Layout, patience_seconds: float = 0) -> DiskUse:
    """Counts the village's files. The services' and the residents' each get `patience_seconds`, where 0 is no limit."""
    resident_folders = sorted(filter(Path.exists, list_resident_folders(layout)))
    counted_apart = {*resident_folders, layout.state("sandbox") / "homes"}
    top_files = [path for path in layout.root.glob("*") if not path.is_dir()]
    service_paths = [path for path in (*top_files, *layout.root.glob("*/*")) if path not in counted_apart]
    sizes = _run_du(service_paths, (), patience_seconds)
    sizes |= _run_du(resident_folders, make_owner_prefix(layout), patience_seconds)

    parts = Counter[str]()
    homes = Counter[str]()
    uncounted = set[str]()
    for path in (*service_paths, *resident_folders):
        part = _find_part(path.relative_to(layout.root).as_posix())
        parts[part] += sizes.get(path, 0)
        if path not in sizes:
            uncounted.add(part)
        elif part == "homes":
            homes[path.name] = sizes[path]
    return DiskUse(
        free_bytes=shutil.disk_usage(layout.root).free,
        parts=dict(parts.most_common()),
        homes=dict(homes.most_common()),
        uncounted=sorted(uncounted),
    )


def _find_part(name: str) -> str:
    return next(part for part, patterns in _PARTS.items() if any(fnmatchcase(name, pattern) for pattern in patterns))


def _run_du(paths: list[Path], prefix: tuple[str, ...], patience_seconds: float) -> dict[Path, int]:
    """Returns the bytes of each path that GNU du gets to. A path that is a link is followed, and no link inside it."""
    if not paths:
        return {}
    options = ["--summarize", "--dereference-args", "--block-size=1", "--null", "--files0-from=-"]
    # The time limit is inside Podman's namespace, since ending Podman would leave du running.
    command = [*prefix, "timeout", str(patience_seconds), "du", *options]
    try:
        du = subprocess.run(command, input=b"\0".join(map(os.fsencode, paths)), capture_output=True, check=False)
    except FileNotFoundError:
        return {}
    sizes = dict.fromkeys(paths, 0) if du.returncode in _DU_FINISHED and du.stdout else {}
    for line in du.stdout.split(b"\0")[:-1]:
        size, _, name = line.partition(b"\t")
        sizes[Path(os.fsdecode(name))] = int(size)
    return sizes
