"""What a text claims, as far as its words show. The word lists are English; numbers are compared in any language."""

import functools
import re
from dataclasses import dataclass, replace

from village.core.retrieval.terms import record_terms, without_stop_words

_HEDGE = re.compile(
    r"""\b(?: (?:think|thinks|thought|guess|believe|suppose|suspect|assume|estimate|reckon|seem|appear)(?:s|d|ed)?
        | maybe | perhaps | probably | possibly | presumably | apparently | reportedly | supposedly | allegedly
        | might | (?-i:may) | could\s(?:be|have) | (?:un)?likely | un(?:sure|certain|verified|confirmed|checked|tested)
        | (?:not|\w+n['’]t)\s(?:yet\s|been\s)*(?:sure|certain|verified|confirmed|checked|tested)
        | (?:about|around|roughly|approximately)(?=\s\d) )\b | \?(?!\S)""",
    re.VERBOSE | re.IGNORECASE,
)
_DENIAL = re.compile(
    r"\b(?:no|not|never|none|nothing|cannot|fail(?:s|ed|ure)?|denied|missing|empty|\w*error|\w+n['’]t)\b", re.IGNORECASE
)
_RESIDENT = re.compile(r"\b\d{2,5}-([a-z][\w-]*)")
_NUMBER = re.compile(r"(?<![^\W_])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)*")
_NUMBER_WORDS = """zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety dozen hundred thousand million"""
_SPELLED = dict(zip(_NUMBER_WORDS.split(), [0, *range(2, 20), *range(20, 100, 10), 12, 100, 1000, 10**6], strict=True))
_NUMBER_WORD = re.compile(rf"\b({'|'.join(_SPELLED)})(?:(?<=ty)[- ](one|two|three|four|five|six|seven|eight|nine))?\b")
_SPEAKER = re.compile(
    r"according to ([\w.-]*\w)|([\w.-]*\w) (?:said|says|claims|claimed|reports|reported|told|wrote|printed)\b"
)
_CLAUSE_END = re.compile(r"(?<=[.!?])\s+|[;\n。]")
_FILLER = frozenset(
    record_terms(
        """according agree also answer command confirm contain correct equal exactly found gave give got indeed ive
        just now output print ran really result return right run said saw say show still tell told true wrote yes"""
    )
)
_LEAST_SHARED = 0.5
_LEAST_SHARED_WITH_NO_NUMBER = 0.7


@dataclass(frozen=True)
class Claim:
    words: frozenset[str]
    numbers: frozenset[str]
    is_hedged: bool
    denies: bool

    @property
    def terms(self) -> frozenset[str]:
        return self.words | self.numbers

    def share_in(self, other: "Claim") -> float:
        return len(self.terms & other.terms) / max(len(self.terms), 1)

    def is_within(self, other: "Claim") -> bool:
        """All of its numbers, and most of its words."""
        least = _LEAST_SHARED if self.numbers else _LEAST_SHARED_WITH_NO_NUMBER
        has_topic = bool(self.words & other.words) or not self.words
        return has_topic and self.numbers <= other.numbers and self.share_in(other) >= least


@functools.lru_cache(maxsize=512)
def claim_of(text: str) -> Claim:
    plain, hedges = _HEDGE.subn(" ", _RESIDENT.sub(" ", text))
    plain, denials = _DENIAL.subn(" ", plain.lower())
    plain = _NUMBER_WORD.sub(lambda word: str(_SPELLED[word[1]] + (_SPELLED.get(word[2], 1) if word[2] else 0)), plain)
    numbers = {re.sub(r"^0+(?=\d)|\.0+$|,", "", number) for number in _NUMBER.findall(plain)}
    words = set(without_stop_words(record_terms(_NUMBER.sub(" ", plain)))) - _FILLER
    return Claim(frozenset(words), frozenset(numbers), bool(hedges), bool(denials))


def clauses(text: str) -> list[Claim]:
    return [claim for part in _CLAUSE_END.split(text) if (claim := claim_of(part)).terms]


def closest(claim: Claim, text: str) -> Claim:
    """The clause of `text` that says most of it."""
    return max(clauses(text), key=lambda one: (claim.share_in(one), one.denies == claim.denies), default=claim_of(text))


def restates(text: str, source: str) -> bool:
    """Naming the speaker adds nothing to a claim."""
    said, names = claim_of(source), speakers(text)

    def is_said(claim: Claim) -> bool:
        return replace(claim, words=claim.words - (names - said.words) or claim.words).is_within(said)

    return is_said(claim_of(text)) and all(
        closest(part, source).denies == part.denies for part in filter(is_said, clauses(text))
    )


def say_the_same(one: str, other: str) -> bool:
    return restates(one, other) or restates(other, one)


def speakers(text: str) -> set[str]:
    """Whom or what a text names as its source."""
    text = _RESIDENT.sub(r"according to \1 ", text.lower())
    return set(without_stop_words(term for found in _SPEAKER.findall(text) for term in record_terms("".join(found))))


def supports(text: str, typed: str, output: str, heard: list[str]) -> bool:
    """Whether every clause rests on what a command printed. Lines that only echo `typed` or `heard` do not count."""
    echoed, others = claim_of(typed), [claim_of(one) for one in heard]
    lines = [(line, claim_of(line)) for line in output.splitlines()]
    news = "\n".join(
        line
        for line, said in lines
        if (not said.terms <= echoed.terms or said.denies > echoed.denies)
        and not (len(said.terms) > 2 and any(said.terms <= other.terms for other in others))
    )
    printed, parts = claim_of(news), clauses(text)
    whole = Claim(printed.words | echoed.words, printed.numbers | echoed.numbers, False, False)

    def holds(part: Claim) -> bool:
        is_printed = part.numbers & printed.numbers if part.numbers else part.words & printed.words
        return bool(is_printed) and part.is_within(whole) and closest(part, news).denies == part.denies

    return bool(parts) and not claim_of(text).is_hedged and all(map(holds, parts))


def contradicts(reason: str, text: str) -> bool:
    """Whether it speaks of the same thing, and denies it or gives other numbers."""
    finding = claim_of(reason)
    claim = closest(finding, text)
    has_other_numbers = claim.numbers and finding.numbers and not claim.numbers <= finding.numbers
    return bool(finding.words & claim.words) and bool(has_other_numbers or finding.denies != claim.denies)
