"""Turns source code into lines of HTML, coloured by its language."""

from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

# A lexer may take very long on odd text, so only well-tried ones are used, and none on a very long line.
_LANGUAGES = {".py": "python", ".sh": "bash", ".js": "javascript", ".json": "json", ".sql": "sql", ".toml": "toml"}
_LONGEST_LINE_CHARS = 1000


def highlight_lines(text: str, path: str) -> list[Markup]:
    """Returns each line of a printable text as HTML. The path's suffix gives the language."""
    lines = text.split("\n")
    language = _LANGUAGES.get(PurePosixPath(path).suffix.lower())
    if not language or max(map(len, lines)) > _LONGEST_LINE_CHARS:
        return list(map(escape, lines))
    lexer = get_lexer_by_name(language, stripnl=False)
    html = highlight(f"{text}\n", lexer, HtmlFormatter(nowrap=True))
    return list(map(Markup, html.removesuffix("\n").split("\n")))
