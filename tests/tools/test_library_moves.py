"""Moves files in generated vaults. The links are read back with PyYAML, markdown-it and json, not by the Library."""

import asyncio
import json
import posixpath
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.tools.shelf import Shelf
from village.core.errors import Refused

BARRED = '*"<>:?|#^[]'
FOLDERS = st.sampled_from(["", "in box/", "in box/Bo's (old)/", "5%/"])
# Few names, so that files often share one and a move can catch another's links.
NAMES = st.sampled_from(["Plan", "Tomorrow's plan", "a (b", "100%", "%20"]) | st.text(
    "ab'()% ,&é!{`", min_size=1, max_size=6
).filter(lambda name: name == name.strip())
PROPERTY_FORMS = [
    lambda target: "'[[{}|it''s]]'".format(target.replace("'", "''")),
    lambda target: f'["x", "[[{target}#Part]]"] # a comment',
    lambda target: f"\n  - it's [[{target}]]",
    lambda target: f"|\n  'a' [[{target}]]",
    lambda target: f"'[x]({quote(target)})'",
]
BODY_FORMS = [
    lambda target: f"[[{target}]]",
    lambda target: f"> - ![[{target}#^block|alias]]",
    lambda target: f"| [[{target}\\|cell]] |",
    lambda target: f'[a *b*]({quote(target)}#Part "Title")',
    lambda target: f"![](<{target.replace('%', '%25').replace('`', '%60')}>)",
]
TARGET = re.compile(r"(?<=\[\[)[^\]|#\\]+|(?<=]\(<)[^>]+|(?<=]\()(?!<)[^)#]+|(?<=\"file\": \")[^\"]+")
CODE = "```\n[[Plan]] [x](Plan.md)\n```"


def resolve(target, source, paths):
    """Applies the rule in the manual."""
    target = target if target.endswith((".md", ".svg")) else f"{target}.md"
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), target))
    endings = sorted((len(path), path) for path in paths if path.endswith(f"/{target}"))
    return next((path for path in (target.lstrip("/"), beside, *(path for _, path in endings)) if path in paths), None)


def read_markdown(text):
    """Lists the targets of the links in a text that has at most one in each paragraph."""
    targets = []
    for block in MarkdownIt().parse(text):
        if wikilink := block.type == "inline" and re.search(r"\[\[([^\]|#\\]+)", block.content):
            targets.append(wikilink[1])
        else:
            addresses = [token.attrGet("href") or token.attrGet("src") for token in block.children or []]
            targets += [unquote(address.partition("#")[0]) for address in addresses if address]
    return targets


def read_meanings(path, raw, paths):
    """Lists the file that each link leads to."""
    if path.endswith(".canvas"):
        nodes = json.loads(raw)["nodes"]
        cards = [node["file"] if node["file"] in paths else None for node in nodes]
        return cards + [resolve(target, path, paths) for node in nodes for target in read_markdown(node["text"])]
    _, front, body = raw.split("---", 2)
    properties = yaml.safe_load(front)
    assert properties.pop("title") == "It's 5%"
    values = [value[-1] if isinstance(value, list) else value for value in properties.values()]
    return [resolve(target, path, paths) for text in (*values, body) for target in read_markdown(text)]


@st.composite
def vaults(draw):
    suffixes = st.sampled_from([".md", ".md", ".svg"])
    paths = draw(st.lists(st.tuples(FOLDERS, NAMES, suffixes).map("".join), min_size=2, max_size=5, unique=True))

    def draw_links(source, forms):
        links = []
        for path in draw(st.lists(st.sampled_from([*paths, "Missing.md"]), max_size=4)):
            relative = posixpath.relpath(f"/{path}", f"/{posixpath.dirname(source)}")
            target = draw(st.sampled_from([path, f"/{path}", posixpath.basename(path), relative]))
            links.append(draw(st.sampled_from(forms))(target.removesuffix(draw(st.sampled_from(["", ".md"])))))
        return links

    files = dict.fromkeys(paths, "<svg/>")
    for path in [path for path in paths if path.endswith(".md")]:
        front = "".join(f"p{number}: {link}\n" for number, link in enumerate(draw_links(path, PROPERTY_FORMS)))
        text = f"---\n{front}title: It's 5%\n---\n" + "\n\n".join([*draw_links(path, BODY_FORMS), CODE])
        files[path] = draw(st.sampled_from([text, "\ufeff" + text.replace("\n", "\r\n")]))
    texts = draw_links("Map.canvas", [form for form in BODY_FORMS if "\\" not in form("")])
    nodes = [{"file": draw(st.sampled_from(paths)), "text": f'"é"\n\n{text}'} for text in texts]
    return files | {"Map.canvas": json.dumps({"nodes": nodes}, indent="\t", ensure_ascii=False)}


