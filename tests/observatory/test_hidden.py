"""What the operator hides has the word quince in every text, and the public must not find that word."""

import asyncio
import json

import pytest

from tests.stage import artifact, build, python, staged, twin
from tests.support import post
from village.commons.schemas.hiding import HidingRequest
from village.commons.schemas.notices import NewGoal, Transmit
from village.lab.export.verification import check_export
from village.lab.export.writer import export
from village.tools.schemas import view
from village.tools.view import ViewClient, VillageReader

LISTS = [
    *("/", "/activity", "/activity?kind=all", "/residents/ada", "/residents/bo", "/residents/cy", "/artifacts"),
    *("/artifacts/A2", "/signals", "/signals.atom", "/talk", "/dashboard", "/api/activity?kind=all&limit=200"),
    *("/days", "/days/2030-01-07", "/days.atom"),
]
HIDDEN = ("post:1", "post:2", "S1", "A1")


async def plant_quinces(stage):
    await stage.commons.set_goal(NewGoal(text="Grow a quince."))
    counter = python("print(len(text.split()))  # quince")
    await stage.does("ada", build("quince.py", "count the words of a quince", ["a quince b", "one"], counter))
    stage.site.lane.scripts["bo"].asides.append({"inputs": ["quince x", "p q r s", "x", "u v w"]})
    await stage.does("bo", twin("A1", python("print(sum(1 for quince in text.split()))")))
    await stage.does("bo", artifact("adopt", artifact="A1"))
    await stage.does("bo", build("lines.py", "count letters", ["ab", "c"], python("print(len(text))"), parent="A1"))
    await stage.does("ada", {"action": "signal_transmit", "title": "A quince", "text": "The **quince** is ripe."})
    await stage.does("cy", post("The quince weighs 7391 grams."))
    await stage.does("bo", post("Pears are fine."))


async def set_hidden(stage, undo=False):
    for item in HIDDEN:
        await stage.commons.hide(HidingRequest(id=item, undo=undo))


@pytest.mark.thorough
async def test_no_public_page_or_feed_has_what_is_hidden_and_the_operator_sees_it_marked(watched):
    stage = watched.stage
    await plant_quinces(stage)
    await watched.sample()
    events = [f"/events/{event.seq}" for event in await stage.events() if "quince" in str(event.data)]
    own_pages = ["/artifacts/A1", "/artifacts/A1/files/1", "/signals/S1", *events]
    before = {path: await watched.page(path) for path in LISTS}
    assert [path for path, page in before.items() if "quince" not in page] == ["/talk"]
    assert "post:2" in before["/"]

    await set_hidden(stage)
    pages = {path: await watched.page(path) for path in LISTS}
    pages |= {path: await watched.page(path, status=404) for path in (*own_pages, "/artifacts/A1/download")}
    assert [path for path, page in pages.items() if "quince" in page] == []
    assert "“Pears are fine.”" in pages["/residents/bo"]
    assert "lines.py" in pages["/artifacts"]
    assert "hid S1 from the public" in pages["/activity"]
    assert (await watched.http.get("/api/activity?q=quince&limit=1")).json() == {"items": [], "older": None}
    for feed in ("/signals.atom", "/days.atom"):
        assert "quince" not in await watched.page(feed, "operator")
    assert not (signal_file := stage.site.root / "commons/signals/S1.md").exists()
    for path in ("/", "/artifacts", "/signals", "/days", "/days/2030-01-07", "/messages?to=anyone", *own_pages):
        assert ">hidden from the public<" in await watched.page(path, "operator"), path
    found = (await watched.http.get("/api/activity?q=quince", headers=watched.bearer())).json()["items"]
    assert {item["hidden"] for item in found} == {True}

    await set_hidden(stage, undo=True)
    for path in ("/", "/signals.atom", "/residents/cy", *own_pages):
        assert "quince" in await watched.page(path), path
    assert "quince" in signal_file.read_text()


@pytest.mark.thorough
async def test_the_mcp_view_has_neither_what_is_hidden_nor_a_finding_that_quotes_it(watched):
    stage = watched.stage
    await plant_quinces(stage)
    await stage.does("ada", post("The scales showed 7391 grams."))
    await stage.does("bo", post("It has 7391 grams."), post("I successfully trained the classifier."))
    await watched.catch_up()
    clients = {"commons": stage.commons, "runner": stage.village.clients.runner, "telemetry": watched.observers.client}
    reader = VillageReader(lambda name: ViewClient.like(clients[name]))

    async def read_view():
        answers = [await reader.read_events(view.EventQuery(limit=200))]
        answers += [await reader.read_work(view.WorkQuery(kind=kind)) for kind in ("artifacts", "signals")]
        findings = await reader.read_findings(view.FindingsQuery())
        return ["quince" in answer.model_dump_json() for answer in answers], {
            finding.kind for finding in findings.items
        }

    assert await read_view() == ([True] * 3, {"unsourced_number", "unsupported_claim"})
    await set_hidden(stage)
    assert await read_view() == ([False] * 3, {"unsupported_claim"})


@pytest.mark.thorough
def test_the_command_hides_from_a_stopped_village_whose_export_still_verifies(site, capsys):
    async def live():
        async with staged(site.settle(ada=[], bo=[], cy=[])) as stage:
            await plant_quinces(stage)

    asyncio.run(live())
    assert "Nothing is hidden" in site.cli("hide").stdout
    assert "post:2, by 03-cy: The quince weighs" in site.cli("hide", "post", "2").stdout
    assert "still public, and may have the same text: A2" in site.cli("hide", "a1").stdout
    for typed in ("S1", "GOAL1", "3"):
        site.cli("hide", typed)
    assert "public again" in site.cli("hide", "3", "--undo").stdout
    assert "There is no post 9" in site.cli("hide", "9", status=1).stderr
    assert site.cli("hide").stdout.split() == ["post:2", "A1", "S1", "post:1", "GOAL1"]
    site.cli("verify")
    site.cli("replay")
    for private, tables in ((False, set()), (True, {"events", "artifacts", "files"})):
        export(site.env, folder := site.folder / str(private), private)
        texts = {path.stem: path.read_text() for path in folder.rglob("*.*") if path.suffix != ".parquet"}
        having = {name for name, text in texts.items() if "quince" in text}
        assert having >= tables if private else having == tables
        assert "Pears" in texts["events"]
        assert "len(text))" in texts["files"]
        check_export(folder)
        assert ("the operator has hidden: 7" in capsys.readouterr().out) != private


@pytest.mark.thorough
async def test_an_open_page_of_something_hidden_is_replaced_and_not_sent_to_later_viewers(watched):
    async def next_page(lines):
        return await anext(json.loads(line[6:]) async for line in lines if line.startswith("data: "))

    village = watched.stage.village
    ada = watched.stage.commons.acting_as(village.clients.keyring.token("01"))
    await ada.transmit(Transmit(title="A quince", text="It is ripe."))
    async with watched.http.stream("GET", "/live?page=/signals/S1") as early:
        lines = early.aiter_lines()
        assert "quince" in await next_page(lines)
        await watched.stage.commons.hide(HidingRequest(id="S1"))
        assert "Not here" in await next_page(lines)
        async with watched.http.stream("GET", "/live?page=/signals/S1") as late:
            assert "Not here" in await next_page(late.aiter_lines())
