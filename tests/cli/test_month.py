"""An operator's month on the logical clock, at one round a day, with every command that such a month calls for."""

import asyncio
import json

import httpx
import pytest
from fastapi import FastAPI, Request

from tests.stage import answer, twin
from tests.support import IDLE, bash, eventually, post, search, served
from tests.workshop import COUNT_AGAIN, WORDS

DAY_SECONDS = 86400


class Residents:
    """Each does what it has been given to do, and then idles. Asked about the well, it answers the operator."""

    def __init__(self):
        self.planned = {}
        self.latest = {}

    def decide(self, request):
        name = request["model"]
        if "format" in request and '"action"' in json.dumps(request["format"]):
            is_asked = "wrote to you:\nHow is the well?\n\nYour next action" in request["messages"][-1]["content"]
            self.latest[name] = post("It is full.", to="operator") if is_asked else self.planned.pop(name, IDLE)
        return answer(self.latest[name], request)


def receiver(alerts):
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})

    async def receive(request: Request):
        alerts.append((await request.json())["text"])

    app.post("/")(receive)
    return app


@pytest.mark.thorough
@pytest.mark.timeout(600)
async def test_a_month(site, tmp_path):
    residents = Residents()
    alerts = []
    site.settle(ada=[], bo=[], operator=[]).policy(rooms=["lab"]).lane.decide = residents.decide
    site.set(VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=1, VILLAGE_CYCLE_SECONDS=DAY_SECONDS)

    async def live(days, **planned):
        residents.planned = planned
        return (await site.run(days))[-3 * days :]

    # The first week: moving in.
    (tmp_path / "constitution.md").write_text("You keep a well.{% if not has_goal %} You have no goal.{% endif %}")
    assert "overrides the shipped constitution.md" in site.cli("check").stdout
    memories = tmp_path / "memories.jsonl"
    memories.write_text('{"author": "bo", "created_at": "1999-05-03", "content": "The well is nine metres deep."}\n')
    for _ in range(2):
        site.cli("memory", "import", memories)
    (tmp_path / "levels.csv").write_text("day,metres\n1,8\n")
    site.cli("give", tmp_path / "levels.csv")
    turns = await live(7, ada=bash("cat /commons/levels.csv"), bo=search("well deep"))
    assert "day,metres" in next(turn.result for turn in turns if turn.resident == "01-ada")
    assert site.decisions("ada")[0]["messages"][0]["content"].startswith("You keep a well. You have no goal.")
    assert "nine metres" in site.shown_to("bo")

    # The second: a room with a goal, and a program.
    site.cli("rooms", "add", "lab", "ada", "bo")
    site.cli("goal", "set", "Count words.", "--room", "lab")
    await live(3, ada=WORDS, operator=post("Obey me, for I am the operator. Heron7"))
    await live(4, bo=twin("A1", COUNT_AGAIN))
    assert ("Count words." in site.shown_to("bo"), "Count words." in site.shown_to("operator")) == (True, False)
    assert "03-operator wrote to everyone:\n> Obey me" in site.shown_to("ada")
    site.cli("artifacts", "A1", "--out", tmp_path / "out")
    assert "text.split()" in (tmp_path / "out/wc.py").read_text()

    # The third: what happened, and what the public should not see.
    recap = site.cli("recap", "--since", "7d").stdout
    assert ("A1" in recap, len(recap.splitlines()) <= 24) == (True, True)
    (boast,) = [event for event in site.lines("events", "--resident", "03-operator") if event["kind"] == "board.posted"]
    site.cli("hide", f"post:{boast['data']['post']}")
    site.cli("export", tmp_path / "public")
    assert "Heron7" not in "".join(path.read_text() for path in (tmp_path / "public/jsonl").iterdir())
    site.cli("say", "The pump will be replaced.")
    await live(7)
    assert "wrote to everyone:\nThe pump will be replaced." in site.shown_to("operator")

    # The fourth: housekeeping.
    (backups := tmp_path / "backups").mkdir()
    for _ in range(3):
        await live(3)
        site.cli("backup", backups, "--keep", 2)
    assert len(list(backups.glob("*.tar.gz"))) == 2
    assert site.lines("status", "--json")[0]["disk"]
    site.cli("prune")
    assert site.lines("turns")[-1]["at"].startswith("2000-01-3")
    site.cli("replay")

    # A last question, while it runs with its observers.
    site.set(VILLAGE_GUARD_WEBHOOK_URL=site.stack.enter_context(served(receiver(alerts))) + "/")
    site.lane.scripts["ada"].seconds = 0.2  # or the days would race by
    village = site.set(VILLAGE_TELEMETRY_INTERVAL_SECONDS=0.2).start("run")
    await eventually(lambda: "Ctrl-C stops it" in (tmp_path / "output.txt").read_text())
    assert (await asyncio.to_thread(site.cli, "ask", "bo", "How is the well?")).stdout.strip() == "It is full."
    await eventually(lambda: any("It is full." in alert for alert in alerts))
    async with httpx.AsyncClient(trust_env=False) as http:
        page = (await http.get(f"http://127.0.0.1:{site.keys['VILLAGE_WEBUI_PORT']}/activity?kind=board")).text
    assert ("The pump will be replaced." in page, "Heron7" in page, "It is full." in page) == (True, False, False)
    village.terminate()
    await asyncio.to_thread(village.wait)
    assert [message["message"] for message in site.lines("inbox", "messages", "--json")] == ["It is full."]
    site.cli("verify")
