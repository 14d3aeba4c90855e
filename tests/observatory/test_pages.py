import json
import re
from xml.etree import ElementTree

import pytest

from tests.stage import staged
from tests.support import bash, note, post, remember, token_of
from tests.watching import OPERATORS_PAGES, PUBLIC_PAGES, watching
from village.commons.schemas.board import NewPost
from village.commons.schemas.notices import NewMessage
from village.contracts.events import EventData
from village.core.errors import Unavailable
from village.observatory.activity import _PHRASES, find_item_field
from village.observatory.consequences import _WITHOUT_A_SUBJECT
from village.observatory.markdown import render
from village.observatory.redaction import redact

MARKUP = '"><script>x</script><img src=x onerror=x> [a](javascript:x)'
FOR_PROGRAMS = [
    "/days.atom",
    "/artifacts/A2/download",
    "/api/activity?kind=all&limit=200",
    "/api/telemetry",
    "/api/telemetry/history",
    "/signals.atom",
]


async def test_every_page_has_an_empty_state(watched):
    for path in (
        "/",
        "/residents/ada",
        "/tasks",
        "/teams",
        "/artifacts",
        "/talk",
        "/dashboard",
        "/signals",
        "/contact",
    ):
        assert 'class="empty"' in await watched.page(path)
    for path in ("/findings", "/turns", "/activity?q=nothing"):
        assert 'class="empty"' in await watched.page(path, "operator")
    for path in ("/tasks/T1", "/teams/x", "/artifacts/A1", "/signals/S0", "/residents/operator", "/events/99", "/no"):
        assert "Not here" in await watched.page(path, status=404)
    for path in ("/activity?before=x", "/dashboard?span=ever", "/events/" + "9" * 30, "/activity?q=" + "a" * 300):
        assert "That did not work" in await watched.page(path, status=422)


async def test_the_pages_show_the_village_and_markup_stays_text(watched):
    await watched.live_a_day(MARKUP)
    await watched.stage.commons.send_letter(NewMessage(message=MARKUP, name=MARKUP))
    await watched.stage.does("bo", bash(f"echo '{MARKUP}'"))
    last = len(await watched.stage.village.clients.runner.turns())
    for who, paths in ((None, PUBLIC_PAGES), ("operator", [*PUBLIC_PAGES, *OPERATORS_PAGES, f"/turns/{last}"])):
        for path in (*paths, f"/activity?q={MARKUP}&resident={MARKUP}&kind={MARKUP}"):
            page = await watched.page(path, who)
            assert not re.search(r'<script>|<img src=x|href="javascript|\sstyle=|(src|href)="(https?:)?//', page), path
    home = await watched.page("/")
    assert all(text in home for text in ("01-ada", "I built wc.sh", "Count the primes", "&lt;script&gt;x"))
    assert re.findall(
        r'<a href="/artifacts/(A\d)" class="verified[^>]*translate\((\d+)', await watched.page("/artifacts/A2")
    ) == [("A1", "4"), ("A2", "248")]
    assert (await watched.page("/talk")).count('class="arrow') == 2
    policy = (await watched.http.get("/no")).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    feed = ElementTree.fromstring((await watched.http.get("/signals.atom")).content)
    title, content = (feed.find(f"{{*}}entry/{{*}}{name}").text for name in ("title", "content"))
    assert title == f"Our first tool {MARKUP}"
    assert "<strong>word counter</strong>" in content
    assert "&lt;script&gt;" in content


async def test_the_public_view_hides_what_is_private(watched):
    await watched.live_a_day("at 192.0.2.7:11434 with ghp_abcdefghij0123456789xyz")
    stage = watched.stage
    await stage.does("ada", remember("quince one"), note("quince two"), post("quince three", to="bo"))
    await stage.does("bo", bash("echo quin''ce four"))
    await stage.commons.send_letter(NewMessage(message="quince five"))
    await watched.set(OLLAMA_AGENT_3_URL="http://127.0.0.1:9")
    await stage.turn("cy")
    await watched.sample()
    (direct,) = [event for event in await stage.events("board.posted") if "quince" in event.data["message"]]
    public = [await watched.page(path) for path in (*PUBLIC_PAGES, *FOR_PROGRAMS, "/residents/cy")]
    public.append(await watched.page(f"/events/{direct.seq}", status=404))
    for secret in ("quin", "192.0.2.7", "ghp_", "127.0.0.1", '"seal"', str(stage.site.root)):
        assert not [page for page in public if secret in page.replace(f"{watched.url}/", "/")], secret
    for words in ("quince", "192.0.2.7", "ghp_abcdefghij0123456789xyz"):
        assert (await watched.http.get("/api/activity", params={"q": words, "limit": 1})).json() == {
            "items": [],
            "older": None,
        }
    assert "which <mark>counts</mark> words" in await watched.page("/activity?q=counted&kind=board")
    for path in (*OPERATORS_PAGES, "/api/findings"):
        for who in (None, "ada", "visitor"):
            await watched.page(path, who, 401)
    whole = "".join([await watched.page(path, "operator") for path in ("/", "/activity", "/turns", "/residents/cy")])
    assert all(
        text in whole
        for text in ("quince one", "quince three", "quince four", "quince five", "192.0.2.7", "127.0.0.1:9")
    )


