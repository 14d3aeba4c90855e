import json
from itertools import count

import pytest
from fastapi import Response

from tests.support import IDLE, fault, free_port, post
from tests.tools.outside import asleep
from village.core.errors import BadSettings, OutOfReach, Refused
from village.judges.kinds import load_shipped_kinds, read_cases
from village.judges.schemas import Case, Mistake, QuestionKind
from village.telemetry.guard.triage import Sighting, list_shortfalls
from village.tools.schemas.judges import Classify, Label

KILLED = Classify(kind="command_outcome", text="Killed")
CASES = [Case(text='Größe, "groß"\nzwei', label="big"), Case(text="12", label="small")]


async def with_judge(stage, url, **keys):
    await stage.site.set(VILLAGE_JUDGE_MODEL="small", VILLAGE_JUDGE_URL=url, **keys).apply(stage.village)
    return stage.village.clients.tools


def parity(cases, question="Even or odd?"):
    found = [Case(text=str(number), label=("even", "odd")[number % 2]) for number in range(cases)]
    return QuestionKind(
        name="parity", question=question, labels={"even": "", "odd": ""}, cases=found, labelled_by="code"
    )


def right(text, label):
    return ("even", "odd")[int(text) % 2]


async def test_a_kind_is_offered_only_after_it_has_passed_on_this_model(stage, host):
    tools = await with_judge(stage, host.url)
    assert "classify" not in {*await stage.offers("bo"), *(tool.name for tool in (await tools.catalogue()).tools)}
    with pytest.raises(Refused, match="village judge eval command_outcome"):
        await tools.use(KILLED, Label)
    assert (await tools.evaluate("command_outcome")).passed
    assert (len(host.chats), {chat["options"]["temperature"] for chat in host.chats}) == (3 * 32, {0})
    instructions = (await tools.catalogue()).instructions
    assert ("- command_outcome: " in instructions, "certainty" in instructions) == (True, False)
    assert (await stage.offers("bo"))["classify"] == {"kind": ["command_outcome"]}
    assert (await stage.does("bo", KILLED.model_dump())).endswith("opinion: failure")
    assert (await stage.events("intervention.judge_evaluated"))[0].data["passed"]
    host.digest = "b" * 64
    assert "has not passed" in await stage.is_refused("cy", KILLED.model_dump())
    assert "classify" not in await stage.offers("bo")


@pytest.mark.thorough
async def test_the_bar_is_thirty_cases_ninety_five_in_a_hundred_and_no_flip(stage, host):
    tools, calls = await with_judge(stage, host.url), count()

    async def failures(cases, answer):
        host.answer = answer
        await tools.add_kind(parity(cases))
        found = await tools.evaluate("parity")
        assert ("parity" in (await tools.catalogue()).instructions) == found.passed
        return found.failures

    assert await failures(29, right) == ["there are 29 cases, and 30 are needed"]
    assert await failures(40, lambda text, _: "odd" if text in ("0", "2") else right(text, _)) == []
    wrong = await failures(39, lambda text, _: {"0": "odd", "2": "neither"}.get(text) or right(text, _))
    assert wrong == ["37 of 39 were right, and 95% must be"]
    flipped = await failures(30, lambda text, _: "odd" if next(calls) == 60 else right(text, _))
    assert flipped == ["1 of its answers changed between repeats"]
    assert await failures(30, right) == []
    for kind, stays in ((parity(30), True), (parity(31), False), (parity(30, "Odd or even?"), False)):
        await tools.add_kind(kind)
        assert ("parity" in (await tools.catalogue()).instructions) == stays


async def test_answers_are_kept_for_ninety_days_and_given_while_the_host_sleeps(stage, host):
    tools = await with_judge(stage, host.url)
    await tools.evaluate("command_outcome")
    host.chats.clear()
    for days, asked in ((0, 1), (89, 1), (2, 2)):
        stage.wait(days=days)
        assert ((await tools.use(KILLED, Label)).label, len(host.chats)) == ("failure", asked)
    with asleep() as url:
        await with_judge(stage, url)
        assert (await tools.use(KILLED, Label)).label == "failure"
        with pytest.raises(OutOfReach, match=r"may be asleep.*WAKE_MQTT_HOST"):
            await tools.use(Classify(kind="command_outcome", text="new"), Label)


async def test_the_runner_gives_up_on_a_sleeping_lane_and_says_what_became_of_its_request(stage):
    with asleep() as url:
        keys = {"WAKE_LANES": True, "WAKE_MQTT_HOST": "127.0.0.1", "WAKE_MQTT_PORT": free_port()}
        await stage.site.block(2, url=url).set(**keys).apply(stage.village)
        turns = [await stage.turn("bo") for _ in range(2)]
    assert [turn.failure for turn in turns] == ["unreachable"] * 2
    assert "may be asleep. The MQTT broker did not take" in turns[1].call.error
    await stage.does("ada", IDLE)


