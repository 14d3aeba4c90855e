import asyncio
import json
import os
import unicodedata
from contextlib import nullcontext

import pytest

from tests.tools.shelf import Shelf, png
from village.core.errors import Conflict, Unavailable
from village.downloads.library_models import build_library_setup
from village.settings.configuration import load_configuration
from village.tools.library.folder import ConfinedFolder

NOTE = "---\ntags: [garden]\n---\n# Beds\nDig the bed.\nSow the beans.\n## Soil\nClay.\n# Tools\nA spade."
SAVED = {"plain": ("", "\n"), "windows": ("\ufeff", "\r\n"), "old mac": ("", "\r")}


@pytest.mark.parametrize(("bom", "newline"), SAVED.values(), ids=SAVED)
async def test_a_note_reads_the_same_however_it_was_saved_and_keeps_its_form(shelf, bom, newline):
    on_disk = unicodedata.normalize("NFD", "Gärten/Überblick 庭.md")
    shelf.put({on_disk: bom + NOTE.replace("\n", newline)})
    (shelf.notes / on_disk).chmod(0o640)
    await shelf.do("index")
    for typed in ("Gärten/Überblick 庭.md", "gärten\\überblick 庭", "Überblick 庭", "[[Überblick 庭|it]]"):
        found = await shelf.do("read", path=typed)
        assert (found["path"], found["text"], found["properties"]) == (on_disk, NOTE, {"tags": ["garden"]})
    assert (await shelf.do("read", path="Überblick 庭#beds"))["text"] == NOTE[
        NOTE.index("# Beds") : NOTE.index("# Tools")
    ]
    assert await shelf.links("clay", properties={"tags": "Garden"}) == [f"{on_disk}#Soil"]
    await shelf.edit("Gärten/Überblick 庭", "bed.\nSow", "bed.\nRake it.\nSow")
    await shelf.do("append", path="Gärten/Überblick 庭", text="A hoe.")
    expected = NOTE.replace("Sow", "Rake it.\nSow") + "\nA hoe.\n"
    assert shelf.text(on_disk) == bom + expected.replace("\n", newline)
    assert (shelf.notes / on_disk).stat().st_mode & 0o777 == 0o640


async def test_an_edit_leaves_mixed_line_ends_alone_and_needs_one_match(shelf):
    shelf.put({"a.md": "one\r\ntwo\nthree two\r"})
    await shelf.edit("a", "one", "1")
    assert shelf.text("a.md") == "1\r\ntwo\nthree two\r"
    version = (await shelf.do("read", path="a"))["version"]
    assert "more than once" in await shelf.refusal("edit", path="a", old="two", new="2", version=version)
    assert "nowhere" in await shelf.refusal("edit", path="a", old="four", new="4", version=version)


async def test_a_change_to_a_note_that_has_changed_meanwhile_is_refused(shelf):
    version = (await shelf.do("write", path="a", text="first"))["version"]
    shelf.put({"a.md": "first, and a line from Obsidian"})
    for operation, more in {
        "edit": {"old": "first", "new": "x"},
        "write": {"text": "x"},
        "append": {"text": "x"},
        "move": {"to": "b"},
        "delete": {},
    }.items():
        assert "has changed since" in await shelf.refusal(operation, path="a", version=version, **more)
    assert "needs its version" in await shelf.refusal("write", path="a", text="x")
    assert "needs its version" in await shelf.refusal("edit", path="a", old="first", new="x")
    assert "no argument 'verison'" in await shelf.refusal("delete", path="a", verison=version)
    assert (shelf.text("a.md"), len(shelf.audit())) == ("first, and a line from Obsidian", 1)


async def test_of_two_edits_at_once_one_wins(shelf):
    version = (await shelf.do("write", path="a", text="first"))["version"]
    edits = [shelf.do("edit", path="a", old="first", new=new, version=version) for new in ("first!", "first?")]
    won, lost = await asyncio.gather(*edits, return_exceptions=True)
    assert (won["change"], type(lost), shelf.text("a.md")) == (2, Conflict, "first!")


async def test_a_move_repoints_links_with_their_aliases_and_headings_but_not_in_code(shelf):
    links = "[[Old]] [[old|alias]] [[Old#Part|x]] ![[Old#^block]] [[Ideas/Old.md]] | [[Old\\|cell]] | [[Older]]"
    code = "\r\n`[[Old]]`\r\n```\r\n[[Old]]\r\n```\r\n"
    shelf.put({"Ideas/Old.md": "[[#Part]] [[./Near]] [[Old#Part]]", "Ideas/Near.md": ""})
    await shelf.do("index")
    shelf.put({"Typed since.md": f'\ufeff---\r\nup: "[[Old]]"\r\n---\r\n{links}{code}'})
    moved = await shelf.do("move", path="Ideas/Old", to="Done/New é")
    links = (
        "[[New é]] [[New é|alias]] [[New é#Part|x]] ![[New é#^block]] [[Done/New é.md]] | [[New é\\|cell]] | [[Older]]"
    )
    assert shelf.text("Typed since.md") == f'\ufeff---\r\nup: "[[New é]]"\r\n---\r\n{links}{code}'
    assert shelf.text("Done/New é.md") == "[[#Part]] [[Ideas/Near]] [[New é#Part]]"
    assert moved["version"] == (await shelf.do("read", path="New é"))["version"]
    (line,) = shelf.audit()
    assert (line["path"], line["moved_to"], line["repointed"]) == (
        "Ideas/Old.md",
        "Done/New é.md",
        ["Done/New é.md", "Typed since.md"],
    )
    assert (await shelf.do("related", path="New é"))["backlinks"] == ["Typed since.md"]


