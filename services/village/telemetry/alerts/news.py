"""Finds residents' messages to the operator, and their signals, and lets them through at a bounded rate."""

from datetime import datetime, timedelta

from village.commons.journal_client import JournalClient
from village.commons.schemas.journal import Event, Selection
from village.contracts.ids import OPERATOR, resident_key
from village.telemetry.alerts.ledger import Alert, HeldNews, Ledger
from village.telemetry.schemas import Finding, FindingKind
from village.text.credentials import mask_credentials
from village.text.plain import one_line, shorten

_PAUSE = timedelta(hours=1)
_QUOTED_CHARS = 500
_MOST_CITED = 20


async def gather_news(ledger: Ledger, journal: JournalClient) -> None:
    """Holds the news that the journal has gained. The first look goes back to the village's latest start."""
    head = await journal.head()
    if ledger.seq is None:
        starts = await journal.select(Selection(kind=["village.started"], limit=1))
        ledger.seq = starts[0].seq if starts else 0
    ledger.seq = min(ledger.seq, head.seq)  # a restore makes the journal shorter
    async for event in journal.scan("board.posted", "signal.transmitted", after=ledger.seq):
        ledger.seq = event.seq
        if finding := _describe(event):
            _hold(ledger, finding)
    ledger.seq = max(ledger.seq, head.seq)


def release_news(ledger: Ledger, now: datetime) -> list[Alert]:
    """Returns the news that is due: at once from a resident that has been quiet, and otherwise after a pause."""
    alerts = []
    for key, held in list(ledger.news.items()):
        if held.sent_at and timedelta(0) <= now - held.sent_at < _PAUSE:
            continue
        del ledger.news[key]
        if finding := held.latest:
            if finding.sightings > 1:
                finding.summary = f"This is the latest of {finding.sightings}. {finding.summary}"
            alerts.append(Alert(finding=finding, at=now))
            ledger.news[key] = HeldNews(sent_at=now)
    return alerts


def _describe(event: Event) -> Finding | None:
    """Returns an event as a finding, which is the form that the webhook takes, or None if it is no news."""
    key = resident_key(event.actor)
    if not key.isdigit():
        return None
    kind: FindingKind
    if event.kind == "signal.transmitted":
        kind = "signal"
        summary = f"It sent signal {event.data['signal']}: {_quote(event.data['title'] + ': ' + event.data['text'])}"
    elif event.data["to"] == OPERATOR:  # a resident of that name is addressed by its id
        kind = "message"
        summary = f"It wrote to you: {_quote(event.data['message'])}"
    else:
        return None
    return Finding(
        kind=kind,
        subject=key,
        resident=event.actor,
        summary=summary,
        events=[event.seq],
        first_at=event.at,
        last_at=event.at,
        verdict="notify",
        sorted_by="rules",
    )


def _quote(text: str) -> str:
    """Returns a resident's words on one line, in quotation marks that they cannot close."""
    words = one_line(mask_credentials(text, "[hidden]")).replace("“", '"').replace("”", '"')
    return f"“{shorten(words, _QUOTED_CHARS)}”"


def _hold(ledger: Ledger, finding: Finding) -> None:
    held = ledger.news.setdefault(f"{finding.kind} {finding.subject}", HeldNews())
    if earlier := held.latest:
        finding.first_at = earlier.first_at
        finding.sightings += earlier.sightings
        finding.events = [*earlier.events, *finding.events][-_MOST_CITED:]
    held.latest = finding
