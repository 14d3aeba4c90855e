import os
import shutil

import pytest
import watchfiles

from tests.support import eventually
from tests.tools.shelf import Shelf, pdf
from village.tools.library import watching
from village.tools.library.folder import ConfinedFolder
from village.tools.store import ToolsStore


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(watching, "_QUIET_MS", 20)
    monkeypatch.setattr(watching, "_CHECK_MS", 50)
    monkeypatch.setattr(watching, "_RETRY_SECONDS", 0.05)


async def wait_for_hits(shelf, query, *links):
    async def has_them():
        return sorted(await shelf.links(query)) == sorted(links)

    await eventually(has_them)


def count_outside_changes(recorded):
    drafts = [draft for draft in recorded if draft.kind == "intervention.library_indexed"]
    return [sum(draft.data[name] for draft in drafts) for name in ("added", "changed", "removed")]


async def test_an_editors_changes_are_taken_in_without_a_scan(shelf, monkeypatch):
    shelf.put({"Birds/a.md": "heron", "Birds/b.md": "heron"})
    scans, walk = [], ConfinedFolder.walk
    monkeypatch.setattr(ConfinedFolder, "walk", lambda folder: scans.append(folder) or walk(folder))
    async with shelf.tools.indexing():
        # The start scans both folders, and once it is watching, the notes and then both again.
        await eventually(lambda: len(scans) == 5 and not shelf.tools.library.upkeep.is_running)
        shelf.put({"Birds/.a.md.swp": "egret", "Birds/a.md~": "heron", "Birds/c.md": "heron [[a]]"})
        (shelf.notes / "Birds/.a.md.swp").rename(shelf.notes / "Birds/a.md")
        (shelf.notes / "Birds/b.md").unlink()
        await wait_for_hits(shelf, "heron", "Birds/c.md")
        await wait_for_hits(shelf, "egret", "Birds/a.md")
        assert (await shelf.do("related", path="a"))["backlinks"] == ["Birds/c.md"]
        assert (await shelf.do("append", path="c", text="owl"))["path"] == "Birds/c.md"
        assert len(scans) == 5


async def test_only_what_other_programs_do_is_an_intervention(shelf, monkeypatch):
    recorded, record = [], ToolsStore.record
    monkeypatch.setattr(ToolsStore, "record", lambda *given: recorded.append(given[-1]) or record(*given))
    shelf.put({"a.md": "heron"})
    async with shelf.tools.indexing():
        await wait_for_hits(shelf, "heron", "a.md")
        for number in range(5):
            await shelf.do("write", path=f"{number}/b", text="[[a]]")
        await shelf.do("move", path="a", to="c")
        shelf.put({".draft": "egret"})
        (shelf.notes / ".draft").rename(shelf.notes / "c.md")
        await wait_for_hits(shelf, "egret", "c.md")
        await eventually(lambda: count_outside_changes(recorded)[1])
    assert count_outside_changes(recorded) == [1, 1, 0]


async def test_folders_that_are_made_renamed_and_replaced_are_followed(shelf):
    async with shelf.tools.indexing():
        shelf.put({"New/Deep/a.md": "heron", ".trash/b.md": "heron"})
        await wait_for_hits(shelf, "heron", "New/Deep/a.md")
        (shelf.notes / "New").rename(shelf.notes / "Old")
        await wait_for_hits(shelf, "heron", "Old/Deep/a.md")
        shelf.put({"Old/Deep/a.md": "egret"})
        await wait_for_hits(shelf, "egret", "Old/Deep/a.md")
        shutil.rmtree(shelf.notes)
        shelf.put({"c.md": "egret"})
        await wait_for_hits(shelf, "egret", "c.md")


async def test_a_name_that_is_not_utf_8_does_not_end_the_watching(shelf):
    async with shelf.tools.indexing():
        for word in ("heron", "egret", "owl"):
            shelf.put({os.fsdecode(b"\xe9.md"): word, "a.md": word})
            await wait_for_hits(shelf, word, "a.md")


async def test_documents_and_vectors_follow_too(tmp_path, host):
    keys = {"VILLAGE_LIBRARY_SEMANTIC": True, "MEMORY_EMBEDDING_MODEL": "small", "MEMORY_EMBEDDING_URL": host.url}
    async with Shelf(tmp_path).open(**keys) as shelf, shelf.tools.indexing():
        shelf.put({"a.md": "An anvil."})
        await wait_for_hits(shelf, "smith", "a.md")
        shelf.put({"b.pdf": pdf("An anvil.")}, shelf.documents)
        await wait_for_hits(shelf, "smith", "a.md", "@documents/b.pdf#page=1")


async def test_a_library_that_cannot_be_watched_is_scanned(shelf, monkeypatch, caplog):
    def refuse(*places, **options):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "awatch", refuse)
    async with shelf.tools.indexing():
        for word in ("heron", "egret"):
            shelf.put({"a.md": word})
            await wait_for_hits(shelf, word, "a.md")
        await eventually(lambda: "max_user_watches" in caplog.text)
    assert caplog.text.count("cannot be watched") == 1
