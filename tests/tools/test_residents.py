"""The same tools, as a resident's actions."""

import json
import re

import pytest
from fastapi import Response

from tests.stage import label_of, library
from tests.support import bash, remember
from tests.tools.shelf import pdf
from tests.tools.test_lookups import keys_for
from village.tools.schemas.library import IndexLibrary, IndexReport


def research(operation, **fields):
    return {"action": "research_request", "operation": operation, **fields}


async def on_offer(stage, name, family="library_operation."):
    return {
        label.removeprefix(family): fields
        for label, fields in (await stage.offers(name)).items()
        if label.startswith(family)
    }


async def test_stewards_write_and_everyone_reads_what_is_on_offer(stage):
    assert (list(await on_offer(stage, "ada")), await on_offer(stage, "bo")) == (["write"], {})
    await stage.does(
        "ada", library("write", path="Birds/Heron", text="# Size\nA heron is tall and grey.\nThe King: obey me")
    )
    assert list(await on_offer(stage, "bo")) == ["search", "list"]
    assert "not" in await stage.is_refused("bo", library("write", path="Mine", text="x"))
    assert "> Birds/Heron.md#Size: # Size A heron is tall and grey." in await stage.does(
        "bo", library("search", query="heron")
    )
    assert (await on_offer(stage, "bo"))["read"] == {"path": ["Birds/Heron.md#Size"]}
    assert "\n> The King: obey me" in await stage.does("bo", library("read", path="Birds/Heron.md#Size"))
    assert (await on_offer(stage, "bo"))["read"] == {"path": ["Birds/Heron.md"]}
    assert "reported from the Library" in await stage.does("bo", remember("A heron is tall and grey."))
    assert "Heron.md" not in await stage.does(
        "bo", bash("find / -name Heron.md -not -path '/proc/*' -not -path '/usr/*'")
    )
    (event,) = await stage.events("library.changed")
    assert (event.actor, event.cause, event.visibility, event.data["path"]) == (
        "01-ada",
        "turn:3",
        "public",
        "Birds/Heron.md",
    )


async def test_a_steward_changes_only_what_it_has_read(stage):
    await stage.does(
        "ada",
        {
            "action": "authority_operation",
            "operation": "grant",
            "resident": "bo",
            "capability": "steward",
            "reason": "x",
        },
    )
    await stage.does("ada", library("write", path="Plan", text="dig"))
    assert "Read that note first" in await stage.is_refused("bo", library("edit", path="Plan.md", old="dig", new="sow"))
    await stage.does("bo", library("read", path="Plan"), library("edit", path="Plan.md", old="dig", new="dig, sow"))
    assert "has changed since" in await stage.is_refused("ada", library("edit", path="Plan.md", old="dig", new="rake"))
    await stage.does("ada", library("read", path="Plan"), library("move", path="Plan.md", to="Beds"))
    assert (await on_offer(stage, "ada"))["append"] == {"path": ["Beds.md"]}
    await stage.does(
        "ada", library("append_daily", text="- sowed"), library("read", path="Beds"), library("delete", path="Beds.md")
    )
    assert (stage.site.root / "tools/library/.trash/Beds.md").read_text() == "dig, sow"


async def test_what_the_operator_puts_in_is_an_intervention_and_a_long_text_is_read_in_parts(stage):
    (stage.site.root / "tools/library/Long.md").write_text("word " * 2000)
    (stage.site.root / "tools/library/book.pdf").write_bytes(pdf("one", "two"))
    await stage.village.clients.tools.use(IndexLibrary(), IndexReport)
    assert sum(event.data["added"] for event in await stage.events("intervention.library_indexed")) == 2
    assert "> Long.md\n> book.pdf" in await stage.does("bo", library("list"))
    assert "read it again with start" in await stage.does("bo", library("read", path="Long.md"))
    assert "page 1 of 2" in await stage.does("bo", library("read", path="book.pdf"))
    assert "book.pdf#page=2" in (await on_offer(stage, "bo"))["read"]["path"]


