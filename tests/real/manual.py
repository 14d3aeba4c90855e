"""Runs the commands of some pages as they are written. It is started in a network namespace, with an empty /mnt."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path

from nacl.public import PrivateKey

from tests.stage import artifact, python
from tests.support import bash, post, remember, served, wait_until
from tests.workshop import COUNT
from village.federation.keys import format_key
from village.lanes.scripted import IDLE, Script, ScriptedLane, make_random_reply

TOP = Path(__file__).resolve().parents[2]
# tests/stack or test_nursery.py runs these, or docs/explanation/limits.md lists them.
ELSEWHERE = re.compile(r"make test|village (up|install|audit)\b|ray |.* --ray ")
ELSEWHERE_PAGES = ("stack.md", "chroma-and-neo4j.md", "training.md", "gpu-host.md")
PAGES_WITH_A_RUNNING_VILLAGE = ("first-village.md", "first-program.md")
REVERSE = python("print(*reversed(text.split()))")
UNTIL_CTRL_C = re.compile(r"(\w+=\S+ )?(make|village) run(?!.*--turns)|.*--follow")
FIRST_STEPS = [bash("echo hi > hi.txt"), artifact("register", path="hi.txt", check="grep hi hi.txt")] * 3
FIRST_STEPS += [remember(f"The log has {count} lines.", "shared") for count in range(80, 100)]
MODELS = ("qwen3:4b-instruct", "qwen2.5:1.5b", "llama3.2:3b", "qwen3:8b")
SETTINGS = "VILLAGE_SIGNAL_AUTH_USER=guest\nVILLAGE_SIGNAL_AUTH_PASSWORD=open-sesame-7\n"
PREPARATIONS = {
    "village prompt 1": "until village prompt 1; do sleep 1; done",
    'village tasks add "Reverse': "until village artifacts | grep ^A1; do sleep 1; done",
    "village artifacts A2 --out mine": "until village tasks | grep '^T1  verified'; do sleep 1; done",
    "village hide post:12  ": 'for number in {1..12}; do village say "Post $number."; done',
    "village restore": "cp /mnt/safe/village-*.tar.gz /mnt/safe/village-20300107T120000Z.tar.gz",
    "village study run my.toml": f"cp {TOP}/config/studies/roles.toml my.toml",
    "village export dataset": "rm -rf dataset",
    "village judge add": "printf '%s\\n' text,label disk{1..16},hardware app{1..16},software > tickets.csv",
    "village apply": "grep -q JUDGE .env || echo VILLAGE_JUDGE_MODEL=qwen3:4b-instruct >> .env",
}
# A scripted model fails a judge's test, and there is no such client.
EXPECTED_FAILURES = {"village judge eval": "fail", "village mcp clients --revoke": "client"}


def idle_or_take_part(request):
    """A scenario offers no `idle`, and a study fails on a model that gives it no valid reply."""
    return IDLE if '"idle"' in json.dumps(request["format"]) else make_random_reply(request)


def follow_the_tutorial(request):
    """The King builds A1 at once. After that, residents only answer the operator and do the operator's task."""
    first, last = request["messages"][0]["content"], request["messages"][-1]["content"]
    if "format" not in request:
        return REVERSE if "reverse order" in json.dumps(request["messages"]) else COUNT
    if "board_message to operator" in last:
        return post("Nothing yet.", to="operator")
    if "build to do that task" in last:
        return {"action": "build", "path": "reverse_words.py", "task": "T1"}
    if "You are 01-king" in first and len(request["messages"]) == 2 and "Your last action" not in last:
        return {"action": "build", "path": "wc.py", "purpose": "count the words of a text", "inputs": ["a b", "c"]}
    return IDLE


def make_lane(pages):
    if any(page.parent.name == "tutorial" for page in pages):
        return ScriptedLane({name: Script() for name in MODELS}, decide=follow_the_tutorial)
    scripts = {name: Script() for name in MODELS} | {MODELS[0]: Script(replies=FIRST_STEPS)}
    return ScriptedLane(scripts, decide=idle_or_take_part)


def blocks_of(page):
    """Yields each block's commands. A block with a variable or a here-document is one command."""
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        lines = block.replace("\\\n", "").splitlines()
        is_one_command = "TOKEN=" in block or "<<" in block
        yield ["\n".join(lines)] if is_one_command else [line for line in lines if not line.startswith("#")]


@contextmanager
def running(command, folder):
    with (output := folder / "output.txt").open("w") as file:
        as_in_a_terminal = ["env", "--default-signal=INT", "bash", "-c", command]
        process = subprocess.Popen(as_in_a_terminal, cwd=folder, stdout=file, stderr=file, process_group=0)
    try:
        wait_until(lambda: process.poll() is not None or re.search('Ctrl-C stops it|"seq"', output.read_text()))
        assert process.poll() is None, output.read_text()
        yield output
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
        process.wait()
    assert "Traceback" not in output.read_text(), output.read_text()


def run(command, folder):
    def shell(text):
        typed = "open-sesame-7\n"  # for curl, which has no terminal to ask on
        options = {"input": typed, "capture_output": True, "text": True, "start_new_session": True}
        return subprocess.run(["bash", "-ec", text], cwd=folder, **options)

    for start, preparation in PREPARATIONS.items():
        assert not command.startswith(start) or shell(preparation).returncode == 0, preparation
    done = shell(command)
    said = done.stdout + done.stderr
    print(said[:1500], flush=True)
    excuse = next((word for start, word in EXPECTED_FAILURES.items() if command.startswith(start)), None)
    assert (done.returncode == 1 and excuse in said.lower()) if excuse else done.returncode == 0, command
    assert "Traceback" not in said, command
    assert "curl" not in command or '"detail"' not in said, command


def run_blocks(page, blocks, folder):
    for commands in blocks:
        with running("village run", folder) if "curl" in commands[0] else nullcontext():
            for command in (command for command in commands if not ELSEWHERE.match(command)):
                print(f"{page.name} $ {command}", flush=True)
                if UNTIL_CTRL_C.match(command.partition("#")[0]):
                    with running(command, folder) as output:
                        wait_until(lambda: "make" not in command or "idles" in output.read_text())  # noqa: B023
                else:
                    run(command, folder)
                if command.startswith("make run"):
                    (folder / ".env").write_text((folder / ".env").read_text() + SETTINGS)


def main(folder, pages):
    for name in ("Makefile", "pyproject.toml", "requirements.lock", "requirements-run.lock"):
        shutil.copy2(TOP / name, folder)
    (folder / ".venv").symlink_to(sys.prefix)
    Path("/mnt/safe").mkdir()
    os.environ |= {"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}", "XDG_DATA_HOME": str(folder / "data")}
    os.environ["THEIR_KEY"] = format_key(PrivateKey.generate().public_key)
    with served(make_lane(pages).app(), 11434):
        for page in pages:
            if page.name in PAGES_WITH_A_RUNNING_VILLAGE:
                with running("make run", folder):
                    run_blocks(page, [block for block in blocks_of(page) if block != ["make run"]], folder)
            elif page.name not in ELSEWHERE_PAGES:
                run_blocks(page, blocks_of(page), folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
