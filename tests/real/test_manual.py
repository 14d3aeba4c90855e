import os
import subprocess
import sys

import pytest

from tests.real.manual import TOP
from village.downloads.programs import find_bubblewrap

pytestmark = [pytest.mark.real, pytest.mark.timeout(1500)]


def test_the_commands_work_as_they_are_written(tmp_path):
    """With ALL_PAGES set, those of the docs too."""
    pages = [TOP / "README.md", *(sorted((TOP / "docs").rglob("*.md")) if os.environ.get("ALL_PAGES") else ())]
    apart = [find_bubblewrap(), "--dev-bind", "/", "/", "--tmpfs", "/mnt", "--unshare-net", "--die-with-parent"]
    command = [*apart, sys.executable, "-m", "tests.real.manual", tmp_path, *pages]
    outside_make = {name: value for name, value in os.environ.items() if name not in ("ARGS", "MAKEFLAGS")}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=outside_make)
    print(done.stdout)
    assert done.returncode == 0
    assert done.stdout.count("README.md $ ") >= 20
