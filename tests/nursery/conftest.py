import pytest

from tests.nursery.support import STAND_IN


@pytest.fixture(autouse=True)
def stand_in_recipe(monkeypatch):
    monkeypatch.setattr("village.embedded.village.find_host_recipe", lambda: STAND_IN)
