import asyncio
import re
import subprocess
import sys
from datetime import UTC, datetime

import psutil
import pytest
from fastapi import FastAPI

from tests.lab.protocols import on_lane, outcomes, results, write
from tests.support import (
    IDLE,
    fault,
    forked_command,
    free_port,
    has_ended,
    post,
    remember,
    served,
    village_command,
    wait_until,
)
from village.core.errors import Unavailable
from village.core.files import bundled
from village.lab.study.command import list_jobs
from village.lab.study.dispatcher import estimate_time_left
from village.lab.study.live_report import render_live_report
from village.lab.study.loader import Overrides, load
from village.lab.study.preflight import check_lane
from village.lab.study.protocol import StudyLane
from village.lab.study.replicate import run_job
from village.lanes.scripted import Script
from village.settings.configuration import load_configuration

thorough = pytest.mark.thorough


def study(protocol, out, *flags, status=0):
    done = village_command("study", "run", protocol, "--out", out, *flags, cwd=out.parent)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_run_takes_its_steps_and_measures_only_its_window(site):
    site.lane.decide = lambda request: (
        post(f"Mill number {len(site.lane.requests)}") if "You are 01" in request["messages"][0]["content"] else IDLE
    )
    site.settle(ada=[])
    steps = 'steps = [{ after_round = 0, do = "say", text = "Good day" },'
    steps += '{ after_round = 2, do = "retire", resident = "bo" }]'
    measured = 'measure_after_round = 1\nmeasures = ["turns", "posts", "idle_share", "specialisation"]'
    path = write(site.folder, *on_lane(site.url), 'measures = ["new_work_share", "posts"]', measured, more=steps)
    protocol = load(path, Overrides())
    protocol.arms[1].policy |= {"rest_turns": 0}
    result, snapshot = run_job(list_jobs(protocol)[1])
    assert (result.failure, result.turns, bool(snapshot)) == (None, 5, True)
    assert result.values == {"turns": 3, "posts": 2, "idle_share": 1 / 3, "specialisation": 1}
    assert "Good day" in site.shown_to("ada")


@thorough
def test_a_run_on_a_dead_lane_ends_early(tmp_path):
    path = write(tmp_path, *on_lane(f"http://127.0.0.1:{free_port()}"), "rounds = 3", "rounds = 20")
    result, _ = run_job(list_jobs(load(path, Overrides()))[0])
    assert ("nothing answers at http://127.0.0.1:" in result.failure, result.turns < 40) == (True, True)


def test_a_live_village_is_described_and_not_compared(site):
    asyncio.run(
        site.settle(ada=[remember(f"fact {n}") for n in range(4)])
        .set(VILLAGE_SCHEDULER="rounds", VILLAGE_CYCLE_SECONDS=86400)
        .run(4)
    )
    since, until = (datetime(2000, 1, day, tzinfo=UTC) for day in (3, 5))
    page = asyncio.run(render_live_report(load_configuration(site.env), since, until))
    assert "no controlled comparison" in page
    assert set(re.findall(r"<title>(2000-\S+):", page)) == {"2000-01-03", "2000-01-04"}


