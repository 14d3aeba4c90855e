"""The official TypeScript client and conformance suite, on a Node that it installs, and a login in Chromium."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from fastapi.responses import PlainTextResponse
from playwright.async_api import expect

from tests.support import served
from tests.tools.clients import CALCULATORS, open_door
from tests.tools.outside import new_app
from tests.tools.shelf import png
from village.core.files import cache_folder, make_private_folder
from village.downloads.programs import install

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]
PACKAGES = ["@modelcontextprotocol/client@2.6.0", "@modelcontextprotocol/conformance@0.1.16"]
# The others need the suite's own tools, or what this server does not claim: sessions, resources, prompts and logging.
SCENARIOS = ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]
CALC = ["calc", {"expression": "48213 * 977"}]


@pytest.fixture(scope="module")
def node():
    """Starts Node in a folder that has the packages."""
    programs, folder = install("nodejs", "nodejs >=22") / "bin", make_private_folder(cache_folder() / "mcp-clients")
    print(f"Downloading {' and '.join(PACKAGES)} with npm.")
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    flags = ["--prefix=.", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    subprocess.run([programs / "npm", "install", *flags, *PACKAGES], cwd=folder, env=environment, check=True)
    shutil.copy(Path(__file__).with_name("client.mjs"), folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "limit": 2**22}
    return lambda *arguments: asyncio.create_subprocess_exec(programs / "node", *arguments, cwd=folder, **pipes)


async def answer_to(client, line):
    client.stdin.write(f"{line if isinstance(line, str) else json.dumps(line)}\n".encode())
    return (await client.stdout.readline()).decode()


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_typescript_client_works_over_stdio(node, mode):
    client = await node("client.mjs", mode, "stdio", sys.executable, "-m", "village", "mcp")
    found = json.loads(await answer_to(client, [CALC, ["calc", {"expression": "1/0"}]]))
    assert (set(found["tools"]), found["results"][0]["structuredContent"]["text"]) == (CALCULATORS, "47104101")
    assert (found["results"][1]["isError"], await client.wait()) == (True, 0)


@pytest.mark.parametrize(("mode", "colours", "width"), [("legacy", "light", 1000), ("auto", "dark", 360)])
async def test_the_typescript_client_signs_in_through_a_browser_until_it_is_revoked(
    stage, node, browser, axe, mode, colours, width
):
    (back := new_app()).get("/back")(lambda: PlainTextResponse("Signed in."))
    (stage.site.root / "tools/library/p.png").write_bytes(png("red"))
    async with open_door(stage.village) as door:
        url = stage.site.stack.enter_context(served(back))
        client = await node("client.mjs", mode, "http", f"{door.url}/mcp", f"{url}/back")
        page = await browser.new_page(color_scheme=colours, viewport={"width": width, "height": 800})
        await page.goto((await client.stdout.readline()).decode())
        await expect(page.get_by_role("heading")).to_contain_text("TypeScript client")
        await page.get_by_label("See the metrics").uncheck()
        await page.get_by_label("Paste").fill("a guess")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("not the operator's token")
        await page.evaluate(axe)
        assert (await page.evaluate("axe.run()"))["violations"] == []
        if folder := os.environ.get("SCREENSHOTS"):
            await page.screenshot(path=f"{folder}/login-{colours}.png", full_page=True)
        await page.get_by_label("Paste").fill(door.password)
        await page.get_by_role("button", name="Allow").click()
        await expect(page.get_by_text("Signed in.")).to_be_visible()
        client.stdin.write(f"{page.url}\n".encode())
        calls = [CALC, ["library_write", {"path": "Heron", "text": "It wades."}], ["library_search", {"query": "wade"}]]
        calls += [["library_read", {"path": "Heron"}], ["library_image", {"path": "p.png"}], ["village_status", {}]]
        calls += [["memory_remember", {"content": "Herons wade."}], ["memory_search", {"query": "heron"}]]
        found = json.loads(await answer_to(client, calls))
        assert [result for result in found["results"] if result.get("isError")] == []
        assert found["results"][-1]["structuredContent"]["items"][0]["agent"] == "client:C1_typescript_client"
        assert ("village_metrics" in found["tools"], "Library" in found["instructions"]) == (False, True)
        await stage.village.clients.tools.revoke("C1")
        assert "/authorize?" in await answer_to(client, "revoked")
        assert json.loads(await client.stdout.readline()) == {"refused": True}
        await client.wait()


async def test_the_conformance_scenarios_that_apply_pass(village, node):
    """The suite cannot sign in, so a proxy adds a token, and puts the server's port in place of its own."""

    async def copy(reader, writer, change):
        with closing(writer), suppress(OSError):
            while chunk := await reader.read(2**16):
                writer.write(change(chunk))

    async def pass_on(reader, writer):
        def signed(chunk):
            chunk = chunk.replace(b" HTTP/1.1\r\n", f" HTTP/1.1\r\nAuthorization: Bearer {door.password}\r\n".encode())
            return chunk.replace(f":{own}".encode(), f":{port}".encode())

        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, to_server, signed), copy(from_server, writer, bytes))

    async with open_door(village) as door, await asyncio.start_server(pass_on, "127.0.0.1", 0) as proxy:
        port, own = door.http.base_url.port, proxy.sockets[0].getsockname()[1]
        for scenario in SCENARIOS:
            asked = ["server", "--url", f"http://127.0.0.1:{own}/mcp", "--scenario", scenario]
            run = await node("node_modules/.bin/conformance", *asked)
            print(said := (await run.communicate())[0].decode())
            assert (run.returncode, " 0 failed" in said, "Passed: 0/" in said) == (0, True, False), scenario
