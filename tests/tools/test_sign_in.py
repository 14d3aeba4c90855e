import asyncio
import time

import httpx

from tests.support import token_of
from tests.tools.clients import BACK
from village.tools.mcp.login import MOST_FAILURES
from village.tools.mcp.web import REGISTRATIONS_PER_HOUR


async def test_a_code_works_once_and_its_reuse_ends_the_login(door):
    client_id, code = await door.code("library:read")
    other = (await door.register()).json()["client_id"]
    for wrong in ({"code_verifier": "w" * 50}, {"redirect_uri": f"{BACK}/other"}, {"client_id": other}):
        form = {"client_id": client_id, "code": code} | wrong
        assert (await door.redeem(**form)).status_code == 400
    tokens = (await door.redeem(client_id, code)).json()
    assert (tokens["scope"], await door.status(tokens["access_token"])) == ("library:read", 200)
    assert (await door.redeem(client_id, code)).json()["error"] == "invalid_grant"
    assert await door.status(tokens["access_token"]) == 401
    stored = b"".join(path.read_bytes() for path in door.village.configuration.layout.state("tools").glob("tools.db*"))
    assert client_id.encode() in stored
    assert not [
        secret for secret in (code, tokens["access_token"], tokens["refresh_token"]) if secret.encode() in stored
    ]


async def test_of_two_redemptions_at_once_at_most_one_gets_tokens(door):
    code = await door.code()
    assert sorted(answer.status_code for answer in await asyncio.gather(door.redeem(*code), door.redeem(*code))) == [
        200,
        400,
    ]


async def test_refreshing_needs_no_new_login_rotates_and_gains_no_scope(door, monkeypatch):
    client_id, code = await door.code("library:read")
    first, now = (await door.redeem(client_id, code)).json(), time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3700)
    assert [await door.status(first[name]) for name in ("access_token", "refresh_token")] == [401, 401]
    assert (await door.refresh(client_id, first["refresh_token"], scope="library:write")).json()[
        "error"
    ] == "invalid_scope"
    second = (await door.refresh(client_id, first["refresh_token"])).json()
    assert await door.status(second["access_token"]) == 200
    assert (await door.refresh(client_id, first["refresh_token"])).status_code == 400
    assert await door.status(second["access_token"]) == 401


async def test_a_revoked_client_is_out_and_the_others_stay(stage, door):
    client_id, code = await door.code()
    tokens, other = (await door.redeem(client_id, code)).json(), await door.sign_in()
    await asyncio.to_thread(stage.site.cli, "mcp", "clients", "--revoke", "c1")
    listed = await asyncio.to_thread(stage.site.lines, "mcp", "clients", "--json")
    assert [(client["id"], client["name"], client["state"]) for client in listed] == [
        ("C1", "Desk Helper", "revoked"),
        ("C2", "Desk Helper", "approved"),
    ]
    assert (await door.status(tokens["access_token"]), await door.status(other)) == (401, 200)
    assert (await door.refresh(client_id, tokens["refresh_token"])).status_code == 400


async def test_a_client_can_give_its_tokens_back(door):
    client_id, code = await door.code()
    tokens = (await door.redeem(client_id, code)).json()
    await door.http.post("/revoke", data={"client_id": client_id, "token": tokens["refresh_token"]})
    assert await door.status(tokens["access_token"]) == 401


async def test_a_wrong_redirect_is_never_followed_and_pkce_is_required(door):
    for uri in ("javascript:alert(1)", "http://example.org/back", "https://example.org/#x"):
        assert (await door.register(redirect_uris=[uri])).json()["error"] == "invalid_redirect_uri"
    client = (await door.register(token_endpoint_auth_method="client_secret_post")).json()
    assert (client["token_endpoint_auth_method"], client.get("client_secret")) == ("none", None)
    wrong = await door.authorize(client["client_id"], redirect_uri="https://example.org/back")
    assert (wrong.status_code, "Location" in wrong.headers) == (400, False)
    for change in (
        {"code_challenge": None},
        {"code_challenge_method": "plain"},
        {"resource": "https://example.org/mcp"},
    ):
        back = httpx.URL((await door.authorize(client["client_id"], **change)).headers["Location"])
        assert (back.path, "error" in back.params) == ("/back", True)


async def test_only_the_operator_lets_a_client_in_and_guessing_is_slowed(door):
    client_id = (await door.register(client_name="<script>x</script>")).json()["client_id"]
    page = (await door.authorize(client_id, scope="library:read")).headers["Location"]
    shown = await door.http.get(page)
    assert ("&lt;script&gt;" in shown.text, "<script>" in shown.text, "memory:write" in shown.text) == (
        True,
        False,
        False,
    )
    assert "frame-ancestors 'none'" in shown.headers["Content-Security-Policy"]
    back = (
        await door.http.post(page, data={"password": door.password, "scope": ["library:read", "library:write"]})
    ).headers["Location"]
    assert (await door.redeem(client_id, httpx.URL(back).params["code"])).json()["scope"] == "library:read"
    assert (await door.http.post(page, data={"password": door.password})).status_code == 400
    page = (await door.authorize(client_id)).headers["Location"]
    guesses = [
        token_of(door.village, "ada"),
        token_of(door.village, "observer"),
        *["é"] * (MOST_FAILURES - 2),
        door.password,
    ]
    assert [(await door.http.post(page, data={"password": guess})).status_code for guess in guesses] == [
        403
    ] * MOST_FAILURES + [429]
    assert "error=access_denied" in (await door.http.post(page, data={"deny": "1"})).headers["Location"]


async def test_registrations_are_limited(door):
    answers = [await door.register() for _ in range(REGISTRATIONS_PER_HOUR + 1)]
    assert [answer.status_code for answer in answers] == [201] * REGISTRATIONS_PER_HOUR + [429]
    assert int(answers[-1].headers["Retry-After"]) > 0
