import random

from tests.memory.test_gateway import ask, found, save
from village.memory import index
from village.memory.access import ReadAccess
from village.runtime.database import insert

FIXED = {"kind": "note", "metadata": "{}", "standing": "supposed", "hedged": 0, "salt": "", "created_at": ""}


async def test_a_reply_is_found_by_its_question(village):
    for content, thread in [("Where does the heron nest?", "a"), ("Unrelated.", "b"), ("By the old mill.", "a")]:
        await save(village, "ada", content, thread=thread, scope="shared")
        await save(village, "ada", "Nobody else may see this.", thread=thread)
    assert await found(village, "bo", "heron") == ["Where does the heron nest?", "By the old mill."]


async def test_near_copies_do_not_fill_the_results(village):
    await save(village, "bo", "A disk can be checked with smartctl, which is slow and needs root on most machines.")
    for number in range(3):
        await save(village, "bo", f"The disk is {number}% full.")
    for number in range(170):
        await save(
            village, ("ada", "cy")[number % 2], f"{'Yes, t' if number % 3 else 'T'}he disk is full", scope="shared"
        )
    first, *others = await ask(village, "bo", "disk full")
    assert (first["id"], len(first["copies"])) == ("M5", 169)
    assert [hit["id"] for hit in others] == ["M1", "M4", "M3", "M2"]


async def test_a_denial_is_no_copy(village):
    for content in ("The old well by the mill is dry.", "The old well by the mill is not dry."):
        await save(village, "ada", content)
    assert len(await found(village, "ada", "well")) == 2


async def test_a_snippet_is_the_part_that_matches(village):
    await save(village, "ada", "Filler sentence. " * 200 + "The heron nests by the mill. " + "More filler. " * 200)
    (hit,) = await ask(village, "ada", "heron", snippet_chars=60)
    assert "heron nests" in hit["snippet"]
    assert len(hit["snippet"]) <= 60


async def test_filed_and_waiting_records_are_ranked_as_a_plain_scan_would(village):
    chance, words = random.Random(1), [f"w{number}x" for number in range(30)]
    texts = {}

    def fill(db):
        for number in (*range(1, 200), *range(2**16 - 100, 2**16 + 50)):  # past the end of a block
            audience, picked = chance.choice(["shared", "01", "02"]), chance.sample(words, 6)
            index.add(
                db, insert(db, "memories", id=number, owner="01", audience=audience, content=" ".join(picked), **FIXED)
            )
            texts[number] = set(picked) if audience != "02" else set()

    database = village.gateway._database
    await database.write(fill)
    for _ in range(20):
        query = " ".join(chance.sample(words, 5))
        matches = database.read_at_once(lambda db, query=query: index.search(db, ReadAccess("01", ""), query, 10))
        worth = {number: sum(matches.weights.get(word, 0) for word in text) for number, text in texts.items()}
        assert [round(worth[number], 6) for number in sorted(matches.scores, key=worth.get)] == [
            round(score, 6) for score in sorted(worth.values())[-10:]
        ]


async def test_a_rebuild_mends_a_wrong_index(village):
    database, chance, words = village.gateway._database, random.Random(2), [f"w{number}x" for number in range(30)]

    def fill(db):
        for number in (*range(1, 600), *range(2**16 - 40, 2**16 + 40)):
            content = " ".join(chance.sample(words, number % 7))
            chosen = {"audience": chance.choice(["shared", "01"]), "thread": chance.choice(["a", None])}
            index.add(db, insert(db, "memories", id=number, owner="01", content=content, **chosen, **FIXED))
        index.file_waiting(db)

    def spoil(db):
        db.execute("DELETE FROM wordings WHERE id % 3 = 0")
        db.execute("UPDATE wordings SET terms = 'wrong', gist = 0, follows = 1 WHERE id % 3 = 1")
        db.execute("UPDATE postings SET term = 'stale' WHERE term = 'w1x'")
        db.execute("UPDATE audiences SET terms = 1")

    def tables():
        names = ("wordings", "postings", "audiences")
        return [set(map(tuple, database.rows(f"SELECT * FROM {name}"))) for name in names]

    await database.write(fill)
    whole = tables()
    await database.write(spoil)
    assert [step async for step in village.clients.memory.rebuild()] == []
    assert tables() == whole
