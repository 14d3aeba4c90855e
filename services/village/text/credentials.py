"""Finds credentials in a text by their usual shapes."""

import re

_SHAPES = re.compile(
    r"""-----BEGIN[ A-Z]{0,30}PRIVATE\ KEY
    | \b(?: vlg_[0-9a-f]{20} | (?:AKIA|ASIA)[0-9A-Z]{16} | gh[pousr]_\w{20} | github_pat_\w{20} | glpat-[\w-]{20}
        | sk[-_](?=[\w-]{0,40}\d)[\w-]{20} | hf_[A-Za-z0-9]{30} | xox[abprs]-[\w-]{10} | AIza[\w-]{30}
        | eyJ[\w-]{8,2000}\.eyJ[\w-]{8} )
    | ://[^\s/:@]{1,100}:[^\s/@$<]{3,200}@
    | (?i: \b(?:bearer|authorization:\sbasic)\s(?=[\w.~+/=-]{0,60}\d)[\w.~+/=-]{16}
        | (?: (?:password|passwd|passphrase|_pass|secret|api[ _-]?key|access[ _-]?key|token) ["'*`]{0,2}
            (?: \s{0,3}[:=]\*{0,2}\s{0,3} | \sis\s )
            | --(?:password|token|api-key)\s | curl\s(?:\S{1,99}\s){0,5}-u\s\w{1,40}: )
          ["'`]? (?![$<{/]|[\w.]{1,60}[\[(]) (?=\S{0,60}[a-z]) (?=\S{0,60}[\d!@#%^&]) \S{6}
        | (?:password|passwd|api_key|secret_key)["']?\s?[:=]\s?["']?(?!unknown|missing|required)\w{6} )""",
    re.VERBOSE,
)
_WHOLE = re.compile(
    rf"-----BEGIN[ A-Z]{{0,30}}PRIVATE\ KEY(?s:.*?)(?:-----END[ A-Z]*-----|\Z) | (?:{_SHAPES.pattern})\S*", re.VERBOSE
)


def mask_credentials(text: str, mark: str) -> str:
    """Returns the text with `mark` in the place of each credential."""
    return _WHOLE.sub(mark, text)


def find_credentials(text: str) -> list[tuple[int, int]]:
    """Returns the start and the end of each credential in a text."""
    return [match.span() for match in _WHOLE.finditer(text)]


def holds_credential(text: str) -> bool:
    return bool(_SHAPES.search(text))
