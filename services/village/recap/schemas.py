"""What a recap holds."""

from pydantic import BaseModel

from village.runner.schemas.usage import ResidentUsage


class RecapEntry(BaseModel):
    """One thing that happened."""

    id: str
    """What to look up for more, such as `A7`, `T3`, `turn 12` or `event 40`."""
    at: str
    who: str
    label: str
    """What sort of thing it is, in words that code has chosen."""
    text: str = ""
    """The details. They may be a resident's own words, with any characters in them."""
    count: int = 1
    """How often it happened. `id` and `at` are those of the last time."""


class Recap(BaseModel):
    """All that is worth telling of a span of time. Each list of entries is newest first."""

    since: str
    until: str
    built: list[RecapEntry] = []
    verified: list[RecapEntry] = []
    """`who` is the author of the work, and the label gives the basis."""
    reused: list[RecapEntry] = []
    trainings: list[RecapEntry] = []
    broke: list[RecapEntry] = []
    messages: list[RecapEntry] = []
    """What residents wrote to the operator."""
    interventions: list[RecapEntry] = []
    cost: list[ResidentUsage] = []
