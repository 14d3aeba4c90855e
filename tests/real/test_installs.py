"""The product, installed away from its checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import bash, remember

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]
TOP = Path(__file__).resolve().parents[2]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_village_runs(site, source):
    clone, venv = site.folder / "clone", site.folder / "venv"
    run("git", "clone", "--quiet", TOP, clone)
    target = f"git+file://{clone}"
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", site.folder, cwd=clone)
        (target,) = site.folder.glob("*.whl")
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "--quiet", target)
    shutil.rmtree(clone)

    def village(*arguments):
        return run(venv / "bin/village", *arguments, cwd=site.folder)

    site.settle(ada=[bash("echo installed"), remember("it runs")])
    assert "> installed" in village("run", "--turns", "2")
    assert [json.loads(line)["outcome"] for line in village("turns").splitlines()] == ["ok", "ok"]
    with subprocess.Popen([venv / "bin/village", "run"], cwd=site.folder, stdout=subprocess.DEVNULL) as running:
        try:
            for path, text in (("/", "01-ada"), ("/static/live.js", "EventSource")):
                url = f"http://127.0.0.1:{site.keys['VILLAGE_WEBUI_PORT']}{path}"
                assert text in run("curl", "-sSf", "--noproxy", "*", "--retry", "30", "--retry-connrefused", url)
        finally:
            running.terminate()
    village("verify")
    village("init", "--env", "other.env")
    assert "03-artisan" in village("check", "--env", "other.env")
