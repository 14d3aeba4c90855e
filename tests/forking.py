"""Runs `village` in a fork of a process that has imported the services, which is most of a short command's time."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

from village.core.files import bundled
from village.runner.prompt.wording import Wording
from village.runtime.tokens import SERVICES

_FORKS = multiprocessing.get_context("forkserver")
_WITH_APPS = (*SERVICES, "observatory", "telemetry")
# The commands themselves are left out: they look at their terminal when they are imported.
_FORKS.set_forkserver_preload(
    [__name__, "pytest", "typer", "rich.console", "httpcore", *(f"village.{package}.app" for package in _WITH_APPS)]
)
Wording(bundled("config")).check()  # so that every fork finds the templates compiled


def run_forked(arguments, environment):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        (process := _FORKS.Process(target=_as_command, args=(arguments, environment, outputs))).start()
        try:
            process.join()
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(output.read_text() for output in outputs))


def _as_command(arguments, environment, outputs):
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["village", *arguments]
    runpy.run_module("village", run_name="__main__")
