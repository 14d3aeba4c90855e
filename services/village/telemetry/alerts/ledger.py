"""What the operator has been told, and what waits to be sent.

It is worked on in memory and saved when that is possible, so that alerts still go out when the disk is full.
"""

from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel

from village.core.errors import Unavailable
from village.runtime.database import Database
from village.telemetry.schemas import Finding


class Alert(BaseModel):
    """One message to the operator."""

    finding: Finding
    at: datetime
    cause: str | None = None
    """It is None for something that happened once, and so has no all-clear."""
    is_all_clear: bool = False


class OpenCause(BaseModel):
    """A trouble that has had its alert, and not yet its all-clear."""

    alert: Alert
    signs: set[str] = set()
    """The kind and subject of each finding that is put down to it."""
    calm_since: datetime | None = None


class HeldNews(BaseModel):
    """One resident's messages, or its signals, since the operator last heard of them."""

    latest: Finding | None = None
    sent_at: datetime | None = None


class Ledger(BaseModel):
    """All that the alerts must remember across a restart."""

    seq: int | None = None
    """How far the journal has been searched for news. It is None until there is a channel."""
    news: dict[str, HeldNews] = {}
    crashes: dict[str, int] = {}
    """The last known crash of each service."""
    causes: dict[str, OpenCause] = {}
    cleared: dict[str, datetime] = {}
    """When each cause last had its all-clear."""
    announced: set[int] = set()
    """The findings that an alert covers, until they are marked as notified."""
    queues: dict[str, list[Alert]] = {}
    """What each channel has yet to take, by a hash of its URL."""


class LedgerStore:
    """Holds the ledger, and writes it to the database when it has changed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.ledger = Ledger.model_validate_json(database.value("SELECT body FROM ledger"))
        self._saved = self.ledger.model_dump_json()

    async def save(self) -> None:
        """Saves the ledger, or leaves that to the next call if the database cannot be written."""
        body = self.ledger.model_dump_json()
        if body != self._saved:
            with suppress(Unavailable):
                await self._database.write(lambda db: db.execute("UPDATE ledger SET body = ?", [body]))
                self._saved = body