@thorough
def test_a_study_resumes_after_a_kill_with_the_same_results_and_each_run_replays(tmp_path):
    path = write(tmp_path, "replicates = 2", "replicates = 3")
    said = study(path, tmp_path / "whole", "--workers", 1)
    assert all(part in said for part in ("no network, no GPU", "[1/6] one-1", " left.", "too few replicates"))
    command = [sys.executable, "-m", "village", "study", "run", path, "--out", tmp_path / "parts", "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tmp_path) as process:
        wait_until(lambda: results(tmp_path / "parts"))
        workers = psutil.Process(process.pid).children()
        process.kill()
    wait_until(lambda: all(map(has_ended, workers)))
    assert len(results(tmp_path / "parts")) < 6
    assert "differs in: rounds" in study(path, tmp_path / "parts", "--rounds", 4, status=1)
    assert "done already" in study(path, tmp_path / "parts")
    assert outcomes(tmp_path / "parts") == outcomes(tmp_path / "whole")
    assert forked_command("fork", tmp_path / "whole/runs/one-2.tar.gz", tmp_path / "fork").returncode == 0
    head = results(tmp_path / "whole")["one-2"]["head"]
    replayed = forked_command("replay", "--env", tmp_path / "fork/.env", "--until", head["seq"])
    assert ("same hash" in replayed.stdout, head["hash"] in replayed.stdout) == (True, True)


@thorough
def test_a_planted_effect_is_found(tmp_path):
    planted = 'policy = { role_actions = { king = ["board_message"], resident = ["board_message"] }, rest_turns = 0 }'
    path = write(tmp_path, "replicates = 2", "replicates = 6", "rounds = 3", "rounds = 10", more=planted)
    assert "posts is higher in other than in one." in study(path, tmp_path / "out")


def test_a_server_that_is_no_ollama_is_found_out_before_the_first_run():
    with served(FastAPI()) as url, pytest.raises(Unavailable, match="end the address after --lane in /v1"):
        asyncio.run(check_lane("small", StudyLane(url=url), ""))


@thorough
def test_lanes_are_checked_never_overbooked_and_their_failures_are_reported(site):
    site.settle(ada=Script(replies=[IDLE], then="random", seconds=0.05)).set(VILLAGE_CYCLE_SECONDS=900)
    path, out = write(site.folder, *on_lane(site.url)), site.folder / "out"
    assert "ollama pull absent" in study(path, out, "--lane", "dice=absent", status=1)
    assert f"The server of the lane dice answers: ada at {site.url}." in study(path, out, "--dry-run")
    mistaken = write(site.folder, *on_lane(site.url), more='policy = { role_actions = { king = ["fly"] } }')
    assert "arms[2].policy.role_actions.king" in study(mistaken, out, status=1)
    site.start("run", "--no-observers")
    wait_until(lambda: site.lane.requests)
    assert "--share-lanes" in study(write(site.folder, *on_lane(site.url)), out, status=1)
    assert not out.exists()
    site.lane.scripts["ada"].replies = [IDLE, fault("crash")]  # the live village has had the first
    assert "one-1 failed: Its lanes failed in 1 of " in study(path, out, "--share-lanes", "--workers", 3, status=1)
    assert (site.lane.most_at_once, len(results(out))) == (1, 4)
    assert "Failed, and in no comparison: one-1" in (out / "report.html").read_text()
    study(path, out, "--share-lanes", "--retry-failed")
    assert "An earlier try: Its lanes failed" in (out / "report.html").read_text()


@thorough
@pytest.mark.parametrize("path", sorted((bundled("config") / "studies").iterdir()), ids=lambda path: path.stem)
def test_every_shipped_protocol_runs_on_scripted_lanes(tmp_path, path):
    rounds = 46 if path.stem == "persistence" else 4
    study(path.stem, tmp_path / "out", "--scripted", "--replicates", 1, "--rounds", rounds, "--workers", 1)
    protocol = load(path, Overrides())
    assert [list(run["values"]) for run in results(tmp_path / "out").values()] == [protocol.measures] * len(
        protocol.arms
    )
    assert (tmp_path / "out/report.html").read_text().count("<svg") == len(protocol.measures) + bool(protocol.problems)


@pytest.mark.thorough
def test_runs_whose_replies_are_all_invalid_fail_and_the_report_has_no_result(site):
    babbling = 'script = { replies = ["Hello there."], then = "repeat" }'
    protocol = write(site.folder, 'script = { then = "random" }', babbling, "replicates = 2", "replicates = 1")
    done = village_command("study", "run", protocol, "--out", site.folder / "out", cwd=site.folder)
    assert done.returncode == 1
    assert {run["failure"][:31] for run in results(site.folder / "out").values()} == {"Only 0 of 6 replies of scripted"}
    report = (site.folder / "out/report.html").read_text()
    assert "Valid replies: one 0% (0 of 6); other 0% (0 of 6)." in report
    assert "There is no result" in report
    assert "No difference" not in report + done.stdout


@pytest.mark.parametrize(("finished", "at_once", "minutes"), [(1, 1, 540), (1, 5, 108), (5, 5, 60), (6, 5, 40)])
def test_the_time_left_after_an_hour_allows_for_runs_that_go_at_once(finished, at_once, minutes):
    assert estimate_time_left(3600, finished, 10, at_once).total_seconds() == 60 * minutes
