"""Holds bubblewrap's arguments for what every confined command sees."""

import sys
from pathlib import Path

from village.sandbox.launcher import SCRATCH_BYTES

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--clearenv")
SCRATCH = tuple(word for path in ("/tmp", "/dev/shm") for word in ("--size", str(SCRATCH_BYTES), "--tmpfs", path))
READ_ONLY = ("--remount-ro", "/dev", "--remount-ro", "/")
# The rest of /etc can hold credentials, such as those of a package index.
_FROM_ETC = ("alternatives", "ld.so.cache", "localtime", "os-release", "terminfo", "python3*", "java*", "perl", "magic")


def list_system_mounts() -> list[str]:
    """Returns the arguments that show the system's folders and a harmless part of /etc, all read-only."""
    arguments = ["--dir", "/etc"]
    for path in map(Path, SYSTEM):
        arguments += ["--symlink", str(path.readlink())] if path.is_symlink() else ["--ro-bind-try", str(path)]
        arguments.append(str(path))
    for path in sorted(path for pattern in _FROM_ETC for path in Path("/etc").glob(pattern)):
        arguments += ["--ro-bind-try", str(path), str(path)]
    return arguments


def list_python_mounts() -> dict[str, Path]:
    """Returns what a sandbox must show to run this very Python, which may lie outside the system's folders."""
    python = Path(sys.executable).resolve()
    paths = (python, Path(sys.base_prefix, "lib"), python.parent.parent / "lib")
    return {str(path): path for path in paths if not path.is_relative_to("/usr")}
