import pytest

from tests.support import caller


async def say(village, who, message, to="everyone", key=None):
    headers = {"Idempotency-Key": key} if key else {}
    return await caller(village, "commons", who).post("/v1/board", json={"to": to, "message": message}, headers=headers)


async def read(village, who, **query):
    board = (await caller(village, "commons", who).get("/v1/board", params=query)).json()
    return [post["message"] for post in board["posts"]], board["skipped"], [post["message"] for post in board["unread"]]


async def test_a_direct_message_is_for_its_two_ends(village):
    await say(village, "ada", "all")
    assert (await say(village, "ada", "psst", to="Bo")).json()["to"] == "02-bo"
    assert await read(village, "ada") == await read(village, "bo") == (["all", "psst"], 0, [])
    assert await read(village, "cy") == (["all"], 0, [])
    assert await read(village, "cy", limit=0) == ([], 1, [])
    public, direct = await village.clients.commons.events(kinds=["board.posted"])
    assert (public.actor, public.visibility, public.data["message"]) == ("01-ada", "public", "all")
    assert (direct.visibility, len(direct.data["salt"])) == ("private", 32)


async def test_old_posts_are_skipped_and_unread_messages_are_not(village):
    for number in range(4):
        await say(village, "ada", f"direct {number}", to="02-bo")
        await say(village, "ada", f"all {number}")
    found = await read(village, "bo", limit=1, read_up_to=0, unread_limit=2)
    assert found == (["all 3"], 3, ["direct 0", "direct 1"])


async def test_a_repeated_request_posts_once(village):
    first, again = await say(village, "ada", "hi", key="k"), await say(village, "ada", "hi", key="k")
    assert first.json() == again.json()
    assert (await say(village, "ada", "other", key="k")).status_code == 409
    await say(village, "bo", "mine", key="k")
    assert await read(village, "cy") == (["hi", "mine"], 0, [])


@pytest.mark.parametrize("to", ["nobody", "ada", "observer", "runner", "02"])
async def test_only_a_peer_or_the_operator_can_be_written_to(village, to):
    assert (await say(village, "ada", "hi", to=to)).status_code == 422


async def test_a_resident_with_a_built_ins_name_goes_by_its_id(site):
    async with site.settle(ada=[], everyone=[], operator=[]).open() as village:
        found = [
            await say(village, "ada", "hi", to=to) for to in ("everyone", "02-everyone", "03-operator", "operator")
        ]
        assert [answer.json().get("to") for answer in found] == ["everyone", "02-everyone", "03-operator", "operator"]
