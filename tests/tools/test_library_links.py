import json

import pytest
import yaml

from tests.tools.shelf import pdf, png

GUIDE = """# Setup
First boil the water,
then wait. ^step-one

## Linux
Use apt.

- one
- two ^item
  - below
- three
  more
  ^own-line

^list

> Quoted
> words

^quote

```
not a block ^code
```

| a | b |
|---|---|
| 1 | 2 |

^table
# Removal
## Linux
Purge it.
# Is it free?
Yes.
# C
Old.
# C++
Newer.
# C# and **F#**: see [[Other|that]]
Newest.
"""


def canvas(*nodes):
    return json.dumps({"nodes": list(nodes), "edges": []}, indent="\t", ensure_ascii=False)


@pytest.mark.parametrize(
    ("link", "text"),
    [
        ("[[Guide#^step-one]]", "First boil the water,\nthen wait. ^step-one\n"),
        ("![[Guide#^ITEM|alias]]", "- two ^item\n  - below\n"),
        ("Guide#Setup#^own-line", "- three\n  more\n  ^own-line\n"),
        ("Guide#^list", GUIDE[GUIDE.index("- one") : GUIDE.index("\n^list")]),
        ("Guide#^quote", "> Quoted\n> words\n"),
        ("Guide#^table", "| a | b |\n|---|---|\n| 1 | 2 |\n"),
        ("[[Guide#Setup#Linux]]", GUIDE[GUIDE.index("## Linux") : GUIDE.index("# Removal")]),
        ("[[Help/Guide#Removal#Linux\\|cell]]", "## Linux\nPurge it.\n"),
        ("[[Guide#Is it free]]", "# Is it free?\nYes.\n"),
        ("[cost](Docs/Help/Guide.md#Is%20it%20free?)", "# Is it free?\nYes.\n"),
        ("Guide.md#is-it-free", "# Is it free?\nYes.\n"),
        ("Guide#C", "# C\nOld.\n"),
        ("Guide#C++", "# C++\nNewer.\n"),
        ("[[Guide#C and F see Other that]]", GUIDE[GUIDE.index("# C# and") :]),
        ("Guide#C# and **F#**: see [[Other|that]]", GUIDE[GUIDE.index("# C# and") :]),
    ],
)
async def test_a_link_to_a_heading_or_a_block_reads_that_part(shelf, link, text):
    shelf.put({"Docs/Help/Guide.md": "\ufeff---\r\na: b\r\n---\r\n" + GUIDE.replace("\n", "\r\n")})
    assert (await shelf.do("read", path=link))["text"] == text


async def test_a_part_that_is_missing_is_refused_with_those_that_are_there(shelf):
    shelf.put({"Guide.md": GUIDE, "b.pdf": pdf("one", "two")})
    assert "no such block. Read it whole, or choose among: ^step-one" in await shelf.refusal("read", path="Guide#^code")
    assert "note's name before the #" in await shelf.refusal("read", path="[[#Setup]]")
    assert "no such heading" in await shelf.refusal("read", path="Guide#Is it free#Linux")
    assert (await shelf.do("read", path="![[b.pdf#page=2&height=400]]"))["text"] == "two"


async def test_every_kind_of_link_counts_in_both_directions(shelf):
    targets = ["inbox/idea.md", "Birds.base", "art/logo.svg", "Map.canvas", "Song [live].mp3", "p.png", "a (b).md"]
    text = """[an idea](inbox/idea.md#Why "Title") ![[Birds.base#View]] ![[logo.svg|100]] [[Map.canvas]]
![[Song [live].mp3]] [by name][1] <img width="9" src="p.png">
[web](https://example.org/other.md) \\[escaped](other.md) `[code](other.md)` [[#Here]] [mail](mailto:other.md)

[1]: <a (b).md>
"""
    shelf.put(dict.fromkeys(targets, "") | {"Note.md": text, "other.md": ""})
    shelf.put({"Map.canvas": canvas({"file": "inbox/idea.md"}, {"text": "A heron, see\n[[Note]]"})})
    assert (await shelf.do("index"))["skipped"] == []
    assert (await shelf.do("related", path="Note"))["links"] == targets
    backlinks = [(await shelf.do("related", path=path.rpartition("/")[2]))["backlinks"] for path in targets]
    assert backlinks == [["Map.canvas", "Note.md"], *[["Note.md"]] * 6]
    assert (await shelf.do("related", path="Map.canvas"))["links"] == ["inbox/idea.md", "Note.md"]
    assert await shelf.links("heron") == ["Map.canvas"]


@pytest.mark.parametrize(
    ("before", "to", "after"),
    [
        ("up: '[[Plan]]'", "Tomorrow's plan", "up: '[[Tomorrow''s plan]]'"),
        ("up: ['it''s', 'it''s [[Plan|x]]'] # c", "a'b", "up: ['it''s', 'it''s [[a''b|x]]'] # c"),
        ('up: "\\u00e9\\"[[Pl\\x61n]]"', "a'b", 'up: "\\u00e9\\"[[a\'b]]"'),
        ("up: '[x](Plan.md)'", "a'b (1)", "up: '[x](a''b%20%281%29.md)'"),
        ("up: '[x](Plan#Top)'", "R&", "up: '[x](R&#Top)'"),
        ("up: |\n  it's [[Plan]]", "a'b", "up: |\n  it's [[a'b]]"),
        ("up: it's\n  [[Plan]]", "a'b", "up: it's\n  [[a'b]]"),
        ("up: [[Plan]]", "a'b", "up: [[a'b]]"),
        ("up: [[Plan]]", "%a, b", 'up: "[[%a, b]]"'),
        ("a: &x '[[Plan]]'\nb: *x", "a'b", "a: &x '[[a''b]]'\nb: *x"),
    ],
)
async def test_a_move_keeps_front_matter_valid(shelf, before, to, after):
    shelf.put({"Plan.md": "", "Task.md": f"---\n{before}\ndue: 1\n---\n[[Plan]]"})
    moved = await shelf.do("move", path="Plan", to=to)
    assert (shelf.text("Task.md"), moved["not_repointed"]) == (f"---\n{after}\ndue: 1\n---\n[[{to}]]", [])
    assert yaml.safe_load(shelf.text("Task.md").split("---")[1])["due"] == 1


