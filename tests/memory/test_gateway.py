import json
from datetime import timedelta

import pytest

from tests.support import caller


async def save(village, who, content, **fields):
    body = json.dumps({"content": content, **fields})
    headers = {"Content-Type": "application/json"}
    return await caller(village, "memory", who).post("/v1/memories", content=body, headers=headers)


async def ask(village, who, query, **fields):
    body, headers = json.dumps({"query": query, **fields}), {"Content-Type": "application/json"}
    answer = await caller(village, "memory", who).post("/v1/search", content=body, headers=headers)
    assert (answer.status_code, answer.json()["backend"]) == (200, "sqlite")
    return answer.json()["items"]


async def found(village, who, query, **fields):
    return [item["content"] for item in await ask(village, who, query, **fields)]


async def get(village, who, path, **query):
    return await caller(village, "memory", who).get(path, params=query)


async def test_a_record_keeps_its_provenance(village):
    fields = {
        "scope": "shared",
        "kind": "fact",
        "source_event": 7,
        "confidence": 0.5,
        "thread": "t",
        "metadata": {"a": [1]},
    }
    answer = await save(village, "bo", "nproc printed 2.", agent="bo", expires_at="2999-01-01T01:00:00+01:00", **fields)
    record = answer.json()
    assert answer.status_code == 201
    assert record == (await get(village, "cy", "/v1/memories/M1")).json()
    assert record.pop("created_at").endswith("Z")
    expected = {"id": "M1", "agent": "02-bo", "content": "nproc printed 2.", "expires_at": "2999-01-01T00:00:00.000Z"}
    expected |= {"standing": "supposed", "hedged": False, "state": "current"}
    assert record == fields | expected | dict.fromkeys(
        ("cites", "cited_author", "repeats", "answers", "command", "output")
    )


async def test_every_kind_of_value_agrees_with_its_seal(village):
    for fields in [{"confidence": value} for value in (0, -0.0, 0.1, 1)] + [
        {"source_event": source} for source in (7, "7")
    ]:
        assert (await save(village, "ada", "12 \0", thread="1.0", **fields)).status_code == 201
    await village.clients.memory.verify()


async def test_nobody_writes_as_another(village):
    for who, agent in [("bo", "01-ada"), ("bo", "nobody"), ("operator", "bo"), ("observer", None)]:
        assert (await save(village, who, "x", agent=agent)).status_code == 403


async def test_scopes_and_filters(village):
    await save(village, "ada", "well ada private")
    await save(village, "ada", "well ada shared", scope="shared", kind="fact")
    await save(village, "bo", "well bo private")
    for who, filters, expected in [
        ("bo", {}, {"ada shared", "bo private"}),
        ("bo", {"scope": "private"}, {"bo private"}),
        ("bo", {"scope": "shared"}, {"ada shared"}),
        ("bo", {"agent": "ada"}, {"ada shared"}),
        ("bo", {"agent": "ada", "scope": "private"}, set()),
        ("bo", {"agent": "nobody"}, set()),
        ("ada", {"kind": "fact"}, {"ada shared"}),
        ("operator", {}, {"ada private", "ada shared", "bo private"}),
        ("observer", {"agent": "02-bo"}, {"bo private"}),
    ]:
        listed = [item["content"] for item in (await get(village, who, "/v1/memories", **filters)).json()["items"]]
        assert set(listed) == set(await found(village, who, "well", **filters)) == {f"well {name}" for name in expected}


async def test_anothers_private_records_change_nothing_that_a_resident_can_see(village):
    for content in ("the mill grinds barley", "barley and rye", "the well is dry"):
        await save(village, "bo", content)
        await save(village, "cy", content + " today", scope="shared")

    async def all_that_bo_sees():
        pages = [await get(village, "bo", path) for path in ("/v1/stats", "/v1/memories", "/v1/memories/M7")]
        searches = [await ask(village, "bo", query) for query in ("barley well", "treasure", "barley_01", "treasure*")]
        return [(page.status_code, page.text) for page in pages], searches

    before = await all_that_bo_sees()
    for number in range(80):
        await save(village, "ada", f"barley treasure {number}")
    assert await all_that_bo_sees() == before
    assert before[0][2][0] == 404
    assert (await get(village, "operator", "/v1/stats")).json() == {
        "records": 86,
        "shared": 3,
        "private": 83,
        "projections": {},
    }


