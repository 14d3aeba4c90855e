import itertools
import json
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import pytest

from tests.sandbox.contract import Habitat
from tests.stack.support import PYTHON_IMAGE, podman, sandbox_of, stack_site
from village.stack.cdi import check_cdi_specs
from village.stack.preflight import inspect_podman_host

NUMBERS = itertools.count(10)
ORDER = {
    # First, so that on a fresh host it is compose that builds the images.
    "test_plain_compose.py": -1,
    # Last, since its newcomers use up the forge's subordinate ids, which only a village's first 55 residents get.
    "test_habitat.py": 1,
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: ORDER.get(item.path.name, 0))
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.stack)
            item.add_marker(pytest.mark.timeout(1500))


@pytest.fixture
def fresh():
    """A village that has not been started."""
    with stack_site("test-fresh") as site:
        yield site


def hook(*arguments):
    path = Path(__file__).with_name("cdi_hook.py")
    return {"hookName": "createContainer", "path": str(path), "args": [path.name, *arguments]}


@contextmanager
def stand_in_gpus(folder):
    """The spec lies over /etc/cdi only in the mount namespace of this user's Podman, so it needs no root.

    As with Debian's driver, the library has its version in its name and a folder of its own. Only the hooks let a
    program find it.
    """
    (folder / "cdi").mkdir()
    mounts = [f"--volume={Path(__file__).parent}:/source:ro", f"--volume={folder / 'cdi'}:/out"]
    compiler = ["gcc", "-shared", "-fPIC", "-Wl,-soname,libnvidia-ml.so.1", "-o", "/out/nvml.so", "/source/nvml.c"]
    podman("run", "--rm", "--pids-limit=0", "--network=none", "--user=0", *mounts, PYTHON_IMAGE, *compiler)
    library = {"hostPath": str(folder / "cdi/nvml.so"), "containerPath": "/usr/lib/nvidia/libnvidia-ml.so.550.0"}
    edits = {
        "deviceNodes": [{"path": "/dev/nvidia0", "hostPath": "/dev/zero"}],
        "mounts": [library | {"options": ["ro", "nosuid", "nodev", "bind"]}],
        "hooks": [
            hook("create-symlinks", "--link", "nvidia/libnvidia-ml.so.1::/usr/lib/libnvidia-ml.so"),
            hook("update-ldcache", "--folder", "/usr/lib/nvidia"),
        ],
    }
    spec = {"cdiVersion": "0.7.0", "kind": "nvidia.com/gpu", "devices": [{"name": "all", "containerEdits": edits}]}
    (folder / "cdi/nvidia.json").write_text(json.dumps(spec))
    podman("unshare", "mount", "--bind", folder / "cdi", "/etc/cdi")
    try:
        yield
    finally:
        podman("unshare", "umount", "--lazy", "/etc/cdi")


@pytest.fixture(scope="session")
def started():
    assert inspect_podman_host(), "These tests need rootless Podman. scripts/testhost makes a host that has it."
    with stack_site("test-shared") as site:
        (site.folder / "disk").mkdir()
        has_spec = next(check_cdi_specs((Path("/etc/cdi"),))).verdict == "ok"
        site.settle(cy=[], di=[]).set(VILLAGE_FORGE=True, VILLAGE_NURSERY=has_spec)
        site.set(VILLAGE_COMMONS_DISKS=f"big={site.folder / 'disk'}").cli("build")
        if has_spec:
            site.stack.enter_context(stand_in_gpus(site.folder))
        site.cli("pause")
        site.cli("up")
        yield site
        site.cli("verify")


@pytest.fixture
def shared(started):
    """One paused village with every service, which tests leave as they found it."""
    before = dict(started.keys)
    yield started
    started.keys = before
    started.set()


@pytest.fixture
def nursery(shared):
    if not shared.keys["VILLAGE_NURSERY"]:
        pytest.skip("/etc/cdi has no spec for nvidia.com/gpu=all, for the stand-in to take the place of")


@pytest.fixture
def habitat(shared):
    """Ada and Bo are newcomers in each test. Leaving it restarts the container, as leaving `village run` would."""
    ada, bo = next(NUMBERS), next(NUMBERS)
    shared.cli("apply")  # retires the last two of those names
    shared.remove(1).remove(2).block(ada, name="ada", model="ada", url=shared.url, role="king")
    shared.block(bo, name="bo", model="bo", url=shared.url, role="resident")
    state = shared.root / "sandbox"
    podman("unshare", "find", state / "commons", state / "stewardship", "-mindepth", 1, "-delete")

    @asynccontextmanager
    async def habitat(**keys):
        async with shared.set(**keys).reach() as clients:
            sandboxes = [sandbox_of(clients, str(who)) for who in (ada, bo, "runner")]
            inside = ["/village/secrets/sandbox/token", "/village/sandbox/sandbox.db"]
            try:
                yield Habitat(*sandboxes, [shared.env, shared.root, Path.home(), *inside], str(ada))
            finally:
                shared.restart_container("habitat")

    return habitat
