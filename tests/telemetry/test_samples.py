import json
from datetime import timedelta

import pytest
from fastapi import FastAPI, Request
from prometheus_client.parser import text_string_to_metric_families

from tests.stage import MONDAY_NOON
from tests.support import bash, eventually, free_port, post, served
from village.contracts.gauges import Gauge
from village.core.clock import stamp
from village.telemetry.samples import sampler
from village.telemetry.samples.files import SampleFiles
from village.telemetry.schemas import Sample

CARD = Gauge(card=0, name="M10", busy_percent=40, used_mib=100, memory_mib=8192, celsius=None, watts=None)


def lane(answer):
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})
    app.get("/api/{anything}")(answer)
    return served(app)


@pytest.mark.usefixtures("patient_sampler")
async def test_a_sample_has_each_lane_and_keeps_their_gpus_apart_from_the_residents(watched):
    site, tokens = watched.stage.site, []

    async def ollama(request: Request):
        tokens.append(request.headers["Authorization"])
        return {"models": [{"name": "ada:latest", "size": 4 * 2**30, "size_vram": 3 * 2**30, "context_length": 4096}]}

    url = site.stack.enter_context(lane(ollama))
    site.block(1, url=url, api_token="open-sesame").block(2, url=url).block(3, api_type="openai")
    await watched.set(VILLAGE_NURSERY=True)
    watched.gauges.append(CARD)
    sample = await watched.sample()
    first, second = sample.lanes.values()
    assert (first.state, first.residents, first.missing) == ("up", ["01-ada", "02-bo"], ["bo"])
    assert [(model.gpu_mib, model.size_mib, model.context) for model in first.loaded] == [(3072, 4096, 4096)]
    assert (second.loaded, second.installed, set(tokens)) == (None, 3, {"Bearer open-sesame"})
    assert [(gpu.name, gpu.used_mib, gpu.leased_to) for gpu in sample.resident_gpus] == [("M10", 100, None)]
    assert {name for name, service in sample.services.items() if service.state == "up"} >= {
        "runner",
        "memory",
        "nursery",
    }
    assert 0 < sample.host.free_memory_mib < sample.host.memory_mib
    scraped = await watched.http.get("/metrics", headers=watched.bearer("observer"))
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for found in text_string_to_metric_families(scraped.text)
        for sample in found.samples
    }
    assert (values["village_lane_gpu_bytes", "lane 1"], values["village_resident_gpu_busy_percent", "0"]) == (
        3 * 2**30,
        40,
    )
    assert [(await watched.http.get("/metrics", headers=sent)).status_code for sent in ({}, watched.bearer("ada"))] == [
        401
    ] * 2


async def test_a_hanging_dead_or_garbled_lane_holds_up_nothing(watched, monkeypatch):
    site, asked = watched.stage.site, []

    async def hang(request: Request):
        asked.append(request.url.path)
        while (await request.receive())["type"] != "http.disconnect":
            pass

    async def garble():
        return {"models": "<html>"}

    monkeypatch.setattr(sampler, "ANSWER_SECONDS", 600)
    site.block(2, url=site.stack.enter_context(lane(hang))).block(3, url=site.stack.enter_context(lane(garble)))
    site.block(4, name="di", model="di", url=f"http://127.0.0.1:{free_port()}")
    await watched.set()

    async def states_are(*wanted):
        return tuple(lane.state for lane in (await watched.sample(seconds=15)).lanes.values()) == wanted

    for _ in range(3):
        await eventually(lambda: states_are("up", "waiting", "server_error", "unreachable"))
    assert await eventually(lambda: asked) == ["/api/ps"]
    monkeypatch.setattr(sampler, "ANSWER_SECONDS", 0.5)
    await watched.set(OLLAMA_AGENT_4_MODEL="other")
    await eventually(lambda: states_are("up", "timed_out", "server_error", "unreachable"))


@pytest.mark.usefixtures("patient_sampler")
async def test_the_files_hold_no_text_of_a_resident_and_no_address(watched):
    await watched.stage.does("ada", bash("echo marmalade"), post("Quinces are ripe."))
    await watched.sample()
    await watched.catch_up()
    folder = watched.stage.site.root / "telemetry"
    latest = json.loads((folder / "latest.json").read_text())
    assert [json.loads(line) for line in (folder / "samples/2030-01-07.jsonl").read_text().splitlines()] == [latest]
    assert (latest["v"], latest["turns"]) == (1, 2)
    assert (await watched.http.get("/api/telemetry")).json() == latest
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).lower()
    assert not any(word in stored for word in (b"marmalad", b"quince", b"127.0.0.1", b"you live in"))


@pytest.mark.usefixtures("patient_sampler")
async def test_history_has_means_rates_and_gaps(watched):
    counts = watched.stage.village.configuration.layout.egress_counts
    counts.parent.mkdir()
    await watched.set(VILLAGE_NURSERY=True)
    for seconds, busy, refused in ((0, 10, 5), (15, 30, 8), (60, 90, 2)):
        watched.gauges[:] = [CARD.model_copy(update={"busy_percent": busy})]
        counts.write_text(json.dumps({"allowed": 0, "refused": refused}))
        await watched.sample(seconds=seconds)
    history = (await watched.http.get("/api/telemetry/history?span=hour")).json()
    assert history["series"]["resident_gpu/0/busy_percent"][-4:] == [None, 20, None, 90]
    assert history["series"]["village/egress_refused_per_minute"][-3:] == [12, None, 2]
    await watched.set(VILLAGE_TELEMETRY_INTERVAL_SECONDS=60)
    assert (await watched.observers.client.history("hour")).series["resident_gpu/0/busy_percent"][-3:] == [20, 20, 90]
    await watched.sample(hours=2)
    assert len(watched.telemetry._database.rows("SELECT 1 FROM points WHERE span = 'hour'")) == 1


async def test_it_samples_by_itself_at_its_interval(watched):
    await watched.set(VILLAGE_TELEMETRY_INTERVAL_SECONDS=0.05)
    path = watched.stage.site.root / "telemetry/samples/2030-01-07.jsonl"
    async with watched.telemetry.watching():
        await eventually(lambda: path.exists() and path.read_text().count("\n") > 3)


def test_old_days_are_thinned_and_a_torn_line_is_dropped(tmp_path):
    def line(moment):
        nothing = {"host": None, "egress": None, "turns": None, "resident_gpus": [], "host_gpus": []}
        return Sample(at=stamp(moment), services={}, lanes={}, **nothing)

    (folder := tmp_path / "samples").mkdir()
    for age in (0, 1, 2, 13, 14):
        day = MONDAY_NOON - timedelta(days=age)
        lines = [line(day + timedelta(minutes=minute)).model_dump_json() + "\n" for minute in range(120)]
        (folder / f"{day.date()}.jsonl").write_text("".join(lines) + '{"v":1,"at":"20')

    def lengths():
        return {path.name[5:]: path.read_text().count("\n") for path in folder.iterdir()}

    SampleFiles(tmp_path).add(line(MONDAY_NOON))
    assert lengths() == {
        "12-24.1h.jsonl": 2,
        "12-25.10m.jsonl": 12,
        "01-05.10m.jsonl": 12,
        "01-06.jsonl": 120,
        "01-07.jsonl": 121,
    }
    assert all(map(json.loads, (folder / "2030-01-07.jsonl").read_text().splitlines()))
    SampleFiles(tmp_path).add(line(MONDAY_NOON + timedelta(days=1)))
    assert (lengths()["12-25.1h.jsonl"], len(lengths())) == (2, 6)