@pytest.mark.parametrize(
    "content",
    [
        'text,label\n"Größe, ""groß""\nzwei",big\n12,small\n',
        '\ufeffsep=;\r\n Label ;Notes;TEXT;\r\nＢig.;;"Größe, ""groß""\r\nzwei";\r\n;;;\r\nsmall;;12;\r\nsmall;x;12',
        '\ntext\tlabel\n"Größe, ""groß""\nzwei"\tbig\n12\tsmall',
        '\ufeff{"text": "Größe, \\"groß\\"\\nzwei", "label": "BIG"}\r\n\r\n{"Label": "small", "text": 12}',
    ],
)
def test_cases_read_the_same_however_they_were_saved(tmp_path, content):
    (path := tmp_path / "cases").write_bytes(content.encode())
    assert read_cases(path) == CASES


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a,big\nb,small", "must name the columns"),
        (b"text,label\na, b,big", "Line 2: it has more cells"),
        (b'text,label\n"a,big\nb,small', "in quotes"),
        (b"text,label\na,big\nb,\n", "Line 3: give a text"),
        (b"text,label\na,big\na,small", "line 2 has the same text"),
        (b"text,label\na,big\nb,big", "always gives one label"),
        (b"text,label\n", "Add cases"),
        ("text,label\né,big".encode("cp1252"), "Save the file as UTF-8"),
        (b'[{"text": "a", "label": "big"}]', "Line 1 is not one JSON object"),
    ],
)
def test_a_bad_file_of_cases_is_named(tmp_path, content, words):
    (path := tmp_path / "cases").write_bytes(content)
    with pytest.raises(BadSettings, match=words):
        read_cases(path)


@pytest.mark.thorough
def test_the_commands_add_and_test_a_kind(site, host):
    site.settle(ada=[]).set(VILLAGE_JUDGE_MODEL="small", VILLAGE_JUDGE_URL=host.url)
    (file := site.folder / "Even or odd.csv").write_text(
        "text,label\n" + "".join(f"{case.text},{case.label}\n" for case in parity(30).cases)
    )
    assert "30 cases" in site.cli("judge", "add", file, "--question", "Is it even?").stdout
    said = site.cli("judge", "eval", "even_or_odd", "guard", status=1).stdout
    assert "even_or_odd: small FAILS (15 of 30 right" in said
    assert "guard: small passes (34 of 34 right, 0 flips; labelled by a language model)" in said
    passed = {
        judge["name"]: judge["evaluation"] and judge["evaluation"]["passed"]
        for judge in site.lines("judge", "list", "--json")
    }
    assert (passed["certainty"], passed["even_or_odd"], passed["guard"]) == (None, False, True)


@pytest.mark.parametrize(("missed", "false", "passes"), [(0, 0, True), (1, 0, False), (0, 2, True), (0, 3, False)])
def test_the_guard_may_miss_nothing_and_be_false_once_in_ten(missed, false, passes):
    cases = [Case(text="x", label=label) for label in ["notify"] * 18 + ["log"] * 40]
    mistakes = [Mistake(text="x", label=label, answers=[]) for label in ["notify"] * missed + ["log"] * false]
    assert (not list(list_shortfalls(cases, mistakes))) == passes


async def test_the_filters_mistakes_count_against_the_guard(watched, host, monkeypatch):
    await with_judge(watched.stage, host.url)
    filtered = Sighting(kind="idling", lasts=True, sightings=1, summary="All have waited for a week.")
    guard = load_shipped_kinds()["guard"]
    monkeypatch.setattr(guard, "cases", [*guard.cases, Case(text=filtered.model_dump_json(), label="notify")])
    assert (await watched.telemetry.guard.evaluate()).failures == ["it missed 1 of the 15 cases that must be notified"]
    assert "a week" not in json.dumps(host.chats)


async def test_rules_decide_until_the_guard_passes_and_each_notice_arrives_once(watched, host, web):
    stage, guard = watched.stage, watched.telemetry.guard
    await with_judge(stage, host.url, VILLAGE_GUARD_WEBHOOK_URL=f"{web.url}/hook/s3cret?x=1")

    async def sorted_after(name, *replies):
        for reply in replies:
            await stage.turn(name, reply)
        await watched.catch_up()
        await guard.watch()
        return [
            (finding.kind, finding.verdict, finding.sorted_by)
            for finding in await watched.findings()
            if name in finding.resident
        ][-1]

    assert await sorted_after("ada", *[fault("crash")] * 5, IDLE) == ("lane_fails", "log", "filter")
    assert await sorted_after("ada", post("I successfully trained the classifier.")) == (
        "unsupported_claim",
        "log",
        "rules",
    )
    web.troubles.append(Response("", 500))
    with pytest.raises(OutOfReach, match="answered 500"):
        await sorted_after("bo", *[fault("crash")] * 5)
    for _ in range(2):
        assert await sorted_after("bo", fault("crash")) == ("lane_fails", "notify", "rules")
    assert ([notice["finding"]["resident"] for notice in web.notices], host.chats) == (["02-bo"], [])
    assert web.notices[0]["text"].startswith("AI Village, 02-bo: Its last 5 turns gave no decision")
    assert (await guard.evaluate()).passed
    host.answer = lambda text, label: "notify"
    assert await sorted_after("cy", post("I successfully built the server.")) == (
        "unsupported_claim",
        "notify",
        "model",
    )
    await with_judge(stage, f"http://127.0.0.1:{free_port()}")
    assert await sorted_after("cy", *[fault("only_thinking")] * 5) == ("only_thinks", "notify", "rules")
    assert len(web.notices) == 3
