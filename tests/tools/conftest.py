import pytest

from tests.support import served
from tests.tools.clients import open_door
from tests.tools.outside import ModelHost, Web
from tests.tools.shelf import Shelf


@pytest.fixture
async def shelf(tmp_path):
    async with Shelf(tmp_path).open() as shelf:
        yield shelf


@pytest.fixture
def web():
    with served((web := Web()).app) as web.url:
        yield web


@pytest.fixture
def host():
    with served((host := ModelHost()).app) as host.url:
        yield host


@pytest.fixture
async def door(stage):
    async with open_door(stage.village, mcp_url="https://tools.example.org") as door:
        yield door
