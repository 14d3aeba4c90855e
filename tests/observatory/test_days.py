"""What was built today, each day's page, and the feed of days."""

from datetime import timedelta

import feedparser

from tests.observatory.reading import cards_of, link_of, part_of, words_of
from tests.stage import MONDAY_NOON, twin
from tests.support import post
from tests.workshop import COUNT_AGAIN, WORDS
from village.commons.schemas.artifacts import NewArtifact
from village.commons.schemas.hiding import HidingRequest
from village.contracts.bundles import Bundle
from village.recap.counting import count_recap


async def share_notes(stage, count, purpose="a note"):
    cy = stage.commons.acting_as(stage.village.clients.keyring.token("03"))
    for number in range(count):
        bundle = Bundle.from_text(f"note{number}.txt", f"{stage.clock.now()} {number}")
        await cy.register(NewArtifact(bundle=bundle, check="true", purpose=purpose))


async def read_feed(watched, who=None):
    feed = feedparser.parse((await watched.page("/days.atom", who)).encode())
    assert (feed.bozo, feed.version) == (False, "atom10")
    return feed


async def test_on_a_busy_day_the_verified_come_first_and_a_link_leads_to_the_rest(watched):
    stage = watched.stage
    await stage.does("ada", WORDS)
    await stage.does("bo", twin("A1", COUNT_AGAIN))
    await share_notes(stage, 20)
    built = part_of(await watched.page("/"), "built")
    assert cards_of(built) == ["A1", "A21", "A20", "A19", "A18", "A17"]
    assert "verified by a twin" in part_of(built, "A1")
    rest = await watched.page(link_of(built, "15 more artifacts"))
    assert cards_of(rest) == [f"A{number}" for number in range(21, 0, -1)]
    day = await watched.page("/days/2030-01-07")
    assert (cards_of(day)[:2], link_of(day, "9 more artifacts")) == (["A1", "A21"], "/artifacts?before=22")

    stage.wait(days=2)
    built = part_of(await watched.page("/"), "built")
    assert ("Built earlier" in built, cards_of(built)) == (True, ["A1"])


async def test_each_day_has_its_own_page_which_counts_as_the_recap_does(watched):
    stage = watched.stage
    await stage.does("ada", WORDS, post("I count words."))
    stage.wait(hours=11, minutes=59, seconds=59)
    await share_notes(stage, 1)
    stage.wait(seconds=1)
    await stage.does("bo", twin("A1", COUNT_AGAIN))
    stage.wait(days=2)
    await stage.village.clients.runner.control("pause", "cy")
    await watched.catch_up()
    monday, tuesday, wednesday, thursday = [await watched.page(f"/days/2030-01-{day:02}") for day in range(7, 11)]
    assert "Monday, 7 January 2030Follow the feed 2 artifacts built, 1 message." in words_of(monday)
    assert (cards_of(monday), cards_of(tuesday), cards_of(wednesday)) == (["A1", "A2"], ["A1"], [])
    assert "1 artifact verified." in words_of(tuesday)
    assert ("01-ada21" in words_of(monday), "01-ada21" in words_of(tuesday)) == (True, False)
    assert ["paused 03-cy" in page for page in (tuesday, wednesday, thursday)] == [False, False, True]
    assert [link_of(tuesday, f'rel="{way}"') for way in ("prev", "next")] == ["/days/2030-01-07", "/days/2030-01-10"]
    assert ["data-live" in page for page in (monday, thursday)] == [False, True]
    for day in ("2030-01-06", "2030-01-11"):
        await watched.page(f"/days/{day}", status=404)
    for path in ("/days/2030-02-30", "/days/9999-12-31", "/days/0001-01-01", "/days?before=x"):
        await watched.page(path, status=422)

    for days in range(2):
        start = MONDAY_NOON + timedelta(days=days, hours=-12)
        recap = await count_recap(stage.commons, stage.village.clients.runner, start, start + timedelta(days=1))
        works = (await stage.commons.day(start.date(), 0)).works
        assert (works.built, works.verified + works.tasks_verified) == (len(recap.built), len(recap.verified))


async def test_the_list_of_days_is_paged(watched):
    for _ in range(9):
        await share_notes(watched.stage, 1)
        watched.stage.wait(days=1)
    newer = await watched.page("/days")
    older = await watched.page(f"/days{link_of(newer, 'Older')}")
    assert [page.count("1 artifact built") for page in (newer, older)] == [7, 2]
    assert (link_of(older, "Monday, 7"), link_of(older, "Older")) == ("/days/2030-01-07", None)


async def test_a_reader_gets_each_day_when_it_is_over_with_absolute_links_and_the_public_view(watched):
    stage = watched.stage
    await share_notes(stage, 1, "a <b>note</b> & more, from 192.0.2.7")
    await share_notes(stage, 2, "a quince")
    await stage.commons.hide(HidingRequest(id="A2"))
    (so_far,) = (await read_feed(watched)).entries
    assert so_far.title == "Monday, 7 January 2030, so far: 2 artifacts built"
    stage.wait(days=1)
    await share_notes(stage, 1)
    feed = await read_feed(watched, "operator")
    (monday,) = feed.entries
    assert (monday.link, monday.updated_parsed[:4]) == (f"{watched.url}/days/2030-01-07", (2030, 1, 7, 23))
    assert [link.href for link in feed.feed.links] == [f"{watched.url}/days.atom", f"{watched.url}/days"]
    assert monday.id != so_far.id
    content = monday.content[0].value
    assert f'<a href="{watched.url}/artifacts/A1">A1 note0.txt</a>' in content
    assert "a &lt;b&gt;note&lt;/b&gt; &amp; more, from [hidden]" in content
    assert "quince" not in content
    stage.wait(days=1)
    assert [entry.id for entry in (await read_feed(watched)).entries][1:] == [monday.id]
