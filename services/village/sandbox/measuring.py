"""What commands use of memory and disk."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from village.sandbox.confinement import Usage

SMALL_FILE_BYTES = 4096


def disk_use(folder: Path) -> int:
    used, folders = 0, [str(folder)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    used += max(entry.stat(follow_symlinks=False).st_blocks * 512, SMALL_FILE_BYTES)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
    return used


def process_facts(pid: int, file: str) -> dict[bytes, list[bytes]]:
    """Empty if the process has gone."""
    try:
        with open(f"/proc/{pid}/{file}", "rb") as lines:  # noqa: PTH123 - this runs for every process, every command
            return {name: values.split() for name, _, values in (line.partition(b":") for line in lines)}
    except OSError:
        return {}


def usage_of(pids: Iterable[int]) -> Usage:
    """Libraries are mapped into every process, so only memory that no file backs is counted."""
    memory = written = 0
    for pid in pids:
        status = process_facts(pid, "status")
        memory += sum(int(status[name][0]) * 1024 for name in (b"RssAnon", b"RssShmem", b"VmSwap") if name in status)
        written += int(process_facts(pid, "io").get(b"wchar", [0])[0])
    return Usage(memory, written)
