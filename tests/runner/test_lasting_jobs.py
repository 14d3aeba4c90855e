"""Background jobs that are listed, stopped, and made to last."""

import pytest

from tests.sandbox.contract import long_sleep, running
from tests.stage import operation, staged
from tests.support import bash, caller, eventually

job = operation("job")


@pytest.fixture
def site(site, monkeypatch):
    monkeypatch.setattr("village.sandbox.job_control.FIRST_WAIT_SECONDS", 0.01)
    return (
        site.settle(ada=[], bo=[]).set(VILLAGE_MAX_JOBS=1, VILLAGE_MAX_LASTING_JOBS=1).policy(foreground_seconds=0.01)
    )


async def live_jobs(stage):
    return [(job.id, job.lasting) for job in await stage.village.clients.sandbox.list_jobs()]


async def has_only(stage, *jobs):
    return await live_jobs(stage) == list(jobs)


async def test_a_lasting_job_is_not_displaced_and_comes_back_after_a_restart_until_it_is_stopped(site):
    server = long_sleep()
    async with staged(site) as stage:
        assert "job_operation.keep" not in await stage.offers("ada")
        await stage.does("ada", bash(server), job("keep", job="J1"), bash(long_sleep()), bash(long_sleep()))
        await eventually(lambda: has_only(stage, ("J1", True), ("J3", False)))
        assert "You may have 1 lasting jobs" in await stage.is_refused("ada", job("keep", job="J3"))
        assert f"J1 runs, and is lasting:\n> {server}" in await stage.does("ada", job("list"))
        assert (await caller(stage.village, "sandbox", "bo").delete("/v1/jobs/J1")).status_code == 404
    assert not running(server)
    async with staged(site) as stage:
        await eventually(lambda: running(server))
        assert await live_jobs(stage) == [("J4", True)]
        assert "J1 has ended, and is started again" in await stage.sees("ada") + await stage.sees("ada")
        assert (await stage.village.clients.sandbox.stop_job("j1")).state == "stopped"
        assert (await live_jobs(stage), len(await stage.events("intervention.job_stopped"))) == ([], 1)
    async with staged(site) as stage:
        assert await live_jobs(stage) == []


@pytest.mark.parametrize(("exit_code", "runs"), [(0, 1), (1, 5)])
async def test_a_lasting_job_is_restarted_until_it_ends_well_or_keeps_failing(stage, exit_code, runs):
    commons = stage.site.root / "sandbox/commons"
    script = f"until test -e /commons/go; do sleep 0.05; done; echo >> /commons/runs; exit {exit_code}"
    await stage.does("ada", bash(script), job("keep", job="J1"))
    (commons / "go").touch()
    await eventually(lambda: has_only(stage))
    assert len((commons / "runs").read_text()) == runs


async def test_a_lasting_job_ends_with_its_resident(site):
    async with staged(site) as stage:
        await stage.does("bo", bash(long_sleep()), job("keep", job="J1"))
        await site.remove(2).apply(stage.village)
        await eventually(lambda: has_only(stage))
        assert len(await stage.events("job.started")) == 1
