import os
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.sandbox.contract import Contract, Habitat, printed, run
from tests.support import bash, offered, outcomes, token_of
from village.downloads.programs import find_bubblewrap
from village.sandbox import mounts
from village.sandbox.bubblewrap import Bubblewrap
from village.sandbox.confinement import Command, Folders, read_to_end


@pytest.fixture
def habitat(site):
    @asynccontextmanager
    async def habitat(**keys):
        async with site.settle(ada=[], bo=[]).set(**keys).open() as village:
            clients = [village.clients.sandbox.acting_as(token_of(village, who)) for who in ("ada", "bo", "runner")]
            yield Habitat(*clients, host_paths=[site.env, site.root, Path(__file__), Path.home()])

    return habitat


class TestBubblewrap(Contract):
    pass


async def test_there_is_no_network_and_no_further_namespace(habitat):
    async with habitat() as h:
        assert (await printed(h.ada, "tail -n +2 /proc/net/route")) == ""
        if not os.statvfs("/proc/sys").f_flag & os.ST_RDONLY:
            assert (await run(h.ada, "unshare --user true")).exit_code == 1


async def test_no_file_that_a_command_leaves_is_roots(habitat, site):
    async with habitat() as h:
        await run(h.ada, "cp /bin/true mine && chmod 4755 mine")
    assert (site.root / "sandbox/homes/01/mine").stat().st_uid != 0


async def test_state_inside_a_system_folder_is_masked(tmp_path):
    sandbox = Bubblewrap(
        find_bubblewrap(), Folders.under(tmp_path, tmp_path, {}), hidden=[Path("/usr/share"), Path("/usr/bin/yes")]
    )
    command = Command(1, "01-ada", 2001, "ls -A /usr/share; cat /usr/bin/yes 2>/dev/null; echo end")
    assert await sandbox.problem() is None
    await sandbox.prepare(command)
    process = await sandbox.start(command)
    assert (await read_to_end(process), await process.wait()) == (b"end\n", 0)


async def test_commands_start_while_an_upgrade_replaces_a_file_of_etc(tmp_path, monkeypatch):
    (etc := tmp_path / "etc").mkdir()
    (etc / "os-release").write_text("ID=test\n")
    monkeypatch.setattr(mounts, "_ETC", etc)
    is_over = threading.Event()

    def keep_replacing():
        while not is_over.wait(0.001):
            (etc / "new").write_text("ID=test\n")
            (etc / "new").replace(etc / "os-release")

    sandbox = Bubblewrap(find_bubblewrap(), Folders.under(tmp_path, tmp_path, {}))
    command = Command(1, "01-ada", 2001, "cat /etc/os-release")
    assert await sandbox.problem() is None
    await sandbox.prepare(command)
    threading.Thread(target=keep_replacing).start()
    try:
        outputs = [await read_to_end(await sandbox.start(command)) for _ in range(10)]
    finally:
        is_over.set()
    assert set(outputs) == {b"ID=test\n"}


@pytest.mark.parametrize("program", [None, Path("/bin/false")])
async def test_with_no_sandbox_the_shell_is_not_offered_and_nothing_runs(site, program):
    turns = await site.settle(ada=[bash(f"touch {site.folder}/ran")]).run(1, bubblewrap=program)
    assert outcomes(turns) == ["refused"]
    assert "execute_bash" not in offered(site.requests("ada")[0])
    assert "execute_bash" not in site.shown_to("ada")
    assert not (site.folder / "ran").exists()


async def test_a_file_on_a_further_disk_may_be_larger_than_any_home(site):
    (disk := site.folder / "disk").mkdir()
    disk.chmod(0o777)
    site.settle(ada=[bash("head -c 30M /dev/zero > /disks/data/big")])
    await site.set(VILLAGE_COMMONS_DISKS=f"data={disk}", VILLAGE_MAX_HOME_MIB=20, VILLAGE_MAX_COMMONS_MIB=20).run(1)
    assert (disk / "big").stat().st_size == 30 * 2**20


async def test_a_writer_is_stopped_however_long_the_commons_take_to_measure(site, monkeypatch):
    measure = Bubblewrap.disk_use
    is_done = threading.Event()

    def disk_use(self, folder):
        if folder.name == "commons":
            is_done.wait(60)
        return measure(self, folder)

    monkeypatch.setattr(Bubblewrap, "disk_use", disk_use)
    site.settle(ada=[bash("for i in $(seq 100); do head -c 1M /dev/zero > $i; sleep 0.1; done")])
    try:
        (turn,) = await site.set(VILLAGE_MAX_HOME_MIB=4, VILLAGE_SCHEDULER="rounds").run(1)
    finally:
        is_done.set()
    assert "used too much disk" in turn.result
