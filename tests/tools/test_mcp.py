import asyncio
import json

import httpx
import pytest

from tests.stage import task
from tests.support import eventually, free_port, post, remember, search
from tests.tools.clients import CALCULATORS, error_of, names, open_door, over_http, over_stdio, use
from tests.tools.shelf import png
from village.cli.mcp_stdio import serve_tools
from village.core.errors import Unavailable


@pytest.mark.thorough
@pytest.mark.parametrize(("mode", "env"), [("auto", None), ("legacy", "DATABASE_URL=postgres://another-project")])
async def test_stdio_calculates_with_no_village_and_leaves_nothing(tmp_path, mode, env):
    if env:
        (tmp_path / ".env").write_text(env)
    async with over_stdio(cwd=tmp_path, mode=mode, HOME=tmp_path) as client:
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == CALCULATORS
        assert all(tool.annotations.read_only_hint and tool.output_schema and tool.description for tool in tools)
        assert list(tools[0].input_schema["properties"]) == ["expression"]
        assert (await use(client, "calc", expression="48213 * 977"))["text"] == "47104101"
        assert (await use(client, "unit_convert", value=1, from_unit="km", to_unit="m"))["text"] == "1000 m"
        assert "zero" in await error_of(client, "calc", expression="1/0")
        assert "It takes: expression" in await error_of(client, "calc", expr="1")
        assert "numbers:" in await error_of(client, "stats_summary", numbers=[])
        assert "List the tools" in await error_of(client, "library_list")
    assert [path.name for path in tmp_path.iterdir()] == [".env"] * bool(env)


async def test_stdio_serves_a_vault_with_no_village(tmp_path):
    (vault := tmp_path / "my vault").mkdir()
    (vault / "Heron.md").write_text("It wades.")
    (vault / "p.png").write_bytes(png("red"))
    async with over_stdio("--library", "my vault", cwd=tmp_path, HOME=tmp_path) as client:
        assert {name.partition("_")[0] for name in await names(client) - CALCULATORS} == {"library"}
        await use(client, "library_index")
        assert (await use(client, "library_search", query="wading"))["items"][0]["path"] == "Heron.md"
        await use(client, "library_append", path="Heron", text="It fishes.")
        assert (await client.call_tool("library_image", {"path": "p.png"})).content[1].mime_type == "image/jpeg"
    (log,) = tmp_path.glob(".local/share/ai-village-libraries/*/library-audit.jsonl")
    assert json.loads(log.read_text())["client"] == "client:desk_helper"
    assert sorted(path.name for path in vault.iterdir()) == ["Heron.md", "p.png"]


def test_stdio_names_the_option_whose_folder_is_missing(tmp_path):
    with pytest.raises(Unavailable, match=r"gone\. Make it, or correct --documents"):
        serve_tools(None, tmp_path, tmp_path / "gone")


@pytest.mark.thorough
async def test_stdio_names_a_bad_note_and_a_step_that_needs_no_village(tmp_path):
    (vault := tmp_path / "vault").mkdir()
    for number in range(7):
        (vault / f"{number}.md").write_text("---\ntitle: a: b\n---\n")
    with (tmp_path / "log").open("w") as log:
        async with over_stdio("--library", vault, cwd=tmp_path, log=log, HOME=tmp_path) as client:
            await eventually(lambda: "The tool library_index names them all" in (tmp_path / "log").read_text())
            assert len((await use(client, "library_index"))["skipped"]) == 7
    warnings = (tmp_path / "log").read_text()
    assert "0.md: Its front matter is skipped" in warnings
    assert "`village" not in warnings


@pytest.mark.thorough
async def test_stdio_sees_an_editors_changes_while_the_village_is_stopped(site):
    async def search_herons():
        return [hit["snippet"] for hit in (await use(client, "library_search", query="heron"))["items"]]

    async def is_current():
        return await search_herons() == ["A heron flies."]

    (vault := site.folder / "vault").mkdir()
    (vault / "a.md").write_text("A heron wades.")
    site.settle(ada=[]).set(VILLAGE_LIBRARY_DIR="vault")
    async with over_stdio("--env", site.env, cwd=site.folder) as client:
        assert await search_herons() == ["A heron wades."]
        (vault / "a.md").write_text("A heron flies.")
        await eventually(is_current)