async def test_activity_is_filtered_searched_and_paged(watched):
    await watched.stage.does("ada", post("The mills are turning."), post("水車が回っている"))
    await watched.stage.does("bo", post("One mill is broken."), remember("The mill is old.", "shared"))
    await watched.set(OLLAMA_AGENT_2_NAME="bob")
    await watched.stage.village.settle()

    async def found(**query):
        answer = (await watched.http.get("/api/activity", params=query)).json()
        return [item["data"].get("message", item["kind"]) for item in answer["items"]], answer["older"]

    assert await found(q="MILL") == (["memory.saved", "One mill is broken.", "The mills are turning."], None)
    assert await found(q="mill", resident="bob", kind="board") == (["One mill is broken."], None)
    assert await found(q="水車") == (["水車が回っている"], None)
    assert (await found(kind="turn.ended,village"))[0] == ["turn.ended"] * 4 + ["village.founded"]
    first, older = await found(kind="board", limit=2)
    assert (len(first), await found(kind="board", limit=2, before=older)) == (2, (["The mills are turning."], None))
    for query in ('" OR *', "tags:vprivate0", "NEAR(", "\0", "ª²"):
        assert await found(q=query) == ([], None)


async def test_the_operator_signs_in_sees_a_whole_turn_and_signs_out(watched):
    turn = await watched.stage.turn("ada", bash("echo hello"))
    sign_in, token = watched.http.post, token_of(watched.stage.village, "operator")
    assert (await sign_in("/sign-in", data={"token": token_of(watched.stage.village, "ada")})).status_code == 403
    assert (
        await sign_in("/sign-in", data={"token": token}, headers={"Origin": "https://example.org"})
    ).status_code == 403
    answer = await sign_in("/sign-in", data={"token": f" {token}\n", "then": "//example.org"})
    assert (answer.status_code, answer.headers["Location"]) == (303, "/")
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    assert token not in answer.headers["Set-Cookie"]
    page = await watched.page(f"/turns/{turn.id}")
    assert all(
        text in page for text in ("You live in AI Village", "memory_search", "echo hello", "&gt; hello", "On the lane")
    )
    cookies = dict(watched.http.cookies)
    await watched.http.post("/sign-out")
    watched.http.cookies = cookies
    await watched.page("/turns/1", status=401)


async def test_each_viewer_is_sent_its_own_view_when_it_changes(watched):
    async def next_page_with(lines, text):
        async for line in lines:
            if line.startswith("data: ") and text in (page := json.loads(line[6:])):
                return page
        raise AssertionError("The stream ended.")

    async with (
        watched.http.stream("GET", "/live?page=/activity") as public,
        watched.http.stream("GET", "/live?page=/activity", headers=watched.bearer()) as private,
    ):
        for to in ("bo", "everyone"):
            await watched.stage.commons.post(NewPost(to=to, message=f"News for {to}."))
        assert "News for bo." not in await next_page_with(public.aiter_lines(), "News for everyone.")
        assert "News for bo." in await next_page_with(private.aiter_lines(), "News for everyone.")
    for page in ("/live", "//example.org", "http://example.org/", "/sign-in", "/tasks/../live"):
        assert (await watched.http.get("/live", params={"page": page})).status_code == 404


