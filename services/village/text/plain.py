"""Text from outside, made safe to store, to show and to put in a prompt."""

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

_COMPACT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_LINE_BREAKERS = re.compile("[\x7f-\x9f\u2028\u2029]")
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# The first character of a chat-template token. Names with an underscore count unless they are known from C and C++.
_TOKEN_OPENING = re.compile(
    r"""<(?= [|｜] | /?[\w▁:-]{1,40}[|｜]> | </?SYS>>
        | /?(?:s|bos|eos|pad|unk|mask|sep|cls|sop|eop|think|thought|tools?|image|reponame|filename|unused\d+)>
        | (?!(?:\w+_t|unordered_(?:map|set)|string_view|type_traits|(?:initializer|forward)_list)>)
          /?[a-z:]{0,20}[_▁][\w▁]{1,40}> )
    | \[(?= \|\w+\|\]
        | /?(?-i:INST|THINK|ARGS|CALL_ID|[gs]?MASK|SYSTEM_PROMPT
            | MODEL_SETTINGS|\w*TOOL\w*|IMG\w*|PREFIX|MIDDLE|SUFFIX)\] )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WORD_OR_SIGN = re.compile(r"""\w+(?:[.,]\d+)*|(?<!\w)[-.](?=\w)|[^\w\s.,;:!?'"`’-]""")
_FILLER = re.compile(r"(?:^A|\b(?:a|[Aa]n|(?i:the|please))) (?=\w)")
_TOKEN_SIZED = re.compile(r" ?[A-Za-z]{1,6}| +|[!-/:-@\[-`{-~]{1,2}|.", re.DOTALL)


def encodable(value: Any) -> Any:
    """Replaces each half of a surrogate pair in a string, since JSON can spell one and UTF-8 cannot hold it."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(encodable)]


def to_json(value: Any) -> str:
    """Returns compact JSON that is one line to every reader and inert in a terminal. Hashes cover these bytes."""
    text = _COMPACT.encode(value)
    return _LINE_BREAKERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def printable(text: str) -> str:
    """Returns the text without terminal codes and control characters, apart from tabs and line breaks."""
    return _CONTROLS.sub("", "\n".join(_TERMINAL_CODES.sub("", text).splitlines()))


def one_line(text: str) -> str:
    """Returns the printable text with each run of white space made one space."""
    return " ".join(printable(text).split())


def defuse(text: str) -> str:
    """Breaks up anything that a lane's tokenizer could take for a control token."""
    return _TOKEN_OPENING.sub(r"\g<0> ", printable(text))


def defused_json(value: Any) -> str:
    """Returns JSON with an escape wherever `defuse` would add a space, so that it still means the same."""
    return _TOKEN_OPENING.sub(lambda match: f"\\u{ord(match[0]):04x}", to_json(value))


def quote(text: str) -> str:
    """Marks every line as someone else's, so that none can pass for the runner's own."""
    return "\n".join(f"> {line}" for line in printable(text).split("\n"))


def spell_out(text: str) -> list[str]:
    """Returns a text's words and signs in their order, less case, articles, plurals and the punctuation of prose."""
    pieces = _WORD_OR_SIGN.findall(_FILLER.sub("", text).casefold())
    return [piece.removesuffix("s") if len(piece) > 3 else piece for piece in pieces]


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Returns a count with its noun, such as `1 loaf`. The plural is the singular with an s unless it is given."""
    return f"{count} {singular if count == 1 else plural or singular + 's'}"


def estimate_tokens(text: str) -> int:
    """Estimates how many tokens a text takes, and errs high for prose.

    Digits count one each, and other scripts by their bytes, as in small vocabularies.
    """
    return len(_TOKEN_SIZED.findall(text)) + (len(text.encode()) - len(text)) // 2


@dataclass(frozen=True)
class Excerpt:
    """Both ends of some output, and the number of bytes that are missing between them."""

    head: str
    tail: str = ""
    cut: int = 0

    def within(self, limit: int) -> "Excerpt":
        """Returns an excerpt of at most `limit` bytes, half from each end."""
        head = self.head.encode()
        tail = self.tail.encode()
        total = len(head) + self.cut + len(tail)
        if len(head) + len(tail) <= limit:
            return self
        if not self.cut:
            head = tail = head + tail
        half = max(limit // 2, 1)
        first = head[:half].decode(errors="ignore")
        last = tail[-half:].decode(errors="ignore")
        return Excerpt(first, last, total - len(first.encode()) - len(last.encode()))

    def __str__(self) -> str:
        return f"{self.head}\n[... {self.cut} bytes cut ...]\n{self.tail}" if self.cut else self.head + self.tail
