"""The pages that show the residents' work, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.real.test_browser import SCREENS, faults_of, new_page, sign_in
from tests.stage import build, python
from tests.story import BUILDING_A_PROGRAM, SHARING_A_SCRIPT, USING_THE_PROGRAM
from tests.support import post
from village.commons.schemas.tasks import NewCommission, NewScoring
from village.contracts.programs import Example
from village.observatory.pictures.lineage import BOX_WIDTH

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]
PAGES = ["/", "/artifacts/A3", "/artifacts/A6"]
COLOURFUL = python(
    "@staticmethod", "def size(text):  # a comment", "    return f'{len(text) + 1}\\n'", "print(size(text))"
)


async def test_the_picture_grows_live_and_the_pages_fit_and_pass_axe(watched, browser, axe):
    stage = watched.stage
    for name, reply, _ in (*SHARING_A_SCRIPT, *BUILDING_A_PROGRAM):
        await stage.does(name, reply)
    page, troubles = await new_page(browser, watched.url)
    await sign_in(page, watched)
    boxes = page.locator("#lineage a")
    await expect(boxes).to_have_count(4)
    await stage.does(*USING_THE_PROGRAM[1][:2])
    await expect(boxes).to_have_count(5)

    cases = [Example(input=text, output=str(len(text))) for text in ("a", "bb", "ccc")]
    scoring = NewScoring(baseline=1, known_good=9, scorer="import json\nprint(json.loads(input())['output'])")
    await stage.commons.add_commission(
        NewCommission(title="High", about="Print a number.", cases=cases, scoring=scoring)
    )
    high = build("maximum_momentum_summary.py", "", [], COLOURFUL, task="T1", parent="A4")
    await stage.does("ada", high, post("May I?", to="operator"))
    await watched.catch_up()
    await expect(boxes).to_have_count(6)
    assert await boxes.evaluate_all("boxes => boxes.map(box => box.getBBox().width)") == [BOX_WIDTH] * 6
    for screen, colours in (("desktop", "light"), ("phone", "dark")):
        await page.set_viewport_size(SCREENS[screen])
        await page.emulate_media(color_scheme=colours)
        for path in PAGES:
            troubles += await faults_of(page, path, axe, f"{screen}-works")
    assert troubles == []
