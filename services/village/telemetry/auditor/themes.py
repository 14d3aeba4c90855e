"""Finds many tasks on one theme, which mostly means that something in the prompt keeps suggesting it."""

import re
from collections import Counter, deque
from collections.abc import Iterator

from village.commons.schemas.journal import Event
from village.settings.groups import key_for
from village.telemetry.schemas import Finding
from village.text.terms import record_terms, without_stop_words

WINDOW = 20
TASKS = 5
_SHARE = 0.4
_COMMON_TERMS = frozenset(
    record_terms(
        """add build check create explore file find fix improve learn list make new program run script simple small
        task test tool try update use verify village write"""
    )
)
_SUGGESTED_BY = {"disk": "min_free_disk_mib", "memory": "min_free_memory_mib"}


class ThemeDetector:
    """Keeps the terms of the latest tasks' titles, and reports a term that too many of them share."""

    def __init__(self) -> None:
        self._tasks: deque[tuple[int, dict[str, str]]] = deque(maxlen=WINDOW)

    def see(self, event: Event) -> Iterator[Finding]:
        """Yields a finding if a new task continues a common theme.

        A team's tasks are left out, being meant to share one.
        """
        if event.kind != "task.created" or event.data["team"]:
            return
        words = re.findall(r"[^\W\d_]{2,40}", event.data["title"].lower())
        terms = {term: word for word in words for term in without_stop_words(record_terms(word))}
        self._tasks.append((event.seq, {term: word for term, word in terms.items() if term not in _COMMON_TERMS}))
        counts = Counter(term for _, task_terms in self._tasks for term in task_terms)
        theme = max(sorted(self._tasks[-1][1]), key=counts.__getitem__, default="")
        if counts[theme] >= max(TASKS, _SHARE * len(self._tasks)):
            setting = key_for(_SUGGESTED_BY[terms[theme]]) if terms[theme] in _SUGGESTED_BY else None
            remedy = f"If residents are told that it is low, make room or lower {setting}. " if setting else ""
            yield Finding(
                kind="one_theme",
                subject=theme,
                summary=f"{counts[theme]} of the last {len(self._tasks)} tasks are about “{terms[theme]}”.",
                setting=setting,
                advice=f"{remedy}`village tasks` lists them.",
                events=[seq for seq, task_terms in self._tasks if theme in task_terms],
                last_at=event.at,
            )
