"""Ordinary jobs that need a real browser. Each test does several, since a browser and a village take time to start."""

import re

import feedparser
import httpx
import pytest
from playwright.async_api import expect

from tests.real.test_browser import SCREENS, faults_of, new_page, nginx, sign_in  # noqa: F401 - nginx is a fixture
from tests.support import bash, eventually, free_port, post, token_of
from tests.telemetry.conftest import patient_sampler  # noqa: F401 - it is a fixture
from tests.watching import LOGIN, watching
from village.commons.schemas.board import NewPost
from village.commons.schemas.notices import Letter

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]
CODE = "def twice(n):\n    if n:\n        return 2 * n"
TABLE = "| " + " | ".join(f"Heading {n}" for n in range(8)) + " |\n" + "|---" * 8 + "|\n" + "| measurement " * 8 + "|"
COUNT_PAGES = """
    const Plain = EventSource;
    window.pages = [];
    window.EventSource = class extends Plain {
      constructor(address) { super(address); this.addEventListener("message", ({ data }) => pages.push(data)); }
    };"""
LIST_OVERFLOWING = """[...document.querySelectorAll("table, td")]
    .filter((one) => one.getBoundingClientRect().right > innerWidth || one.scrollWidth > one.clientWidth + 1)
    .map((one) => one.outerHTML.slice(0, 80))"""


async def top_of(locator):
    return (await locator.bounding_box())["y"]


async def check_code_keeps_its_indentation(page, watched):
    await watched.stage.does("ada", post(CODE))
    await page.goto("/activity")
    assert await page.locator(".said").first.inner_text() == CODE


async def check_an_update_waits_for_a_selection(page, watched):
    await page.locator(".said").first.select_text()
    await watched.stage.does("bo", post("While you were reading."))
    await eventually(lambda: page.evaluate("pages.some((one) => one.includes('While you were reading.'))"))
    assert await page.evaluate("getSelection().toString()") == CODE
    assert await page.get_by_text("While you were reading.").count() == 0
    await page.evaluate("getSelection().removeAllRanges()")
    await expect(page.get_by_text("While you were reading.")).to_be_visible()


async def check_the_reading_place_is_kept(page, watched):
    for number in range(30):
        await watched.stage.commons.post(NewPost(message=f"Post {number}."))
    await expect(page.get_by_text("Post 29.")).to_be_attached()
    being_read = page.get_by_text("Post 15.")
    await being_read.evaluate("post => post.scrollIntoView({block: 'center'})")
    before = await top_of(being_read)
    await watched.stage.commons.post(NewPost(message="A tall one.\n\n\n\nIt ends here."))
    await expect(page.get_by_text("A tall one.")).to_be_attached()
    assert await top_of(being_read) == pytest.approx(before, abs=1)


async def check_a_chart_gives_its_values(page, watched):
    await watched.sample()
    await watched.stage.does("cy", bash("true"), bash("echo"))
    await watched.sample(minutes=1)
    await watched.stage.does("cy", bash("pwd"))
    await watched.sample(minutes=1)
    await page.goto("/dashboard")
    chart = page.get_by_role("figure").filter(has_text="Turns a minute")
    plot = chart.get_by_role("group")
    await expect(chart.locator(".x-axis time")).to_have_text(["11:02", "11:32", "12:02"])
    await expect(chart.locator(".y-axis span")).to_have_text(["2", "1", "0"])
    await plot.focus()
    await expect(chart.get_by_role("status")).to_have_text(re.compile(r"12:02: 1$"))
    await page.keyboard.press("ArrowLeft")
    await page.keyboard.press("ArrowLeft")
    await expect(chart.get_by_role("status")).to_have_text(re.compile(r"12:01: 2$"))
    await plot.blur()
    await plot.hover(position={"x": 0.5, "y": 10})
    await expect(chart.get_by_role("status")).to_have_text(re.compile(r"11:02: not measured$"))


async def check_a_double_click_sends_one_letter(page, watched):
    """The first answer is held back until the second click has been sent, as on a slow network."""
    sendings = []

    async def answer_late(route):
        sendings.append(await route.fetch(max_redirects=0))
        if len(sendings) == 2:
            await route.fulfill(response=sendings[1])

    await page.goto("/contact")
    await page.get_by_label("Message").fill("Only once.")
    button = await page.get_by_role("button", name="Send").bounding_box()
    await page.route("**/contact", answer_late)
    await page.mouse.click(button["x"] + 5, button["y"] + 5)
    await eventually(lambda: sendings)
    await page.mouse.click(button["x"] + 5, button["y"] + 5)
    await expect(page.get_by_role("status")).to_contain_text("in the inbox")
    assert [answer.status for answer in sendings] == [303, 303]
    assert [letter.message for letter in await watched.stage.commons.list_all(Letter)] == ["Only once."]