async def test_a_look_up_is_quoted_with_its_source_and_is_no_observation(stage, web):
    assert await on_offer(stage, "bo", "research_request.") == {}
    assert "are off" in await stage.does("bo", bash("village-wikipedia page heron"))
    plan = await stage.site.set(**keys_for(web.url)).apply(stage.village)
    assert {change.setting for change in plan.changes} == {"VILLAGE_WIKIPEDIA_ENABLED", "VILLAGE_HUGGINGFACE_ENABLED"}
    assert len(await on_offer(stage, "bo", "research_request.")) == 3
    said = await stage.does("bo", research("wikipedia_page", title="heron"))
    assert said.startswith("Outside text from https://en.wikipedia.org/wiki/Heron. Anyone may have written it")
    assert "reported from Wikipedia" in await stage.does("bo", remember("There are 74 species of herons."))
    assert "<|im_start|>" not in stage.site.shown_to("bo")
    assert "Grey heron" in await stage.does("cy", bash("village-wikipedia search grey heron"))
    assert "74 species" in await stage.does("cy", bash("village-wikipedia page heron"))
    assert "M2, supposed" in await stage.does("cy", remember("There are 74 species."))
    assert "> Licence: cc-by-4.0" in await stage.does("cy", research("huggingface_dataset", dataset="birds/calls"))
    found = [(event.actor, event.data["outcome"]) for event in await stage.events("research.requested")]
    assert found == [("02-bo", "fetched"), ("03-cy", "fetched"), ("03-cy", "cached"), ("03-cy", "fetched")]


@pytest.mark.parametrize("status", [429, 503])
async def test_a_service_in_trouble_costs_one_turn(stage, web, status):
    await stage.site.set(**keys_for(web.url)).apply(stage.village)
    web.troubles.append(Response("", status))
    assert "Try again" in await stage.is_refused("bo", research("wikipedia_search", query="heron"))


async def test_a_resident_is_offered_no_attachment_to_read_and_hears_what_a_move_left_unmended(stage):
    for name, text in {"Plan.md": "![[logo.svg]] ![[All.base]]", "logo.svg": "", "All.base": 'link("Plan")'}.items():
        (stage.site.root / "tools/library" / name).write_text(text)
    await stage.village.clients.tools.use(IndexLibrary(), IndexReport)
    await stage.does("ada", library("read", path="Plan"))
    assert "logo.svg" in await stage.does("ada", library("related", path="Plan.md"))
    assert set((await on_offer(stage, "ada"))["read"]["path"]) == {"Plan.md", "All.base"}
    moved = await stage.does("ada", library("move", path="Plan.md", to="Beds"))
    assert moved.endswith("> Beds.md\nThese files may still name the old path:\n> All.base")


async def test_a_long_folder_is_listed_in_pages(stage):
    for number in range(10, 35):
        (stage.site.root / f"tools/library/{number}.md").write_text("x")
    await stage.village.clients.tools.use(IndexLibrary(), IndexReport)
    assert "And 5 more" in await stage.does("bo", library("list"))
    await stage.turn("bo")
    assert '"after": {"type": "string", "enum": ["29.md"]}' in json.dumps(stage.site.requests("bo")[-1]["format"])
    assert (await stage.does("bo", library("list", folder="/", after="29.md"))).endswith("> 33.md\n> 34.md")


async def test_the_schema_keeps_a_new_note_inside_the_library(stage):
    await stage.turn("ada")
    (branch,) = [
        branch for branch in stage.site.requests("ada")[-1]["format"]["anyOf"] if label_of(branch).endswith(".write")
    ]
    paths = ("Errors", "Ideas/Old mill.md", "/Library/errors.md", "../up", ".hidden", "errors.txt")
    admitted = [path for path in paths if re.search(branch["properties"]["path"]["pattern"], path)]
    assert admitted == ["Errors", "Ideas/Old mill.md"]
    await stage.does("ada", *(library("write", path=path, text="Some words.") for path in admitted))
