import asyncio

from village.lanes.queue import LaneQueue, Sharing


async def order_of(sharing, calls):
    queue, order = LaneQueue(sharing), []

    async def resident(name):
        for _ in range(calls):
            async with queue.place(name):
                order.append(name)
                await asyncio.sleep(0)
            await asyncio.sleep(0)
        queue.leave(name)

    await asyncio.gather(*map(resident, "abc"))
    return "".join(order)


async def test_each_takes_several_calls_in_a_row():
    assert await order_of(Sharing(1, 3, 600, 600), calls=5) == "aaabbbcccaabbcc"


async def test_nobody_gets_a_run_once_someone_has_waited_too_long():
    assert await order_of(Sharing(1, 3, 0, 600), calls=2) == "abcabc"


async def test_a_kept_place_lapses_and_a_cancelled_wait_blocks_nobody():
    queue, served = LaneQueue(Sharing(1, 9, 600, 0.01)), []

    async def call(name):
        async with queue.place(name):
            served.append(name)

    await call("gone for good")
    impatient, patient = asyncio.create_task(call("impatient")), asyncio.create_task(call("patient"))
    await asyncio.sleep(0)
    impatient.cancel()
    await patient
    assert served == ["gone for good", "patient"]
