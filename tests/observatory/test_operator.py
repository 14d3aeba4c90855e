"""The real operator on the pages and in exports, beside a resident that has the same name."""

import asyncio
import json
import re

import pytest

from tests.stage import staged
from tests.support import post
from tests.watching import watching
from village.commons.schemas.board import NewPost
from village.commons.schemas.notices import NewGoal
from village.lab.export.verification import check_export
from village.lab.export.writer import export
from village.observatory.pictures.talk import draw_talk
from village.observatory.renderer import load_templates
from village.telemetry.schemas import Metrics


def test_only_a_name_that_no_other_actor_has_is_shown_alone():
    name = load_templates(True).filters["name"]
    ids = ["05-operator", "operator", "06-environment", "02-bo"]
    assert list(map(name, ids)) == ["05-operator", "operator", "06-environment", "bo"]


def test_the_operator_is_in_the_table_of_who_talks_and_not_among_the_residents():
    talk = draw_talk([Metrics(resident="01-ada", talks_to={"operator": 2, "05-operator": 1})])
    assert [node.resident for node in talk.nodes] == ["01-ada", "05-operator"]
    assert talk.pairs[0] == (("01-ada", "operator"), 2)


@pytest.mark.thorough
def test_pages_and_exports_keep_the_two_apart_and_name_the_room_of_a_goal(site):
    async def live():
        async with staged(site.settle(ada=[], operator=[])) as stage, watching(stage) as watched:
            await stage.does("ada", post("A quince for you.", to="operator"), post("A pear.", to="02-operator"))
            await stage.does("02-operator", post("From the resident."))
            await stage.commons.post(NewPost(message="From the person."))
            await stage.commons.set_goal(NewGoal(text="Mend the mill."))
            await stage.commons.set_goal(NewGoal(text="Sort the tools.", room="#shed"))
            await watched.catch_up()

            async def list_posts(who=None, **query):
                headers = watched.bearer(who) if who else {}
                answer = await watched.http.get("/api/activity", params={"kind": "board", **query}, headers=headers)
                return [(item["summary"], item["data"]["message"]) for item in answer.json()["items"]]

            assert await list_posts("operator", resident="ada") == [
                ("to 02-operator", "A pear."),
                ("to the operator", "A quince for you."),
            ]
            assert await list_posts(resident="ada") == []
            assert await list_posts(resident="02-operator") == [("to everyone", "From the resident.")]
            assert await list_posts(resident="operator", q="from") == [("to everyone", "From the person.")]
            home = await watched.page("/")
            assert re.findall(r"has given (.*?) a goal: <q>(.*?)</q>", home) == [
                ("them", "Mend the mill."),
                ("the room #shed", "Sort the tools."),
            ]
            activity = await watched.page("/activity")
            assert re.search(r"the operator</span> set a goal\s+for #shed", activity)
            for page in (home, activity, await watched.page("/talk"), await watched.page("/residents/02-operator")):
                assert "02-operator<" in page
                assert not re.search(r"quince|(?<!<option)>operator<", page)
            assert "such as 05-operator" in await watched.page("/residents/operator", status=404)

    asyncio.run(live())
    public = [("02-operator", "everyone"), ("operator", "everyone"), ("operator", "everyone"), ("operator", "#shed")]
    for private, direct in ((False, []), (True, [("01-ada", "operator"), ("01-ada", "02-operator")])):
        export(site.env, folder := site.folder / str(private), private)
        check_export(folder)
        rows = map(json.loads, (folder / "jsonl/events.jsonl").read_text().splitlines())
        posts = [row for row in rows if row["kind"] == "board.posted" and row["data"]]
        assert [(row["actor"], json.loads(row["data"])["to"]) for row in posts] == direct + public
