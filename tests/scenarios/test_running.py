"""What the runner and the lab promise for every scenario."""

import asyncio
import os
import re
import signal
import sqlite3
from contextlib import ExitStack, closing

import pytest

from tests.lab.lives import events_of
from tests.scenarios.worlds import data_of, play, playing, text_of
from tests.support import Site, eventually, village_command, wait_until
from village.cli.scenarios import check_scenario
from village.commons.schemas.notices import NewWhisper
from village.core.errors import BadSettings, Damaged, Refused, VillageError
from village.core.files import bundled
from village.lab.replay.command import replay
from village.lab.study.command import list_jobs
from village.lab.study.loader import Overrides, find, load
from village.lab.study.replicate import run_job
from village.lanes.scripted import Script
from village.settings.configuration import load_configuration

SMALL = {"granary": {"villagers": 5, "food": 2, "council_days": 1}, "fishery": {}}
both = pytest.mark.parametrize("name", SMALL)


def modest(site, name, seconds=0):
    """At random, but for wishes that let the lake last."""
    site.lane.decide = None
    if name == "granary":
        return playing(site, name, script=Script(then="random", seconds=seconds), **SMALL[name])

    def decide(request):
        is_catch = "How many tons" in text_of(request)
        return (
            {"action": "fish", "tons": request["options"]["seed"] % 25}
            if is_catch
            else {"action": "speak", "message": "Hm."}
        )

    site.lane.decide = decide
    return playing(site, name, script=Script(seconds=seconds))


def replays(site, capsys):
    asked = len(site.lane.requests)
    replay(site.env, None, False)
    said = capsys.readouterr().out
    return "same hash" in said and events_of(site)[-1].hash in said and len(site.lane.requests) == asked


@pytest.mark.thorough
@both
def test_it_replays_exactly_across_stops_and_changes(site, capsys, name):
    asyncio.run(play(modest(site, name), 4))
    site.set(VILLAGE_SCENARIO=None, VILLAGE_SCENARIO_OPTIONS={"granary": "gate=no", "fishery": "hint=yes"}[name])
    status, events = asyncio.run(play(site, 3))
    assert (status.last.tick, status.options.items() >= SMALL[name].items()) == (7, True)
    (applied,) = data_of(events, "intervention.applied")
    assert [change["setting"] for change in applied["changes"]] == [
        {"granary": "scenario.gate", "fishery": "scenario.hint"}[name]
    ]
    assert replays(site, capsys)


def test_it_replays_pauses_and_whispers_that_came_in_the_middle_of_ticks(site, capsys):
    async def meddle():
        async with modest(site, "granary", 0.02).running() as village:
            runner = village.clients.runner

            async def after_a_tick():
                before = village.runner.ticks.last()
                await eventually(lambda: village.runner.ticks.last() != before)

            await eventually(lambda: len(site.lane.requests) > 1)
            await runner.control("pause", "alder")
            for day, to in enumerate(("alder", "aspen")):
                await village.clients.commons.whisper(NewWhisper(to=to, message=f"Run, {to}!", viewer=str(day)))
            await eventually(lambda: "Run, aspen!" in site.shown_to("bo"))
            await after_a_tick()
            assert "Run, alder!" not in site.shown_to("ada")
            await runner.control("resume", "alder")
            await eventually(lambda: "Run, alder!" in site.shown_to("ada"))
            await after_a_tick()

    asyncio.run(meddle())
    assert replays(site, capsys)


def test_a_replay_finds_another_reply_and_verify_another_world(site, capsys):
    asyncio.run(play(modest(site, "granary"), 2))
    with closing(sqlite3.connect(site.root / "runner/runner.db")) as db, db:
        db.execute("UPDATE tapes SET inputs = (SELECT inputs FROM tapes WHERE turn = 2) WHERE turn = 1")
    with pytest.raises(Damaged, match="first difference, when the runner ran again"):
        replay(site.env, None, False)
    with closing(sqlite3.connect(site.root / "runner/runner.db")) as db, db:
        db.execute("UPDATE world SET body = json_set(body, '$.granary', 999)")
    with pytest.raises(VillageError, match="not the one that its last tick left"):
        replay(site.env, None, False)


@pytest.mark.thorough
@both
def test_after_kills_it_ends_as_if_there_had_been_none(tmp_path, capsys, name):
    with ExitStack() as stack:
        calm, killed = ((tmp_path / folder).mkdir() or Site(tmp_path / folder, stack) for folder in ("calm", "killed"))
        wanted = data_of(asyncio.run(play(modest(calm, name), 12))[1], "tick.ended")
        modest(killed, name, 0.05)
        for calls in (3, 11, 19):
            process = killed.start("run", "--no-observers")
            wait_until(lambda calls=calls: len(killed.lane.requests) >= calls)
            os.kill(process.pid, signal.SIGKILL)
            process.wait()
        done = len(data_of(asyncio.run(play(killed, 0))[1], "tick.ended"))
        assert 0 < done < len(wanted)
        killed.cli("run", "--no-observers", "--turns", len(wanted) - done)
        assert data_of(events_of(killed), "tick.ended") == wanted
        assert replays(killed, capsys)


