import asyncio

import pytest

from tests.watching import LOGIN
from village.commons.schemas.notices import Letter
from village.observatory import access
from village.settings.configuration import load_configuration


async def send(watched, message="Hello.", auth=LOGIN, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return await watched.http.post("/contact", data={"message": message}, auth=auth, headers=headers)


async def letters(watched):
    return [letter.message for letter in await watched.stage.commons.list_all(Letter)]


async def test_a_message_reaches_residents_as_untrusted(watched):
    await watched.open_contact()
    assert (await send(watched, "Hällo,\r\nvillage.")).json() == {"letter": "L1"}
    multipart = await watched.http.post(
        "/contact", files={"message": (None, "Two"), "name": (None, "A guest")}, auth=LOGIN
    )
    assert (multipart.status_code, await letters(watched)) == (201, ["Hällo,\nvillage.", "Two"])
    assert not any(LOGIN[1].encode() in path.read_bytes() for path in watched.stage.site.root.rglob("*.json"))
    assert "untrusted message" in await watched.stage.sees("ada")
    assert {event.actor for event in await watched.stage.events("letter.received")} == {"visitor"}


async def test_it_is_closed_until_both_are_set_and_to_placeholders(watched):
    for user, password in (
        ("", ""),
        ("guest", ""),
        ("", "plum"),
        ("guest", "CHANGE_ME"),
        ("<user>", "plum"),
        ("admin", "admin"),
    ):
        await watched.set(VILLAGE_SIGNAL_AUTH_USER=user, VILLAGE_SIGNAL_AUTH_PASSWORD=password)
        answer = await send(watched, auth=(user, password))
        assert (answer.status_code, "closed" in answer.text) == (503, True)
    assert "VILLAGE_SIGNAL_AUTH_PASSWORD is a placeholder" in load_configuration(watched.stage.site.env).warnings[0]
    assert await letters(watched) == []


async def test_what_is_refused_names_why_and_keeps_the_text(watched):
    await watched.open_contact(VILLAGE_WEBUI_MAX_MESSAGE_CHARS=10)
    unasked = await send(watched, auth=None)
    assert (unasked.status_code, unasked.headers["WWW-Authenticate"][:5]) == (401, "Basic")
    for origin in ("https://example.org", "null", "http://127.0.0.1:1", "http://["):
        assert (await send(watched, Origin=origin)).status_code == 403
    assert [(await send(watched, text)).status_code for text in (" \n", "é" * 11, "a" * 300_000)] == [422, 413, 413]
    assert (await send(watched, auth=None, Authorization="Basic !")).status_code == 401
    assert (await watched.http.post("/contact", json={"message": "Hi"}, auth=LOGIN)).status_code == 422
    page = (await send(watched, "<b>at 192.0.2.7</b>", Accept="text/html")).text
    assert all(text in page for text in ("Shorten it to 10", "&lt;b&gt;at 192.0.2.7&lt;/b&gt;</textarea>"))
    assert await letters(watched) == []
    assert (await send(watched, "é" * 10, Origin=watched.url)).status_code == 201


@pytest.mark.parametrize(("trusted", "second"), [("", 429), ("192.0.2.1", 429), ("127.0.0.0/8", 201)])
async def test_the_rate_is_per_address_which_only_a_trusted_proxy_can_name(watched, trusted, second):
    await watched.open_contact(VILLAGE_WEBUI_MESSAGES_PER_HOUR=1, VILLAGE_WEBUI_TRUSTED_PROXIES=trusted)
    assert (await send(watched, X_Forwarded_For="198.51.100.1")).status_code == 201
    assert (await send(watched, X_Forwarded_For="198.51.100.2")).status_code == second
    again = await send(watched, X_Forwarded_For="198.51.100.3, 198.51.100.1")
    assert (again.status_code, again.headers["Retry-After"]) == (429, "3600")
    watched.stage.wait(hours=1)
    assert (await send(watched, X_Forwarded_For="198.51.100.1")).status_code == 201


async def test_all_addresses_together_have_a_limit_too(watched):
    await watched.open_contact(VILLAGE_WEBUI_MESSAGES_PER_HOUR=1, VILLAGE_WEBUI_TRUSTED_PROXIES="127.0.0.1")
    addresses = ["2001:db8::1", "2001:db8::2", *(f"198.51.100.{n}" for n in range(5))]
    assert [(await send(watched, X_Forwarded_For=address)).status_code for address in addresses] == [
        201,
        429,
        *[201] * 4,
        429,
    ]


async def test_wrong_passwords_are_slowed_and_then_shut_out_even_in_parallel(watched, monkeypatch):
    waits, sleep = [], asyncio.sleep

    class Hurried:
        @staticmethod
        async def sleep(seconds):
            waits.append(seconds)
            await sleep(0.05)

    monkeypatch.setattr(access, "asyncio", Hurried)
    await watched.open_contact()
    answers = await asyncio.gather(*(send(watched, auth=("guest", f"guess {n}")) for n in range(15)))
    assert sorted(answer.status_code for answer in answers) == [401] * 10 + [429] * 5
    assert waits == [0.25 * n for n in range(1, 11)]
    assert (await send(watched)).status_code == 429
    watched.stage.wait(minutes=15)
    assert (await send(watched)).status_code == 201
