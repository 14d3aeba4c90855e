"""schemathesis against each OpenAPI document, in a village that has lived a day. EXAMPLES=100 tries more."""

import asyncio
import os
import sys
from base64 import b64encode
from pathlib import Path

import pytest

from tests.support import token_of
from tests.watching import LOGIN
from village.runtime.server import listen, serving

pytestmark = [pytest.mark.thorough, pytest.mark.timeout(1200)]
EXAMPLES = os.environ.get("EXAMPLES", "3")
CALLERS = {
    "commons": ["ada", "operator", "runner", "visitor", "federation", "sandbox"],
    "memory": ["ada", "operator", "runner"],
    "authority": ["ada", "sandbox"],
    "sandbox": ["ada", "runner", "operator"],
    "tools": ["ada", "operator"],
    "runner": ["ada", "operator"],
    "telemetry": ["operator"],
    "observatory": ["contact", "operator"],
}
# A long poll that waits as it was asked to is no hang.
CONFIGURATION = '[parameters]\n"query.wait" = 0\n'


def credentials_of(village, who):
    login = b64encode(":".join(LOGIN).encode()).decode()
    return f"Basic {login}" if who == "contact" else f"Bearer {token_of(village, who)}"


async def routes_open_to(http, document, credentials):
    if credentials.startswith("Basic"):
        return ["POST /contact"]
    headers, found = {"Authorization": credentials}, []
    for path, methods in document["paths"].items():
        for method in methods if path != "/live" else ():
            if (await http.request(method, path, headers=headers, json=[])).status_code != 403:
                found.append(f"{method.upper()} {path}")
    return found


@pytest.mark.parametrize("service", CALLERS)
async def test_no_request_gives_a_500_or_hangs(watched, service):
    await watched.live_a_day()
    await watched.open_contact()
    village, port = watched.stage.village, listen("127.0.0.1", 0, "the test")
    app = watched.observers.app if service in ("telemetry", "observatory") else village.apps[service]
    url = watched.url if service == "observatory" else f"http://127.0.0.1:{port.getsockname()[1]}"
    (folder := watched.stage.site.folder).joinpath("schemathesis.toml").write_text(CONFIGURATION)
    watched.http.base_url, tried = url, set()
    async with serving((app, [port])):
        document = (await watched.http.get("/openapi.json")).json()
        for who in CALLERS[service]:
            routes = set(await routes_open_to(watched.http, document, sent := credentials_of(village, who))) - tried
            tried |= routes
            process = await asyncio.create_subprocess_exec(
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"),
                *("--header", f"Authorization: {sent}", "--checks", "not_a_server_error"),
                *("--phases", "fuzzing", "--max-examples", EXAMPLES, "--seed", "1", "--request-timeout", "30"),
                *("--generation-database", "none", "--suppress-health-check", "all", "--no-color", "--no-shrink"),
                *(word for route in routes for word in ("--include-name", route)),
                cwd=folder,
                stdout=asyncio.subprocess.PIPE,
                env=os.environ | {"NO_PROXY": "127.0.0.1"},
            )
            said = (await process.communicate())[0].decode()
            assert process.returncode == 0, said
    every = {f"{method.upper()} {path}" for path, methods in document["paths"].items() for method in methods}
    assert every - tried <= {"GET /live", "POST /v1/verify", "GET /v1/lane-tokens", "GET /v1/offerings"}