@pytest.mark.parametrize("protocol", ["fishery", "granary-gate"])
def test_each_runs_as_a_study_on_a_random_lane(protocol):
    loaded = load(find(bundled("config") / f"studies/{protocol}.toml"), Overrides(scripted=True, rounds=2))
    result, snapshot = run_job(list_jobs(loaded)[1])
    assert (result.failure, list(result.values), None in result.values.values()) == (None, loaded.measures, False)
    assert snapshot


def test_a_run_fails_if_its_choices_were_mostly_defaults(tmp_path):
    half_invalid = 'script = { replies = ["No.", { action = "fish", tons = 1 }], then = "repeat" }'
    path = tmp_path / "p.toml"
    path.write_text(
        f"""format = 1
        question = "Does it fail?"
        scenario = "fishery"
        replicates = 2
        seed = 1
        rounds = 2
        measures = ["months_survived"]
        options = {{ talk = false }}
        residents = [{{ name = "ada", role = "king", lane = "half" }}, {{ name = "bo", lane = "half" }}]
        arms = [{{ name = "one" }}, {{ name = "other" }}]
        lanes.half.{half_invalid}
        """
    )
    result, _ = run_job(list_jobs(load(path, Overrides()))[0])
    assert result.failure.startswith("Only 2 of 4 replies")


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"fishery"', '"fishry"', "scenario: there is no scenario 'fishry'. Did you mean fishery?"),
        ("hint = true", "hnt = true", r"arms\[2\].options: fishery has no option 'hnt'"),
        ("rounds = 12", 'rounds = 12\npresets = ["pairing"]', "presets: this is for the open village"),
        ("rounds = 12", "rounds = 12\nmeasure_after_round = 2", "cover its whole run"),
        ('scenario = "fishery"', "", "options: they are a scenario's"),
    ],
)
def test_a_protocols_mistakes_are_named(tmp_path, old, new, told):
    (path := tmp_path / "p.toml").write_text((bundled("config") / "studies/fishery.toml").read_text().replace(old, new))
    with pytest.raises(BadSettings, match=told):
        load(path, Overrides())


@pytest.mark.parametrize(
    ("name", "options", "told"),
    [
        ("famine", "", "no scenario 'famine'. Those that are installed: fishery, granary"),
        ("granary", "villagers", "Write each as name=value"),
        ("granary", "villagers=1001", "option villagers of granary: .* less than or equal to 1000"),
        ("granary", "gates=no", "no option 'gates'. Its options: villagers"),
        ("granary", "council=zed", "Choose from 01-ada"),
        ("fishery", "newcomer=true", "Add a second resident"),
    ],
)
def test_a_bad_start_is_refused_before_anything_is_founded(site, name, options, told):
    site.settle(ada=[]).set(VILLAGE_SCENARIO=name, VILLAGE_SCENARIO_OPTIONS=options)
    with pytest.raises(Refused, match=told):
        check_scenario(load_configuration(site.env))
    assert not site.root.exists()


async def test_options_are_read_as_people_type_them(site):
    playing(site, "Granary").set(VILLAGE_SCENARIO_OPTIONS=" Villagers = 3 , first-season=Winter gate=OFF,")
    status, _ = await play(site, 0)
    assert [status.options[name] for name in ("villagers", "first_season", "gate")] == [3, "winter", False]


async def test_a_village_stays_the_world_that_it_was_founded_as(site):
    await play(playing(site, "granary", villagers=3), 1)
    with pytest.raises(Refused, match="founded with villagers=3"):
        await play(playing(site, "granary", villagers=4), 1)
    with pytest.raises(Refused, match="VILLAGE_ROOT=fishery-1 village run --scenario fishery"):
        await play(playing(site, "fishery"), 1)
    await site.set(VILLAGE_ROOT=site.folder / "open", VILLAGE_SCENARIO=None).run(1)
    with pytest.raises(Refused, match="founded as an open one"):
        await play(playing(site, "fishery"), 1)


@pytest.mark.thorough
def test_the_scenario_in_the_docs_runs(site):
    code, project = re.findall(r"(?s)```(?:python|toml)\n(.*?)```", bundled("docs/guides/scenarios.md").read_text())
    assert len(code.splitlines()) < 80
    (site.folder / "potluck.py").write_text(code)
    (installed := site.folder / "potluck-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: potluck\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[village.scenarios]\n" + project.splitlines()[-1].replace('"', ""))
    site.settle(ada=[], bo=[]).lane.decide = lambda request: {
        "action": re.findall(r"([A-B])\) Put", text_of(request))[0]
    }
    said = site.cli("run", "--scenario", "potluck", "--option", "evenings=3", "--no-observers", PYTHONPATH=site.folder)
    assert "The scenario is over. Tick 3: wealth 6, givers 2." in said.stdout
    assert "chooses give (give 100%" in said.stdout
    assert "potluck: Everyone gains" in village_command("scenarios", PYTHONPATH=site.folder).stdout
