"""MCP clients from the official SDK, and a sign-in by plain HTTP."""

import base64
import hashlib
import sys
from contextlib import asynccontextmanager

import httpx
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation

from tests.support import token_of
from village.runtime.server import listen
from village.settings.groups import HostSettings
from village.tools.mcp.web import serving_mcp

BACK = "http://127.0.0.1:9/back"
VERIFIER = "a-verifier-" + "v" * 43
CALCULATORS = {"calc", "unit_convert", "subnet_info", "hash_digest", "stats_summary"}
NAMED = Implementation(name="Desk Helper", version="1")


def over_stdio(*arguments, cwd, mode="auto", log=None, **environment):
    command = ["-m", "village", "mcp", *map(str, arguments)]
    environment = {name: str(value) for name, value in environment.items()}
    server = StdioServerParameters(command=sys.executable, args=command, cwd=cwd, env=environment)
    return Client(stdio_client(server, log) if log else server, client_info=NAMED, mode=mode)


@asynccontextmanager
async def over_http(url, token=None, mode="auto", auth=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, auth=auth, trust_env=False, timeout=120) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), client_info=NAMED, mode=mode) as client,
    ):
        yield client


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def error_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


class Door:
    """A village's MCP port."""

    def __init__(self, url, http, password, village=None):
        self.url, self.http, self.password, self.village = url, http, password, village

    def client(self, who=None, **options):
        return over_http(self.url, options.pop("token", None) or token_of(self.village, who), **options)

    async def register(self, **metadata):
        return await self.http.post(
            "/register", json={"client_name": "Desk Helper", "redirect_uris": [BACK], **metadata}
        )

    async def authorize(self, client_id, **changes):
        challenge = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).rstrip(b"=").decode()
        asked = {"client_id": client_id, "response_type": "code", "redirect_uri": BACK, "state": "s t&u"}
        asked |= {
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            "resource": f"{self.url}/mcp",
            **changes,
        }
        return await self.http.get("/authorize", params={name: value for name, value in asked.items() if value})

    async def code(self, *scopes):
        """For a new client, whose id comes first."""
        client_id = (await self.register()).json()["client_id"]
        page = (await self.authorize(client_id)).headers["Location"]
        back = httpx.URL(
            (await self.http.post(page, data={"password": self.password, "scope": scopes})).headers["Location"]
        )
        assert back.params["state"] == "s t&u"
        return client_id, back.params["code"]

    async def redeem(self, client_id, code, **changes):
        form = {"client_id": client_id, "code": code, "code_verifier": VERIFIER, "redirect_uri": BACK, **changes}
        return await self.http.post("/token", data={"grant_type": "authorization_code", **form})

    async def refresh(self, client_id, token, **more):
        form = {"grant_type": "refresh_token", "client_id": client_id, "refresh_token": token, **more}
        return await self.http.post("/token", data=form)

    async def sign_in(self, *scopes):
        return (await self.redeem(*await self.code(*scopes))).json()["access_token"]

    async def status(self, token, path="/mcp", **headers):
        headers |= {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
        return (
            await self.http.post(path, json={"jsonrpc": "2.0", "id": 1, "method": "ping"}, headers=headers)
        ).status_code


@asynccontextmanager
async def open_door(village, **settings):
    port = listen("127.0.0.1", 0, "the test")
    url, settings = (
        f"http://127.0.0.1:{port.getsockname()[1]}",
        HostSettings(mcp_port=port.getsockname()[1], **settings),
    )
    async with (
        serving_mcp(village.tools.service, village.runner.context.directory, settings, port),
        httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http,
    ):
        yield Door(url, http, token_of(village, "operator"), village)
