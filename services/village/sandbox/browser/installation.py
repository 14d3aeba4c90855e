"""Finds Chromium and Playwright, if they are installed, and says how a sandbox starts them."""

import importlib.util
import shlex
import shutil
import sys
from pathlib import Path

from village.sandbox.confinement import Installation
from village.sandbox.launcher import BROWSER_DRIVER, SYSTEM_PATH
from village.sandbox.mounts import list_python_mounts
from village.sandbox.schemas.browser import HEIGHT, WIDTH

LIBRARIES = Path("/opt/browser")
HOW_TO_INSTALL_BROWSER = (
    "It needs Chromium and Playwright: sudo apt install chromium, and install AI Village with its extra `browser`."
)
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
_PACKAGES = ("playwright", "greenlet", "typing_extensions")


def _find_chromium() -> str | None:
    return next(filter(None, (shutil.which(name, path=SYSTEM_PATH) for name in _PROGRAMS)), None)


def _build_command(python: Path, program: str) -> str:
    words = [str(python), "-s", "-P", BROWSER_DRIVER, program, str(WIDTH), str(HEIGHT)]
    return f"PYTHONPATH={LIBRARIES} exec {shlex.join(words)}"


def find_image_browser() -> Installation | None:
    """Returns the browser that the habitat's image has, if it has one."""
    program = _find_chromium()
    return Installation(_build_command(Path(sys.executable), program)) if program and LIBRARIES.exists() else None


def find_host_browser() -> Installation | None:
    """Returns the browser that is installed on this host, if there is one.

    Playwright was built for this Python, which may lie outside the system's folders, so that is mounted too.
    """
    specs = [importlib.util.find_spec(name) for name in _PACKAGES]
    program = _find_chromium()
    files = [Path(spec.origin) for spec in specs if spec and spec.origin]
    if not program or len(files) < len(specs):
        return None
    packages = [file.parent if file.stem == "__init__" else file for file in files]
    at_same_path = [*Path("/etc").glob("chromium*"), Path("/etc/fonts"), Path("/opt/google")]
    mounts = list_python_mounts() | {str(path): path for path in at_same_path}
    mounts |= {str(LIBRARIES / package.name): package for package in packages}
    return Installation(_build_command(Path(sys.executable).resolve(), program), mounts)
