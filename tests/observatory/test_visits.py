"""What a browser, a link checker and a feed reader do: they sign in, send a form twice, and ask for headers alone."""

import asyncio
import html
import json
import re

import feedparser
import pytest

from tests.support import token_of
from tests.watching import LOGIN, OPERATORS_PAGES, PUBLIC_PAGES
from village.commons.schemas.notices import Letter
from village.core.errors import Unavailable
from village.observatory.sign_in import _choose_destination

SIGNAL = {"action": "signal_transmit", "title": "Mills & <wheels>", "text": "It **turns**.\n\n    indented()"}


def read_field(page, name):
    return html.unescape(re.search(f'name="{name}" value="(.*?)"', page)[1])


async def test_signing_in_leads_back_to_the_page_and_its_query(watched):
    token = token_of(watched.stage.village, "operator")
    private = "/turns?resident=02-bo&before=9"
    public = "/activity?q=192.0.2.7+%26+caf%C3%A9&kind=board"
    link = html.unescape(re.search(r'href="(.*?)">Sign in', await watched.page(public))[1])
    for wanted, form in ((private, await watched.page(private, status=401)), (public, await watched.page(link))):
        retry = await watched.http.post("/sign-in", data={"token": "wrong", "then": read_field(form, "then")})
        answer = await watched.http.post("/sign-in", data={"token": token, "then": read_field(retry.text, "then")})
        assert answer.headers["Location"] == wanted


@pytest.mark.parametrize(
    "wanted",
    ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org", "/.//example.org", "/sign-in"],
)
def test_signing_in_leads_nowhere_else(wanted):
    assert _choose_destination(wanted) == "/"


async def test_a_form_that_is_sent_twice_is_one_letter_and_counts_once(watched):
    async def send(**fields):
        return (await watched.http.post("/contact", data=fields, auth=LOGIN)).status_code

    await watched.open_contact(VILLAGE_WEBUI_MESSAGES_PER_HOUR=2)
    form = read_field(await watched.page("/contact"), "form")
    assert await asyncio.gather(*(send(form=form, message="Hello.") for _ in range(3))) == [201] * 3
    assert await send(form=form, message="Hello, again.") == 201
    assert await send(form=read_field(await watched.page("/contact"), "form"), message="Hello.") == 429
    assert [letter.message for letter in await watched.stage.commons.list_all(Letter)] == ["Hello.", "Hello, again."]


async def test_head_gets_the_status_and_the_headers_of_get(watched):
    for path in (*PUBLIC_PAGES, *OPERATORS_PAGES, "/signals.atom", "/api/activity", "/static/style.css", "/healthz"):
        whole = await watched.http.get(path)
        head = await watched.http.head(path)
        assert (head.status_code, head.content) == (whole.status_code, b""), path
        assert all(head.headers[name] == whole.headers[name] for name in ("Content-Type", "Content-Length"))
    assert [(await watched.http.head(path)).status_code for path in ("/live", "/", "/no")] == [200, 200, 404]


async def test_a_feed_reader_gets_absolute_links_by_the_address_that_it_used(watched):
    await watched.stage.does("ada", SIGNAL)
    await watched.set(VILLAGE_WEBUI_TRUSTED_PROXIES="127.0.0.1")
    proxied = {"Host": "village.example.org", "X-Forwarded-Proto": "https"}
    for origin, headers in ((watched.url, {}), ("https://village.example.org", proxied)):
        parsed = feedparser.parse((await watched.http.get("/signals.atom", headers=headers)).content)
        (entry,) = parsed.entries
        assert (parsed.bozo, parsed.version, entry.title, entry.author) == (False, "atom10", SIGNAL["title"], "01-ada")
        assert [link.href for link in (*parsed.feed.links, *entry.links)] == [
            f"{origin}{path}" for path in ("/signals.atom", "/signals", "/signals/S1")
        ]
        assert entry.updated_parsed[:3] == (2030, 1, 7)
        assert "<strong>turns</strong>" in entry.content[0].value


async def test_a_viewer_is_told_when_its_page_fails_or_needs_signing_in(watched, monkeypatch):
    async def read_first_page(path):
        async with watched.http.stream("GET", "/live", params={"page": path}) as stream:
            return json.loads(await anext(line[6:] async for line in stream.aiter_lines() if line.startswith("data: ")))

    async def away(*arguments, **options):
        raise Unavailable("It is away.")

    assert "For the operator" in await read_first_page("/findings")
    monkeypatch.setattr(watched.observers.client, "_call", away)
    assert "data-failed" in await read_first_page("/dashboard")
