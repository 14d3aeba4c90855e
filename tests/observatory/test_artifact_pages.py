"""An artifact's page, its files and its download."""

import io
import re
import zipfile

import pytest

from tests.observatory.reading import boxes_of, link_of, words_of
from tests.stage import artifact, build, python, twin
from tests.story import BUILDING_A_PROGRAM, SHARING_A_SCRIPT, USING_THE_PROGRAM
from tests.support import bash
from tests.workshop import COUNT, COUNT_AGAIN, WORDS
from village.commons.schemas.artifacts import NewArtifact
from village.commons.schemas.hiding import HidingRequest
from village.commons.schemas.tasks import NewCommission
from village.contracts.bundles import Bundle, File
from village.contracts.programs import Example
from village.observatory.highlighting import highlight_lines


async def share(watched, name, files, **fields):
    """Registers files as ada, without a turn."""
    stage = watched.stage
    listed = [File(path=path, executable=path.endswith(".sh"), content=content) for path, content in files.items()]
    ada = stage.commons.acting_as(stage.village.clients.keyring.token("01"))
    await ada.register(NewArtifact(bundle=Bundle(path=name, files=listed), check="true", **fields))


async def download(watched, name, who=None):
    return await watched.http.get(f"/artifacts/{name}/download", headers=watched.bearer(who) if who else {})


@pytest.mark.thorough
async def test_a_programs_page_has_its_source_examples_verdict_twin_changes_and_lineage(watched):
    for name, reply, _ in (*SHARING_A_SCRIPT, *BUILDING_A_PROGRAM, *USING_THE_PROGRAM[1:]):
        await watched.stage.does(name, reply)
    page = await watched.page("/artifacts/A4")
    words = words_of(page)
    assert '<span class="nb">print</span>' in page
    assert "02-bo wrote a twin: a program for the same purpose, made without seeing this code. The two printed" in words
    assert re.search(r"wc.pyby 01-ada.*print\(len\(text.split\(\)\)\).*A twinby 02-bo.*Both read", words)
    assert "It readsIt prints a b c3one1" in words
    changes = [(tag, words_of(line)) for tag, line in re.findall(r"<(ins|del) [^>]*>(.*?)</\1>", page)]
    assert changes == [("del", "print(text.count(' ') + 1)"), ("ins", "print(len(text.split()))")]
    assert boxes_of(page) == {"A3": 0, "A4": 1, "A5": 2}
    refuted = await watched.page("/artifacts/A3")
    assert "02-bo and 03-cy each wrote a twin" in words_of(refuted)
    assert 'class="differs"' in refuted
    assert "02-bo ran its author's check. It passed, and failed on copies" in words_of(
        await watched.page("/artifacts/A1")
    )
    assert "No peer has run its check yet" in await watched.page("/artifacts/A2")
    for path in ("/", "/artifacts"):
        page = await watched.page(path)
        assert boxes_of(page) == {"A1": 0, "A2": 1, "A3": 0, "A4": 1, "A5": 2}
        assert (page.count('class="link descent"'), page.count('class="link use"')) == (2, 1)
    saved = await download(watched, "A4")
    assert (
        saved.text
        == (await watched.stage.commons.files(await watched.stage.commons.artifact("A4"))).files[0].content.decode()
    )
    assert saved.headers["Content-Disposition"] == "attachment; filename*=UTF-8''wc.py"


async def test_code_is_shown_but_its_secrets_are_not_in_a_source_a_twin_a_change_or_a_download(watched):
    code = "start = 0; part = text[start:1024]; home = lambda config: config.home"
    first = python(code, "print(len(text))  # from 192.0.2.7")
    second = python(code, "print(len(text.split()))  # password=hunter22")
    await watched.stage.does("ada", build("n.py", "count letters", ["a b", "one"], first))
    await watched.stage.does("ada", build("n.py", "count words", ["a b", "one"], second, parent="A1"))
    await watched.stage.does("bo", twin("A2", python("print(len(text.split()))  # ask gpu-box.local")))
    secrets = ["192.0.2.7", "hunter22", "gpu-box"]
    for who, expected in ((None, []), ("operator", secrets)):
        pages = [words_of(await watched.page(path, who)) for path in ("/artifacts/A2", "/artifacts/A2/files/1")]
        texts = [*pages, (await download(watched, "A2", who)).text]
        assert [code in text for text in texts] == [True] * 3
        assert [secret for secret in secrets if secret in "".join(texts)] == expected

    await watched.stage.commons.hide(HidingRequest(id="A1"))
    page = await watched.page("/artifacts/A2")
    assert ("<del" in page, "count letters" in page, boxes_of(page)) == (False, False, {})
    assert "<del" in await watched.page("/artifacts/A2", "operator")