async def test_a_move_mends_links_in_templates_broken_front_matter_and_folded_lines(shelf):
    notes = {
        "Template.md": "---\nday: {{date}}\nup: '[[Old plan]]'\n---\n",
        "Broken.md": "---\ntitle: a: [[Old plan]]\nup: '[[Old plan]]'\n---\n",
        "Folded.md": "---\nup: '[[Old\n  plan]]'\n---\n",
    }
    shelf.put(notes | {"Old plan.md": ""})
    await shelf.do("move", path="Old plan", to="Bo's")
    assert [shelf.text(path) for path in notes] == [
        "---\nday: {{date}}\nup: '[[Bo''s]]'\n---\n",
        "---\ntitle: a: [[Bo's]]\nup: '[[Bo''s]]'\n---\n",
        "---\nup: '[[Bo''s]]'\n---\n",
    ]


async def test_a_move_mends_markdown_links_and_canvases_in_their_own_style(shelf):
    def build_canvas(path, name):
        return canvas({"file": path, "subpath": "#Why"}, {"text": f'"é"\n[[{name}]]\n```\n[[idea]]\n```'})

    shelf.put(
        {
            "inbox/idea.md": "![](../art/p.png) [near](./near.md) [top](Top.md)",
            "inbox/near.md": "[a](idea.md) [b](<./idea.md#Why> 'idea.md') [c](/inbox/idea)",
            "Top.md": "[an idea](inbox/idea.md) <a href='inbox/idea.md'>\n\n[1]: inbox/idea.md\n",
            "Map.canvas": build_canvas("inbox/idea.md", "idea"),
            "art/p.png": png("red"),
        }
    )
    moved = await shelf.do("move", path="inbox/idea.md", to="done/old/Bo's 5% (a&b)")
    encoded = "done/old/Bo's%205%25%20%28a&b%29"
    assert shelf.text(moved["path"]) == "![](../../art/p.png) [near](../../inbox/near.md) [top](Top.md)"
    assert shelf.text("inbox/near.md") == (
        f"[a](../{encoded}.md) [b](<../done/old/Bo's 5%25 (a&b).md#Why> 'idea.md') [c](/{encoded})"
    )
    assert shelf.text("Top.md") == (
        f"[an idea]({encoded}.md) <a href='done/old/Bo%27s%205%25%20(a%26b).md'>\n\n[1]: {encoded}.md\n"
    )
    assert shelf.text("Map.canvas") == build_canvas(moved["path"], "Bo's 5% (a&b)")
    assert (len(moved["repointed"]), moved["not_repointed"]) == (4, [])


async def test_a_canvas_follows_an_attachment_and_a_change_of_capitals(shelf):
    shelf.put({"logo.svg": "", "a.md": "![[logo.svg]]", "Map.canvas": canvas({"background": "logo.svg"})})
    await shelf.do("move", path="logo.svg", to="Logo.svg")
    assert (shelf.text("a.md"), shelf.text("Map.canvas")) == ("![[logo.svg]]", canvas({"background": "Logo.svg"}))


async def test_a_move_names_each_file_whose_reference_it_cannot_mend(shelf):
    named = {
        ".obsidian/bookmarks.json": '{"items": [{"type": "file", "path": "Plan.md"}]}',
        "Address.md": "[open](obsidian://open?vault=Mine&file=Plan%23Top)",
        "Birds.base": "filters: 'file.hasLink(\"Plan\")'",
        "Inline.md": "`= [[Plan]].due`",
        "Property.md": "---\nsource: Plan.md\n---\n",
        "Query.md": "```dataview\nLIST FROM [[Plan]]\n```",
    }
    others = {"Other.base": 'filters: file.hasLink("Query")', "Prose.md": "---\nstage: Plan\n---\nPlan.md `[[Plan]]`"}
    shelf.put(named | others | {"Plan.md": ""})
    shelf.put({"Manual.md": "[[Plan]]"}, shelf.documents)
    await shelf.do("index")
    assert (await shelf.do("related", path="Plan"))["backlinks"] == ["@documents/Manual.md"]
    moved = await shelf.do("move", path="Plan", to="Scheme")
    assert (moved["repointed"], moved["not_repointed"]) == ([], sorted([*named, "@documents/Manual.md"]))
    assert {path: shelf.text(path) for path in named | others} == named | others


async def test_a_link_that_the_new_name_would_catch_is_mended_or_named_whatever_its_folder_is_called(shelf):
    shelf.put({"C#/Plan.md": "", "C#/a.md": "[[Plan]]", "A: B/Plan.md": "", "A: B/a.md": "---\nup: see [[Plan]]\n---"})
    shelf.put({"Draft.md": ""})
    moved = await shelf.do("move", path="Draft", to="Plan")
    assert (moved["not_repointed"], shelf.text("C#/a.md")) == (["C#/a.md"], "[[Plan]]")
    assert (await shelf.do("read", path="A: B/a"))["properties"] == {"up": "see [[A: B/Plan]]"}
