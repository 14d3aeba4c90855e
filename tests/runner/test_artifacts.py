import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from tests.stage import artifact, staged
from tests.support import bash, caller
from village.commons import artifacts
from village.commons.item_store import ItemReader
from village.core.errors import Damaged
from village.core.files import PACKAGE
from village.runtime.database import open_scratch_database

WRITE = bash("echo 'wc -w' > wc.sh")
REGISTER = artifact("register", path="wc.sh", check="test $(echo a b c | sh wc.sh) = 3")
VERIFY, ADOPT = artifact("verify", artifact="A1"), artifact("adopt", artifact="A1")
CARD = {"base_model": "none", "data_source": "seq", "budget": "1 s", "evaluation": "9 of 10", "retirement": "a week"}


async def artifact_offers(stage, name):
    offers = await stage.offers(name)
    return {label.partition(".")[2]: offers[label] for label in offers if label.startswith("artifact")}


async def test_only_what_is_possible_is_offered_and_a_new_artifact_comes_on_the_next_turn(stage):
    assert await artifact_offers(stage, "ada") == await artifact_offers(stage, "bo") == {}
    await stage.does("ada", WRITE)
    assert await artifact_offers(stage, "ada") == {"register": {"path": ["wc.sh"]}}
    await stage.does("ada", REGISTER)
    assert (await artifact_offers(stage, "ada")).keys() == {"list", "search", "retire"}
    offers = await artifact_offers(stage, "bo")
    assert offers["verify"] == offers["adopt"] == {"artifact": ["A1"]}
    assert "Artifact A1, a file by 01-ada, is unverified.\n> wc.sh | Check: test" in stage.site.shown_to("bo")
    await stage.does("bo", VERIFY)
    assert "verify" not in await artifact_offers(stage, "bo")
    assert "A1 is verified" in await stage.sees("ada")
    assert "A1, a file by 01-ada, is verified" in await stage.opening("cy")


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (REGISTER["check"], "is verified"),
        ("sh wc.sh", "is vacuous"),
        ("echo no; exit 3", "is refuted: its check fails with exit code 3. It printed:\n> no"),
        ("sleep 600", "is refuted: its check was ended (timed out)"),
        ("yes", "is refuted: its check was ended"),
    ],
)
async def test_the_verdict_is_on_the_stored_copy(site, check, said):
    async with staged(
        site.settle(ada=[], bo=[]).policy(check_seconds=30 if "wc" in check or "no" in check else 1)
    ) as stage:
        await stage.does("ada", WRITE, REGISTER | {"check": check}, bash("rm wc.sh"))
        assert said in await stage.does("bo", VERIFY)


async def test_nobody_verifies_their_own_or_reports_a_verdict_or_retires_anothers(stage):
    await stage.does("ada", WRITE, REGISTER)
    await stage.does("bo", bash("echo x > x"), artifact("register", path="x", check="true"))
    assert "a peer must verify" in await stage.is_refused("ada", VERIFY)
    assert "Only 01-ada" in await stage.is_refused("bo", artifact("retire", artifact="A1", reason="mine is better"))
    assert "no artifact" in await stage.is_refused("bo", artifact("adopt", artifact="../events"))
    runs = {"whole": {"job": "J1", "state": "exited", "exit_code": 1}, "emptied": None}
    for who in ("bo", "sandbox"):
        sent = caller(stage.village, "commons", who).post(
            "/v1/artifacts/A1/verifications", json=runs | {"resident": "bo"}
        )
        assert (await sent).status_code == 403


async def test_skills_and_models_are_listed_found_and_retired(stage):
    await stage.does("ada", bash("mkdir sum net; echo Add > sum/SKILL.md; echo w > net/w.safetensors"))
    await stage.does("ada", artifact("register", path="sum", check="grep Add SKILL.md", purpose="adds numbers"))
    assert "register_model" in await stage.is_refused("ada", artifact("register", path="net", check="true"))
    await stage.does("ada", artifact("register_model", path="net", check="true", **CARD))
    assert dict((await stage.commons.artifact("A2")).card) == CARD
    listed = await stage.does("bo", artifact("list"))
    assert listed.index("A2, a model") < listed.index("A1, a skill")
    assert "A2" not in await stage.does("bo", artifact("search", query="Number"))
    await stage.does("ada", artifact("retire", artifact="A1", reason="wrong"))
    assert "No artifact" in await stage.does("bo", artifact("search", query="numbers"))
    assert "retired" in await stage.is_refused("bo", ADOPT)


