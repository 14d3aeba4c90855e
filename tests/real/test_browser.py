"""The Observatory in Chromium, and behind nginx. SCREENSHOTS names a folder that gets a picture of every page."""

import asyncio
import os
import re
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.async_api import expect

from tests.real.conftest import program
from tests.scenarios.worlds import on_show
from tests.support import bash, eventually, free_port, post, token_of, wait_until
from tests.watching import LOGIN, OPERATORS_PAGES, PUBLIC_PAGES
from village.commons.schemas.notices import Letter
from village.contracts.gauges import Gauge
from village.core.files import bundled

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]
MARKUP = '"><img src=x onerror=alert(1)><script>alert(2)</script> [a](javascript:alert(3))'
SCREENS = {"desktop": {"width": 1280, "height": 900}, "phone": {"width": 360, "height": 740}}


async def new_page(browser, url, **options):
    """With a list of whatever goes wrong in it: an error, a dialog, or a request to somewhere else."""
    page, troubles = await browser.new_page(base_url=url, **options), []
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    page.on("pageerror", troubles.append)
    page.on("dialog", lambda dialog: troubles.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda request: request.url.startswith(url) or troubles.append(request.url))
    return page, troubles


async def sign_in(page, watched):
    await page.goto("/sign-in")
    await page.get_by_label("Token").fill(token_of(watched.stage.village, "operator"))
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()


async def faults_of(page, path, axe, label):
    assert (await page.goto(path)).ok
    await page.evaluate(axe)
    found = (await page.evaluate("axe.run({preload: false})"))["violations"]
    troubles = [
        (path, violation["id"], violation["nodes"][0]["html"], violation["nodes"][0]["failureSummary"])
        for violation in found
    ]
    if await page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        troubles.append((path, "is wider than the screen"))
    if folder := os.environ.get("SCREENSHOTS"):
        name = f"{label}{re.sub('[^a-zA-Z0-9]', '-', path)}.png"
        await page.screenshot(path=Path(folder) / name, full_page=True, caret="initial")
    return troubles


@pytest.mark.parametrize(("screen", "colours"), [("desktop", "light"), ("phone", "dark")])
async def test_every_page_fits_and_passes_axe(watched, browser, axe, screen, colours):
    await watched.open_contact(VILLAGE_NURSERY=True)
    watched.gauges.append(
        Gauge(card=0, name="M10", busy_percent=40, used_mib=900, memory_mib=8192, celsius=60, watts=31)
    )
    await watched.live_a_day()
    for _ in range(5):
        await watched.stage.turn("cy", bash("ls"))
    await watched.catch_up()
    page, troubles = await new_page(browser, watched.url, viewport=SCREENS[screen], color_scheme=colours)
    for who, paths in (("public", PUBLIC_PAGES), ("operator", ["/", "/residents/cy", "/events/1", *OPERATORS_PAGES])):
        if who == "operator":
            await sign_in(page, watched)
        for path in paths:
            troubles += await faults_of(page, path, axe, f"{screen}-{who}")
    assert troubles == []


async def test_markup_stays_text_and_the_policy_would_stop_it_anyway(watched, browser):
    await watched.live_a_day(MARKUP)
    page, troubles = await new_page(browser, watched.url)
    await sign_in(page, watched)
    for path in (*PUBLIC_PAGES, *OPERATORS_PAGES, "/turns/20"):
        await page.goto(path)
        assert await page.locator("main img, main script, a[href^=javascript i]").count() == 0, path
    await page.goto("/")
    await watched.stage.does("ada", post(f"Live: {MARKUP}"))
    await expect(page.get_by_text(f"Live: {MARKUP}", exact=True)).to_be_visible()
    assert troubles == []
    await page.evaluate("markup => document.body.insertAdjacentHTML('beforeend', markup)", MARKUP)
    await eventually(lambda: any("Content Security Policy" in trouble for trouble in troubles))
    assert "1" not in troubles


async def test_a_post_arrives_live_and_the_keyboard_keeps_its_place(watched, browser):
    await watched.stage.does("ada", post("The first."))
    page, troubles = await new_page(browser, watched.url)
    await page.goto("/activity")
    await page.keyboard.press("Tab")
    await expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    await page.get_by_label("Words").fill("half typed")
    await (link := page.get_by_role("main").get_by_role("link", name="01-ada")).focus()
    await watched.stage.does("bo", post("The second."))
    await expect(page.get_by_text("The second.")).to_be_visible()
    await expect(link).to_be_focused()
    await expect(page.get_by_label("Words")).to_have_value("half typed")
    await page.get_by_role("button", name="Live").click()
    await expect(page.get_by_role("button", name="Paused")).to_be_visible()
    await page.get_by_label("Words").fill("first")
    await page.get_by_role("button", name="Show").click()
    await expect(page.locator(".said")).to_have_text(["The first."])
    assert troubles == []


