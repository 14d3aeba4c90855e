"""The nursery's rules, with bubblewrap standing in for its container."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from tests.sandbox.contract import long_sleep, printed, run, running
from tests.support import bash, eventually, offered, token_of
from village.authority.schemas import NewRuling
from village.core.errors import Forbidden, Refused
from village.downloads.programs import find_bubblewrap
from village.sandbox.bubblewrap import Bubblewrap
from village.sandbox.confinement import Folders
from village.sandbox.place_server import PlaceOffering
from village.sandbox.schemas import Gpu


class Nursery:
    def __init__(self, site, cards):
        unknown = dict.fromkeys(Gpu.model_fields)
        self.offering = PlaceOffering(gpus=[Gpu(**unknown | {"card": card}) for card in range(cards)])
        self._sandbox = Bubblewrap(find_bubblewrap(), Folders.under(site.root / "sandbox", site.root / "run/doors", {}))

    async def refresh(self):
        await self._sandbox.problem()

    async def keep_refreshing(self):
        await asyncio.Event().wait()

    async def start(self, command):
        return await self._sandbox.start(replace(command, text=f"CARD={command.card}; {command.text}"))


@asynccontextmanager
async def with_cards(site, cards, **keys):
    site.settle(ada=[], bo=[], cy=[]).set(**keys)
    async with site.open(remote_sandboxes={"nursery": Nursery(site, cards)}) as village:
        yield village, *(village.clients.sandbox.acting_as(token_of(village, who)) for who in ("ada", "bo", "cy"))


async def test_cards_go_to_one_holder_each_in_the_order_of_asking(site):
    async def is_waiting(client, name):
        """The key makes it one job, however often this asks."""
        return (await run(client, f"echo {name} $CARD >> /commons/order", wait=0.1, key=name, place="nursery")).waiting

    async with with_cards(site, 1) as (village, ada, bo, cy):
        await run(ada, "until test -e /commons/go; do sleep 0.05; done", wait=0, place="nursery")
        await eventually(village.clients.authority.leases)
        await eventually(lambda: is_waiting(cy, "cy"))
        await eventually(lambda: is_waiting(bo, "bo"))
        assert "03-cy waits for a card" in await printed(ada, "village-gpu-inventory; touch /commons/go")
        await eventually(bo.ended)
        assert await printed(bo, "cat /commons/order") == "cy 0\nbo 0\n"
        assert await village.clients.authority.leases() == []
        await village.settle()
        events = await village.clients.commons.events(kinds=["gpu.leased", "gpu.released"])
        assert [(event.kind, event.actor) for event in events] == [
            (kind, actor) for actor in ("01-ada", "03-cy", "02-bo") for kind in ("gpu.leased", "gpu.released")
        ]
        await village.clients.authority.verify()


async def test_a_lease_runs_out(site):
    async with with_cards(site, 1, VILLAGE_GPU_LEASE_SECONDS=0.5) as (village, ada, bo, _):
        assert (await run(ada, long_sleep(), place="nursery")).state == "lease_expired"
        await site.set(VILLAGE_GPU_LEASE_SECONDS=None).apply(village)  # or Bo's may run out too
        assert await printed(bo, "echo $CARD", "nursery") == "0\n"


async def test_a_revocation_ends_a_job_on_a_card_and_one_in_the_queue_and_no_other(site):
    on_card, at_home = long_sleep(), long_sleep()
    async with with_cards(site, 1) as (village, _, bo, _):
        for command, place in ((on_card, "nursery"), ("true", "nursery"), (at_home, "habitat")):
            await run(bo, command, wait=0.5, place=place)
        await eventually(lambda: running(on_card) and running(at_home))
        await village.clients.authority.rule(NewRuling(resident="bo", capability="gpu", granted=False, reason="idle"))
        with pytest.raises(Forbidden, match="gpu capability"):
            await run(bo, "true", place="nursery")
        assert [job.state for job in await bo.ended()] == ["revoked", "revoked"]
        assert (bool(running(at_home)), await village.clients.authority.leases()) == (True, [])
        await eventually(lambda: not running(on_card))


@pytest.mark.parametrize(("cards", "places"), [(0, None), (2, ["habitat", "nursery"])])
async def test_the_nursery_is_offered_only_with_a_card(site, cards, places):
    site.settle(ada=[bash("echo card $CARD") | {"place": "nursery"}])
    (turn,) = await site.run(1, remote_sandboxes={"nursery": Nursery(site, cards)})
    assert offered(site.requests("ada")[0])["execute_bash"].get("place", {}).get("enum") == places
    assert (turn.outcome, "> card 0" in turn.result) == (("ok", True) if cards else ("refused", False))


async def test_there_is_no_forge_embedded(site):
    async with with_cards(site, 1) as (_, ada, _, _):
        with pytest.raises(Refused, match="no forge"):
            await run(ada, "true", place="forge")
