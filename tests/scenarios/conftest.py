import pytest

from tests.scenarios.worlds import on_show


@pytest.fixture
async def show(site):
    async with on_show(site) as show:
        yield show
