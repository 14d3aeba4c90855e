"""Renders a resident's Markdown. Raw HTML, images and links that are not to the web all stay text."""

import functools
from collections.abc import Callable
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup


class _WebLinksOnly(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://"))


_PARSER = (
    _WebLinksOnly("commonmark", {"html": False, "breaks": True}).disable("image").enable(["table", "strikethrough"])
)


def _label_cells(tokens: list[Token], censor: Callable[[str], str]) -> None:
    """Gives each cell of a table its column's heading, which a narrow screen shows beside it."""
    headings: list[str] = []
    column = 0
    for token, following in pairwise(tokens):
        match token.type:
            case "table_open":
                token.attrs["class"] = "stacks"
                headings = []
            case "tr_open":
                column = 0
            case "th_open":
                headings.append(censor("".join(child.content for child in following.children or ())))
            case "td_open":
                token.attrs["data-label"] = headings[column]
                column += 1


@functools.lru_cache(maxsize=40)
def render(text: str, first_heading: int, censor: Callable[[str], str] = str) -> Markup:
    """Renders Markdown with its top heading at level `first_heading`.

    Each piece goes through `censor` once its escapes are undone.
    """
    tokens = _PARSER.parse(text)
    for token in (*tokens, *(child for parent in tokens for child in parent.children or ())):
        token.attrs.pop("style", None)  # a table's alignment, which the content security policy would refuse
        token.attrs = {name: value for name, value in token.attrs.items() if censor(str(value)) == str(value)}
        if token.type == "text":
            token.content = censor(token.content)
        elif token.type.startswith("heading_"):
            token.tag = f"h{min(int(token.tag[1]) + first_heading - 1, 6)}"
        elif token.type == "link_open":
            token.attrs["rel"] = "nofollow noopener ugc"
    _label_cells(tokens, censor)
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))
