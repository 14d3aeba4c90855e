"""The units that make the stack's scheduled backups, with a systemctl that only notes its calls."""

import os

import pytest

from village.settings.configuration import load_configuration
from village.stack import backup_timer
from village.stack.quadlet import HEADER
from village.stack.systemd import Units


@pytest.fixture
def calls(site, monkeypatch):
    (site.folder / "systemctl").write_text(f'#!/bin/sh\nshift\necho "$@" >> "{site.folder}/calls"\n')
    (site.folder / "systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.folder}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(site.folder / "config"))
    return site.folder / "calls"


def configure(site, stack):
    return load_configuration(site.settle(ada=[]).set(VILLAGE_STACK_NAME=stack).env)


def test_the_timer_is_enabled_and_started_and_its_service_is_not(site, calls):
    backup_timer.install(configure(site, "one"))
    assert calls.read_text().splitlines() == ["daemon-reload", "enable one-backup.timer", "start one-backup.timer"]
    service = (site.folder / "config/systemd/user/one-backup.service").read_text()
    assert f'"backup" "--scheduled" "--env={site.env}"' in service


def test_the_timer_outlasts_other_units_and_is_removed_alone(site, calls):
    backup_timer.install(configure(site, "one-more"))
    backup_timer.install(configure(site, "one"))
    others = dict.fromkeys(["one-runner.container", "one-lanes.network", "one-ollama.service"], HEADER)
    assert Units("one").replace_with(others) == sorted(others)
    backup_timer.uninstall(configure(site, "one"))
    assert Units("one").installed() == others
    assert "disable one-backup.timer" in calls.read_text()
    left = sorted(path.name for path in site.folder.glob("config/systemd/user/*backup*"))
    assert left == ["one-more-backup.service", "one-more-backup.timer"]