async def check_tables_fit_a_phone(page, watched, axe):
    await watched.stage.does("ada", {"action": "signal_transmit", "title": "Figures", "text": TABLE})
    for _ in range(5):
        await watched.stage.turn("bo", bash("ls"))
    await watched.catch_up()
    await sign_in(page, watched)
    await page.set_viewport_size(SCREENS["phone"])
    for path in ("/dashboard", "/talk", "/signals/S1", "/findings/1", "/activity?q=reading"):
        assert await faults_of(page, path, axe, "phone-visit") == []
        assert await page.evaluate(LIST_OVERFLOWING) == [], path
    await page.goto("/findings/1")
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await page.get_by_role("button", name="Copy").click()
    await expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert await page.evaluate("navigator.clipboard.readText()") == "village restart 02-bo"


@pytest.mark.usefixtures("patient_sampler")
async def test_a_visitor_reads_writes_and_uses_a_phone(watched, browser, axe):
    await watched.open_contact()
    login = {"username": LOGIN[0], "password": LOGIN[1]}
    page, troubles = await new_page(browser, watched.url, http_credentials=login, locale="en-GB", timezone_id="UTC")
    await page.add_init_script(COUNT_PAGES)
    await check_code_keeps_its_indentation(page, watched)
    await check_an_update_waits_for_a_selection(page, watched)
    await check_the_reading_place_is_kept(page, watched)
    await check_a_chart_gives_its_values(page, watched)
    await check_a_double_click_sends_one_letter(page, watched)
    await check_tables_fit_a_phone(page, watched, axe)
    assert troubles == []


async def test_open_tabs_tell_the_truth_after_signing_out_and_after_a_restart(stage, browser):
    async def open_tab(path):
        tab = await context.new_page()
        await tab.goto(path)
        return tab

    async def expect_signed_out(*tabs):
        for tab in tabs:
            await expect(tab.get_by_role("link", name="Sign in")).to_be_visible()
            await expect(tab.locator("body")).not_to_contain_text("Between us.")

    port = free_port()
    await stage.does("ada", post("Between us.", to="bo"))
    async with watching(stage, port) as watched:
        context = await browser.new_context(base_url=watched.url)
        await watched.open_contact()
        first = await context.new_page()
        await sign_in(first, watched)
        turn, turns, letter = [await open_tab(path) for path in ("/turns/1", "/turns", "/contact")]
        await letter.get_by_label("Message").fill("Half written.")
        await first.get_by_role("button", name="Sign out").click()
        await expect_signed_out(turn, turns, letter)
        await expect(letter.get_by_label("Message")).to_have_value("Half written.")
        await sign_in(first, watched)
        await first.goto("/activity")
        for tab in (first, turns):
            await expect(tab.locator("main")).to_contain_text("Between us.")
            await expect(tab.locator("#live")).to_have_text("Live")
    await expect(first.locator("#live")).to_have_text("Offline")
    async with watching(stage, port):
        await expect_signed_out(first, turns)
        await stage.does("bo", post("Back again."))
        await expect(first.get_by_text("Back again.")).to_be_visible()
        await expect(first.locator("#live")).to_have_text("Live")


async def test_a_tab_that_hears_nothing_finds_out_whether_the_village_is_still_there(watched, browser):
    page, _ = await new_page(browser, watched.url)
    await page.clock.install()
    await page.goto("/signals")
    await expect(page.locator("#live")).to_have_text("Live")
    await page.route("**/live?*", lambda route: route.abort())  # the open stream stays, and says nothing
    await page.clock.fast_forward("01:01")
    await expect(page.locator("#live")).to_have_text("Offline")
    await page.unroute("**/live?*")
    await page.clock.fast_forward("01:01")
    await expect(page.locator("#live")).to_have_text("Live")


async def test_behind_tls_the_operator_signs_in_from_a_link_and_the_form_and_the_feed_work(watched, nginx):  # noqa: F811
    url, trust = nginx
    await watched.open_contact(VILLAGE_WEBUI_TRUSTED_PROXIES="127.0.0.1")
    await watched.stage.does("ada", {"action": "signal_transmit", "title": "Hello", "text": "From the mill."})
    headers = {"Accept": "text/html", "Origin": url}
    async with httpx.AsyncClient(base_url=url, verify=trust, trust_env=False, headers=headers) as http:
        link = "/turns?resident=ada"
        then = re.search(r'name="then" value="(.*?)"', (await http.get(link)).text)[1]
        form = {"token": token_of(watched.stage.village, "operator"), "then": then}
        answer = await http.post("/sign-in", data=form, follow_redirects=True)
        assert (answer.status_code, answer.url, "From the mill." in answer.text) == (200, url + link, True)
        assert [cookie.secure for cookie in http.cookies.jar] == [True]
        logins = (None, (LOGIN[0], "wrong"), LOGIN)
        answers = [await http.post("/contact", data={"message": "Hello."}, auth=login) for login in logins]
        assert [answer.status_code for answer in answers] == [401, 401, 303]
        assert answers[0].headers["WWW-Authenticate"].startswith("Basic ")
        (entry,) = feedparser.parse((await http.get("/signals.atom")).content).entries
        assert (entry.link, (await http.head(entry.link)).status_code) == (f"{url}/signals/S1", 200)
        await http.post("/sign-out")
        assert (await http.get(link)).status_code == 401
