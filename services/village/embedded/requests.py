"""Builds a request from what the operator typed, and sends it to the village."""

import re
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from village.core.errors import Refused
from village.embedded.changes import connect_founded
from village.embedded.clients import Clients
from village.embedded.configuration import load_leniently
from village.embedded.connection import run_request
from village.runner.schemas.usage import EARLIEST, LATEST

T = TypeVar("T")
Request = TypeVar("Request", bound=BaseModel)
_AGE = re.compile(r"-?(?P<number>[0-9]+(?:\.[0-9]+)?) ?(?P<unit>[a-z]+)(?: ago)?")
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), timedelta(seconds=1)),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), timedelta(minutes=1)),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), timedelta(hours=1)),
    **dict.fromkeys(("d", "day", "days"), timedelta(days=1)),
    **dict.fromkeys(("w", "week", "weeks"), timedelta(weeks=1)),
}
_DAYS_BACK = {"today": 0, "yesterday": 1}


def change_village(env: Path, request: Callable[[Clients], Awaitable[T]]) -> T:
    """Runs a request that changes the village, which is founded first if it has never run."""
    return run_request(connect_founded(load_leniently(env)), request)


def build_request(kind: type[Request], **fields: Any) -> Request:
    """Validates the fields, and refuses with a sentence about the first that is wrong."""
    try:
        return kind(**fields)
    except ValidationError as error:
        problem = error.errors()[0]
        field = problem["loc"][0] if problem["loc"] else "request"
        raise Refused(f"The {field} cannot be used: {problem['msg'].removeprefix('Value error, ')}.") from None


def parse_time(typed: str | None, flag: str) -> datetime | None:
    """Converts the value of a flag to UTC. A time with no offset is taken to be local."""
    try:
        return None if typed is None else datetime.fromisoformat(typed.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refused(f'{flag} takes a local time such as "2030-01-31 10:00", or one with an offset.') from None


def parse_past_time(typed: str | None, flag: str, now: datetime) -> datetime | None:
    """Converts the value of a flag to UTC. It may also be an age, a day or an hour, which is counted from `now`."""
    if typed is None:
        return None
    try:
        moment = _read_past_time(" ".join(typed.split()), now).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refused(
            f'{flag} takes a local time such as "2030-01-31 10:00", a date, today, yesterday, '
            "or an age such as 30m, 2h, 3d or 1w."
        ) from None
    return min(max(moment, EARLIEST), LATEST)


def _read_past_time(typed: str, now: datetime) -> datetime:
    words = typed.lower()
    today = now.astimezone().date()
    if words == "now":
        return now
    if words in _DAYS_BACK:
        return datetime.combine(today - timedelta(days=_DAYS_BACK[words]), time.min)
    if (age := _AGE.fullmatch(words)) and age["unit"] in _UNITS:
        return now - float(age["number"]) * _UNITS[age["unit"]]
    if re.fullmatch("[0-9]{1,2}:[0-9]{2}", words):
        return datetime.combine(today, time.fromisoformat(words.zfill(5)))
    return datetime.fromisoformat(typed)