async def test_listing_rests_once_it_shows_nothing_new(stage):
    await stage.does("ada", bash("echo hi > hi.txt"), artifact("register", path="hi.txt", check="grep hi hi.txt"))
    for is_offered in (True, False):
        await stage.does("bo", artifact("list"))
        assert ("artifact_operation.list" in await stage.offers("bo")) is is_offered


async def test_spaces_make_a_check_another_one_only_inside_quotes(stage):
    def register(check):
        return stage.does("ada", REGISTER | {"check": check})

    await stage.does("ada", WRITE)
    assert "artifact A1." in await register("grep 'wc -w' wc.sh")
    assert "A1 already" in await register(" grep   'wc -w'  wc.sh")
    assert "A2, made from A1" in await register("grep 'wc  -w' wc.sh")


async def test_lineage_follows_a_changed_copy_and_an_unchanged_one_is_no_new_artifact(stage):
    await stage.does("ada", WRITE, REGISTER)
    assert "A1 already" in await stage.does("bo", ADOPT, REGISTER)
    assert "A2, made from A1" in await stage.does(
        "bo", bash("mkdir bin; sed s/w$/l/ wc.sh > bin/wc.sh"), REGISTER | {"path": "bin/wc.sh"}
    )
    assert "A3, made from A1" in await stage.does(
        "bo", bash("cp wc.sh n.sh"), REGISTER | {"path": "n.sh", "parent": "A1"}
    )
    assert "artifact A4." in await stage.does("bo", bash("echo 1 > other"), REGISTER | {"path": "other"})
    said = await stage.does(
        "cy", bash("village-artifact adopt A1 && echo >> wc.sh && village-artifact register wc.sh true")
    )
    assert "A5, made from A1" in said


async def test_a_resident_cannot_fill_the_archive(stage, monkeypatch):
    monkeypatch.setattr(artifacts, "DAILY_BYTES", 15)
    await stage.does("ada", WRITE, REGISTER, bash("echo more >> wc.sh"))
    assert "a day" in await stage.is_refused("ada", REGISTER)
    stage.wait(days=1)
    await stage.does("ada", REGISTER)


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("UPDATE blobs SET content = x'00' WHERE length(content) = 6", "files of artifact A1"),
        ("UPDATE items SET body = replace(body, 'unverified', 'verified')", "artifact 1 differs"),
        ("DELETE FROM items", "artifact 1 differs"),
    ],
)
async def test_verify_names_a_changed_artifact(site, sql, named):
    await site.settle(ada=[WRITE, REGISTER]).run(2)
    with closing(sqlite3.connect(site.root / "commons/commons.db")) as db, db:
        db.execute(sql)
    async with site.open() as village:
        with pytest.raises(Damaged, match=named):
            await village.commons.verify()


async def test_what_is_in_the_archive_is_offered_for_registering_again_once_it_has_changed(stage):
    await stage.does(
        "ada", bash("echo 'echo 7' > seven.sh"), artifact("register", path="seven.sh", check="sh seven.sh | grep 7")
    )
    assert "To adopt it is to get a copy" in await stage.does("bo", artifact("verify", artifact="A1"))
    await stage.does("bo", artifact("adopt", artifact="A1"), bash("sh seven.sh"))
    await stage.opening("ada")
    assert "artifact_operation.register" not in await stage.offers("ada") | await stage.offers("bo")
    await stage.does("bo", bash("echo 'echo 8' >> seven.sh"))
    assert (await stage.offers("bo"))["artifact_operation.register"]["path"] == ["seven.sh"]
    await stage.does("bo", artifact("register", path="seven.sh", check="true"))
    await stage.does("ada", artifact("verify", artifact="A2"))
    assert (await stage.offers("bo"))["artifact_operation.register"]["path"] == ["seven.sh"]


async def test_a_search_loads_only_its_hits(stage):
    await stage.does("ada", bash("echo 1 > mill.txt"), artifact("register", path="mill.txt", check="grep 1 mill.txt"))
    with closing(open_scratch_database(PACKAGE / "commons/migrations")) as db:
        db.execute("ATTACH ? AS village", [str(stage.site.root / "commons/commons.db")])
        db.execute("""WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies LIMIT 10000)
            INSERT INTO main.items SELECT kind, n, state, changed, json_set(body, '$.id', 'A' || n)
            FROM copies, village.items""")
        tracemalloc.start()
        found = artifacts.search(ItemReader(db, stage.village.runner.context.directory), "mills", 2)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert [artifact.id for artifact in found] == ["A10000", "A9999"]
    assert peak < 2**20