def read_files(shelf):
    paths = [str(place.relative_to(shelf.notes)) for place in shelf.notes.rglob("[!.]*") if place.is_file()]
    return {path: shelf.text(path) for path in paths}


def leads_to(meanings, found):
    return all(meant in (None, path) for meant, path in zip(meanings, found, strict=True))


async def check_move(shelf, old_path, to):
    before = read_files(shelf)
    new_path = to + posixpath.splitext(old_path)[1]
    if new_path in before or set(to) & set(BARRED):
        with pytest.raises(Refused, match=r"none of|there already"):
            await shelf.do("move", path=old_path, to=to)
        assert read_files(shelf) == before
        return
    moved = await shelf.do("move", path=old_path, to=to)
    after = read_files(shelf)
    follow = {path: new_path if path == old_path else path for path in before}
    assert (set(after), moved["not_repointed"]) == (set(follow.values()), [])
    for path, raw in before.items():
        text = after[follow[path]]
        assert TARGET.split(text) == TARGET.split(raw)
        assert text.count("[[Plan]] [x](Plan.md)") == raw.count("[[Plan]] [x](Plan.md)")
        if not path.endswith(".svg"):
            meanings = [follow.get(meant) for meant in read_meanings(path, raw, before)]
            assert leads_to(meanings, read_meanings(follow[path], text, after))
            assert (text == raw) == leads_to(meanings, read_meanings(follow[path], raw, after))


@pytest.mark.parametrize("examples", [5, pytest.param(100, marks=pytest.mark.thorough)])
def test_after_any_move_each_link_means_the_same_and_no_other_byte_has_changed(examples):
    endings = st.sampled_from([""] * 40 + list(BARRED))
    moves = st.lists(
        st.tuples(st.integers(0, 4), st.tuples(FOLDERS, NAMES, endings).map("".join)), min_size=1, max_size=3
    )

    async def play(folder, files, moves):
        async with Shelf(folder).open() as shelf:
            shelf.put(files)
            for number, to in moves:
                paths = sorted(read_files(shelf).keys() - {"Map.canvas"})
                await check_move(shelf, paths[number % len(paths)], to)

    @settings(max_examples=examples, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
    @given(vaults(), moves)
    def check(files, moves):
        with tempfile.TemporaryDirectory() as name:
            asyncio.run(play(Path(name), files, moves))

    check()


MOVE_AND_DIE = """
import asyncio, itertools, os, pathlib, signal, sys
from tests.tools.shelf import Shelf

calls = itertools.count()

def count_and_die(work):
    def run(*arguments, **options):
        if next(calls) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        return work(*arguments, **options)
    return run

async def move():
    async with Shelf(pathlib.Path(sys.argv[1])).open() as shelf:
        os.rename, os.fsync = count_and_die(os.rename), count_and_die(os.fsync)
        await shelf.do("move", path="a", to="Bo's")

asyncio.run(move())
"""


@pytest.mark.thorough
@pytest.mark.parametrize("call", range(11))
async def test_a_kill_during_a_move_loses_no_text(tmp_path, call):
    """The process is killed just before one of its renames or syncs."""
    before = {"a.md": "One [[a]]", "b.md": "---\nup: '[[a]]'\n---\nTwo", "c.canvas": '{"nodes":[{"file":"a.md"}]}'}
    after = {
        "Bo's.md": "One [[Bo's]]",
        "b.md": "---\nup: '[[Bo''s]]'\n---\nTwo",
        "c.canvas": '{"nodes":[{"file":"Bo\'s.md"}]}',
    }
    (shelf := Shelf(tmp_path)).put(before)
    command = [sys.executable, "-c", MOVE_AND_DIE, tmp_path, str(call)]
    assert subprocess.run(command, cwd=Path(__file__).parents[2], check=False).returncode == -signal.SIGKILL
    texts = read_files(shelf).values()
    assert all((old in texts) != (new in texts) for old, new in zip(before.values(), after.values(), strict=True))
    async with shelf.open():
        await shelf.do("index")
    assert (read_files(shelf), len(shelf.audit())) == (after, 1)
