import asyncio

from tests.support import eventually, free_port, served
from village.runner.service import Deployment


async def test_an_outage_is_one_event_and_its_end_another(site):
    port = free_port()
    site.settle(ada=[], bo=[]).policy(idle_wait_seconds=0)
    for number in (1, 2):
        site.block(number, url=f"http://127.0.0.1:{port}")
    await site.run(3)
    async with site.running() as village:
        with served(site.lane.app(), port):
            await eventually(lambda: village.clients.commons.events(kinds=["environment.lane_up"]))
            await village.clients.runner.control("pause")
            await asyncio.sleep(0.2)
    events = await site.events("environment.lane_down", "environment.lane_up")
    assert [(event.kind, event.actor) for event in events] == [
        ("environment.lane_down", "environment"),
        ("environment.lane_up", "environment"),
    ]
    assert str(port) not in str(events[0].data)


async def test_a_reboot_is_an_event_and_a_restart_is_none(site):
    deployment = Deployment(boot_id=site.settle(ada=[]).folder / "boot_id")
    for boot in "aabb":
        deployment.boot_id.write_text(boot)
        await site.run(1, deployment=deployment)
    assert len(await site.events("environment.rebooted")) == 1
