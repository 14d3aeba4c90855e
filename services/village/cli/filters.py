"""What `--since`, `--until` and `--resident` keep of the record."""

from dataclasses import dataclass
from datetime import datetime

from village.console.output import warn
from village.contracts.ids import OPERATOR, resident_key, resident_name
from village.core.clock import SystemClock
from village.core.errors import Refused
from village.embedded.clients import Clients
from village.embedded.requests import parse_past_time
from village.recap.spans import Span


@dataclass(frozen=True)
class RecordFilter:
    """A span of time, and the key of a resident or `operator`. With no key, it keeps what anyone did."""

    span: Span
    key: str | None

    def keeps(self, at: str, *people: str | None) -> bool:
        """Says whether to keep something from this time, in which these people have a part."""
        return self.span.holds(at) and self.names_any(*people)

    def names_any(self, *people: str | None) -> bool:
        return self.key is None or self.key in (resident_key(person) for person in people if person)


@dataclass(frozen=True)
class FilterOptions:
    """The three options as they were typed. What they mean depends on the village's clock and its residents."""

    since: str | None = None
    until: str | None = None
    resident: str | None = None

    def __post_init__(self) -> None:
        # A mistyped time is refused at once, even where there is no village to ask.
        self._parse_span(SystemClock().now())

    @property
    def are_set(self) -> bool:
        return (self.since, self.until, self.resident) != (None, None, None)

    async def resolve(self, clients: Clients) -> RecordFilter:
        has_times = self.since is not None or self.until is not None
        span = self.find_span(await clients.runner.now()) if has_times else Span()
        return RecordFilter(span, await self._find_key(clients))

    def find_span(self, now: datetime) -> Span:
        """Returns the span that the times mean at the moment `now`, and refuses one that can hold nothing."""
        span = self._parse_span(now)
        if span.since and span.until and span.since >= span.until:
            raise Refused(
                "--since must be earlier than --until. A day means its start, "
                "so one whole day is `--since yesterday --until today`."
            )
        return span

    def _parse_span(self, now: datetime) -> Span:
        return Span(parse_past_time(self.since, "--since", now), parse_past_time(self.until, "--until", now))

    async def _find_key(self, clients: Clients) -> str | None:
        if self.resident is None:
            return None
        if self.resident.strip().lower() != OPERATOR:
            return resident_key((await clients.runner.status(self.resident)).residents[0].id)
        for resident in (await clients.runner.status()).residents:
            if resident_name(resident.id) == OPERATOR:
                warn(f"`operator` means you. For the resident of that name, give --resident {resident.id}.")
        return OPERATOR
