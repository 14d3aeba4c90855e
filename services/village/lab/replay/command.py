"""Runs the checks of `village replay` in order, and prints what each has shown."""

import asyncio
import time
from pathlib import Path

from village.commons.schemas.journal import Head
from village.console.output import console, errors
from village.core.errors import Damaged, NotFound
from village.embedded.configuration import load_founded_village
from village.embedded.connection import connect
from village.lab.record import Record, open_record
from village.lab.replay.playback import Diverged
from village.lab.replay.rebuild import open_scratch_tables
from village.lab.replay.rerun import rerun, was_in_rounds
from village.runner.admin import provenance
from village.runner.schemas.manifest import Manifest
from village.settings.configuration import Configuration
from village.text.plain import to_json

_OTHER_SERVICES = ("memory", "sandbox", "tools", "runner")


def replay(env: Path, until: int | None, as_json: bool) -> None:
    """Rebuilds the tables from the journal, verifies the other services' data, and runs `rounds` again."""
    configuration = load_founded_village(env)
    say = (errors if as_json else console).print
    with open_record(configuration) as record:
        began = time.monotonic()
        record.check_chain()
        if until and until > record.head().seq:
            raise NotFound(f"The journal ends at event {record.head().seq}. Leave --until out to replay all of it.")
        head = record.head(until) if until else record.head()
        with open_scratch_tables(record) as rebuilt:
            rebuilt.apply_until(head.seq)
            state = rebuilt.describe_state()
            rebuilt.compare(head.seq)
        counts = {name: len(value) if isinstance(value, list) else value for name, value in state.items()}
        summary = ", ".join(f"{name} {count}" for name, count in counts.items() if count and name != "settings")
        say(f"Rebuilt {head.seq} events in {time.monotonic() - began:.2f} s: {summary or 'nothing'}.")
        scope = "" if head == record.head() else ", wherever no later event has changed them"
        say(f"The live tables of the commons and the authority are the same{scope}.")
        asyncio.run(_verify_other_services(configuration))
        say("The memories, commands, tools, turns and manifests agree with their events.")
        if was_in_rounds(record, head.seq):
            reached = _run_again(record, head)
            say(f"The runner ran again on the recorded replies and results, up to event {reached.seq}.")
            say("It arrived at the same hash.")
        else:
            say(
                "The runner was not run again: that is possible only if there are turns, and all were taken "
                "under `rounds`."
            )
    say(f"Journal hash: {head.hash}")
    if as_json:
        print(to_json(head.model_dump() | state))


async def _verify_other_services(configuration: Configuration) -> None:
    async with connect(configuration, settle=False) as clients:
        for name in _OTHER_SERVICES:
            await getattr(clients, name).verify()


def _run_again(record: Record, head: Head) -> Head:
    """Runs the runner again. If that differs from the record, the error names any other code that recorded it."""
    try:
        return asyncio.run(rerun(record, head.seq))
    except Diverged as divergence:
        codes = [Manifest.model_validate_json(body).code for body in record.manifests(head.seq).values()]
        other_versions = sorted(
            {code.commit or code.version for code in codes if code.source != provenance.describe_code().source}
        )
        advice = (
            f" It was recorded by other code than this: replay it with {' or '.join(other_versions)}."
            if other_versions
            else ""
        )
        raise Damaged(f"The first difference, when the runner ran again: {divergence}.{advice}") from None
