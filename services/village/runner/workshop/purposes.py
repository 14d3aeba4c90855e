"""The form that a model's purpose for a program, and its name for the file, must have."""

import re
from collections.abc import Iterable, Sequence

from village.runner.workshop.used_programs import UsedProgram

FILE_STEM = "[a-z][a-z0-9_]{0,39}"
# Left free, a small model states a purpose that has no input, or goes on for several sentences.
_GIVEN = "^Given [a-zA-Z0-9 '()/-]{3,80}, "
# With "and" or a comma it asks for two results and prints one. Model servers support no lookahead to rule "and" out.
_WORD = "([b-zA-Z0-9'()/+*=%-]|a[a-mo-z]|an[a-ce-z])[a-zA-Z0-9'()/+*=%-]{0,15}"
_ONE_RESULT = f"( (a|an|{_WORD})){{1,20}}[.]?$"
# A start that a model would write anyway, such as "A text", draws in those who want a program.
TEXT_PURPOSE = "^Text: [a-zA-Z0-9 ,'()/+*=%-]{3,160}[.]?$"
_FILLER_WORDS = frozenset({"a", "an", "the", "it", "its", "of", "in", "that", "this", "their", "result", "output"})


def make_purpose_pattern(programs: Sequence[UsedProgram] = ()) -> str:
    """Returns the pattern for the purpose of a program that runs one of these, or of one that stands alone.

    The name comes after the input, since from a bare id a small model cannot tell whether a program fits.
    """
    names = "|".join(f"{used.name} [(]{used.id}[)]" for used in programs)
    call = f"run ({names}) on (it|(each|its) [a-z]{{3,12}}), and then " if programs else ""
    return f"{_GIVEN}{call}print{_ONE_RESULT}"


def is_same_purpose(first: str, second: str) -> bool:
    """Returns whether two purposes differ only in case, spacing or a full stop."""
    return first.casefold().rstrip(". ").split() == second.casefold().rstrip(". ").split()


def is_restated(purpose: str, known_purposes: Iterable[str]) -> bool:
    """Returns whether one of the known purposes already has every word that says what this one prints."""
    printed = _find_words(purpose.rpartition(" print ")[2])
    return any(printed <= _find_words(known) for known in known_purposes)


def _find_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold())) - _FILLER_WORDS
