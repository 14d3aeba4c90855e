import asyncio
import shutil
from contextlib import ExitStack

import pytest

from tests.lab.lives import storied
from tests.support import Site


@pytest.fixture(scope="session")
def _lived_once(tmp_path_factory):
    with ExitStack() as stack:
        site = storied(Site(tmp_path_factory.mktemp("lived"), stack))
        asyncio.run(site.run(9))
        return site.root


@pytest.fixture
def lived(_lived_once, site):
    """The story and two rounds at random, stopped."""
    shutil.copytree(_lived_once, site.root, ignore=shutil.ignore_patterns("run"))
    for script in storied(site).lane.scripts.values():
        script.replies = []
    return site
