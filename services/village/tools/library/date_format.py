"""Writes a day in a format of Moment.js, as Obsidian does when its language is English.

Pendulum knows the same tokens, except those for weeks, which are worked out here.
"""

import datetime
import re

from village.core.errors import Refused

_TIME = "HH?|hh?|kk?|mm?|ss?|S+|LTS?|L{3,4}|l{3,4}|zz?|ZZ?|[AaXx]"
_DAY = "Mo|M{1,4}|DDDo|Do|D{1,4}|do|d{1,4}|[wW]o|ww?|WW?|Qo?|YYYY|YY?|gg(?:gg)?|GG(?:GG)?|LL?|ll?|[eE]"
_TOKEN = re.compile(rf"\[(?P<text>[^\[]*)]|\\(?P<escaped>{_TIME}|{_DAY}|.)|(?P<time>{_TIME})|{_DAY}")
_SAME_AS = {"e": "d", "l": "M/D/YYYY", "ll": "MMM D, YYYY"}


def format_day(day: datetime.date, pattern: str) -> str:
    """Fills in a format's tokens. What is in square brackets, or is no token, stays as it is."""
    import pendulum  # only daily notes need it, and it would slow every start

    moment = pendulum.datetime(day.year, day.month, day.day)
    weeks = _build_week_tokens(day)

    def fill(token: re.Match[str]) -> str:
        if token["time"]:
            raise Refused(
                f"The daily notes' format has {token[0]}, which stands for a time of day. "
                "Take it out in Obsidian's settings, or put it in [square brackets] if it is plain text."
            )
        if token.lastgroup:
            return token[token.lastgroup]
        if token[0] in ("wo", "Wo"):
            return pendulum.locale("en").ordinalize(int(weeks[token[0][0]]))
        return weeks.get(token[0]) or moment.format(_SAME_AS.get(token[0], token[0]), locale="en")

    return _TOKEN.sub(fill, pattern)


def _build_week_tokens(day: datetime.date) -> dict[str, str]:
    """Returns the value of each token for a week or for its year.

    Capitals mean ISO weeks. The other weeks begin on Sunday, and belong to the year of their Saturday.
    """
    days_to_saturday = datetime.timedelta(days=6 - day.isoweekday() % 7)
    saturday = day + min(days_to_saturday, datetime.date.max - day)
    week = (saturday.timetuple().tm_yday + 6) // 7
    iso = day.isocalendar()
    return {
        "w": str(week),
        "ww": f"{week:02}",
        "gg": f"{saturday.year % 100:02}",
        "gggg": f"{saturday.year:04}",
        "W": str(iso.week),
        "WW": f"{iso.week:02}",
        "GG": f"{iso.year % 100:02}",
        "GGGG": f"{iso.year:04}",
    }
