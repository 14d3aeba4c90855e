"""The command `village mirror`, which copies the record to append-only files, and the check of a journal on them."""

import asyncio
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import filelock
from pydantic import BaseModel

from village.backup.destinations import check_out_of_reach
from village.commons.client import CommonsClient
from village.commons.journal import GENESIS, link
from village.commons.journal_client import PAGE
from village.console.output import say
from village.contracts.events import digest
from village.core.errors import Conflict, Damaged, NotFound
from village.core.files import make_private_folder, write_private
from village.core.layout import Layout
from village.embedded import readers
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village
from village.embedded.connection import ask_village
from village.runner.schemas.events import ManifestWritten, TurnEnded
from village.text.plain import to_json

EVENTS = "events.jsonl"
TURNS = "turns.jsonl"
SAMPLES = "telemetry.jsonl"
MANIFESTS = "manifests"
_TAIL_BYTES = 4 * 2**20
_FOLLOW_SECONDS = 5


class _AppendOnlyFile:
    """A JSON Lines file that is only ever appended to. `last` is its last whole record.

    A line that a crash left half written is completed, since the storage may allow nothing but appending.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.last = dict[str, Any]()
        self._partial_line = b""
        with suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            whole, _, self._partial_line = file.read().rpartition(b"\n")
            try:
                self.last = dict(json.loads(whole.rpartition(b"\n")[2] or b"{}"))
            except (ValueError, TypeError):
                raise self._make_unexpected_end_error() from None

    def add(self, lines: list[bytes]) -> None:
        if not lines:
            return
        if not lines[0].startswith(self._partial_line):
            raise self._make_unexpected_end_error()
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(b"".join(lines)[len(self._partial_line) :])
            file.flush()
            os.fsync(file.fileno())
        self.last = json.loads(lines[-1])
        self._partial_line = b""

    def _make_unexpected_end_error(self) -> Damaged:
        return Damaged(
            f"The end of {self.path} was not written by `village mirror`. Keep that folder as evidence, and "
            "mirror to a new folder."
        )


def _encode_lines(records: Iterable[BaseModel]) -> list[bytes]:
    return [(to_json(record.model_dump()) + "\n").encode() for record in records]


async def _copy_page(clients: Clients, folder: Path) -> int:
    """Copies the next page of events, with their turns and manifests, and returns how many events that was.

    Turns go first and in the order of their ending, so the last event says where both files go on.
    """
    events = _AppendOnlyFile(folder / EVENTS)
    turns = _AppendOnlyFile(folder / TURNS)
    last_seq = events.last.get("seq", 0)
    page = await clients.commons.events(max(last_seq - 1, 0))
    if events.last and (not page or page.pop(0).hash != events.last.get("hash")):
        raise Conflict(
            f"This journal is not the one in {folder}, so nothing was added. `village verify --against "
            f"{folder}` says where they differ. After a restore, mirror to a new folder."
        )
    lines = _encode_lines(page)
    complaint = "The journal is damaged, so nothing was added. See `village verify`."
    list(_verify_hashes(lines, events.last.get("hash", GENESIS), last_seq, complaint))  # it checks as it yields
    turn_ids = [event.data["turn"] for event in page if event.kind == TurnEnded.kind]
    turn_ids = turn_ids[turn_ids.index(turns.last["id"]) + 1 :] if turns.last.get("id") in turn_ids else turn_ids
    turns_by_id = {turn.id: turn for turn in await clients.runner.turns(ids=turn_ids)} if turn_ids else {}
    turns.add(_encode_lines(turns_by_id[turn_id] for turn_id in turn_ids))
    for manifest_digest in {event.data["manifest"] for event in page if event.kind == ManifestWritten.kind}:
        path = make_private_folder(folder / MANIFESTS) / f"{manifest_digest}.json"
        if not path.exists():
            write_private(path, (await clients.runner.manifest(manifest_digest)).decode())
    events.add(lines)
    return len(page)


def _read_sample_time(sample: bytes) -> str:
    """Returns when a telemetry sample was taken, or an empty string if its line cannot be read."""
    with suppress(ValueError, KeyError, TypeError):  # a power cut can leave a line of zeros
        return str(json.loads(sample)["at"])
    return ""


def _copy_samples(layout: Layout, folder: Path) -> None:
    samples = _AppendOnlyFile(folder / SAMPLES)
    for path in sorted(layout.state("telemetry").glob("samples/*.jsonl")):
        last_time = samples.last.get("at", "")
        if path.name[:10] >= last_time[:10]:
            with suppress(FileNotFoundError), path.open("rb") as lines:  # it may be thinned meanwhile
                samples.add([line for line in lines if line.endswith(b"\n") and _read_sample_time(line) > last_time])


def mirror(env: Path, folder: Path, follow: bool) -> None:
    """Appends whatever is new to the mirror in `folder`. With `follow`, it goes on until it is interrupted."""
    configuration = load_founded_village(env)
    check_out_of_reach(configuration, folder)

    async def catch_up(clients: Clients) -> int:
        added = 0
        while (count := await _copy_page(clients, folder)) >= PAGE - 1:
            added += count
        _copy_samples(configuration.layout, folder)
        return added + count

    async def wait_and_catch_up(clients: Clients) -> bool:
        await asyncio.sleep(_FOLLOW_SECONDS)
        return bool(await catch_up(clients))

    try:
        with filelock.FileLock(configuration.layout.run / f"mirror-{digest(str(folder.resolve()))[:12]}", timeout=0):
            make_private_folder(folder)
            added = ask_village(configuration, catch_up)
            say(f"Added {added} events. {folder} has {_AppendOnlyFile(folder / EVENTS).last.get('seq', 0)}.")
            if follow:
                readers.follow(configuration, wait_and_catch_up)
    except filelock.Timeout:
        raise Conflict(f"Another `village mirror` is writing to {folder}. Wait for it to finish, or stop it.") from None


def _verify_hashes(lines: Iterable[bytes], prev: str, after: int, complaint: str) -> Iterator[str]:
    """Works out each event's hash afresh and yields it. Raises Damaged if a line states another."""
    for seq, line in enumerate(lines, after + 1):
        body, _, ending = line.rpartition(b',"prev":')
        event_hash = link(prev, body + b"}")
        if ending.rstrip() != f'"{prev}","hash":"{event_hash}"}}'.encode():
            raise Damaged(f"Event {seq} does not match its hash. {complaint}")
        yield event_hash
        prev = event_hash


