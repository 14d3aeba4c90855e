"""`village events`, `turns`, `prompt` and `verify`, which print and check the record."""

import asyncio
from functools import partial
from pathlib import Path

from village.backup.verification import check_record
from village.cli.filters import FilterOptions, RecordFilter
from village.console.output import print_json_lines, say
from village.embedded import readers
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village, load_leniently
from village.embedded.connection import ask_village, connect, run_request
from village.recap.spans import find_seqs


def print_events(env: Path, options: FilterOptions, follow: bool) -> None:
    configuration = load_leniently(env)
    wanted: RecordFilter | None = None
    after = 0
    last = 0

    async def print_new(clients: Clients) -> bool:
        nonlocal wanted, after, last
        if wanted is None:
            resolved = await options.resolve(clients)
            seqs = await find_seqs(clients.commons, resolved.span)
            wanted = resolved
            after = seqs.start - 1
            last = seqs.stop - 1
        if events := await clients.commons.events(after):
            print_json_lines(event for event in events if wanted.keeps(event.at, event.actor))
            after = events[-1].seq
        return bool(events)

    async def print_rest(clients: Clients) -> None:
        while await print_new(clients) and after < last:
            pass

    if follow:
        readers.follow(configuration, print_new)
    elif configuration.layout.founded:
        readers.read_to_the_end(configuration, print_rest)


def print_turns(env: Path, options: FilterOptions) -> None:
    configuration = load_leniently(env)
    after = 0

    async def print_rest(clients: Clients) -> None:
        nonlocal after
        span = options.find_span(await clients.runner.now())
        fetch = partial(clients.runner.turns, resident=options.resident, since=span.since, until=span.until)
        newest = await fetch(limit=1, newest=True)
        while newest and after < newest[0].id:
            turns = await fetch(after=after)
            print_json_lines(turns)
            after = turns[-1].id

    if configuration.layout.founded:
        readers.read_to_the_end(configuration, print_rest)


def print_prompt(env: Path, turn: int, as_json: bool) -> None:
    prompt = ask_village(load_founded_village(env), lambda clients: clients.runner.prompt(turn))
    if as_json:
        print_json_lines([prompt])
        return
    headings = [message["role"] for message in prompt.messages]
    for index, digest in prompt.screenshots.items():
        headings[index] += f", with screenshot {digest}"
    messages = zip(headings, prompt.messages, strict=True)
    print("\n\n".join(f"--- {heading} ---\n{message['content']}" for heading, message in messages))


def verify_record(env: Path, mirror: Path | None) -> None:
    """Checks the hash chain and every database, after comparing the journal with the mirror if one is given."""
    configuration = load_founded_village(env)
    if mirror:
        from village.backup.mirror import check_against

        count = run_request(
            connect(configuration, settle=False), lambda clients: check_against(clients.commons, mirror)
        )
        say(f"The journal begins with the {count} events in {mirror}.")
    head = asyncio.run(check_record(configuration))
    say(f"The chain of {head.seq} events is whole, and every database agrees with it.\nJournal hash: {head.hash}")
