"""One cause is one finding, which cites the events behind it and gives a command that names the resident."""

import asyncio
import html
import re

import pytest

from tests.support import IDLE, bash, calc, eventually, fault, free_port, post
from tests.watching import watching
from village.runtime.crashes import Crash

pytestmark = pytest.mark.usefixtures("patient_sampler")
EVERYONE = ["01-ada", "02-bo", "03-cy"]


async def fail(stage, trouble, *names):
    for name in names * 5:
        await stage.turn(name, fault(trouble))


async def move_everyone(watched, url):
    await watched.set(**{f"OLLAMA_AGENT_{number}_URL": url for number in (1, 2, 3)})


def list_commands(page):
    return list(map(html.unescape, re.findall(r'<code>([^<]*)</code><button class="copy"', page)))


async def test_a_dead_lane_is_one_finding_and_its_failed_calls_show(watched):
    stage = watched.stage
    await stage.does("ada", IDLE)
    await move_everyone(watched, f"http://127.0.0.1:{free_port()}")
    await fail(stage, "crash", "ada", "bo", "cy")
    (found,) = await watched.findings()
    assert (found.kind, found.lane, found.residents, found.lasts) == ("lane_fails", "lane 1", EVERYONE, True)
    assert found.events == [event.seq for event in await stage.events("turn.ended") if event.data["failure"]]
    home = await watched.page("/", "operator")
    assert (home.count('<li id="f'), home.count('<span class="pill bad">Lane fails')) == (1, 4)
    for page, count in ((home, 15), (await watched.page("/"), 15), (await watched.page("/residents/ada"), 5)):
        assert f"{count} failed calls, 1 valid reply" in page
        assert "% valid" not in page
    assert 'calls">5</td><td class="number" data-label="Valid turns">17%<' in await watched.page("/dashboard")
    assert found.summary in await watched.page("/residents/cy", "operator")
    await move_everyone(watched, stage.site.url)
    for name, still_failing in (("ada", ["02-bo", "03-cy"]), ("bo", ["03-cy"]), ("cy", [])):
        await stage.does(name, IDLE)
        (found,) = await watched.findings()
        assert [who for who in EVERYONE if found.lasts and found.is_about(who)] == still_failing


async def test_two_dead_lanes_are_two_findings_and_a_retirement_ends_one_after_a_restart(stage):
    async with watching(stage) as watched:
        await watched.set(OLLAMA_AGENT_3_URL=f"http://127.0.0.1:{free_port()}")
        await fail(stage, "crash", "bo", "cy")
        assert [(finding.lane, finding.resident) for finding in await watched.findings()] == [
            ("lane 1", "02-bo"),
            ("lane 2", "03-cy"),
        ]
    async with watching(stage) as watched:
        stage.site.remove(3)
        await watched.set()
        assert [finding.lasts for finding in await watched.findings()] == [True, False]


async def test_those_who_wait_for_one_lane_share_a_stall_unless_a_service_is_down(watched):
    stage = watched.stage
    crashes = {"memory": Crash()}
    watched.telemetry._outages._find_crashes = lambda: crashes
    await watched.set(VILLAGE_TELEMETRY_INTERVAL_SECONDS=600)
    await stage.does("bo", post("Hello."))
    (last_turn,) = await stage.events("turn.ended")
    stage.site.lane.decide = lambda request: fault("hang")
    stop = asyncio.Event()
    turns = asyncio.create_task(stage.village.take_turns(None, stop))
    await eventually(
        lambda: all(resident.phase in ("queued", "deciding") for resident in stage.village.runner.roster.living)
    )
    await watched.sample()
    await watched.sample(minutes=20)
    (found,) = await watched.findings()
    assert (found.kind, found.lane, found.residents, found.events) == ("stall", "lane 1", EVERYONE, [last_turn.seq])
    crashes["memory"] = Crash(1, is_still_down=True)
    await watched.sample()
    await watched.sample()
    (outage,) = [finding for finding in await watched.findings() if finding.lasts]
    assert (outage.kind, outage.events) == ("service_down", [])
    assert "no event shows it" in await watched.page(f"/findings/{outage.id}", "operator")
    stop.set()
    await turns


async def test_a_findings_page_has_the_turns_of_the_present_loop_and_a_command_for_its_resident(watched):
    stage = watched.stage
    for reply in (*[calc("1 + 1")] * 5, *[bash("echo again")] * 6):
        await stage.turn("bo", reply)
    await stage.does("ada", post("Nothing to do with it."))
    (found,) = await watched.findings()
    assert f'href="/findings/{found.id}">See the 6 events' in await watched.page("/findings", "operator")
    page = await watched.page(f"/findings/{found.id}", "operator")
    assert re.findall(r'<p class="said">\$ (.*)</p>', page) == ["echo again"] * 6
    assert (page.count('<li id="t'), list_commands(page)) == (6, ["village restart 02-bo"])
    await watched.page(f"/findings/{found.id}", status=401)
    await watched.page("/findings/9", "operator", 404)
