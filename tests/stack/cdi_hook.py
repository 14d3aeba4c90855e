#!/usr/bin/python3
"""A stand-in for the two hooks of NVIDIA's CDI spec that write into a container's root before the container starts.

    cdi_hook.py create-symlinks --link TARGET::LINK
    cdi_hook.py update-ldcache --folder FOLDER

Like NVIDIA's, they get the container's state on standard input, and find its root in the bundle that this names.
"""

import json
import subprocess
import sys
from pathlib import Path


def find_root() -> Path:
    bundle = Path(json.load(sys.stdin)["bundle"])
    config = json.loads((bundle / "config.json").read_bytes())
    return bundle / config["root"]["path"]


def create_symlink(root: Path, pair: str) -> None:
    target, link = pair.split("::")
    path = root / link.lstrip("/")
    path.unlink(missing_ok=True)  # a container that is restarted has it already
    path.symlink_to(target)


def update_ldcache(root: Path, folder: str) -> None:
    (root / "etc/ld.so.conf.d/00-stand-in.conf").write_text(f"{folder}\n")
    subprocess.run(["/sbin/ldconfig", "-r", root], check=True)


if __name__ == "__main__":
    hook, _, value = sys.argv[1:]
    {"create-symlinks": create_symlink, "update-ldcache": update_ldcache}[hook](find_root(), value)