@pytest.fixture
def nginx(watched, tmp_path):
    """With the manual's own server block. Gives its address, and what trusts its certificate."""
    block, port = (
        re.search(r"```nginx\n(.*?)```", bundled("docs/guides/observatory.md").read_text(), re.DOTALL)[1],
        free_port(),
    )
    for shown, ours in {
        "443": f"127.0.0.1:{port}",
        "/etc/ssl/village": tmp_path,
        "http://127.0.0.1:8080": watched.url,
    }.items():
        block = block.replace(shown, str(ours))
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = (
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {folders} {block} }}"
    )
    (tmp_path / "nginx.conf").write_text(settings)
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(
        [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject], cwd=tmp_path, check=True
    )
    with subprocess.Popen([program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as server:
        wait_until((tmp_path / "pid").exists)
        yield f"https://127.0.0.1:{port}", ssl.create_default_context(cafile=tmp_path / "cert.pem")
        server.kill()


async def write_to_the_village(page, text):
    await page.goto("/contact")
    await page.get_by_label("Message").fill(text)
    await page.get_by_role("button", name="Send").click()
    await expect(page.get_by_role("status")).to_contain_text("in the inbox")


async def test_a_visitor_writes_and_watches_directly_and_through_nginx(watched, browser, nginx):
    await watched.open_contact(VILLAGE_WEBUI_TRUSTED_PROXIES="127.0.0.1")
    login = dict(zip(("username", "password"), LOGIN, strict=True))
    for url in (watched.url, nginx[0]):
        page, troubles = await new_page(browser, url, http_credentials=login, ignore_https_errors=True)
        await write_to_the_village(page, f"{MARKUP}\nTwo lines.")
        await sign_in(page, watched)
        await watched.stage.does("ada", post(news := f"News at {url[:5]}"))
        await expect(page.locator("#board").get_by_text(news)).to_be_visible()
        assert ([cookie["secure"] for cookie in await page.context.cookies()], troubles) == ([url == nginx[0]], [])
    assert [letter.message for letter in await watched.stage.commons.list_all(Letter)] == [f"{MARKUP}\nTwo lines."] * 2


async def test_behind_nginx_each_client_has_its_own_limit_and_cannot_forge_another(watched, nginx):
    async def send(source, url=nginx[0], **headers):
        async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(verify=nginx[1], local_address=source)) as http:
            answer = await http.post(f"{url}/contact", data={"message": "Hello."}, auth=LOGIN, headers=headers)
        return answer.status_code

    forged = {"X-Forwarded-For": "198.51.100.1"}
    await watched.open_contact(VILLAGE_WEBUI_TRUSTED_PROXIES="127.0.0.1", VILLAGE_WEBUI_MESSAGES_PER_HOUR=1)
    assert [await send("127.0.0.2"), await send("127.0.0.2", **forged), await send("127.0.0.3")] == [201, 429, 201]
    assert await send("127.0.0.2", watched.url, **forged) == 429
    assert await send("127.0.0.4", Origin="https://example.org") == 403
    await watched.set(VILLAGE_WEBUI_TRUSTED_PROXIES=None)
    assert [await send("127.0.0.5"), await send("127.0.0.6")] == [201, 429]
    watched.stage.wait(hours=1)
    curl = ["-s", "--noproxy", "*", "-u", ":".join(LOGIN), "-d", "message=Hello", f"{watched.url}/contact"]
    process = await asyncio.create_subprocess_exec("curl", *curl, stdout=subprocess.PIPE)
    assert (await process.communicate())[0] == b'{"letter":"L4"}'


@pytest.mark.parametrize(("screen", "colours"), [("desktop", "light"), ("phone", "dark")])
@pytest.mark.parametrize(("name", "options", "ticks"), [("granary", {"food": 3}, 26), ("fishery", {"talk": True}, 1)])
async def test_a_scenarios_pages_fit_and_pass_axe(site, browser, axe, screen, colours, name, options, ticks):
    async with on_show(site, name, **options) as show:
        await show.play(ticks)
        page, troubles = await new_page(browser, show.url, viewport=SCREENS[screen], color_scheme=colours)
        for path in ("/", "/whisper", "/residents/alder" if name == "granary" else "/residents/ada"):
            troubles += await faults_of(page, path, axe, f"{screen}-{name}")
        assert troubles == []


async def test_a_viewer_watches_a_tick_and_has_one_whisper(site, browser):
    async with on_show(site) as show:
        await show.play(1)
        page, troubles = await new_page(
            browser, show.url, http_credentials={"username": LOGIN[0], "password": LOGIN[1]}
        )
        await page.goto("/")
        await expect(page.get_by_role("heading", level=1)).to_have_text("Day 1, morning, in summer")
        await show.play(1)
        await expect(page.get_by_role("heading", level=1)).to_have_text("Day 1, noon, in summer")
        await expect(page.locator(".map .figure")).to_have_count(4)
        assert troubles == []

        async def whisper(text):
            await page.get_by_role("link", name="Whisper to").click()
            await page.get_by_label("Whisper", exact=True).fill(text)
            await page.get_by_role("button", name="Send").click()

        await page.locator("#m02-aspen").click()
        await whisper("Winter is near.")
        await page.get_by_role("link", name="Watch what follows").click()
        await show.play(1)
        await expect(page.locator("#choices li", has_text="You hear a whisper")).to_contain_text(
            re.compile(r"02-aspen.*%", re.S)
        )
        await whisper("And another thing.")
        await expect(page.get_by_role("alert")).to_contain_text("had your whisper for today")
        await expect(page.get_by_label("Whisper", exact=True)).to_have_value("And another thing.")
        assert ("> Winter is near." in site.shown_to("bo"), len(await show.stage.commons.newest(Letter, 5))) == (
            True,
            1,
        )


async def test_after_signing_out_the_back_button_shows_nothing_private(browser, watched):
    await watched.stage.does("ada", {"action": "private_note", "content": "My secret plan."})
    page = await browser.new_page(base_url=watched.url)
    await sign_in(page, watched)
    await page.goto("/turns/1")
    await expect(page.locator("body")).to_contain_text("My secret plan.")
    await page.get_by_role("button", name="Sign out").click()
    await page.wait_for_url(f"{watched.url}/")
    await page.go_back()
    await expect(page.locator("body")).not_to_contain_text("My secret plan.")
