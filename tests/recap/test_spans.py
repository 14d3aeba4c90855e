from datetime import UTC, datetime, timedelta

import pytest

from village.cli.filters import FilterOptions
from village.commons.schemas.journal import Event, Head, Selection
from village.core.clock import stamp
from village.core.errors import Refused
from village.embedded.requests import parse_past_time
from village.recap.spans import Span, find_seqs, select_in_span

START = datetime(2030, 1, 1, tzinfo=UTC)
NOW = datetime(2030, 1, 31, 15, 30).astimezone()


class MonthOfEvents:
    """A journal with an event every ten minutes, of which each seventh arrives half an hour late."""

    length = 30 * 144
    served = 0

    def time_of(self, seq):
        return START + timedelta(minutes=10 * seq - 30 * (seq % 7 == 0))

    def serve(self, seqs):
        self.served += len(seqs)
        fields = {"kind": "k", "actor": "a", "cause": None, "visibility": "public", "data": {}, "prev": "", "hash": ""}
        return [Event(seq=seq, at=stamp(self.time_of(seq)), **fields) for seq in seqs]

    async def head(self):
        return Head(seq=self.length, hash="")

    async def events(self, after, limit):
        return self.serve(range(after + 1, self.length + 1)[:limit])

    async def select(self, selection):
        return self.serve(range(selection.before - 1, 0, -1)[: selection.limit])


@pytest.mark.parametrize("day", [-5, 0, 11, 29, 40])
async def test_a_day_is_found_whole_without_reading_the_month(day):
    journal = MonthOfEvents()
    span = Span(START + timedelta(days=day), START + timedelta(days=day + 1))
    found = [event.seq async for event in select_in_span(journal, span, Selection())]
    assert found == [seq for seq in range(journal.length, 0, -1) if span.since <= journal.time_of(seq) < span.until]
    assert journal.served < 200


async def test_an_open_span_needs_no_search():
    journal = MonthOfEvents()
    assert (await find_seqs(journal, Span()), journal.served) == (range(1, journal.length + 1), 0)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2h", NOW - timedelta(hours=2)),
        ("3d", NOW - timedelta(days=3)),
        ("90m", NOW - timedelta(minutes=90)),
        (" 1.5 Weeks  ago", NOW - timedelta(days=10.5)),
        ("now", NOW),
        ("Yesterday", datetime(2030, 1, 30).astimezone()),
        ("today", datetime(2030, 1, 31).astimezone()),
        ("9:05", datetime(2030, 1, 31, 9, 5).astimezone()),
        ("2030-01-02", datetime(2030, 1, 2).astimezone()),
        ("2030-01-02T10:00+02:00", datetime(2030, 1, 2, 8, tzinfo=UTC)),
        ("1900-01-01", datetime(1970, 1, 1, tzinfo=UTC)),
    ],
)
def test_times_are_read_as_people_type_them(typed, meant):
    assert parse_past_time(typed, "--since", NOW) == meant


@pytest.mark.parametrize("typed", ["", "2", "3 months", "01/02/2030", "25:00", "9" * 400 + "d", "2030-02-30"])
def test_any_other_time_is_refused_with_examples(typed):
    with pytest.raises(Refused, match=r"--until takes .* 2h, 3d"):
        FilterOptions(until=typed)


def test_a_span_that_can_hold_nothing_is_refused():
    with pytest.raises(Refused, match="--since yesterday --until today"):
        FilterOptions("yesterday", "yesterday").find_span(NOW)
