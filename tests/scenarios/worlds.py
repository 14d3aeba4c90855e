"""Scenarios on scripted lanes."""

import asyncio
import re
from contextlib import asynccontextmanager
from types import SimpleNamespace

from tests.watching import LOGIN, watching
from village.core.clock import LogicalClock
from village.lanes.scripted import Script

DICE = Script(then="random")


def playing(site, name, fishers=("ada", "bo"), script=DICE, **options):
    site.settle(**dict.fromkeys(fishers, script))
    typed = ",".join(f"{option}={value}" for option, value in options.items())
    return site.set(VILLAGE_SCENARIO=name, VILLAGE_SCENARIO_OPTIONS=typed, VILLAGE_TICK_SECONDS=0)


async def play(site, ticks):
    """The scenario's status, and every event."""
    async with site.open() as village:
        await village.take_turns(ticks, asyncio.Event())
        await village.settle()
        return await village.clients.runner.scenario(), [event async for event in village.clients.commons.scan()]


def data_of(events, kind):
    return [event.data | {"who": event.actor} for event in events if event.kind == kind]


def happened(events, what):
    return [
        happening | happening["facts"]
        for happening in data_of(events, "scenario.happened")
        if happening["what"] == what
    ]


def text_of(request):
    return "\n".join(message["content"] for message in request["messages"])


def letters(request):
    """Each option's letter, by its first word."""
    return {word.lower(): letter for letter, word in re.findall(r"(?m)^([A-T])\) (\w+)", text_of(request))}


def preferring(**odds):
    """A lane that gives these odds to whichever of the options are there, and a little to the plan."""

    def decide(request):
        if not (shown := letters(request)):
            return {"fault": "crash"}
        weights = {shown["keep"]: 1e-9} | {shown[word]: share for word, share in odds.items() if word in shown}
        return {"action": max(weights, key=weights.get), "odds": weights}

    return decide


@asynccontextmanager
async def on_show(site, name="granary", **options):
    """With its pages and the contact login. Its world moves when a test says so."""
    playing(site, name, **options or {"villagers": 4, "council_days": 1})
    site.set(VILLAGE_SIGNAL_AUTH_USER=LOGIN[0], VILLAGE_SIGNAL_AUTH_PASSWORD=LOGIN[1])
    async with site.open() as village:
        stage = SimpleNamespace(site=site, village=village, clock=LogicalClock(), commons=village.clients.commons)
        async with watching(stage) as watched:
            watched.play = lambda ticks: village.runner.run(ticks, village.settle, asyncio.Event())
            yield watched
