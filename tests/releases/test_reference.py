"""The generated reference lists everything that is public. `make lint` checks that it is up to date."""

from pathlib import Path

import pytest

SURFACE = Path(__file__).with_name("surface.txt")
REFERENCE = Path(__file__).parents[2] / "docs/reference"


def list_public(sort):
    """Returns what follows the first word of each such line, without any fields."""
    lines = [line.partition(":")[0].split(" ", 1) for line in SURFACE.read_text().splitlines()]
    return [words[1] for words in lines if words[0] == sort]


@pytest.mark.parametrize("sort", ["action", "event", "command"])
def test_every_public_name_has_a_heading(sort):
    page = (REFERENCE / f"{sort}s.md").read_text(encoding="utf-8")
    names = [name for name in list_public(sort) if name != "village" and " -" not in name and " <" not in name]
    assert names
    assert [name for name in names if f"### `{name}`" not in page] == []


def test_every_route_but_the_pages_is_listed_under_its_service():
    sections = (REFERENCE / "routes.md").read_text(encoding="utf-8").split("\n## ")
    by_service = {section.partition("\n")[0].lower(): section for section in sections}
    routes = {tuple(route.split()[:3]) for route in list_public("route")}
    missing = {
        f"{method} {path}" for service, method, path in routes if f"`{method} {path}`" not in by_service[service]
    }
    assert missing == {"GET /contact", "GET /whisper"}
