import asyncio
import base64
import io
import json
import os
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from PIL import Image

from tests.support import descendants, eventually, wait_until
from tests.tools.outside import asleep
from tests.tools.shelf import Shelf, colour_model, pdf, png
from village.tools.library import contents


async def test_notes_are_found_by_heading_and_documents_by_page(shelf):
    shelf.put({"Birds.md": "Intro\n# Waders\nThe heron stands.\n```\n# no heading\n```\nOwls\n----\nThey hoot."})
    shelf.put(
        {"book.pdf": pdf("A preface", "The heron fishes"), "sub/log.txt": "\ufeffline\r\nan owl"}, shelf.documents
    )
    assert (await shelf.do("index"))["added"] == 3
    assert set(await shelf.links("herons")) == {"Birds.md#Waders", "@documents/book.pdf#page=2"}
    assert await shelf.links("owl", medium="note") == ["Birds.md#Owls"]
    assert await shelf.links("owl", folder="@documents/sub") == ["@documents/sub/log.txt"]
    page = await shelf.do("read", path="@documents/book.pdf#page=2")
    assert (page["text"], page["page"], page["pages"]) == ("The heron fishes", 2, 2)
    assert "It has 2 pages" in await shelf.refusal("read", path="@documents/book.pdf#page=3")
    assert "Waders, Owls" in await shelf.refusal("read", path="Birds#no heading")
    part = await shelf.do("read", path="Birds", start=6, limit=8)
    assert (part["text"], part["next_start"]) == ("# Waders", 14)
    assert await shelf.links('") OR * NEAR(') == []


async def test_a_long_book_does_not_crowd_the_notes_out(shelf):
    shelf.put({f"book {number}.txt": "heron heron\n" * 3000 for number in range(12)}, shelf.documents)
    shelf.put({"Walk.md": "I saw a heron, a heron!", "Aside.md": "A heron " + "and other things " * 80})
    await shelf.do("index")
    assert (found := await shelf.links("heron", limit=4))[1] == "Walk.md"
    assert len(set(found)) == 4


async def test_front_matter_and_tags_are_searched(shelf):
    shelf.put(
        {
            "a.md": "---\nStatus: Done\nyear: 2030\ndraft: true\ntags: work/garden, x\naliases:\n- Egret\n---\nheron",
            "b.md": "---\nstatus: open\n---\nheron #work and `#code`",
            "c.md": "---\n---\nheron",
        }
    )
    assert (await shelf.do("index"))["skipped"] == []
    for properties, paths in (
        ({"status": "done"}, {"a.md"}),
        ({"status": "*"}, {"a.md", "b.md"}),
        ({"year": 2030, "draft": True}, {"a.md"}),
        ({"tags": "#work"}, {"a.md", "b.md"}),
        ({"tag": "work/garden"}, {"a.md"}),
        ({"tags": "code"}, set()),
    ):
        assert (
            set(await shelf.links(properties=properties))
            == set(await shelf.links("heron", properties=properties))
            == paths
        )
    assert await shelf.links("egret") == ["a.md"]


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("created: {{date}}", "{{date}}"),
        ("created: {{date:YYYY-[W]ww}} {{time:HH:mm}}", "{{date:YYYY-[W]ww}} {{time:HH:mm}}"),
        ("created:\n  - {{title}}\n  - b", ["{{title}}", "b"]),
        ("created: [a, {{date:MMM D, YYYY}}]", ["a", "{{date:MMM D, YYYY}}"]),
        ("created: '{{it''s}}'", "{{it's}}"),
        ('created: "<% tp.date.now("D: M") %>"', '<% tp.date.now("D: M") %>'),
        ("<%* if (a) {\n b: 1 } %>\ncreated: <% tp.file.title %>", "<% tp.file.title %>"),
        ("created: {a: {b: c}}", {"a": {"b": "c"}}),
    ],
)
async def test_a_templates_placeholders_are_read_as_text(shelf, line, value):
    shelf.put({"Template.md": f"---\n{line}\nkind: book\n---\n# {{{{title}}}}"})
    assert (await shelf.do("index"))["skipped"] == []
    assert (await shelf.do("read", path="Template"))["properties"] == {"created": value, "kind": "book"}
    assert await shelf.links(properties={"kind": "book"}) == ["Template.md"]


