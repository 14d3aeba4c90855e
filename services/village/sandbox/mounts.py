"""Holds bubblewrap's arguments for what every confined command sees."""

import stat
import sys
from pathlib import Path

from village.sandbox.launcher import SCRATCH_BYTES

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--clearenv")
SCRATCH = tuple(word for path in ("/tmp", "/dev/shm") for word in ("--size", str(SCRATCH_BYTES), "--tmpfs", path))
READ_ONLY = ("--remount-ro", "/dev", "--remount-ro", "/")
_ETC = Path("/etc")
# The rest of /etc can hold credentials, such as those of a package index.
_FOLDERS_OF_ETC = ("alternatives", "terminfo", "python3*", "java*", "perl")
_FILES_OF_ETC = ("ld.so.cache", "localtime", "os-release", "magic")


def list_system_mounts() -> list[str]:
    """Returns the arguments that show the system's folders and the harmless folders of /etc, all read-only."""
    arguments = ["--dir", "/etc"]
    for path in map(Path, SYSTEM):
        arguments += ["--symlink", str(path.readlink())] if path.is_symlink() else ["--ro-bind-try", str(path)]
        arguments.append(str(path))
    for path in sorted(path for pattern in _FOLDERS_OF_ETC for path in _ETC.glob(pattern)):
        arguments += ["--ro-bind-try", str(path), f"/etc/{path.name}"]
    return arguments


def list_system_files() -> dict[str, Path]:
    """Returns the harmless single files of /etc that everyone may read, by their path in a sandbox."""
    paths = [_ETC / name for name in _FILES_OF_ETC]
    return {f"/etc/{path.name}": path for path in paths if path.is_file() and path.stat().st_mode & stat.S_IROTH}


def list_python_mounts() -> dict[str, Path]:
    """Returns what a sandbox must show to run this very Python, which may lie outside the system's folders."""
    python = Path(sys.executable).resolve()
    paths = (python, Path(sys.base_prefix, "lib"), python.parent.parent / "lib")
    return {str(path): path for path in paths if not path.is_relative_to("/usr")}
