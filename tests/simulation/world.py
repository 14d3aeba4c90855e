"""The real services on a logical clock, with random residents and a network that misbehaves. A seed fixes it all."""

import json
import random
from collections import Counter
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from itertools import count

from starlette.responses import JSONResponse

from tests.support import bash, fault, note, post, remember
from village.core.errors import Unavailable
from village.core.layout import WITH_DATABASES
from village.downloads.programs import find_bubblewrap
from village.embedded.changes import apply_configuration
from village.embedded.village import open_embedded
from village.lanes.scripted import make_random_reply, sample_schema
from village.settings.configuration import load_configuration

NAMES = ("ada", "bo", "cy")
LANE_FAULTS = ("garbage", "crash", "cut_off", "only_thinking", "overflow")
AWAY = JSONResponse({"detail": "The network lost it."}, 503)
JUMPS = (-86400, -3600, -1, 1800, 7200, 40 * 86400)


async def deliver(app, scope, body, send=None):
    async def receive():
        return {"type": "http.request", "body": body}

    async def discard(message):
        pass

    await app(dict(scope), receive, send or discard)


def weight_of(branch):
    """What only the village's state makes possible is rare, and so is preferred."""
    family, has_choices = branch["properties"]["action"]["const"].partition("_")[0], '"enum"' in json.dumps(branch)
    if family in ("task", "team", "artifact"):
        return 25 if has_choices else 5
    return 3 if has_choices and family != "calc" else 1


class World:
    """Each service lives in one opening of the village. To restart it is to hand it to a new opening."""

    def __init__(self, site, seed, tamper=lambda service, scope: scope):
        self.site, self.tamper, self.chance = site, tamper, random.Random(seed)
        self.rate, self.numbers, self.seen = 0, count(1), Counter()
        self.hosts, self.openings, self.delayed, self.down_for = {}, {}, [], Counter()
        site.settle(**dict.fromkeys(NAMES, ())).set(VILLAGE_SCHEDULER="rounds", VILLAGE_SEED=seed)
        self.configuration, site.lane.decide = load_configuration(site.env), self.decide

    async def __aenter__(self):
        await self.restart(*WITH_DATABASES)
        return self

    async def __aexit__(self, *error):
        for stack, _ in self.openings.values():
            await stack.aclose()

    @property
    def runner(self):
        return self.hosts["runner"].runner

    @property
    def clients(self):
        return self.hosts["runner"].clients

    async def restart(self, *services):
        stack, rate, down_for, self.rate, self.down_for = AsyncExitStack(), self.rate, self.down_for, 0, Counter()
        village = await stack.enter_async_context(open_embedded(self.configuration, bubblewrap=find_bubblewrap()))
        if self.hosts:
            village.runner.context.clock.time = self.runner.context.clock.time
        self.hosts |= dict.fromkeys(services, village)
        self.openings[id(village)] = stack, dict(village.apps)
        village.apps |= {name: self.network_to(name) for name in WITH_DATABASES}
        for opening in self.openings.keys() - map(id, self.hosts.values()):
            await self.openings.pop(opening)[0].aclose()
        if "sandbox" in services:
            await stack.enter_async_context(village.sandbox.open())
        if "runner" in services:
            await apply_configuration(village.clients, self.configuration, lambda plan: None)
        for name in services:
            await self.outbox_of(name).check_position() if name != "commons" else None
        self.rate, self.down_for = rate, down_for

    def app_of(self, name):
        return self.openings[id(self.hosts[name])][1][name]

    def outbox_of(self, name):
        return self.hosts[name].outboxes[("sandbox", "authority", "memory", "tools", "runner").index(name)]

    def network_to(self, name):
        async def carry(scope, receive, send):
            scope, body = self.tamper(name, scope), (await receive())["body"]
            # Few calls change anything, and those are the ones that matter.
            is_change = scope["method"] != "GET" and not scope["path"].endswith(("/agenda", "/search"))
            is_hit = self.chance.random() < self.rate * (1 if is_change else 0.05)
            trouble = self.chance.choice(("dropped", "answer dropped", "repeated", "delayed")) if is_hit else None
            trouble = "down" if self.down_for[name] > 0 else trouble
            self.seen[trouble] += 1
            if trouble in ("answer dropped", "repeated"):
                await deliver(self.app_of(name), scope, body)
            elif trouble == "delayed":
                self.delayed.append((name, scope, body))
            if trouble in (None, "repeated"):
                await deliver(self.app_of(name), scope, body, send)
            else:
                await AWAY(scope, receive, send)

        return carry

    def decide(self, request):
        """Every text is used once, and says whose it is and who else may see it."""
        chance, me, number = self.chance, request["model"], next(self.numbers)
        if chance.random() < self.rate / 3:
            self.seen["lane"] += 1
            return fault(chance.choice(LANE_FAULTS))
        if "format" not in request:
            return make_random_reply(request)
        peer = chance.choice([name for name in NAMES if name != me])
        own = [
            post(f"open{number}x river"),
            post(f"only{me}{peer}{number}x river", peer),
            remember(f"open{number}x river mill", "shared"),
            remember(f"only{me}{number}x river mill"),
            note(f"only{me}{number}x"),
            bash(f"echo only{me}{number}x >> .ran; echo 'echo {number}' > tool{number}.sh"),
        ]
        if chance.random() < 0.3:
            return chance.choice(own)
        branches = [branch for branch in request["format"]["anyOf"] if "command" not in branch["properties"]]
        reply = sample_schema(chance.choices(branches, map(weight_of, branches))[0], chance)
        if "save_as" in reply:
            reply["save_as"] = f"tool{number}.py"
        return reply | ({"check": f"sh {reply['path']} | grep ."} if "check" in reply else {})

    async def turn(self, resident):
        loop = self.runner.turn_loop
        try:
            return await (loop.act if resident.unfinished else loop.take_turn)(resident)
        except Unavailable:
            return None
        finally:
            self.runner.caller.leave(resident)

    async def relay(self, name):
        with suppress(Unavailable):
            await self.outbox_of(name).drain()

    async def arrive_late(self):
        name, scope, body = self.delayed.pop(self.chance.randrange(len(self.delayed)))
        await deliver(self.app_of(name), scope, body)

    def move_clock(self, seconds):
        for village in {id(host): host for host in self.hosts.values()}.values():
            village.runner.context.clock.time += timedelta(seconds=seconds)

    async def live(self, steps):
        chance, self.rate = self.chance, self.chance.uniform(0.1, 0.5)
        for _ in range(steps):
            self.move_clock(30)
            self.down_for = Counter({name: left - 1 for name, left in self.down_for.items()})
            await self.turn(chance.choice(self.runner.roster.living))
            if chance.random() < 0.4:
                await self.relay(chance.choice(WITH_DATABASES[1:]))
            if self.delayed and chance.random() < 0.3:
                await self.arrive_late()
            if chance.random() < 0.04:
                self.seen["clock"] += 1
                self.move_clock(chance.choice(JUMPS))
            if chance.random() < 0.04:
                self.seen["restart"] += 1
                await self.restart(name := chance.choice(WITH_DATABASES))
                self.down_for[name] = chance.randrange(4)

    async def recover(self):
        """Returns those who get no turn although nothing goes wrong any more."""
        self.rate, self.down_for = 0, Counter()
        while self.delayed:
            await self.arrive_late()
        stuck = []
        for resident in self.runner.roster.living:
            if resident.unfinished:
                await self.turn(resident)
            stuck += [] if await self.turn(resident) in ("ok", "refused") else [resident.id]
        for name in WITH_DATABASES[1:]:
            await self.outbox_of(name).drain()
        return stuck
