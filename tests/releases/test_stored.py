"""Each folder here holds what one release stored. Its files never change."""

import asyncio
import json
import shutil

import pytest

from tests.releases.stored import HERE, contents
from tests.stage import build, python, staged
from tests.support import bash, of, search
from village.lanes.scripted import Script

RELEASES = pytest.mark.parametrize("release", sorted(HERE.glob("[0-9]*")), ids=lambda path: path.name)


def as_far_as(stored, found):
    """A later version may add fields."""
    if isinstance(stored, dict) and isinstance(found, dict):
        return {name: as_far_as(stored[name], found[name]) for name in stored.keys() & found.keys()}
    if isinstance(stored, list) and isinstance(found, list) and len(stored) == len(found):
        return list(map(as_far_as, stored, found))
    return found


def restore(site, release, name):
    site.cli("restore", release / f"{name}.tar.gz")
    stored = json.loads((release / f"{name}.json").read_text())
    assert as_far_as(stored, asyncio.run(contents(site.env))) == stored
    return stored


@RELEASES
def test_a_village_opens_whole_and_carries_on(site, release):
    site.settle(ada=[bash("cat tool.sh; ls /commons")], bo=[], cy=[])
    stored = restore(site, release, "village")
    turns = asyncio.run(site.run(1))
    assert len(turns) == len(stored["turns"]) + 3
    assert "> echo $((6 * 7))\n> form.html" in of(turns, "ada")[-1].result
    assert "It turns." in (site.root / "tools/library/Mill.md").read_text()
    site.cli("verify")


@RELEASES
@pytest.mark.thorough
def test_a_scenario_opens_whole_and_carries_on(site, release):
    restore(site.settle(ada=Script(then="random")), release, "granary")
    site.cli("run", "--turns", 2, "--no-observers")
    assert [event for event in site.lines("events") if event["kind"] == "tick.ended"][-1]["data"]["tick"] == 14
    site.cli("verify")


@pytest.mark.parametrize("sample", sorted(HERE.glob("*/workshop.tar.gz")), ids=lambda path: path.parent.name)
@pytest.mark.thorough
def test_stored_programs_still_run_and_stored_cases_still_judge(site, sample):
    async def carry_on():
        async with staged(site) as stage:
            assert "> 3\n> For Ada." in await stage.does("ada", bash("echo a b c | village-run A4; cat gift.txt"))
            await stage.does("cy", build("shout.py", "", [], python("print(text.upper())"), task="T1"))

    restore(site.settle(ada=[], bo=[], cy=[]), sample.parent, "workshop")
    asyncio.run(carry_on())
    bases = {artifact["id"]: artifact["basis"] for artifact in site.lines("artifacts", "--json")}
    assert (bases["A5"], bases["A7"], bases["A8"]) == ("twin", "evaluation", "cases")
    assert "A3" in site.cli("hide").stdout
    site.cli("verify")


@RELEASES
@pytest.mark.thorough
def test_an_export_can_still_be_checked(site, release):
    shutil.unpack_archive(release / "export.tar.gz", site.folder / "export", filter="data")
    (last,) = json.loads((release / "village.json").read_text())["events"]
    assert last in site.cli("verify", site.folder / "export").stdout


async def test_what_0_1_0_called_observed_stays_sealed_and_is_read_as_interpreted(site):
    site.settle(ada=[search("58 - 100")]).cli("restore", HERE / "0.1.0/observed.tar.gz")
    turn = (await site.run(1))[-1]
    shown = [turn.observation, turn.result]
    shown += [
        site.cli(*command).stdout
        for command in [("memory", "related", "M1"), ("memory", "digests"), ("trace", "58 - 100 is 42")]
    ]
    assert [text for text in shown if "observed" in text or "interpreted" not in text] == []
    assert [event.data["standing"] for event in await site.events("memory.saved")] == ["observed"]
    site.cli("verify")