async def test_an_index_in_the_first_format_learns_the_links_that_it_lacked(tmp_path):
    (shelf := Shelf(tmp_path)).put({"a.md": "[it](b.md)", "b.md": ""})
    async with shelf.open():
        await shelf.do("index")
    with closing(sqlite3.connect(shelf.state / "index.db")) as db:
        db.executescript("DELETE FROM links; PRAGMA user_version = 1")
    async with shelf.open():
        assert (await shelf.do("index"))["unchanged"] == 2
        assert (await shelf.do("related", path="b"))["backlinks"] == ["a.md"]


async def test_related_notes_are_linked_or_alike(shelf):
    shelf.put(
        {"a.md": "Sourdough needs rye. [[b]] [[gone]]", "b.md": "Owls.", "c.md": "[[a|it]]", "d.md": "Rye sourdough"}
    )
    await shelf.do("index")
    found = await shelf.do("related", path="a")
    assert (found["links"], found["backlinks"], found["alike"][0]) == (["b.md"], ["c.md"], "d.md")


async def test_only_what_has_changed_is_read(shelf, monkeypatch):
    shelf.put({f"{name}.md": f"heron {name}" for name in "abcd"})
    await shelf.do("index")
    times, read, read_raw = (shelf.notes / "a.md").stat(), [], contents.read_raw
    monkeypatch.setattr(contents, "read_raw", lambda shelves, path: read.append(path) or read_raw(shelves, path))
    assert ((await shelf.do("index"))["unchanged"], read) == (4, [])
    shelf.put({"a.md": "egret a", "b.md": "heron b", "e.md": "egret"})
    os.utime(shelf.notes / "a.md", ns=(times.st_atime_ns, times.st_mtime_ns))
    (shelf.notes / "c.md").unlink()
    assert "c.md" not in await shelf.links("heron")
    report = await shelf.do("index")
    assert [report[name] for name in ("added", "changed", "removed", "unchanged")] == [1, 1, 1, 2]
    assert (read, set(await shelf.links("heron"))) == (["a.md", "b.md", "e.md"], {"b.md", "d.md"})


async def test_a_bad_file_is_reported_and_the_rest_is_indexed(tmp_path):
    shelf = Shelf(tmp_path)
    bomb = "a: &a [x, x]\n" + "".join(
        f"{new}: &{new} [*{old}, *{old}]\n" for old, new in zip("abcdefg", "bcdefgh", strict=True)
    )
    bad = {
        "front.md": ("---\ntitle: a: b\n---\nheron", "front matter is skipped, and the rest is read (line 2"),
        "list.md": ("---\n- a\n---\n", "no list of `name: value`"),
        "bomb.md": (f"---\n{bomb}---\n", "needs quotes"),
        "deep.md": ("---\na: " + "[" * 5000 + "\n---\n", "front matter is skipped"),
        "escape.md": ('---\na: "\\U00110000"\n---\n', "front matter is skipped"),
        "latin.md": ("héron".encode("cp1252"), "not UTF-8"),
        "wide.txt": ("heron".encode("utf-16"), "not UTF-8"),
        "long.md": ("x" * (2**21 + 1), "larger than 2 MiB"),
        "cut.pdf": (pdf("heron")[:200], "damaged"),
        "locked.pdf": (pdf("heron", password="x"), "encrypted"),
        "heavy.pdf": (pdf("egret") + b" " * 2**20, "VILLAGE_LIBRARY_MAX_FILE_MIB"),
    }
    shelf.put({path: content for path, (content, _) in bad.items()} | {"z.md": "heron", os.fsdecode(b"\xe9.md"): "x"})
    async with shelf.open(VILLAGE_LIBRARY_MAX_FILE_MIB=1):
        for _ in range(2):
            problems = {skipped["path"]: skipped["problem"] for skipped in (await shelf.do("index"))["skipped"]}
            assert "Rename it" in problems.pop("?.md")
            assert {path: bad[path][1] in problem for path, problem in problems.items()} == dict.fromkeys(bad, True)
        assert set(await shelf.links("heron")) == {"front.md", "z.md"}
    async with shelf.open():
        await shelf.do("index")
        assert await shelf.links("egret") == ["heavy.pdf#page=1"]


