"""Sets up the templates.

For the public, every value that they print is redacted, so that a new page cannot forget to.
"""

import functools
import json
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from village.contracts.ids import BUILT_INS, ENVIRONMENT, FEDERATION, VISITOR, resident_key, resident_name
from village.observatory.excerpts import mark_hits
from village.observatory.forms import make_form_id
from village.observatory.pictures.scores import draw_scores
from village.observatory.redaction import redact
from village.observatory.vocabulary import count_by_words, describe_choice, put_in_words
from village.text.plain import encodable, format_count, printable, shorten

HUES = 8
_PAGES = {"T": "tasks", "A": "artifacts", "G": "teams", "S": "signals"}
_NOT_RESIDENTS = (*BUILT_INS, ENVIRONMENT, FEDERATION, VISITOR, "runner")
_NOT_XML = re.compile("[\ufffe\uffff]")


def _choose_hue(who: str) -> str:
    """Returns the CSS class of a resident's colour. Anyone else is neutral."""
    key = resident_key(who)
    return f"hue{(int(key) - 1) % HUES}" if key.isdecimal() else "neutral"


def _shorten_id(who: str) -> str:
    """Returns a resident's name. One that could be taken for the operator or another actor keeps its whole id."""
    name = resident_name(who)
    return name if name and name not in _NOT_RESIDENTS else who


def _format_amount(number: float | None) -> str:
    if number is None:
        return "–"
    for size, mark in ((1e9, " bn"), (1e6, " M"), (1e4, " k")):
        if number >= size:
            return f"{number / (1e3 if size == 1e4 else size):,.1f}".removesuffix(".0") + mark
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def _format_duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if 0 < seconds < 1:
        return f"{_format_amount(seconds * 1000)} ms"
    for size, unit in ((3600, "h"), (60, "min")):
        if seconds >= 1.5 * size:
            return f"{_format_amount(seconds / size)} {unit}"
    return f"{_format_amount(seconds)} s"


def _format_size(mib: float | None) -> str:
    return "–" if mib is None else f"{mib / 1024:,.1f} GiB" if mib >= 1024 else f"{mib:.0f} MiB"


def _format_percent(share: float | None) -> str:
    """Writes a share, and never rounds it to none or to all."""
    if share is None:
        return "–"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _write_each(values: list[float | None], form: str, unit: str) -> list[str]:
    """Writes a chart's values in one of its forms. What was not measured is empty."""
    write = {"amount": _format_amount, "duration": _format_duration, "size": _format_size}[form]
    return ["" if value is None else write(value) + unit for value in values]


def _format_time(at: str) -> Markup:
    moment = datetime.fromisoformat(at)
    return Markup(f'<time datetime="{moment:%Y-%m-%dT%H:%M:%SZ}">{moment.day} {moment:%b %Y, %H:%M} UTC</time>')


def _find_page(item: str) -> str | None:
    """Returns the address of the page of a task, artifact, team or signal, or None for any other id."""
    return f"/{_PAGES[item[0]]}/{item}" if re.fullmatch("[TAGS][0-9]+", item) else None


def _render_markdown(text: str, first_heading: int, censor: Callable[[str], str]) -> Markup:
    from village.observatory.markdown import render  # large, and most villages publish nothing

    return render(text, first_heading, censor)


@functools.cache
def load_templates(is_public: bool) -> jinja2.Environment:
    """Returns the templates' environment for the public view or for the whole one."""
    censor: Callable[[str], str] = redact if is_public else printable

    def finalize(value: Any) -> Any:
        if value is None or isinstance(value, Markup | int | float):
            return "" if value is None else value
        return _NOT_XML.sub("", censor(encodable(str(value))))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("village.observatory"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        # These three redact first: half of a secret, or one with markup inside, would not be known for one.
        "clip": lambda text, limit: shorten(censor(str(text)), limit),
        "hits": lambda text, limit, words: mark_hits(finalize(str(text)), limit, words),
        "markdown": lambda text, first_heading: _render_markdown(finalize(text), first_heading, censor),
        "own": lambda text: Markup.escape(encodable(text)),  # exactly as it is, for the operator or its sender
        "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
        "query": lambda values: urlencode({name: value for name, value in values.items() if value}),
        "percent": _format_percent,
        "words": put_in_words,
        "count_by_words": count_by_words,
        "counted": format_count,
        "name": _shorten_id,
        "action": describe_choice,
        "amount": _format_amount,
        "duration": _format_duration,
        "size": _format_size,
        "write_each": _write_each,
        "anchor": lambda label: re.sub("[^a-z0-9]+", "-", label.lower()),
        "time": _format_time,
        "page": _find_page,
        "hue": _choose_hue,
        "draw_scores": draw_scores,
    }
    environment.globals["sees_all"] = not is_public
    environment.globals["make_form_id"] = make_form_id
    return environment
