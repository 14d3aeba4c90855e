"""Removes thinking that a lane left inside the reply's text."""

import re

from village.core.text import encodable

_UP_TO_ITS_END = re.compile(r".*?(</think(ing)?>|</thought>|<channel\|>|\[/THINK\])", re.DOTALL)
_ITS_START = re.compile(r"<think(ing)?>|<thought>|<\|channel>|\[THINK\]")


def without_thinking(text: str) -> tuple[str, bool]:
    """The answer, and whether there was thinking. The template may have opened it, or the model never closed it."""
    text = encodable(text)
    if text.lstrip().startswith("{") and text.rstrip().endswith("}"):
        return text, False  # a tag inside a JSON string is only text
    closed = _UP_TO_ITS_END.match(text)
    answer = _ITS_START.split(text[closed.end() if closed else 0 :], maxsplit=1)[0]
    return answer, answer != text
