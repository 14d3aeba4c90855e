import pytest

from tests.tools.clients import error_of, use

CLIENTS_OWN = {
    "toolCallId": "call_1",
    "sessionId": "a1",
    "chatInput": "Find herons",
    "action": "sendMessage",
    "tool": "library",
    "id": 7,
    "clientVersion": "2.0",
    "_meta": {"version": 1},
    "explanation": "The user asked.",
}


@pytest.mark.parametrize(
    "arguments",
    [
        dict.fromkeys(["properties", "folder", "medium", "by", "limit"]),
        dict.fromkeys(["properties", "folder", "medium", "by", "limit"], ""),
        {"properties": '{"tags": "bird"}', "limit": "5"},
        {"properties": "null", "limit": 5.0},
        {"properties": []},
        CLIENTS_OWN,
    ],
)
async def test_arguments_are_taken_as_clients_send_them(shelf, arguments):
    await shelf.do("write", path="a", text="A heron. #bird")
    assert await shelf.links("heron", **arguments) == ["a.md"]


async def test_a_text_is_never_taken_for_json(shelf):
    for number, text in enumerate(["null", "[1, 2]", '{"a": 1}']):
        await shelf.do("write", path=number, text=text, version=None)
        assert shelf.text(f"{number}.md") == text
    await shelf.edit("0", "null", "")
    assert shelf.text("0.md") == ""


@pytest.mark.parametrize(
    "name", ["verison", "Version", "versions", "ver", "expected_version", "ifVersion", "etag", "folder"]
)
async def test_a_name_that_was_meant_as_an_argument_is_refused(shelf, name):
    shelf.put({"a.md": "text"})
    assert f"no argument '{name}'. It takes: path, version." in await shelf.refusal("delete", path="a", **{name: "x"})
    assert shelf.text("a.md") == "text"


async def test_a_required_argument_cannot_be_left_out(shelf):
    assert "path: Field required" in await shelf.refusal("read", path=None)
    assert "no argument 'content'" in await shelf.refusal("write", path="a", content="x")


async def test_every_tool_takes_a_clients_own_fields_over_mcp(door):
    async with door.client("operator") as client:
        for tool in (await client.list_tools()).tools:
            assert "additionalProperties" not in tool.input_schema
            arguments = dict.fromkeys(tool.input_schema["properties"]) | CLIENTS_OWN
            if not tool.input_schema.get("required"):
                assert "no argument" not in str((await client.call_tool(tool.name, arguments)).content)
        assert not (await client.call_tool("library_write", {"path": "a", "text": "x"} | CLIENTS_OWN)).is_error
        summary = await use(client, "stats_summary", numbers=[1, 2, 6])
        assert await use(client, "stats_summary", numbers="[1, 2, 6]", toolCallId="1") == summary
        assert "no argument 'limt'" in await error_of(client, "village_events", limt=3)