async def test_a_folder_that_is_unplugged_keeps_its_index(shelf):
    shelf.put({"a.txt": "heron"}, shelf.documents)
    await shelf.do("index")
    away = shelf.documents.rename(shelf.documents.with_name("away"))
    assert "VILLAGE_LIBRARY_DOCUMENTS" in await shelf.refusal("index")
    away.rename(shelf.documents)
    assert await shelf.links("heron") == ["@documents/a.txt"]


async def test_a_page_or_a_picture_comes_as_an_image(shelf):
    shelf.put(
        {"p.png": png("blue", (3000, 1000)), "b.pdf": pdf("words", "red"), "bad.jpg": b"\xff\xd8\xff", "a.md": "x"}
    )
    for path, size, colour in (("p.png", (300, 100), 2), ("b.pdf#page=2", (300, 150), 0)):
        image = Image.open(io.BytesIO(base64.b64decode((await shelf.do("image", path=path, pixels=300))["jpeg"])))
        assert (image.size, [value > 200 for value in image.getpixel((50, 50))]) == (
            size,
            [at == colour for at in range(3)],
        )
    assert "damaged" in await shelf.refusal("image", path="bad.jpg")
    assert "Read it instead" in await shelf.refusal("image", path="a")


async def test_pictures_and_pages_are_found_by_their_looks_beside_the_notes(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.put({"1.png": png("red"), "2.png": png("blue"), "b.pdf": pdf("lime", "green"), "Paint.md": "Red and green"})
    async with shelf.open(VILLAGE_LIBRARY_IMAGE_MODEL=str(colour_model(tmp_path / "model"))):
        assert (await shelf.do("index"))["embedded"] == 3
        assert set((await shelf.links("red"))[:2]) == {"Paint.md", "1.png"}
        assert set((await shelf.links("green"))[:2]) == {"Paint.md", "b.pdf#page=2"}
        assert await shelf.links("blue", by="words") == []


async def test_meaning_finds_other_words_and_follows_a_change_of_model(tmp_path, host):
    shelf = Shelf(tmp_path)
    shelf.put({"a.md": "A heron.", "b.md": "# Tools\nAn anvil."})
    keys = {"VILLAGE_LIBRARY_SEMANTIC": True, "MEMORY_EMBEDDING_MODEL": "small"}
    async with shelf.open(**keys, MEMORY_EMBEDDING_URL=host.url):
        assert [(await shelf.do("index"))["embedded"] for _ in range(2)] == [2, 0]
        assert (await shelf.links("smith"), await shelf.links("smith", by="words")) == (["b.md#Tools"], [])
        await shelf.edit("b", "An anvil", "A loaf")
        assert (await shelf.links("smith"), await shelf.links("flour")) == ([], ["b.md#Tools"])
        host.digest = "b" * 64
        assert "village library index" in (await shelf.do("search", query="flour"))["notices"][0]
        assert ((await shelf.do("index"))["embedded"], await shelf.links("egret")) == (2, ["a.md"])
    with asleep() as url:
        async with shelf.open(**keys, MEMORY_EMBEDDING_URL=url):
            found = await shelf.do("search", query="heron", by="meaning")
            assert (found["searched"], found["items"][0]["path"]) == (["words"], "a.md")
            assert "may be asleep" in found["notices"][0]


async def test_the_nightly_run_comes_once_a_night(shelf):
    shelf.put({"a.md": "heron"})
    for hours, found in ((14, []), (1, ["a.md"])):  # from noon
        shelf.clock.time += timedelta(hours=hours)
        await shelf.tools.index_if_due()
        assert await shelf.links("heron") == found
    shelf.put({"b.md": "egret"})
    shelf.clock.time += timedelta(hours=23)
    await shelf.tools.index_if_due()
    assert await shelf.links("egret") == []


@pytest.mark.thorough
def test_a_killed_run_goes_on_where_it_was(site, host):
    """The embedding lane holds the run back, so the kill comes at a known point."""
    (notes := site.folder / "my notes").mkdir()
    for number in range(12):
        (notes / f"{number}.md").write_text(f"heron {number}")
    keys = {"VILLAGE_LIBRARY_SEMANTIC": True, "MEMORY_EMBEDDING_MODEL": "small", "MEMORY_EMBEDDING_URL": host.url}
    site.settle(ada=[]).set(VILLAGE_LIBRARY_DIR="my notes", **keys)
    host.most_embedded = 5
    run = site.start("library", "index")
    wait_until(lambda: len(host.embedded) > 5)
    run.kill()
    host.most_embedded = None
    report = json.loads(site.cli("library", "index", "--json").stdout)
    assert (report["unchanged"], report["added"], report["embedded"]) == (12, 0, 7)
    assert len(site.lines("library", "search", "egret", "-n", 20, "--json")[0]["items"]) == 12
    shutil.rmtree(notes)
    assert "VILLAGE_LIBRARY_DIR" in site.cli("library", "index", status=1).stderr


async def test_the_note_on_a_common_word_comes_before_all_that_mention_it(shelf):
    shelf.put(
        {"Garden.md": "Beds.", **{f"day {number}.md": "I went by the garden. #हिंदी #📚/x." for number in range(200)}}
    )
    await shelf.do("index")
    assert (await shelf.links("garden"))[0] == "Garden.md"
    assert await shelf.links(properties={"tags": "हिंदी", "tag": "📚/x"})


async def test_a_pdf_whose_decoder_was_stopped_is_tried_again(shelf):
    shelf.put({"b.pdf": pdf("heron")})
    run = asyncio.create_task(shelf.do("index"))
    decoders = await eventually(lambda: descendants(lambda process: "renderer" in str(process.cmdline())))
    decoders[0].terminate()
    assert "was stopped" in (await run)["skipped"][0]["problem"]
    assert ((await shelf.do("index"))["skipped"], await shelf.links("heron")) == ([], ["b.pdf#page=1"])


async def test_a_text_that_the_lane_refuses_holds_no_other_back(tmp_path, host):
    (shelf := Shelf(tmp_path)).put({"a.md": "poison", "b.md": "heron"})
    async with shelf.open(VILLAGE_LIBRARY_SEMANTIC=True, MEMORY_EMBEDDING_MODEL="small", MEMORY_EMBEDDING_URL=host.url):
        assert [skipped["path"] for skipped in (await shelf.do("index"))["skipped"]] == ["a.md"]
        assert await shelf.links("egret") == ["b.md"]


async def test_a_damaged_index_is_made_anew_and_a_link_left_behind_counts_once(tmp_path):
    (shelf := Shelf(tmp_path)).put({"old/a.md": "heron"})
    shelf.put({"index.db": b"not a database" * 100}, shelf.state)
    async with shelf.open():
        await shelf.do("index")
        (shelf.notes / "old").rename(shelf.notes / "new")
        (shelf.notes / "old").symlink_to("new")
        assert [(await shelf.do("index"))["removed"] for _ in range(2)] == [1, 0]
        assert await shelf.links("heron") == ["new/a.md"]