async def test_a_move_changes_what_no_other_link_means(shelf):
    shelf.put(
        {"A/Plan.md": "", "B/Plan.md": "", "A/x.md": "[[Plan]]", "B/x.md": "[[Plan]] ![[p.png]]", "p.png": png("red")}
    )
    await shelf.do("index")
    await shelf.do("move", path="A/Plan", to="/")
    await shelf.do("move", path="p.png", to="Pictures/poppy")
    assert (shelf.text("A/x.md"), shelf.text("B/x.md")) == ("[[Plan]]", "[[B/Plan]] ![[poppy.png]]")
    assert "there already" in await shelf.refusal("move", path="Plan", to="B/")
    assert (await shelf.do("move", path="Plan", to="plan"))["path"] == "plan.md"


async def test_deleting_keeps_every_copy_in_the_trash_and_out_of_sight(shelf):
    for text in ("heron one", "heron two"):
        await shelf.do("write", path="Birds/a", text=text)
        await shelf.do("delete", path="Birds/a")
    assert (shelf.text(".trash/Birds/a.md"), shelf.text(".trash/Birds/a 2.md")) == ("heron one", "heron two")
    assert (await shelf.do("index"))["added"] == 0
    assert (await shelf.links("heron"), (await shelf.do("list"))["items"]) == ([], ["@documents/", "Birds/"])
    assert [line["operation"] for line in shelf.audit()] == ["write", "delete"] * 2


async def test_nothing_outside_the_library_is_reached(shelf, tmp_path):
    shelf.put({"secret.md": "heron"}, tmp_path / "outside")
    shelf.put({"real/inside.md": "egret", ".obsidian/app.md": "heron", "a.md": "x"})
    shelf.put({"manual.md": "text"}, shelf.documents)
    links = {"out": tmp_path / "outside", "out.md": tmp_path / "outside/secret.md", "near": "real", "hid": ".obsidian"}
    for name, target in links.items():
        (shelf.notes / name).symlink_to(target)
    os.mkfifo(shelf.notes / "pipe.md")
    paths = ["../outside/secret.md", str(tmp_path / "outside/secret.md"), "real/../../outside/secret", "out/secret.md"]
    paths += ["out.md", "..\\outside\\secret.md", "@documents/../outside/secret.md", ".obsidian/app.md", "hid/app.md"]
    for path in (*paths, "pipe.md", "a\0.md", "x/" * 50 + "a", "é" * 190 + "/a"):
        for operation, more in (
            ("read", {}),
            ("append", {"text": "x"}),
            ("delete", {}),
            ("image", {}),
            ("move", {"to": "b"}),
        ):
            await shelf.refusal(operation, path=path, **more)
        await shelf.refusal("move", path="a", to=path)
    assert "leaves the Library" in await shelf.refusal("list", folder="out")
    assert "only be read" in await shelf.refusal("append", path="@documents/manual.md", text="x")
    assert "none of" in await shelf.refusal("write", path="a#b", text="x")
    assert [skipped["path"] for skipped in (await shelf.do("index"))["skipped"]] == ["hid", "out", "out.md"]
    assert (await shelf.links("heron"), (await shelf.do("read", path="near/inside"))["path"]) == ([], "real/inside.md")
    assert [(path.name, path.read_text()) for path in (tmp_path / "outside").iterdir()] == [("secret.md", "heron")]


async def test_daily_notes_follow_obsidians_settings(shelf):
    assert "yet" in await shelf.refusal("daily", date="2030-01-07")
    assert (await shelf.do("append_daily", text="- rain", date="2030-01-07"))["path"] == "2030-01-07.md"
    shelf.put({".obsidian/daily-notes.json": "\ufeff" + json.dumps({"folder": "Days/", "format": "YYYY/[Day] D MMM"})})
    for line in ("- sun", "- wind"):
        await shelf.do("append_daily", text=line)
    found = await shelf.do("daily")
    assert (found["path"][:14], found["text"]) == ("Days/2030/Day ", "- sun\n- wind\n")
    shelf.put({".obsidian/daily-notes.json": json.dumps({"format": "YYYY-MM-DD HH"})})
    assert "has HH" in await shelf.refusal("daily")
    assert "2030-01-31" in await shelf.refusal("daily", date="7.1.2030")


