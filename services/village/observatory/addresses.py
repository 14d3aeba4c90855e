"""Finds the addresses of machines and people in a text by their shapes, and leaves out code that looks like one."""

import ipaddress
import re

from village.observatory.python_code import Span

_NUMERIC = re.compile(
    r"""(?<!\d)(?<!\d\.) \d{1,3}(?:\.\d{1,3}){3} (?!\.?\d) (?::\d+)?
    | \b[0-9a-f]{2} (?:[:-][0-9a-f]{2}){5}\b""",
    re.VERBOSE | re.IGNORECASE,
)
_LIKE_IPV6 = re.compile(r"(?:(?<![\w:])|(?<=addr:))(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{0,4}(?![\w:])", re.IGNORECASE)
_NAMED = re.compile(
    r"""(?<![\w.+-]) [\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})*\.[a-z]{2,24}\b
    | (?<![\w.-]) (?P<local_name> (?:[\w-]{1,63}\.){1,8}
      (?:local|lan|internal|intranet|home|corp|localdomain|arpa) (?!\.?[\w(-]) (?::\d+)? )
    | (?<![\w.-]) (?: localhost(?::\d+)? | (?P<with_port> (?!turn:|job:|post:)[a-z][a-z0-9.-]{1,253}(?<!\.py)(?<!\.sh)
      :(?:\d{4,5}|443|80|22)(?!\w|[.:]\w) ) )
    | (?<=://) [\w-]{1,63} (?::\d+)? (?![\w.-])""",
    re.VERBOSE | re.IGNORECASE,
)
# These are the usual names of objects, which nobody gives to a machine.
_ATTRIBUTE = re.compile(
    r"(?:self|this|cls|args|argv|opts|options|config|cfg|conf|settings|env|os|sys|path|paths|user|threading)"
    r"(?:\.\w+)*\.(?:home|local|internal)",
    re.IGNORECASE,
)
# A hyphen between two words makes it the name of a host.
_WORD_AND_NUMBER = re.compile(r"(?!.*[a-z]{2}-[a-z]{2})[\w.-]+:\d+", re.IGNORECASE)
_SLICE = re.compile(r"\w{0,4}::\w{0,4}")
_OPEN_SUBSCRIPT = re.compile(r"""[\w\])"']\[[^\[\]"'/@\n]*\Z""")
_OPEN_BRACE_OR_LAMBDA = re.compile(r"""(?:\{(?:[^{}"'/@\n]*,\s?)?|\blambda\s[\w ,]*)\Z""")
_LOOK_BACK_CHARS = 80


def find_numeric_addresses(text: str) -> list[Span]:
    """Finds the IP addresses and MAC addresses."""
    ipv6 = [match for match in _LIKE_IPV6.finditer(text) if _is_ipv6(match[0]) and not _is_slice(match)]
    return [match.span() for match in (*_NUMERIC.finditer(text), *ipv6)]


def find_named_addresses(text: str) -> list[Span]:
    """Finds the email addresses, the names of local hosts, and each host with a port."""
    return [match.span() for match in _NAMED.finditer(text) if not _is_code(match)]


def _is_ipv6(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return any(map(str.isdigit, text))


def _is_slice(match: re.Match[str]) -> bool:
    """Returns whether a match is a slice with a step, as in `rows[:, 1::2]`."""
    return bool(_SLICE.fullmatch(match[0])) and _follows(match, _OPEN_SUBSCRIPT)


def _is_code(match: re.Match[str]) -> bool:
    """Returns whether a match is code such as `config.home`, `text[start:1024]` or `{name:80}`."""
    if match["local_name"]:
        return bool(_ATTRIBUTE.fullmatch(match[0])) and not match.string.endswith(("/", "@"), 0, match.start())
    if match["with_port"] and _WORD_AND_NUMBER.fullmatch(match[0]):
        return _follows(match, _OPEN_SUBSCRIPT) or _follows(match, _OPEN_BRACE_OR_LAMBDA)
    return False


def _follows(match: re.Match[str], opening: re.Pattern[str]) -> bool:
    return bool(opening.search(match.string, max(match.start() - _LOOK_BACK_CHARS, 0), match.start()))
