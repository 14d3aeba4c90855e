"""Installs, lists and removes the systemd user units of one stack."""

import os
from pathlib import Path

from village.core.files import write_if_changed
from village.stack.podman import attempt, run_program
from village.stack.quadlet import HEADER

_SERVICE_SUFFIX = {".container": ".service", ".network": "-network.service", ".service": ".service", ".timer": ".timer"}
_PLAIN_SUFFIXES = (".service", ".timer")  # systemd reads these itself, and the others through Quadlet
_VILLAGE_UNITS = ("*.container", "*.network", "ollama.service")


def systemctl(*arguments: str) -> str:
    return run_program("systemctl", "--user", *arguments)


def has_user_manager() -> bool:
    """Returns whether systemd runs a service manager for this user."""
    return not attempt("systemctl", "--user", "show-environment").returncode


def is_lingering() -> bool:
    """Returns whether this user's units run while the user is logged out."""
    return attempt("loginctl", "show-user", os.getuid(), "--property=Linger", "--value").stdout.strip() == "yes"


def to_service_name(file: str) -> str:
    """Returns the name of the unit that systemd makes from a unit file."""
    return Path(file).stem + _SERVICE_SUFFIX[Path(file).suffix]


class Units:
    """The unit files of one stack, in this user's configuration folder.

    `patterns` match what follows the stack's name in theirs. By default, they are the units that run the village.
    """

    def __init__(self, stack: str, patterns: tuple[str, ...] = _VILLAGE_UNITS) -> None:
        self._stack = stack
        self._patterns = patterns
        self._config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")

    def installed(self) -> dict[str, str]:
        """Returns the text of each installed unit, by file name.

        No service has a dash in its name, so another stack's longer name is told apart.
        """
        paths = [
            path
            for pattern in self._patterns
            for path in self._get_folder(Path(pattern).suffix).glob(f"{self._stack}-{pattern}")
        ]
        our_paths = [path for path in sorted(paths) if path.stem.rpartition("-")[0] == self._stack and path.is_file()]
        texts = {path.name: path.read_text(encoding="utf-8") for path in our_paths}
        return {name: text for name, text in texts.items() if text.startswith(HEADER)}

    def replace_with(self, files: dict[str, str]) -> list[str]:
        """Makes these the only installed units, and returns the files that changed. Their services are left stopped."""
        before = self.installed()
        changed = sorted(name for name in before | files if before.get(name) != files.get(name))
        if stale := [to_service_name(name) for name in changed if name in before]:
            attempt("systemctl", "--user", "stop", *stale)
        for name in changed:
            path = self._get_folder(Path(name).suffix) / name
            if name in files:
                write_if_changed(path, files[name])
                continue
            if path.suffix in _PLAIN_SUFFIXES:
                attempt("systemctl", "--user", "disable", name)
            path.unlink()
        if changed:
            systemctl("daemon-reload")
        plain_units = [name for name in changed if name in files and name.endswith(_PLAIN_SUFFIXES)]
        if wanted_at_boot := [name for name in plain_units if "\n[Install]\n" in files[name]]:
            systemctl("enable", *wanted_at_boot)
        return changed

    def _get_folder(self, suffix: str) -> Path:
        return self._config_home / ("systemd/user" if suffix in _PLAIN_SUFFIXES else "containers/systemd")
