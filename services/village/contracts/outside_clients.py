"""Programs outside the village that write into it. Each has a label, which no resident's id can be."""

import re
from typing import ClassVar

from village.contracts.events import Draft, EventData
from village.contracts.ids import OPERATOR

CLIENT_LABEL = r"^client:[A-Za-z0-9_]{1,50}$"


class ClientWrote(EventData):
    """An outside client, such as an MCP client, wrote a memory or changed the Library."""

    kind: ClassVar[str] = "intervention.client_wrote"

    client: str
    """The client's label."""
    memory: str | None = None
    """The memory's id, if it wrote a memory."""
    change: int | None = None
    """The number of the change, if it changed the Library."""


def make_client_label(name: str, signed_in_as: str = "") -> str:
    """Returns the label for a client, which chooses its own name.

    Only a client that has signed in has a capital letter in its label, in the id that it was given.
    """
    plain = "_".join(re.findall("[a-z0-9]+", name.lower()))[:30] or "unnamed"
    return f"client:{signed_in_as}_{plain}" if signed_in_as else f"client:{plain}"


def draft_outside_write(wrote: ClientWrote, at: str) -> Draft:
    """Returns the event for a client's write. The operator let the client in, so the intervention is the operator's."""
    return wrote.draft(at, OPERATOR)
