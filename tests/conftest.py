import gc
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from village.core.trees import temporary_tree
from village.downloads.programs import provide_bubblewrap

pytest.register_assert_rewrite(
    "tests.support",
    "tests.lanes.contract",
    "tests.scenarios.worlds",
    "tests.stage",
    "tests.story",
    "tests.sandbox.contract",
    "tests.stack.support",
    "tests.stack.real",
    "tests.tools.clients",
    "tests.watching",
)

from tests.stage import staged  # noqa: E402
from tests.support import Site  # noqa: E402
from tests.watching import watching  # noqa: E402

RAM_DISK = "/dev/shm"


def pytest_configure(config):
    gc.set_threshold(50_000)  # as the `village` command does
    settings.register_profile(  # a busy machine or an earlier run must not change a verdict
        "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
    )
    settings.load_profile("repeatable")
    for name in [name for name in os.environ if name.startswith(("VILLAGE_", "MEMORY_", "OLLAMA_"))]:
        del os.environ[name]
    if not provide_bubblewrap():
        pytest.exit("The tests use the real sandbox, and need bubblewrap on Linux.", returncode=1)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported now lasts to the end, so the garbage collector need never look through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_sessionfinish():
    """pytest collects five times more at its exit, which can take longer than xdist waits for a worker."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def anyio_backend():
    return "asyncio"


def has_ram_disk():
    """A container's may be too small, or refuse to run programs."""
    if not Path(RAM_DISK).is_dir():
        return False
    status = os.statvfs(RAM_DISK)
    return status.f_bavail * status.f_frsize > 2**31 and not status.f_flag & os.ST_NOEXEC


@pytest.fixture
def tmp_path(tmp_path):
    """With IN_MEMORY set, the folder is on no disk, where founding a thousand villages is slow, and is not kept."""
    if os.environ.get("IN_MEMORY") and has_ram_disk():
        with temporary_tree(f"pytest-{tmp_path.name}-", RAM_DISK) as folder:
            yield folder
    else:
        yield tmp_path


@pytest.fixture
def site(tmp_path, request):
    is_on_real_parts = any(map(request.node.get_closest_marker, ("real", "stack")))
    with ExitStack() as stack:
        yield Site(tmp_path, stack, forks=not is_on_real_parts)


@pytest.fixture
async def village(site):
    """Ada, Bo and Cy, with every service up and nobody taking turns."""
    async with site.settle(ada=[], bo=[], cy=[]).open() as village:
        yield village


@pytest.fixture
async def stage(site):
    async with staged(site.settle(ada=[], bo=[], cy=[])) as stage:
        yield stage


@pytest.fixture
async def watched(stage):
    async with watching(stage) as watched:
        yield watched
