"""One resident's trouble stays its own."""

import asyncio

import httpx
import pytest

from tests.support import bash, caller, eventually, fault, free_port, note, of, outcomes, post, remember, served
from village.core.errors import Unavailable
from village.lanes.scripted import Script, ScriptedLane
from village.runner.schedulers.free import FreeScheduler


async def turns_of(village, name):
    return await village.clients.runner.turns(resident=name, limit=1000)


async def has_taken(village, name, count, outcome="ok"):
    return outcomes(await turns_of(village, name)).count(outcome) >= count


@pytest.mark.parametrize(
    ("step", "outcome", "failure", "setting"),
    [
        (fault("hang"), "lane_error", "timed_out", "VILLAGE_OLLAMA_TIMEOUT_SECONDS"),
        (fault("garbage"), "lane_error", "server_error", "API_TYPE"),
        (fault("crash"), "lane_error", "server_error", "log"),
        (fault("overflow"), "lane_error", "overflow", "OLLAMA_AGENT_1_NUM_CTX"),
        (fault("cut_off"), "invalid", "cut_off", "OLLAMA_AGENT_1_NUM_PREDICT"),
        (fault("only_thinking"), "invalid", "only_thinking", "OLLAMA_AGENT_1_THINK_LEVEL"),
        ("I was about to write prose.", "invalid", "invalid", "schema"),
    ],
)
async def test_a_failure_costs_one_turn_and_its_text_reaches_no_prompt(site, step, outcome, failure, setting):
    site.settle(ada=[step, post("back")], bo=[]).set(VILLAGE_OLLAMA_TIMEOUT_SECONDS=3 if failure == "timed_out" else 60)
    failed, recovered = of(await site.run(2), "ada")
    assert (failed.outcome, failed.failure, failed.action, recovered.outcome) == (outcome, failure, None, "ok")
    assert setting in failed.call.error
    everything_shown = str(list(site.lane.requests)) + str(await site.events())
    assert not any(text in everything_shown for text in ("about to", "unexpectedly", "not a model", "OLLAMA_AGENT"))


async def test_thinking_is_never_stored(site):
    replies = [
        fault("only_thinking"),
        '<think>weigh every option</think>{"action": "idle"}',
        "<think>weigh every</think>no",
    ]
    turns = await site.settle(ada=Script(replies=replies, can_think=True)).run(3)
    assert outcomes(turns) == ["invalid", "ok", "invalid"]
    assert site.requests("ada")[0]["think"] == "medium"
    assert not any(b"weigh every" in path.read_bytes() for path in site.root.rglob("*") if path.is_file())


@pytest.mark.thorough
@pytest.mark.parametrize("trouble", ["dead", "hang", "garbage"])
async def test_the_others_go_on_while_a_lane_fails_and_it_recovers_by_itself(site, trouble):
    port, lane = (
        free_port(),
        ScriptedLane({"cy": Script(replies=[fault(trouble)] if trouble != "dead" else [], then="repeat")}),
    )
    site.settle(ada=[], bo=[], cy=[]).block(3, url=f"http://127.0.0.1:{port}").policy(idle_wait_seconds=0)
    site.set(VILLAGE_OLLAMA_TIMEOUT_SECONDS=5)
    if trouble != "dead":
        site.stack.enter_context(served(lane.app(), port))
    async with site.running() as village:
        await eventually(lambda: has_taken(village, "ada", 20))
        await eventually(lambda: has_taken(village, "bo", 20))
        await eventually(lambda: has_taken(village, "cy", 1, "lane_error"))
        assert not await has_taken(village, "cy", 1)
        lane.scripts["cy"] = Script()
        if trouble == "dead":
            site.stack.enter_context(served(lane.app(), port))
        await eventually(lambda: has_taken(village, "cy", 1))


async def test_a_lane_that_hangs_for_ever_holds_nobody_else(site):
    lane, url = site.new_lane()
    lane.scripts["bo"] = Script(replies=[fault("hang")])
    async with site.settle(ada=[], bo=[]).block(2, url=url).policy(idle_wait_seconds=0).running() as village:
        await eventually(lambda: lane.requests)
        before = len(await turns_of(village, "ada"))
        await eventually(lambda: has_taken(village, "ada", before + 20))
        assert (await village.clients.runner.status("bo")).residents[0].phase == "deciding"


async def test_an_outage_does_not_grow_the_prompt_or_lose_a_message(site):
    site.settle(ada=[post("are you there?", to="bo")], bo=[fault("crash")] * 7).set(VILLAGE_SCHEDULER="rounds")
    turns = of(await site.run(9), "bo")
    assert outcomes(turns) == ["lane_error"] * 7 + ["ok"] * 2
    assert max(len(request["messages"]) for request in site.requests("bo")[:8]) == 2
    assert str(site.requests("bo")[-1]["messages"]).count("are you there?") == 1


async def test_one_overflow_costs_one_episode(site):
    turns = await site.settle(ada=[post("a"), fault("overflow")]).run(8)
    assert [turn.episode for turn in turns] == [1, 1, 2, 2, 2, 2, 2, 2]


