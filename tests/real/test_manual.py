import os
import subprocess
import sys

import pytest

from tests.real.manual import TOP
from village.downloads.programs import find_bubblewrap

pytestmark = [pytest.mark.real, pytest.mark.timeout(1500)]


def run_pages(folder, pages):
    apart = [find_bubblewrap(), "--dev-bind", "/", "/", "--tmpfs", "/mnt", "--unshare-net", "--die-with-parent"]
    command = [*apart, sys.executable, "-m", "tests.real.manual", folder, TOP / "README.md", *pages]
    outside_make = {name: value for name, value in os.environ.items() if name not in ("ARGS", "MAKEFLAGS")}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=outside_make)
    print(done.stdout)
    assert done.returncode == 0
    return done.stdout


def test_the_tutorial_works_as_it_is_written(tmp_path):
    said = run_pages(tmp_path, [TOP / f"docs/tutorial/first-{part}.md" for part in ("village", "program", "study")])
    for line in ("Nothing yet.", "not or be to", "The report is hints-study/report.html."):
        assert line in said.splitlines()


@pytest.mark.skipif(not os.environ.get("ALL_PAGES"), reason="It takes many minutes. Set ALL_PAGES=1.")
def test_the_commands_of_the_other_pages_work_as_they_are_written(tmp_path):
    pages = [page for page in (TOP / "docs").glob("*/*.md") if page.parent.name != "tutorial"]
    said = run_pages(tmp_path, sorted(pages, key=lambda page: page.name))
    assert said.count(".md $ ") >= 50
