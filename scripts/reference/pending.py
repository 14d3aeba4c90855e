"""Reads the descriptions in pending.toml, which stand in for docstrings."""

import tomllib
from pathlib import Path

_DESCRIPTIONS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def find_pending(page: str, owner: str, name: str) -> str | None:
    """Returns the description of a service's route or of an event's field, if the file has one."""
    return _DESCRIPTIONS[page].get(owner, {}).get(name)
