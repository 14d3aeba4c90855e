import asyncio
import json

import pytest

from tests.stage import MONDAY_NOON
from tests.support import caller, remember, search
from village.cli.memory_import import _read_file, import_memories
from village.core.errors import BadSettings, Refused
from village.memory.schemas import ImportedMemory

CLAIM = "The mill wheel turns at nine revolutions a minute."


def line(**fields):
    return json.dumps({"author": "ada", "created_at": "2026-09-30T10:00:00Z", "content": CLAIM} | fields)


def memory(**fields):
    return ImportedMemory.model_validate_json(line(**fields))


def read(tmp_path, text):
    path = tmp_path / "memories.jsonl"
    path.write_bytes(text.encode())
    return _read_file(path)


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{line()}\r\n\r\n",
        f"\n  \n {line()} ",
        line(created_at="2026-09-30 10:00"),
        line(created_at="2026-09-30T12:00:00+02:00"),
        line(created_at=1790762400),
        line(scope=None, standing="observed"),
        line().replace("author", "agent").replace("created_at", "date"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    file = read(tmp_path, text)
    assert (list(file.memories.values()), file.refusals) == ([memory()], {})


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("{oops", "no JSON object"),
        ("[" * 5000, "no JSON object"),
        (line(author=None), "no `author`"),
        (line(created_at=None), "no `created_at`"),
        (line(created_at="01/02/2026"), "year first"),
        (line(created_at=20260930), "after 1970"),
        (line(created_at="2999-01-01"), "in the future"),
        (line(content=" "), "`content` cannot be used"),
        (line(scope="public"), "'private' or 'shared'"),
        (line(state="withdrawn"), "only a current memory"),
    ],
    ids=range(10),
)
def test_a_bad_line_is_named_by_its_number_in_the_file(tmp_path, bad, reason):
    file = read(tmp_path, f"{line()}\n\n{bad}\n")
    assert (list(file.memories), list(file.refusals)) == ([1], [3])
    assert reason in file.refusals[3]


def test_an_oversized_file_is_refused_before_anything_is_stored(site):
    path = site.settle(ada=[]).folder / "large.jsonl"
    path.write_text(f"{line()}\n" * 50_000)
    with pytest.raises(BadSettings, match="4 MiB"):
        import_memories(site.env, path)
    assert not site.root.exists()


async def test_it_is_stored_once_with_its_author_and_date_as_the_operators_intervention(stage):
    client = stage.village.clients.memory
    batch = [memory(), memory(author="eve"), memory(content="password=hunter2hunter2"), memory(content="x" * 12001)]
    results = await client.import_memories([*batch, memory(author="01-ada"), memory(author="bo")])
    assert [result.outcome for result in results] == ["stored", "refused", "refused", "refused", "known", "stored"]
    assert "The residents: 01-ada" in results[1].reason
    assert [result.outcome for result in await client.import_memories([memory()])] == ["known"]
    stored = await client.get("M1")
    assert (stored.agent, stored.created_at, stored.scope) == ("01-ada", "2026-09-30T10:00:00.000Z", "private")
    assert (await caller(stage.village, "memory", "bo").get("/v1/memories/M1")).status_code == 404
    (event,) = await stage.events("intervention.memories_imported")
    assert (event.actor, event.data) == ("operator", {"count": 2, "first": "M1", "last": "M2"})
    await client.verify()


async def test_residents_see_it_as_imported_and_repeating_it_raises_nothing(stage):
    client = stage.village.clients.memory
    await client.import_memories([memory(scope="shared", standing="observed", output=CLAIM)])
    assert "saved by 01-ada 1195 days ago, imported" in await stage.does("bo", search("mill wheel"))
    await stage.does("bo", remember(CLAIM))
    await stage.does("ada", remember(CLAIM))
    by_peer, by_author = [await client.get(name) for name in ("M2", "M3")]
    assert (by_peer.standing, by_peer.hedged, by_author.standing) == ("reported", True, "supposed")


async def test_it_does_not_use_up_the_authors_quota(stage):
    gateway = stage.village.gateway
    gateway.settings = gateway.settings.model_copy(update={"memory_writes_per_hour": 1})
    recent = [memory(content=text, created_at=MONDAY_NOON.isoformat()) for text in ("one", "two")]
    results = await stage.village.clients.memory.import_memories(recent)
    assert [result.outcome for result in results] == ["stored", "stored"]
    assert "M3" in await stage.does("ada", remember(CLAIM))


async def test_the_author_operator_is_refused_where_a_resident_has_that_name(site):
    async with site.settle(ada=[], operator=[]).open() as village:
        client = village.clients.memory
        vague, exact = await client.import_memories([memory(author="operator"), memory(author="02-operator")])
        assert (vague.outcome, "write 02-operator" in vague.reason) == ("refused", True)
        assert (await client.get(exact.memory)).agent == "02-operator"


@pytest.mark.thorough
def test_a_village_that_imported_still_verifies_replays_and_exports(site, capsys):
    site.set(VILLAGE_SCHEDULER="rounds").settle(ada=[remember("Dust."), search("mill wheel"), remember(CLAIM)])
    asyncio.run(site.run(1))
    path = site.folder / "memories.jsonl"
    path.write_text("\n".join([line(scope="shared"), line(author="eve"), line(content="A secret of the granary.")]))
    with pytest.raises(Refused, match="import the file again"):
        import_memories(site.env, path)
    said = capsys.readouterr()
    assert said.out == "2 imported, 0 there already, 1 refused.\n"
    assert said.err.startswith("Line 2: No resident is called 'eve'")
    assert "0 imported, 2 there already" in site.cli("memory", "import", path, status=1).stdout
    asyncio.run(site.run(2))
    assert "imported:" in site.shown_to("ada")
    assert "is whole" in site.cli("verify").stdout
    assert "It arrived at the same hash." in site.cli("replay").stdout
    site.cli("export", site.folder / "export")
    exported = "".join(file.read_text() for file in (site.folder / "export").rglob("*.jsonl"))
    assert (CLAIM in exported, "secret of the granary" in exported) == (True, False)