@pytest.mark.parametrize(
    ("pattern", "day", "name"),
    [
        ("MMM Do YYYY", "2030-03-02", "Mar 2nd 2030"),
        ("YYYY/[W]ww/MM-DD", "2030-03-02", "2030/W09/03-02"),
        ("YYYY/[Q]Q/MM-DD", "2030-03-02", "2030/Q1/03-02"),
        ("gggg-wo e, GGGG-WW E", "2030-03-03", "2030-10th 0, 2030-09 7"),  # a Sunday
        ("gggg-ww GGGG-Wo", "2026-12-31", "2027-01 2026-53rd"),
        ("YYYYMMDD dddd DDDD", "2030-01-11", "20300111 Friday 011"),
        ("YYYY年M月D日 \\Q ll", "2030-03-02", "2030年3月2日 Q Mar 2, 2030"),
    ],
)
async def test_a_daily_note_is_named_as_obsidian_names_it(shelf, pattern, day, name):
    shelf.put({".obsidian/daily-notes.json": json.dumps({"format": pattern}), f"Archive/{name}.md": "old"})
    assert (await shelf.do("append_daily", text="rain", date=day))["path"] == f"{name}.md"
    assert (await shelf.do("daily", date=day))["text"] == "rain\n"


async def test_a_retry_writes_once(shelf):
    first, again = [await shelf.do("append", path="a", text="line", key="turn:1/1") for _ in range(2)]
    assert (first, shelf.text("a.md"), len(shelf.audit())) == (again, "line\n", 1)


class Crash(Exception):
    pass


@pytest.mark.parametrize("steps", [0, 1])
async def test_a_move_that_a_crash_cut_short_is_finished_and_logged_once(tmp_path, monkeypatch, steps):
    shelf, put, done = Shelf(tmp_path), ConfinedFolder.put, []
    shelf.put({"a.md": "", "b.md": "[[a]]", "c.md": "[[a]]"})

    def put_and_crash(*arguments):
        if len(done) == steps:
            raise Crash
        done.append(put(*arguments))

    async with shelf.open():
        await shelf.do("write", path="first", text="x")
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(ConfinedFolder, "put", put_and_crash) or await shelf.do("move", path="a", to="z")
    with (shelf.state / "library-audit.jsonl").open("a") as log:
        log.write('{"change":2,"at')
    async with shelf.open():
        await shelf.do("index")
        assert (await shelf.do("related", path="z"))["backlinks"] == ["b.md", "c.md"]
    assert [line["operation"] for line in shelf.audit()] == ["write", "move"]


async def test_appending_to_a_name_finds_the_note_that_has_it(shelf):
    await shelf.do("write", path="Ideas/Garden", text="Dig.\n")
    assert (await shelf.do("append", path="Garden", text="Sow."))["path"] == "Ideas/Garden.md"
    shelf.put({"Ideas/Not indexed yet.md": "Dig.\n"})
    for typed in ("Not indexed yet", "not indexed yet.md"):
        assert (await shelf.do("append", path=typed, text="Sow."))["path"] == "Ideas/Not indexed yet.md"
    await shelf.do("write", path="Other/Garden", text="x")
    assert "whole path" in await shelf.refusal("append", path="Garden", text="Rake.")


async def test_a_move_is_not_misled_by_documents_or_deep_lists_and_names_what_it_could_not_read(shelf):
    outline = "".join(f"{'  ' * depth}- item\n" for depth in range(14))
    shelf.put(
        {"Long/Way/Down/Paper.md": "", "a.md": f"[[Paper]]\n{outline}\n```\n[[Paper]]\n```", "b.md": b"\xe9 [[Paper]]"}
    )
    shelf.put({"Paper.md": ""}, shelf.documents)
    await shelf.do("index")
    moved = await shelf.do("move", path="Long/Way/Down/Paper", to="Essay")
    assert (shelf.text("a.md"), moved["not_repointed"]) == (f"[[Essay]]\n{outline}\n```\n[[Paper]]\n```", ["b.md"])


@pytest.mark.parametrize(
    ("folder", "is_refused"), [(".", True), ("root/telemetry", True), ("root/sandbox/commons", False)]
)
def test_a_folder_that_would_show_the_villages_state_is_refused(site, folder, is_refused):
    (site.folder / folder).mkdir(parents=True, exist_ok=True)
    wanted = build_library_setup(load_configuration(site.settle(ada=[]).set(VILLAGE_LIBRARY_DOCUMENTS=folder).env))
    with pytest.raises(Unavailable, match="own state") if is_refused else nullcontext():
        wanted.check_folders()


async def test_the_text_that_an_edit_replaces_is_kept(shelf):
    shelf.put({"a.md": "first draft"})
    await shelf.edit("a", "first", "second")
    await shelf.do("append", path="a", text="An append loses nothing.")
    assert [path.read_text() for path in (shelf.state / "library-versions").iterdir()] == ["first draft"]