async def test_the_pages_do_without_telemetry_and_mark_interventions(watched, monkeypatch):
    await watched.stage.village.clients.runner.control("pause", "bo")
    await watched.catch_up()
    await watched.sample()
    page = await watched.page("/dashboard")
    assert all(text in page for text in ('class="marks"', "paused 02-bo"))

    async def away(*arguments, **options):
        raise Unavailable("/a/private/path")

    monkeypatch.setattr(watched.observers.client, "_call", away)
    page = await watched.page("/", "operator")
    assert all(text in page for text in ("Telemetry does not answer", "02-bo"))
    assert "/a/private" not in await watched.page("/dashboard", status=503)


async def test_a_reply_with_odd_values_and_keys_breaks_no_page_and_shows_nothing_private(watched):
    await watched.stage.does("ada", post(42), bash("true") | {"operation": "quince"}, post(43))
    await watched.stage.turn("bo", {"action": "board_read", "operation": None})
    await watched.catch_up()
    for path in ("/", "/residents/ada", "/residents/bo"):
        assert "quince" not in await watched.page(path)
        await watched.page(path, "operator")


async def test_under_rounds_today_follows_the_logical_clock_and_interventions_are_still_marked(site):
    await site.settle(ada=[post("Hello.")]).set(VILLAGE_SCHEDULER="rounds").run(2)
    async with staged(site) as stage, watching(stage) as watched:
        await watched.sample()
        await stage.village.clients.runner.control("pause", "ada")
        await watched.catch_up()
        await watched.sample(minutes=1)
        assert re.search(r"Turns in 24 hours</dt><dd>2<", await watched.page("/"))
        assert 'class="marks" d="M992 0V100"' in await watched.page("/dashboard")


def test_an_escape_in_markdown_hides_nothing_from_redaction():
    text = r"api\_key: abc123def456 at [192\.0\.2\.7](http://192\.0\.2\.7/)"
    assert render(text, 2, redact) == '<p>[hidden] at <a rel="nofollow noopener ugc">[hidden]</a></p>\n'


def test_every_kind_of_event_has_a_phrase_of_its_own_fields():
    def kinds(base):
        for kind in base.__subclasses__():
            yield from [kind] * hasattr(kind, "kind")
            yield from kinds(kind)

    for kind in kinds(EventData):
        phrases = [text for key, text in (_PHRASES | _WITHOUT_A_SUBJECT).items() if key.split()[0] == kind.kind]
        assert phrases, kind
        for phrase in phrases:
            assert set(re.findall(r"\{(\w+)", phrase)) <= set(kind.model_fields)
            assert "|" not in phrase or find_item_field(kind.kind, kind.model_fields) in kind.model_fields


@pytest.mark.parametrize(
    "secret",
    [
        *("192.0.2.7", "192.0.2.7:11434", "2001:db8::1", "::1", "gpu-box.local", "gpu-box:11434", "localhost:8000"),
        *(
            "ada@example.org",
            "00:00:5e:00:53:01",
            "vlg_" + "0a" * 24,
            "password=hunter2!",
            "Bearer abcdef0123456789abc",
        ),
        *("Password:** Tr0ub4dor9", "--token abc123def456", "curl -u admin:S3cretPass", "gpubox:443"),
        "-----BEGIN RSA PRIVATE KEY-----\nabc\ndef\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_an_address_or_a_secret_is_hidden(secret):
    assert redact(f"See {secret} now.") == "See [hidden] now."


@pytest.mark.parametrize(
    "text",
    [
        "At 12:30:45.",
        "Python 3.11.7",
        "qwen3:4b",
        "turn:12345",
        *("std::vector", "Path.home()", "token = tokens[i+1]", "a::b", "max_tokens:2048", "main.py:1234"),
        "a[::2]",
        "https://example.org/a",
        "wc.sh:12",
        "2030-01-07T12:00:00.000Z",
    ],
)
def test_other_text_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "text",
    [
        *(
            "[a](javascript:x)",
            "[a](JaVaScRiPt:x)",
            "[a](java&#115;cript:x)",
            "<javascript:x>",
            "[a](data:text/html,x)",
        ),
        *("[a]\n\n[a]: vbscript:x", "[a](//example.org)", "[a](/sign-out)", "<b onclick=x>a</b>", "![a](x.png)"),
    ],
)
def test_markdown_makes_nothing_active(text):
    assert set(re.findall(r"</?(\w+)", render(text, 2))) == {"p"}


async def test_no_page_is_kept_for_the_back_button(watched):
    for path in ("/", "/turns", "/findings"):
        answer = await watched.http.get(path, headers=watched.bearer())
        assert (answer.status_code, answer.headers["Cache-Control"]) == (200, "no-store")
