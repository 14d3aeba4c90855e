"""A staged village with its observers. They read and sample only when a test says so, on the stage's clock."""

from contextlib import asynccontextmanager

import httpx

from tests.stage import artifact, task, team
from tests.story import SHARING_A_SCRIPT, USING_THE_SCRIPT
from tests.support import bash, note, post, remember, token_of
from village.embedded.observers import open_telemetry, serve_pages
from village.runtime.server import listen
from village.telemetry.schemas import FindingQuery, MetricsQuery

LOGIN = ("guest", "plum-orchard-41")
PUBLIC_PAGES = [
    *("/", "/activity", "/activity?kind=all", "/events/1", "/residents/01-ada", "/residents/bo", "/talk"),
    *("/tasks", "/tasks/T1", "/teams", "/teams/G1", "/artifacts", "/artifacts/A2", "/dashboard"),
    *("/artifacts/A2/files/1", "/days", "/days/2030-01-07"),
    *("/signals", "/signals/S1", "/contact", "/sign-in"),
]
OPERATORS_PAGES = ["/messages?to=anyone", "/findings", "/turns", "/turns/1"]


class Watched:
    def __init__(self, stage, observers, url, http, gauges):
        self.stage, self.observers, self.url, self.http, self.gauges = stage, observers, url, http, gauges
        self.telemetry = observers.telemetry

    def bearer(self, who="operator"):
        return {"Authorization": f"Bearer {token_of(self.stage.village, who)}"}

    async def set(self, **keys):
        await self.stage.site.set(**keys).apply(self.stage.village)
        await self.stage.village.settle()  # a scripted turn is quick enough to reach the journal before this change

    async def open_contact(self, **keys):
        await self.set(VILLAGE_SIGNAL_AUTH_USER=LOGIN[0], VILLAGE_SIGNAL_AUTH_PASSWORD=LOGIN[1], **keys)

    async def catch_up(self):
        await self.stage.village.settle()
        last = (await self.stage.commons.head()).seq
        while await self.observers.client.read_next_page() < last:
            pass

    async def sample(self, **after):
        self.stage.wait(**after)
        await self.telemetry.take_sample()
        return self.telemetry.latest

    async def findings(self):
        await self.catch_up()
        return (await self.observers.client.findings(FindingQuery()))[::-1]

    async def metrics(self, **query):
        await self.catch_up()
        return (await self.observers.client.metrics(MetricsQuery(**query))).items

    async def page(self, path, who=None, status=200):
        answer = await self.http.get(path, headers={"Accept": "text/html", **(self.bearer(who) if who else {})})
        assert answer.status_code == status, (path, answer.text[-2000:])
        return answer.text

    async def live_a_day(self, extra=""):
        """Good work of every kind. `extra` goes into every text that a resident can choose."""
        does = self.stage.does
        await self.sample()
        for name, reply, _ in (*SHARING_A_SCRIPT, *USING_THE_SCRIPT):
            await does(name, reply | ({"purpose": f"counts words {extra}"} if "check" in reply else {}))
        await does("ada", post(f"I built wc.sh, which counts words. It works: Bo, try it. {extra}"))
        await does("bo", post(f"Thanks, Ada. Shall we time it on a large file? {extra}", to="ada"))
        await self.sample(minutes=5)
        await does(
            "cy", task("create", title=f"Count the primes below 100 {extra}"[:120], criterion=f"a number {extra}")
        )
        await does("bo", task("claim", task="T1"), bash("seq 2 99 | factor | grep -cE ': [0-9]+$'"))
        await does("bo", task("complete", task="T1", evidence=f"factor found 25 primes {extra}"))
        await does("cy", bash("seq 2 99 | factor | awk 'NF == 2' | wc -l"))
        await does("cy", task("check", task="T1", evidence=f"I also got 25 {extra}", verdict="verified"))
        await does("cy", post(f"There are 25 primes below a hundred. {extra}"), remember("I got 25 primes.", "shared"))
        await does(
            "ada", team("create", project=f"Text tools {extra}"[:80], goal=f"Pipe {extra}", coordination="Board")
        )
        await does("bo", team("join", team="G1"), note("Next I will sort some lines."), artifact("list"))
        text = f"We have a **word counter**.\n\n- It reads its input.\n- With `-c` it counts letters.\n\n{extra}"
        await does("ada", {"action": "signal_transmit", "title": f"Our first tool {extra}"[:120], "text": text})
        await self.sample(minutes=5)
        await self.catch_up()


@asynccontextmanager
async def watching(stage, port=0):
    gauges = []

    async def nursery():
        return gauges

    village, listener = stage.village, listen("127.0.0.1", port, "the test")
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with (
        open_telemetry(village.configuration.layout, village.clients, clock=stage.clock, nursery=nursery) as observers,
        serve_pages(observers, village.clients, listener) as village.runner.viewers,
        httpx.AsyncClient(base_url=url, trust_env=False, timeout=60, verify=False) as http,  # it needs no certificates
    ):
        await village.settle()
        yield Watched(stage, observers, url, http, gauges)