def _read_hashes(path: Path) -> Iterator[str]:
    with path.open("rb") as lines:
        whole = (line for line in lines if line.endswith(b"\n"))
        yield from _verify_hashes(whole, GENESIS, 0, f"The mirror itself is damaged: {path}.")


async def check_against(journal: CommonsClient, folder: Path) -> int:
    """Checks that the journal begins with all of the mirrored events, and returns how many those are."""
    if not (folder / EVENTS).is_file():
        raise NotFound(f"There is no mirror in {folder}. `village mirror DIR` makes one.")
    chain = _read_hashes(folder / EVENTS)
    seq = 0
    while hashes := list(islice(chain, PAGE)):
        events = await journal.events(seq)
        for event, mirrored in zip(events, hashes, strict=False):
            if event.hash != mirrored:
                raise Damaged(f"The journal was rewritten: from event {event.seq} on, it differs from {folder}.")
        if len(events) < len(hashes):
            total = seq + len(hashes) + sum(1 for _ in chain)
            raise Damaged(f"The journal was cut short: it ends at event {seq + len(events)}, and {folder} has {total}.")
        seq += len(hashes)
    if not seq:
        raise Damaged(f"{folder / EVENTS} holds no event, so there is nothing to compare. Run `village mirror` first.")
    return seq