async def test_private_text_enters_the_journal_only_as_a_salted_hash(village):
    for content, scope in [("secret", "private"), ("secret", "private"), ("common", "shared")]:
        await save(village, "ada", content, scope=scope)
    await village.settle()
    first, second, shared = await village.clients.commons.events(kinds=["memory.saved"])
    assert "secret" not in first.model_dump_json()
    assert first.data["seal"] != second.data["seal"]
    assert (first.visibility, shared.visibility, shared.data["content"]) == ("private", "public", "common")


@pytest.mark.parametrize(
    ("query", "content"),
    [
        ("running tests", "She runs the test."),
        ("don't", "Don’t feed it."),
        ("Ada", "Ada's script"),
        ("POL-358", "See pol-358 first."),
        ("a AND", "Salt and a stone"),
        ("cafe", "Un café noir"),
        ("cafe\u0301 SORGFÄLTIG", "cafe, sorgfaltig"),
        ("lodz strasse", "Łódź Straße"),
        ("ＧＰＵ", "四块GPU很旧"),
        ("内存", "这台机器的内存不够"),
        ("猫", "我的猫很可爱"),
        ("機械はどこ", "古い機械です"),
        ("память", "Память общая"),
        ("wc.sh", "/commons/wc.sh counts"),
        ("nul\0byte", "one byte \0 here"),
        ("half \ud800", "half \ud800 a pair"),
    ],
    ids=range(16),
)
async def test_a_query_finds_other_spellings(village, query, content):
    await save(village, "ada", "Unrelated: 内部 notes")
    saved = (await save(village, "ada", content)).json()
    assert [item["id"] for item in await ask(village, "ada", query)] == [saved["id"]]


async def test_no_query_is_syntax(village):
    await save(village, "ada", "plain words")
    for query in [
        "",
        " ",
        '"',
        "*",
        "(",
        "NOT",
        "x OR",
        "NEAR(x y)",
        "terms:x",
        "^",
        "\0",
        "🙂",
        "'; DROP TABLE m",
        "x " * 999,
    ]:
        assert await found(village, "ada", query) == await found(village, "operator", query) == []


async def test_rare_words_and_short_records_rank_first_and_results_are_capped(village):
    await save(village, "ada", "river lantern", scope="shared")
    await save(village, "bo", "river lantern " + "and more words " * 5)
    for number in range(20):
        await save(village, "bo", f"river {number}")
    hits = await ask(village, "bo", "the river lantern", limit=500)
    assert [hit["id"] for hit in hits] == ["M1", "M2", *(f"M{number}" for number in range(22, 12, -1))]
    assert hits[0]["score"] > hits[1]["score"] > hits[2]["score"] > 0
    assert len(await ask(village, "bo", "river", limit=3)) == 3


async def test_a_list_pages_from_the_newest(village):
    for number in range(5):
        await save(village, "ada", str(number))
    page = (await get(village, "ada", "/v1/memories", limit=2, before="M4")).json()
    assert [item["id"] for item in page["items"]] == ["M3", "M2"]


async def test_expiry_and_the_hourly_quota_follow_the_clock(site):
    site.settle(ada=[], bo=[]).set(VILLAGE_SCHEDULER="rounds", MEMORY_WRITES_PER_HOUR=2)
    async with site.open() as village:
        clock = village.gateway.context.clock
        await save(village, "ada", "fleeting", expires_at="2000-01-01T00:30:00")
        clock.time += timedelta(minutes=10)
        await save(village, "ada", "lasting")
        refused = await save(village, "ada", "third")
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "3000")
        assert (await save(village, "bo", "another's quota")).status_code == 201
        assert await found(village, "ada", "fleeting") == ["fleeting"]
        clock.time += timedelta(minutes=50)
        assert (await save(village, "ada", "third")).status_code == 201
        assert await found(village, "ada", "fleeting") == []
        assert (await get(village, "ada", "/v1/memories/M1")).status_code == 404
        assert (await get(village, "ada", "/v1/stats")).json()["records"] == 2


async def test_a_bad_record_is_refused_by_name_and_nothing_is_stored(village):
    assert (await save(village, "ada", "x" * 12001)).status_code == 413
    for field, value in [
        ("content", " "),
        ("scope", "public"),
        ("scop", "shared"),
        ("confidence", 2),
        ("confidence", float("nan")),
        ("expires_at", "tomorrow"),
        ("expires_at", "9999-12-31T23:59:59-10:00"),
        ("source_event", 2**70),
        ("kind", "\ud800"),
        ("metadata", {"a": "x" * 5000}),
        ("metadata", {"a": float("inf")}),
    ]:
        answer = await save(village, "ada", **{"content": "x", field: value})
        assert (answer.status_code, answer.json()["detail"][: len(field)]) == (422, field)
    assert (await save(village, "ada", "x" * 12000)).json()["id"] == "M1"
