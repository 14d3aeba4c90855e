import json
import subprocess
import sys

import httpx
import pytest

from tests.support import bash, fault, forked_command, free_port, post, village_command, wait_until
from village import __version__


def test_help_imports_nothing_heavy():
    code = "import sys; from village.cli.main import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"fastapi", "httpx", "pydantic_settings", "uvicorn", "sqlite3", "pint"} & set(loaded)


def test_help_fits_one_screen_and_says_how_to_list_the_rest():
    overview, everything = (forked_command(word).stdout for word in ("--help", "help"))
    assert len(overview.splitlines()) <= 30
    assert ("village help" in overview, "  mirror " in overview, "  mirror " in everything) == (True, False, True)


def test_check_prints_json_and_keeps_warnings_and_secrets_out_of_it(site):
    site.settle(ada=[]).block(1, focus="wells", api_token="sk-1", url="http://127.0.0.1:9/").set(MEMORY_PROT=1)
    done = site.cli("check", "--json")
    assert json.loads(done.stdout)["residents"] == [
        {"id": "01-ada", "name": "ada", "role": "king", "model": "ada", "url": "http://127.0.0.1:9", "num_ctx": 8192}
        | {"num_predict": 768, "think_level": "medium", "keep_alive": "10m", "temperament": "", "focus": "wells"}
    ]
    assert "The nearest is MEMORY_PORT" in done.stderr
    assert not site.root.exists()


def test_mistakes_get_a_remedy_and_no_traceback(site):
    assert "`village init` writes one" in site.cli("run", status=1).stderr
    site.settle(ada=[], operator=[])
    assert "village run" in site.cli("verify", status=1).stderr
    assert site.cli("events").stdout == ""
    assert "01-ada, 02-operator" in site.cli("token", "zed", status=1).stderr
    assert "01-ada, 02-operator" in site.cli("pause", "zed", status=1).stderr
    assert site.cli("token", "operator").stdout != site.cli("token", "02-operator").stdout
    assert "OLLAMA_AGENT_1_NUM_CTX" in site.block(1, num_ctx="big").cli("apply", status=1).stderr
    assert "Not a directory" in site.block(1, num_ctx=None).set(VILLAGE_ROOT=site.env / "x").cli("run", status=1).stderr


@pytest.mark.thorough
def test_control_of_a_stopped_village_even_while_its_file_is_broken(site):
    site.settle(ada=[fault("only_thinking"), bash("true")], bo=[]).cli("run", "--turns", 2)
    site.block(2, num_ctx='half" typed').policy(typo=1).cli("pause", "bo")
    status = site.cli("status").stdout
    for words in (
        "is stopped",
        "02-bo  paused",
        "execute_bash, $ true [ok]",
        "only_thinking",
        "OLLAMA_AGENT_1_THINK_LEVEL",
    ):
        assert words in status
    assert (
        "Paused until `village resume`: 02-bo" in site.block(2, num_ctx=None).policy().cli("run", "--turns", 1).stderr
    )
    assert [turn["resident"] for turn in site.lines("turns")][4:] == ["01-ada"]
    logs = site.cli("logs", "ada", "-n", 2).stdout
    assert ("$ true" in logs, "idles" in logs, "only_thinking" in logs, "02-bo" in logs) == (True, True, False, False)


@pytest.mark.thorough
def test_apply_shows_then_does_and_followers_see_it_across_a_start(site):
    site.settle(ada=[post("first run")], bo=[]).policy(idle_wait_seconds=0.2).cli("run", "--turns", 1)
    site.start("events", "--follow", output="events.txt")
    wait_until(lambda: "village.stopped" in (site.folder / "events.txt").read_text())
    site.start("run")
    wait_until(lambda: len(site.requests("bo")) > 1)
    site.block(2, name="eve")
    assert "02-eve NAME: bo -> eve. It keeps its home and memory." in site.cli("apply", "--dry-run").stdout
    assert site.lines("status", "--json", "bo")[0]["residents"][0]["id"] == "02-bo"
    assert "recorded as an intervention" in site.cli("apply").stdout
    assert "Nothing to change" in site.cli("apply").stdout
    site.start("logs", "--follow", "eve", output="logs.txt")
    wait_until(lambda: (site.folder / "logs.txt").read_text())
    site.cli("restart", "eve")
    wait_until(lambda: "restarted 02-eve" in (site.folder / "logs.txt").read_text())
    wait_until(lambda: "intervention.restarted" in (site.folder / "events.txt").read_text())
    followed = [json.loads(line) for line in (site.folder / "events.txt").read_text().split("\n")[:-1]]
    assert followed == site.lines("events")[: len(followed)]
    assert "01-ada" not in (site.folder / "logs.txt").read_text()
    site.cli("verify")


@pytest.mark.thorough
def test_the_scripted_lane_is_a_command(site):
    script, port = site.folder / "script.json", free_port()
    script.write_text('{"tiny": {"replys": []}}')
    assert "tiny.replys" in site.cli("scripted-lane", script, status=1).stderr
    script.write_text(json.dumps({"tiny": {"replies": [post("scripted"), fault("crash")]}}))
    site.start("scripted-lane", script, "--port", str(port))
    wait_until(lambda: "Serving" in (site.folder / "output.txt").read_text())
    assert httpx.get(f"http://127.0.0.1:{port}/api/tags", trust_env=False).json()["models"][0]["name"] == "tiny"
    site.settle(ada=[]).block(1, model="tiny", url=f"http://127.0.0.1:{port}").cli("run", "--turns", 3)
    assert [turn["outcome"] for turn in site.lines("turns")] == ["ok", "lane_error", "ok"]


@pytest.mark.parametrize("command", ["events", "turns", "logs", "status", "status --json"])
@pytest.mark.thorough
def test_a_reader_that_leaves_early_causes_no_complaint(site, command):
    site.settle(ada=[]).cli("run", "--turns", 1)
    line = f"PYTHONUNBUFFERED= '{sys.executable}' -m village {command} --env '{site.env}' | true"
    assert subprocess.run(line, shell=True, capture_output=True, text=True).stderr == ""


def test_the_log_of_a_village_with_no_turns_says_so(site):
    site.settle(ada=[]).cli("run", "--turns", 0, "--no-observers")
    assert site.cli("logs").stdout == "No turns yet.\n"


def test_env_defaults_to_the_current_folder(site):
    assert "01-ada" in village_command("check", cwd=site.settle(ada=[]).folder).stdout


@pytest.mark.thorough
def test_text_that_the_terminal_cannot_show_stops_no_command(site):
    site.settle(ada=[post("你好，村庄")])
    for command in (["run", "--turns", "1", "--no-observers"], ["status"], ["logs"]):
        assert "to everyone: ?????" in site.cli(*command, PYTHONIOENCODING="latin-1").stdout


def test_the_version_is_printed():
    assert village_command("--version").stdout == f"AI Village {__version__}\n"
