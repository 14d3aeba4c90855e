import asyncio
import json
import socket

import httpx

from tests.support import served
from tests.tools.clients import Door, error_of, over_http, over_stdio, use
from tests.tools.outside import ModelHost, Web, asleep
from tests.tools.shelf import colour_model, pdf, png
from tests.tools.test_lookups import keys_for


async def test_a_client_signs_in_and_has_every_kind_of_tool(fresh):
    """The stand-ins are on the host's loopback, so each is reached through the relay."""
    web, host = (fresh.stack.enter_context(served(server.app)) for server in (Web(), ModelHost()))
    broker = fresh.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    for name, content in {"vault/p.png": png("red"), "vault/q.png": png("blue"), "docs/b.pdf": pdf("A heron")}.items():
        (fresh.folder / name).parent.mkdir(exist_ok=True)
        (fresh.folder / name).write_bytes(content)
    colour_model(fresh.folder / "clip")
    fresh.settle(ada=[]).set(**keys_for(web), VILLAGE_JUDGE_MODEL="small", VILLAGE_JUDGE_URL=host)
    fresh.set(VILLAGE_LIBRARY_DIR="vault", VILLAGE_LIBRARY_DOCUMENTS="docs", VILLAGE_LIBRARY_IMAGE_MODEL="./clip")
    fresh.set(WAKE_MQTT_HOST="127.0.0.1", WAKE_MQTT_PORT=broker.getsockname()[1]).cli("pause")
    url = f"http://127.0.0.1:{fresh.keys['VILLAGE_MCP_PORT']}"
    assert f"{url}/mcp" in fresh.cli("up").stdout
    fresh.cli("judge", "eval", "certainty", "guard")
    fresh.cli("library", "index")
    fresh.cli("audit")
    async with httpx.AsyncClient(base_url=url, trust_env=False) as http:
        door = Door(url, http, fresh.cli("token", "operator").stdout.strip())
        token = await door.sign_in(
            *(await http.get("/.well-known/oauth-authorization-server")).json()["scopes_supported"]
        )
    fresh.restart_container("tools")
    async with over_http(url, token) as client:
        assert "- certainty:" in client.instructions
        assert (await use(client, "classify", kind="certainty", text="The disk is nearly full."))["label"] == "certain"
        assert (await use(client, "wikipedia_page", title="heron"))["title"] == "Heron"
        for query, link in (("red", "p.png"), ("heron", "@documents/b.pdf#page=1")):
            assert (await use(client, "library_search", query=query))["items"][0]["link"] == link
        await use(client, "library_image", path="@documents/b.pdf")
        await use(client, "library_write", path="Heron", text="It wades.")
        assert (await use(client, "memory_remember", content="Herons wade."))["agent"] == "client:C1_desk_helper"
        assert (await use(client, "village_status"))["paused"]
        await use(client, "village_metrics")
        with asleep() as sleeping:
            fresh.set(VILLAGE_JUDGE_URL=sleeping).cli("apply")
            assert "may be asleep" in await error_of(client, "classify", kind="certainty", text="Perhaps.")
        broker.settimeout(30)
        with (await asyncio.to_thread(broker.accept))[0] as connection:
            assert b"MQTT" in connection.recv(100)
    async with over_stdio("--env", fresh.env, cwd=fresh.folder) as client:
        assert (await use(client, "library_read", path="Heron"))["text"] == (
            fresh.folder / "vault/Heron.md"
        ).read_text()
    assert json.loads(fresh.cli("mcp", "clients", "--json").stdout)["state"] == "approved"
    fresh.cli("verify")


async def test_the_plain_image_serves_the_library_in_its_own_state(shared):
    url, token = f"http://127.0.0.1:{shared.keys['VILLAGE_MCP_PORT']}", shared.cli("token", "operator").stdout.strip()
    (shared.root / "tools/library/b.pdf").write_bytes(pdf("A heron"))
    async with over_http(url, token) as client:
        assert (await use(client, "library_read", path="b.pdf"))["text"] == "A heron"
        await use(client, "library_delete", path="b.pdf")
