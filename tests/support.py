"""A village in a folder, on scripted lanes that are served over real HTTP."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count

import httpx
import psutil

from tests.forking import run_forked
from village.contracts.ids import find_resident, resident_key
from village.core.layout import Layout
from village.downloads.programs import find_bubblewrap
from village.embedded.changes import apply_configuration
from village.embedded.connection import is_running
from village.embedded.village import open_embedded
from village.lanes.scripted import Script, ScriptedLane
from village.runtime.server import listen, serving
from village.settings.configuration import load_configuration

IDLE = {"action": "idle"}
PATIENCE = 60
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
PORTS = (20_100 + WORKER % 25 * 500 + number % 500 for number in count(os.getpid()))


def bash(command):
    return {"action": "execute_bash", "command": command}


def post(message, to="everyone"):
    return {"action": "board_message", "to": to, "message": message}


def remember(content, scope="private"):
    return {"action": "memory_remember", "content": content, "scope": scope}


def search(query):
    return {"action": "memory_search", "query": query}


def note(content):
    return {"action": "private_note", "content": content}


def calc(expression):
    return {"action": "calc_operation", "operation": "calc", "expression": expression}


def fault(name):
    return {"fault": name}


def free_port():
    """From this worker's own share of those below the kernel's range, so nobody takes it before it is used."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(PORTS))) as probe:
            return probe.getsockname()[1]


def wait_until(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while True:
            found = condition()
            if found := await found if asyncio.iscoroutine(found) else found:
                return found
            await asyncio.sleep(0.02)


@contextmanager
def served(app, port=0):
    """In a thread of its own, so that both coroutines and subprocesses can call it."""
    listener, stop = listen("127.0.0.1", port, "the test"), threading.Event()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    async def serve():
        async with serving((app, [listener])):
            await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=[serve()])
    thread.start()
    try:
        yield url
    finally:
        stop.set()
        thread.join()


class Site:
    """Residents are given as name=[replies]. Each one's model has its name, and the first is King."""

    def __init__(self, folder, stack, *, forks=False):
        self.folder, self.stack, self.forks = folder, stack, forks
        self.env, self.root = folder / ".env", folder / "root"
        self.lane, self.url = self.new_lane()
        self.keys = {
            "VILLAGE_ROOT": self.root,
            "MEMORY_PORT": free_port(),
            "VILLAGE_WEBUI_PORT": free_port(),
            "VILLAGE_CYCLE_SECONDS": 0,
            "VILLAGE_OFFLINE_RETRY_SECONDS": 0.05,
            "VILLAGE_MIN_FREE_MEMORY_MIB": 0,
            "VILLAGE_MIN_FREE_DISK_MIB": 0,
        }

    def new_lane(self):
        lane = ScriptedLane()
        return lane, self.stack.enter_context(served(lane.app()))

    def settle(self, **residents):
        for number, (name, script) in enumerate(residents.items(), 1):
            self.lane.scripts[name] = script if isinstance(script, Script) else Script(replies=script)
            self.block(number, name=name, model=name, url=self.url, role="king" if number == 1 else "resident")
        return self

    def block(self, number, **fields):
        return self.set(**{f"OLLAMA_AGENT_{number}_{name.upper()}": value for name, value in fields.items()})

    def remove(self, number):
        return self.set(**{key: None for key in self.keys if key.startswith(f"OLLAMA_AGENT_{number}_")})

    def set(self, **keys):
        self.keys = {key: value for key, value in (self.keys | keys).items() if value is not None}
        self.env.write_text("".join(f'{key}="{value}"\n' for key, value in self.keys.items()))
        return self

    def policy(self, **values):
        (self.folder / "runtime-policy.local.json").write_text(json.dumps(values))
        return self

    def requests(self, model):
        return [request for request in list(self.lane.requests) if request["model"] == model]

    def decisions(self, model):
        """The requests that are no work calls, in a village whose replies have a schema."""
        return [request for request in self.requests(model) if "format" in request]

    def shown_to(self, model):
        """Everything that the runner has said to a resident, each message once."""
        messages = (
            message
            for request in self.requests(model)
            for message in request["messages"]
            if message["role"] != "assistant"
        )
        return "\n".join(dict.fromkeys(message["content"] for message in messages))

    @asynccontextmanager
    async def open(self, **wiring):
        configuration = load_configuration(self.env)
        async with open_embedded(configuration, **{"bubblewrap": find_bubblewrap(), **wiring}) as village:
            await village.check_positions()
            await apply_configuration(village.clients, configuration, lambda plan: None)
            async with village.live(None):
                yield village

    @asynccontextmanager
    async def running(self, **wiring):
        async with self.open(**wiring) as village:
            stop = asyncio.Event()
            turns = asyncio.create_task(village.take_turns(None, stop))
            try:
                yield village
            finally:
                stop.set()
                await turns

    async def run(self, turns, **wiring):
        """Every turn so far, after `turns` more each."""
        async with self.open(**wiring) as village:
            await village.take_turns(turns, asyncio.Event())
            return await village.clients.runner.turns(limit=1000)

    async def events(self, *kinds):
        async with self.open() as village:
            return await village.clients.commons.events(kinds=kinds)

    async def apply(self, village):
        return await apply_configuration(village.clients, load_configuration(self.env), lambda plan: None)

    def cli(self, *arguments, status=0, **environment):
        """A fork has read its variables already, so a command that is given any starts afresh."""
        command = forked_command if self.forks and not environment else village_command
        done = command(*arguments, "--env", self.env, **environment)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def lines(self, *arguments):
        return [json.loads(line) for line in self.cli(*arguments).stdout.splitlines()]

    def is_running(self):
        return is_running(Layout(self.root))

    def start(self, *arguments, output="output.txt"):
        with (self.folder / output).open("ab") as file:
            command = [sys.executable, "-m", "village", *arguments, "--env", self.env]
            process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process


def village_command(*arguments, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "village", *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
    )
    return _without_traceback(done)


def forked_command(*arguments):
    return _without_traceback(run_forked(list(map(str, arguments)), dict(os.environ)))


def _without_traceback(done):
    assert "Traceback" not in done.stderr, done.stderr
    return done


def descendants(matches, pid=None):
    """Processes may end while they are looked at."""
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if matches(child):
                found.append(child)
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def token_of(village, who):
    found = find_resident(who, [resident.id for resident in village.runner.roster.everyone.values()])
    return village.clients.keyring.token(resident_key(found or who))


def caller(village, service, who):
    """An HTTP client of one service, with someone's token."""
    headers = {"Authorization": f"Bearer {token_of(village, who)}"} if who else {}
    transport = httpx.ASGITransport(village.apps[service], raise_app_exceptions=False)
    return httpx.AsyncClient(transport=transport, base_url=f"http://{service}", headers=headers)


def of(turns, resident):
    return [turn for turn in turns if turn.resident.endswith(f"-{resident}")]


def outcomes(turns):
    return [turn.outcome for turn in turns]


def offered(request):
    """The fields of each action, or of its last operation."""
    fields = [branch["properties"] for branch in request["format"]["anyOf"]]
    return {properties["action"]["const"].partition(".")[0]: properties for properties in fields}