@pytest.mark.thorough
async def test_stdio_follows_a_village_that_starts_and_the_port_is_opened_when_it_is_set(site):
    site.settle(ada=[]).set(VILLAGE_MCP_PORT=(port := free_port()))
    async with over_stdio("--env", site.env, cwd=site.folder) as client:
        assert (await use(client, "memory_remember", content="Herons wade.", scope="shared"))[
            "agent"
        ] == "client:desk_helper"
        (site.root / "tools/library/Heron.md").write_text("It wades.")
        assert (await use(client, "library_search", query="wade"))["items"][0]["path"] == "Heron.md"
        assert "Telemetry is not running" in await error_of(client, "village_metrics")
        site.start("run")
        await eventually(
            lambda: f"MCP server is at http://127.0.0.1:{port}/mcp" in (site.folder / "output.txt").read_text()
        )
        assert (await use(client, "village_status"))["residents"][0]["id"] == "01-ada"
    token = (await asyncio.to_thread(site.cli, "token", "observer")).stdout.strip()
    async with over_http(f"http://localhost:{port}", token) as client:
        assert (await use(client, "memory_search", query="heron"))["items"][0]["agent"] == "client:desk_helper"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_what_a_client_writes_is_labelled_and_is_an_intervention(stage, door, mode):
    await stage.does("bo", remember("My heron is a secret."))
    async with door.client(
        token=await door.sign_in("memory:read", "memory:write", "library:write"), mode=mode
    ) as client:
        assert "standing" in client.instructions
        saved = await use(client, "memory_remember", content="Herons eat fish.", scope="shared")
        await use(client, "library_write", path="Diary", text="Private thoughts.")
        assert [hit["id"] for hit in (await use(client, "memory_search", query="heron"))["items"]] == [saved["id"]]
        assert "client:C1_desk_helper" in await stage.does("ada", search("heron"))
        await use(client, "memory_withdraw", memory=saved["id"])
    events = await stage.events("intervention.client_wrote")
    assert {(event.actor, event.data["client"]) for event in events} == {("operator", "client:C1_desk_helper")}
    assert sorted(str(event.data["memory"] or event.data["change"]) for event in events) == ["1", "M2", "M2"]
    (changed,) = await stage.events("library.changed")
    assert (changed.actor, changed.visibility) == ("client:C1_desk_helper", "private")
    await stage.village.clients.memory.verify()


async def test_the_view_is_public_and_a_resident_has_none_of_it(watched):
    stage = watched.stage
    await stage.does(
        "ada", post("For all."), post("For Bo.", to="bo"), task("create", title="Sort", criterion="Sorted")
    )
    await stage.does("bo", post("I successfully trained the classifier."))
    await watched.catch_up()
    async with open_door(stage.village) as door:
        async with door.client("observer") as client:
            posts = (await use(client, "village_events", kind="board", actor="01-ada"))["items"]
            assert [event["data"]["message"] for event in posts] == ["For all."]
            assert (await use(client, "village_work", kind="tasks"))["items"][0]["title"] == "Sort"
            assert (await use(client, "village_metrics", by="village"))["items"][0]["turns"] == 4
            assert (await use(client, "village_findings"))["items"][0]["kind"] == "unsupported_claim"
            assert "memory:write" in await error_of(client, "memory_remember", content="x")
        async with door.client("bo") as client:
            assert not [name for name in await names(client) if name.startswith("village_")]
            for name in ("village_metrics", "village_findings", "village_status", "village_events"):
                assert "needs the scope" in await error_of(client, name)
            assert "Only a steward" in await error_of(client, "library_write", path="a", text="x")
            saved = await use(client, "memory_remember", content="Herons wade.")
            assert (saved["agent"], saved["metadata"]) == ("02-bo", {"client": "client:desk_helper"})
        async with door.client(token=await door.sign_in("village:read")) as client:
            assert await names(client) - CALCULATORS == {"village_status", "village_events", "village_work"}
            assert "Sign in again" in await error_of(client, "village_findings")
    assert len(await stage.events("intervention.client_wrote")) == 1


async def test_the_endpoint_never_redirects_and_knows_its_own_addresses(door):
    assert [await door.status(door.password, path) for path in ("/mcp", "/mcp/")] == [200, 200]
    assert await door.status(door.password, Host="evil.example") == 421
    assert await door.status(door.password, Origin="http://evil.example") == 403
    for who in ("runner", "visitor", "poller", "stranger"):
        assert await door.status(door.village.clients.keyring.token(who)) == 401
    for origin in (door.url, door.url.replace("127.0.0.1", "localhost"), "https://tools.example.org"):
        host = {"Host": httpx.URL(origin).netloc.decode()}
        challenge = (await door.http.post("/mcp", headers=host)).headers["WWW-Authenticate"]
        assert f'resource_metadata="{origin}/.well-known/oauth-protected-resource/mcp"' in challenge
        server = (await door.http.get("/.well-known/oauth-authorization-server", headers=host)).json()
        assert (server["issuer"], server["code_challenge_methods_supported"]) == (origin, ["S256"])
    assert (await door.http.post("/mcp", content=b" " * (2**21 + 1))).status_code == 413
