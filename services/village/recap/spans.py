"""Spans of time, and how to find one in the journal without reading what lies outside it."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from village.commons.journal_client import PAGE, JournalClient
from village.commons.schemas.journal import Event, Selection

# Events of different services arrive out of order, so a search by time looks this far beyond each end.
_SLACK = timedelta(hours=1)


@dataclass(frozen=True)
class Span:
    """The time from `since` up to, but not including, `until`. An end that is None is open."""

    since: datetime | None = None
    until: datetime | None = None

    def holds(self, at: str) -> bool:
        return self.overlaps(at, at)

    def overlaps(self, first_at: str, last_at: str) -> bool:
        """Says whether any moment from `first_at` to `last_at` is in the span."""
        is_too_early = self.since and datetime.fromisoformat(last_at) < self.since
        is_too_late = self.until and datetime.fromisoformat(first_at) >= self.until
        return not (is_too_early or is_too_late)


async def find_seqs(journal: JournalClient, span: Span) -> range:
    """Returns the seqs among which the events of a span lie. Some at either end are outside it."""
    head = (await journal.head()).seq
    first = await _find_first_seq(journal, head, span.since, -_SLACK) if span.since else 1
    end = await _find_first_seq(journal, head, span.until, _SLACK) if span.until else head + 1
    return range(first, end)


async def select_in_span(journal: JournalClient, span: Span, selection: Selection) -> AsyncIterator[Event]:
    """Yields the events of a span that match a selection, newest first."""
    seqs = await find_seqs(journal, span)
    before = seqs.stop
    while before > seqs.start:
        page = selection.model_copy(update={"before": before, "limit": min(PAGE, before - seqs.start)})
        events = await journal.select(page)
        if not events:
            return
        for event in events:
            if span.holds(event.at):
                yield event
        before = events[-1].seq


async def _find_first_seq(journal: JournalClient, head: int, moment: datetime, offset: timedelta) -> int:
    """Bisects for the first event that is at least `offset` after a moment. If there is none, gives the next seq."""

    async def is_earlier(seq: int) -> bool:
        events = await journal.events(after=seq - 1, limit=1)
        return not events or datetime.fromisoformat(events[0].at) - moment < offset

    if not head or await is_earlier(head):
        return head + 1
    low = 1
    high = head
    while low < high:
        middle = (low + high) // 2
        if await is_earlier(middle):
            low = middle + 1
        else:
            high = middle
    return low
