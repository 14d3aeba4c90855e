"""`village ask`, which writes to a resident and waits for its answer."""

import time
from pathlib import Path

from village.cli.messages import check_fits
from village.commons.schemas.board import BoardPosted, NewPost
from village.console.output import errors, say
from village.contracts.ids import OPERATOR
from village.core.errors import Conflict, Unavailable
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village
from village.embedded.connection import ask_village
from village.embedded.requests import build_request
from village.runner.schemas.events import TurnEnded
from village.text.plain import defuse, printable

_POLL_SECONDS = 30
_KINDS = (BoardPosted.kind, TurnEnded.kind)


def ask_resident(env: Path, typed: str, text: str, seconds: float) -> None:
    """Prints the first message that the resident writes to the operator after it has been shown the question."""
    build_request(NewPost, to=typed, message=text)

    async def ask(clients: Clients) -> str:
        status = await clients.runner.status(typed)
        (resident,) = status.residents
        if not status.running:
            raise Conflict(
                "The village is stopped, so nobody would answer. Start it, or leave a message with `village say`."
            )
        if resident.paused:
            raise Conflict(f"{resident.id} is paused, so it would not answer. First: village resume {resident.id}")
        check_fits(text, [resident])
        after = (await clients.commons.head()).seq
        last_turn = resident.last_turn.id if resident.last_turn else 0
        await clients.commons.post(NewPost(to=resident.id, message=text))
        errors.print(f"Waiting for {resident.id} to answer. Ctrl-C stops the wait, and the question stays.")
        deadline = time.monotonic() + seconds
        # The end of a turn can reach the journal after later turns' messages, so both are kept by their cause.
        first_messages: dict[str | None, str] = {}
        turns_after_reading: set[str | None] = set()
        while (left := deadline - time.monotonic()) > 0:
            for event in await clients.commons.events(after, _KINDS, wait=min(left, _POLL_SECONDS)):
                after = event.seq
                if event.actor != resident.id:
                    continue
                if event.kind == BoardPosted.kind and event.data["to"] == OPERATOR:
                    first_messages.setdefault(event.cause, str(event.data["message"]))
                elif event.kind == TurnEnded.kind:  # only now can that turn's prompt be read
                    turn_ids = range(last_turn + 1, event.data["turn"] + 1)
                    if turns_after_reading or await _has_read(clients, resident.id, turn_ids, text):
                        turns_after_reading.add(event.cause)
            if answers := [message for cause, message in first_messages.items() if cause in turns_after_reading]:
                return answers[0]
        raise Unavailable(
            f"{resident.id} has not answered in {seconds:g} s. `village inbox messages` shows a later answer."
        )

    say(ask_village(load_founded_village(env), ask))


async def _has_read(clients: Clients, resident: str, turn_ids: range, question: str) -> bool:
    """Returns whether the question was in the prompt of one of the resident's turns among these."""
    turns = await clients.runner.turns(resident=resident, after=turn_ids.start - 1, before=turn_ids.stop, limit=1000)
    return any(defuse(printable(question)).strip() in turn.observation for turn in turns)
