"""What holds for every route of every service."""

import re

import httpx
import pytest

from tests.support import caller
from village.observatory.app import create_app as observatory_app

RESIDENT_ROUTES = {
    "commons": {
        *(f"GET /v1/{name}" for name in ("board", "tasks", "teams", "motions", "rooms", "proposals", "signals")),
        "GET /v1/programs",
        *(f"POST /v1/{name}" for name in ("board", "agenda", "tasks", "teams", "rooms", "proposals", "signals")),
        *(f"GET /v1/artifacts{part}" for part in ("", "/search", "/1", "/1/files")),
        *(f"POST /v1/artifacts{part}" for part in ("", "/1/adoptions", "/retirements")),
        *(f"POST /v1/{name}" for name in ("parcels", "letters/decisions")),
    },
    "memory": {
        *(f"GET /v1/{name}" for name in ("memories", "memories/1", "related/1", "revisions", "stats")),
        *(f"POST /v1/memories{part}" for part in ("", "/1/correct", "/1/dispute", "/1/withdraw")),
        "POST /v1/search",
    },
    "sandbox": {
        "GET /v1/jobs/ended",
        "GET /v1/resources",
        *(f"POST /v1/{name}" for name in ("jobs", "checks", "bundles", "copies", "visits", "texts", "trials")),
        "PUT /v1/texts",
        *("GET /v1/jobs", "PUT /v1/jobs/1/lasting", "DELETE /v1/jobs/1"),
        *("POST /v1/models", "POST /v1/models/copies", "POST /v1/trainings", "GET /v1/trainings/1"),
    },
    "tools": {"GET /v1/tools", "POST /v1/tools/1"},
    "runner": {"POST /v1/actions"},
    "authority": {"GET /v1/capabilities", "GET /v1/leases", "POST /v1/rulings"},
}
GATEWAY_ROUTES = {
    *(f"GET /v1/federation/{name}" for name in ("errands", "files", "proof")),
    *(f"POST /v1/federation/{name}" for name in ("arrivals", "receipts", "files", "proof")),
}
# Every village has the same routes, and takes a second to describe them.
PATHS = {}


async def statuses(village, service, who):
    http = caller(village, service, who)
    if service not in PATHS:
        PATHS[service] = (await http.get("/openapi.json")).json()["paths"]
    paths = PATHS[service]
    routes = [(method.upper(), re.sub(r"\{\w+\}", "1", path)) for path in paths for method in paths[path]]
    return {f"{method} {path}": (await http.request(method, path, json={})).status_code for method, path in routes}


async def test_without_a_good_token_only_health_answers(village):
    for service in village.apps:
        for who in (None, "stranger"):
            assert (await caller(village, service, who).get("/openapi.json")).json()["paths"]
            found = await statuses(village, service, who)
            assert found.pop("GET /healthz") == 200
            assert set(found.values()) == {401}


async def test_a_resident_reaches_only_its_own_routes(village):
    for service, expected in RESIDENT_ROUTES.items():
        found = await statuses(village, service, "ada")
        assert {route for route, status in found.items() if status != 403} == {"GET /healthz", *expected}


async def test_the_observer_changes_nothing(village):
    for service in village.apps:
        found = await statuses(village, service, "observer")
        allowed = {route for route, status in found.items() if status != 403 and not route.startswith("GET")}
        assert allowed <= {"POST /v1/search", "POST /v1/tools/1"}
    tools = caller(village, "tools", "observer")
    usable = (await tools.get("/v1/tools")).json()["tools"]
    assert {tool["effect"] for tool in usable} == {"reads"}
    every = (await village.clients.tools.catalogue()).tools
    for name in {tool.name for tool in every} - {tool["name"] for tool in usable} | {"classify", "wikipedia_page"}:
        assert (await tools.post(f"/v1/tools/{name}", json={})).status_code == 403


@pytest.mark.parametrize(
    ("who", "home", "its_routes"),
    [
        ("visitor", "commons", {"POST /v1/letters", "POST /v1/whispers"}),
        ("poller", "runner", {"GET /v1/lane-tokens"}),
        ("federation", "commons", GATEWAY_ROUTES),
    ],
)
async def test_each_narrow_token_has_only_its_own_routes(village, who, home, its_routes):
    refused = await statuses(village, home, "observer")
    assert {refused[route] for route in its_routes} == {403}
    for service in village.apps:
        found = await statuses(village, service, who)
        allowed = {route for route, status in found.items() if status != 403} - {"GET /healthz"}
        assert allowed == (its_routes if service == home else set())


async def test_telemetry_only_answers_onlookers_and_takes_no_write_but_the_operators_test_of_the_guard(watched):
    village = watched.stage.village
    village.apps["telemetry"] = watched.observers.app
    for who, refusal in ((None, 401), ("ada", 403), ("visitor", 403), ("runner", 403)):
        found = await statuses(village, "telemetry", who)
        assert {route for route, status in found.items() if status != refusal} == {"GET /healthz"}
    found = await statuses(village, "telemetry", "observer")
    assert {route: status for route, status in found.items() if not route.startswith("GET")} == {
        "POST /v1/guard/evaluations": 403
    }


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [(b"{", 422, "Send a JSON object"), (b"[]", 422, "Send a JSON object"), (b" " * 2_000_000, 413, "Too Large")],
    ids=range(3),
)
async def test_a_bad_body_gets_a_plain_answer(village, content, status, words):
    headers = {"Content-Type": "application/json"}
    answer = await caller(village, "memory", "ada").post("/v1/memories", content=content, headers=headers)
    assert answer.status_code == status
    assert words in answer.text


async def test_every_route_states_a_limit_and_refuses_more_before_reading_it_all(watched):
    village, chunk = watched.stage.village, b" " * 2**18
    apps = village.apps | {"tools": village.tools.app, "telemetry": watched.observers.app}
    apps["observatory"] = observatory_app(watched.telemetry.context, None)[0]
    tried = 0
    for name, app in apps.items():
        http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=f"http://{name}")
        for path, methods in app.openapi()["paths"].items():
            for method, route in methods.items():
                limit, sent = route["responses"]["413"]["x-max-body-bytes"], []
                assert limit <= 64 * 2**20

                async def endless(sent=sent):
                    while True:
                        sent.append(len(chunk))
                        yield chunk

                if "requestBody" in route:
                    headers = {"Content-Type": next(iter(route["requestBody"]["content"]))}
                    answer = await http.request(
                        method, re.sub(r"\{\w+\}", "1", path), content=endless(), headers=headers
                    )
                    assert (answer.status_code, limit < sum(sent) <= limit + len(chunk)) == (413, True), (name, path)
                    tried += 1
    assert tried > 30