async def test_every_one_of_many_files_can_be_read_and_downloaded(watched):
    files = {f"kit/{number:02}.sh": f"echo number {number}\n".encode() for number in range(30)}
    private = {"kit/data.bin": b"\0 192.0.2.7", "kit/hosts/192.0.2.8": b"at 192.0.2.9\n"}
    await share(watched, "kit", files | private)
    page = await watched.page("/artifacts/A1")
    assert ("echo number 19" in words_of(page), "echo number 20" in words_of(page)) == (True, False)
    pages = [await watched.page(link_of(page, "kit/20.sh"))]
    while following := link_of(pages[-1], "Next file"):
        pages.append(await watched.page(following))
    assert [f"echo number {20 + place}" in words_of(page) for place, page in enumerate(pages[:10])] == [True] * 10
    assert ("This file is no text" in pages[10], "at [hidden]" in pages[11], len(pages)) == (True, True, 12)
    assert "192.0.2" not in page + "".join(pages)
    await watched.page("/artifacts/A1/files/33", status=404)

    for who, more in ((None, {"kit/hosts/[hidden]": b"at [hidden]\n"}), ("operator", private)):
        with zipfile.ZipFile(io.BytesIO((await download(watched, "A1", who)).content)) as archive:
            assert {name: archive.read(name) for name in archive.namelist()} == files | more
            assert archive.getinfo("kit/00.sh").external_attr >> 16 & 0o777 == 0o755


async def test_a_large_file_is_read_in_parts_and_only_the_operator_gets_one_that_is_no_text(watched):
    lines = [f"line {number} of a long file" for number in range(1, 4001)]
    await share(watched, "long.txt", {"long.txt": "\n".join(lines).encode()})
    await share(watched, 'a "b".bin', {'a "b".bin': b"\0\1"})
    first = link_of(await watched.page("/artifacts/A1"), "/files/")
    pages = [await watched.page(first)]
    while following := link_of(pages[-1], "Next part"):
        pages.append(await watched.page(first + following))
    assert len(pages) == 3
    assert re.findall(r'data-line="(\d+)">([^&]*)', "".join(pages)) == [(line.split()[1], line) for line in lines]
    await watched.page(f"{first}?part=4", status=404)
    assert (await download(watched, "A1")).text == "\n".join(lines)
    assert (await download(watched, "A2")).status_code == 401
    saved = await download(watched, "A2", "operator")
    assert (saved.content, saved.headers["Content-Disposition"].rpartition("'")[2]) == (b"\0\1", "a%20%22b%22.bin")


async def test_a_folders_changes_name_the_files_that_are_new_changed_and_removed(watched):
    await share(watched, "old", {"old/same": b"1", "old/edited": b"one\ntwo", "old/gone": b"\0"})
    await share(watched, "new", {"new/same": b"1", "new/edited": b"one\nthree", "new/added": b"four"}, parent="A1")
    changes = words_of(await watched.page("/artifacts/A2")).partition("What changed from A1 old ")[2]
    assert changes.startswith("new/editedchangedone two three new/addednewfour old/goneremoved What is built")


@pytest.mark.thorough
async def test_a_verdict_by_cases_gives_their_count_and_no_page_shows_a_hidden_one(watched):
    cases = [Example(input=text, output=str(len(text.split()))) for text in ("a b", "quince", "a ripe quince")]
    await watched.stage.commons.add_commission(NewCommission(title="Count", about="Count words.", cases=cases))
    spy = python("print(2 if text == 'a b' else text)")
    await watched.stage.does("ada", build("n.py", "", [], spy, task="T1"), build("n.py", "", [], COUNT, task="T1"))
    assert "It passed 1 of the 3 cases of T1 Count." in words_of(await watched.page("/artifacts/A1"))
    assert "It passed all 3 cases of T1 Count." in words_of(await watched.page("/artifacts/A2"))
    (private,) = await watched.stage.events("intervention.cases_hidden")
    for path in ("/", "/artifacts", "/artifacts/A1", "/artifacts/A2", "/tasks/T1", "/days/2030-01-07", "/days.atom"):
        for who in (None, "operator"):
            assert "quince" not in await watched.page(path, who), path
    assert "quince" not in await watched.page(f"/events/{private.seq}", "operator")


@pytest.mark.thorough
async def test_a_verdict_that_is_missing_open_or_empty_is_told_as_such(watched):
    does = watched.stage.does
    await does("ada", WORDS)
    assert "nobody has tested whether it is right" in await watched.page("/artifacts/A1")
    await does("bo", twin("A1", python("print(len(text))")))
    assert "A third resident's twin can settle it." in words_of(await watched.page("/artifacts/A1"))
    await does("cy", twin("A1", COUNT_AGAIN))
    assert (await watched.page("/artifacts/A1")).count("Both read") == 2
    await does("ada", bash("echo hello > note"), artifact("register", path="note", check="test -e note"))
    await does("bo", artifact("verify", artifact="A2"))
    assert "So it shows nothing." in await watched.page("/artifacts/A2")
    await does("ada", artifact("retire", artifact="A2", reason="It is of no use."))
    assert "An earlier verdict no longer counts." in await watched.page("/artifacts/A2")


def test_highlighting_keeps_every_line_and_makes_no_markup_of_the_code():
    text = '\n\nabout = """<script>\n</span>"""\n\tpass\n'
    for path in ("a.py", "a.sh", "a.js", "a.json", "a.sql", "a.toml", "a.txt"):
        lines = highlight_lines(text, path)
        assert [words_of(line) for line in lines] == [line.strip() for line in text.split("\n")], path
        assert all(line.count("<span") == line.count("</span>") and "<script" not in line for line in lines), path
