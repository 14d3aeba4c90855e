"""How often a real model's rewrite of a digest passes the checks. The lines of the digests were written by a model."""

import asyncio
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.driving import Figure
from village.core.files import bundled
from village.lanes.endpoints import make_lane_client, open_lane
from village.lanes.json_objects import find_json_objects
from village.lanes.types import Message, Question
from village.runner.digests.consolidation import make_rewrite_question
from village.runner.digests.lines import UnfaithfulRewrite, check_rewrite, count_digest_chars
from village.runner.prompt.wording import Wording
from village.runner.schemas import DigestLine
from village.runner.schemas.policy import load_policy
from village.settings.configuration import load_configuration
from village.settings.residents import ResidentSettings

_LINES = """When I ran nproc in the habitat, it printed 2.
df showed that the disk under /commons has 63 GB free.
The script now.sh in my home prints the current date and time.
Artifact A1 was refuted, because its check names a folder that is missing.
Artifact A4 counts the words in a file, and two peers have adopted it.
Python 3.11 is installed, and pip cannot reach the network.
Sorting 100000 numbers with sort took 0.2 seconds.
The file primes.txt in /commons has 25 lines, and the last is 97.
Task T3 asks for a tool that reverses each line of its input.
Running ./backup.sh fails with a permission error until chmod is used.
I think the GPUs are too old for the newest PyTorch.
Maybe the Board is quieter at night because a lane is down.
The King probably grants the steward capability to anyone who asks.
I suspect that background jobs are ended after an hour.
The log in /stewardship might be rotated every week.
It seems that awk is faster than Python for adding up a column.
There are roughly 400 posts on the Board, but I have not checked.
02-explorer says the contact list has 93 people.
03-artisan reported that the build of the parser takes 12 minutes.
According to 01-king, large downloads need a proposal first.
02-explorer thinks the cache in /tmp is cleared at every restart.
03-artisan wrote that the tests of the calendar tool all pass.
My next step is to write a README for the word counter.
Team G1 plans to build an index of everything in the commons folder.""".splitlines()


def measure(env: Path, digests: int) -> Iterator[Figure]:
    residents, reasons = load_configuration(env).residents, Counter[str]()

    async def ask_all() -> None:
        shares = [range(first, digests, len(residents)) for first in range(len(residents))]
        await asyncio.gather(
            *(_rewrite(resident, seeds, reasons) for resident, seeds in zip(residents, shares, strict=True))
        )

    asyncio.run(ask_all())
    yield "Rewrites accepted", f"{reasons.pop('accepted', 0)} of {digests}"
    yield from ((f"Rejected, since {reason}", str(count)) for reason, count in reasons.most_common())


async def _rewrite(resident: ResidentSettings, seeds: range, reasons: Counter[str]) -> None:
    wording, limit = Wording(bundled("config")), load_policy().digest_chars
    async with make_lane_client(resident.endpoint) as http:
        await (lane := open_lane(http, resident)).describe()
        for seed in seeds:
            old: list[DigestLine] = []
            for turn, text in enumerate(random.Random(seed).sample(_LINES, len(_LINES))):
                if count_digest_chars(old) <= limit:
                    old.append(DigestLine(text=text, standing="supposed", turns=[turn]))
            question, schema = make_rewrite_question(wording, old, limit)
            reply = await lane.chat(Question([Message("user", question)], schema, seed))
            texts = next((found.get("lines", []) for found, _ in find_json_objects(reply.text)), [])
            try:
                check_rewrite(old, texts, limit)
                verdict = "accepted"
            except UnfaithfulRewrite as reason:
                verdict = str(reason)
            print(f"{seed}: {verdict}", *texts, sep="\n    ", flush=True)
            reasons[" ".join(verdict.split()[:3]).rstrip(":") if "characters" not in verdict else "of its size"] += 1
