"""A scenario whose lane dies, and what a viewer is told of a villager."""

import re

import pytest

from tests.scenarios.worlds import on_show, play, playing, preferring, text_of
from tests.support import fault
from tests.watching import LOGIN
from village.downloads.programs import find_bubblewrap
from village.embedded.village import open_embedded
from village.scenarios.granary.scene import build_scene
from village.scenarios.granary.state import GranaryOptions, Land, News, Rumour, Villager
from village.settings.configuration import load_configuration


async def test_a_dead_lane_is_one_finding_and_a_whisper_waits_for_it(site):
    async with on_show(site, villagers=12) as show:
        site.lane.decide = lambda request: fault("crash")
        await show.play(1)
        (found,) = await show.findings()
        assert (found.kind, found.lane, found.lasts, len(found.residents)) == ("lane_fails", "lane 1", True, 10)
        for path in ("/", "/residents/aspen"):
            assert found.summary in await show.page(path, "operator")
        form = {"form": "1", "to": "aspen", "message": "Winter is near."}
        for _ in range(2):
            assert (await show.http.post("/whisper", data=form, auth=LOGIN)).json() == {"letter": "L1"}
        await show.play(1)
        await show.play(1)
        assert "gave no answer, and so had to" in await show.page("/residents/aspen")
        assert "Winter is near" not in await show.page("/api/scenario") + await show.page("/residents/aspen")
        site.lane.decide = preferring(pray=1)
        site.lane.requests.clear()
        await show.play(3)
        (heard,) = [text for text in map(text_of, site.lane.requests) if "Winter is near." in text]
        assert "You are Aspen" in heard


async def test_the_finding_of_a_scenario_names_its_block_and_ends_with_the_next_answer(site):
    async with on_show(site, "granary", villagers=10, season_days=1) as show:
        answer = preferring(pray=1)
        site.lane.decide = lambda request: fault("cut_off") if request["model"] == "bo" else answer(request)
        await show.play(1)
        (found,) = await show.findings()
        assert (found.setting, found.lane, found.lasts) == ("OLLAMA_AGENT_2_NUM_PREDICT", None, True)
        site.lane.decide = answer
        await show.play(4)
        assert [finding.lasts for finding in await show.findings()] == [False]


async def test_a_stopped_scenario_still_knows_the_block_of_each_villager(site):
    await play(playing(site, "granary", villagers=3), 1)
    async with open_embedded(load_configuration(site.env), bubblewrap=find_bubblewrap()) as village:
        status = await village.clients.runner.status()
    assert [(resident.block, resident.lane) for resident in status.residents] == [(n, "lane 1") for n in (1, 2, 1, 1)]


def test_no_whisper_is_crowded_out_by_news_or_by_other_whispers():
    villager = Villager(id="01-alder", news=[News(what="whisper", whisper=word) for word in "abcd"])
    for _ in range(9):
        villager.hear("hunger")
    left = []
    for has_answered in (False, True, True):
        villager.clear_news(has_answered)
        left.append("".join(item.whisper for item in villager.news))
    assert left == ["abcd", "d", ""]


async def test_a_villagers_page_links_to_its_lane_and_explains_its_odds(site):
    async with on_show(site) as show:
        site.lane.decide = preferring(pray=0.75, rest=0.25)
        await show.play(1)
        await show.telemetry.take_sample()
        page = await show.page("/residents/aspen")
        assert "drawn by lot, with the odds that its model gave" in page
        odds = re.findall(r"(?s)<dt[^>]*>([^<]*)</dt>\s*<dd><svg.*?</svg>(.*?)</dd>", page)
        assert odds[:2] == [("Pray", "75%"), ("Rest", "25%")]
        assert "Keep to its plan" in dict(odds)
        path, anchor = re.search(r'href="([^"]*)#([^"]*)">lane 1<', page).groups()
        lane = (await show.page(path)).partition(f'id="{anchor}"')[2].partition("</article>")[0]
        players = re.findall(r'href="/residents/(.*?)"', lane)
        assert players == ["01-alder", "02-aspen", "03-barley", "04-birch", "05-council"]
        assert "Played by ada" in await show.page(f"/residents/{players[0]}")


@pytest.mark.parametrize(
    ("wounds", "death"), [(1, "died of hunger"), (3, "died of its wounds, after an attack by Aspen")]
)
def test_the_scene_gives_the_cause_of_a_death_and_counts_one_loaf(wounds, death):
    attack = Rumour(about="02-aspen", deed="attacked", tick=1)
    villagers = [Villager(id="01-alder", is_alive=False, wounds=wounds, rumour=attack), Villager(id="02-aspen")]
    scene = build_scene(Land(options=GranaryOptions(), tick=1, granary=1, villagers=villagers, counts={"attack": 1}))
    assert scene.characters[0].doing == death
    assert scene.places[1].note == "1 loaf"
    assert not re.search(r"\b1\W+(loaves|attacks)", scene.model_dump_json())