async def test_back_off_doubles_with_jitter_up_to_its_bound(site):
    async with site.settle(ada=[]).set(VILLAGE_OFFLINE_RETRY_SECONDS=120).open() as village:
        scheduler = FreeScheduler(village.runner, None)
        for failures, longest in [(1, 0.5), (2, 1), (5, 8), (9, 120), (5000, 120)]:
            waits = {scheduler.back_off(failures, "01") for _ in range(20)}
            assert len(waits) > 1
            assert longest / 2 <= min(waits) <= max(waits) <= longest


async def test_a_failing_lane_is_not_hammered(site):
    site.settle(ada=Script(replies=[fault("crash")], then="repeat")).set(VILLAGE_OFFLINE_RETRY_SECONDS=120)
    async with site.running() as village:
        await eventually(lambda: has_taken(village, "ada", 1, "lane_error"))
        await asyncio.sleep(1)
        assert len(site.requests("ada")) < 8


async def test_a_missing_model_is_pulled_once_with_progress(site):
    progress = []
    site.settle(ada=Script(pulled=False), bo=[]).block(2, model="ada")
    turns = await site.run(1, watch_pull=lambda resident, done, total: progress.append((done, total)))
    assert (outcomes(turns), progress) == (["ok", "ok"], [(0, 1000), (500, 1000), (1000, 1000)])


@pytest.mark.parametrize("keys", [{"VILLAGE_PULL_MODELS": "false"}, {"OLLAMA_AGENT_1_MODEL": "nowhere"}])
async def test_a_model_that_is_not_pulled_is_named_as_missing(site, keys):
    (turn,) = await site.settle(ada=Script(pulled=False)).set(**keys).run(1)
    assert (turn.outcome, turn.failure, site.lane.scripts["ada"].pulled) == ("lane_error", "model_missing", False)


def failing(path, times, *, after_doing_it):
    """A transport on which the first POSTs to `path` fail."""
    left = [times]

    class Failing(httpx.AsyncBaseTransport):
        def __init__(self, name, inner):
            self.inner = inner

        async def handle_async_request(self, request):
            if (request.method, request.url.path) != ("POST", path) or left[0] <= 0:
                return await self.inner.handle_async_request(request)
            left[0] -= 1
            if not after_doing_it:
                return httpx.Response(500, text="a bug")
            await self.inner.handle_async_request(request)
            raise httpx.ReadError("the answer was lost")

    return Failing


@pytest.mark.parametrize(
    ("action", "path", "kind"),
    [
        (post("x"), "/v1/board", "board.posted"),
        (remember("x"), "/v1/witnessed", "memory.saved"),
        (bash("true"), "/v1/jobs", "job.started"),
    ],
)
async def test_an_action_whose_answer_is_lost_happens_once_even_across_runs(site, action, path, kind):
    site.settle(ada=[action])
    with pytest.raises(Unavailable):
        await site.run(1, wrap=failing(path, 99, after_doing_it=True))
    turns = await site.run(1, wrap=failing(path, 2, after_doing_it=True))
    assert [(turn.action["action"], turn.outcome) for turn in turns] == [(action["action"], "ok"), ("idle", "ok")]
    assert len(await site.events(kind)) == 1


@pytest.mark.parametrize(
    ("error", "sentence"),
    [
        (httpx.ReadTimeout(""), "The commons service does not answer"),
        (httpx.ConnectError("no route"), "The commons service does not answer: no route"),
        (KeyError("seq"), "An unexpected error occurred. The log has its details."),
    ],
)
async def test_a_residents_last_error_is_a_sentence(site, error, sentence):
    class Breaking(httpx.AsyncBaseTransport):
        def __init__(self, name, inner):
            self.inner = inner

        async def handle_async_request(self, request):
            if request.url.path == "/v1/board":
                raise error
            return await self.inner.handle_async_request(request)

    async def find_last_error():
        return (await village.clients.runner.status("ada")).residents[0].last_error

    async with site.settle(ada=Script(replies=[post("x")], then="repeat")).running(wrap=Breaking) as village:
        assert await eventually(find_last_error) == sentence


async def test_an_action_that_breaks_its_service_is_given_up(site):
    turns = await site.settle(ada=[post("x"), note("on")]).run(2, wrap=failing("/v1/board", 99, after_doing_it=False))
    assert outcomes(turns) == ["interrupted", "ok"]


async def test_a_command_that_is_running_at_a_stop_is_interrupted_and_not_run_again(site):
    site.settle(ada=[bash("echo x >> count; touch counted; sleep 600"), bash("cat count")]).policy(
        foreground_seconds=600
    )
    async with site.running() as village:
        await eventually((site.root / "sandbox/homes/01/counted").exists)
        assert (await caller(village, "runner", "observer").get("/v1/status")).json()["residents"][0][
            "phase"
        ] == "acting"
    first, second = await site.run(1)
    assert (first.outcome, second.result.count("> x")) == ("interrupted", 1)
    assert "was not run again" in second.observation
