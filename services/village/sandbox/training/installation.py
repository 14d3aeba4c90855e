"""Finds the libraries that the recipe needs, if they are installed, and says how a sandbox starts it."""

import importlib.util
import shlex
import sys
from pathlib import Path

from village.sandbox.confinement import Installation
from village.sandbox.mounts import list_python_mounts

HOW_TO_INSTALL_RECIPE = (
    "Embedded, install AI Village with its extra `train`; in a checkout, run `make setup-train`. "
    "In the stack, set VILLAGE_NURSERY=true and VILLAGE_NURSERY_IMAGE=nursery-torch."
)
RECIPE = Path(__file__).with_name("recipe.py")
_PACKAGES = ("torch", "transformers", "peft")
_MOUNTED_RECIPE = "/opt/train/recipe.py"
_CPU_FACTS = "/sys/devices/system/cpu"  # PyTorch does not start without them


def _find_package_folders() -> list[Path] | None:
    """Returns the folders in which the recipe's packages are installed, or None if one is missing."""
    folders = []
    for name in _PACKAGES:
        spec = importlib.util.find_spec(name)
        if not spec or not spec.origin:
            return None
        folders.append(Path(spec.origin).parent.parent)
    return list(dict.fromkeys(folders))


def find_image_recipe() -> str | None:
    """Returns the command that starts the recipe in the nursery, if its image has the libraries."""
    # The image's PYTHONPATH has the server's own packages, which may be of other versions.
    return f"exec {shlex.join([sys.executable, '-I', str(RECIPE)])}" if _find_package_folders() else None


def find_host_recipe() -> Installation | None:
    """Returns the recipe for a sandbox on this host, if the extra `train` is installed."""
    folders = _find_package_folders()
    if not folders:
        return None
    packages = {f"/opt/train/{number}": folder for number, folder in enumerate(folders)}
    start = shlex.join([str(Path(sys.executable).resolve()), "-S", "-P", _MOUNTED_RECIPE])
    mounts = list_python_mounts() | packages | {_MOUNTED_RECIPE: RECIPE, _CPU_FACTS: Path(_CPU_FACTS)}
    return Installation(f"PYTHONPATH={':'.join(packages)} exec {start}", mounts)
