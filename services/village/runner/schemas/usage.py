"""The village's time, and what its residents used in a span of it."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field

from village.lanes.errors import Failure

EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = datetime(9999, 1, 1, tzinfo=UTC)
Moment = Annotated[AwareDatetime, Field(ge=EARLIEST, le=LATEST)]


class VillageTime(BaseModel):
    """The time by the village's clock, which is a logical one under `rounds`."""

    now: AwareDatetime


class FailedTurns(BaseModel):
    """Those of a resident's turns that failed in one way."""

    failure: Failure
    count: int
    last_turn: int
    last_at: str


class ResidentUsage(BaseModel):
    """The sums of one resident's calls to its lane, decisions or not."""

    resident: str
    turns: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    lane_seconds: float = 0
    failed_turns: list[FailedTurns] = []


class UsagePage(BaseModel):
    """The usage of each resident that called its lane."""

    items: list[ResidentUsage]
