"""Prompt templates, in which every value is someone else's text unless it is declared to be the runner's own."""

import copy
import functools
import re
from collections.abc import Iterable
from typing import Any

import jinja2
from jinja2 import nodes

from village.text.plain import format_count, one_line, printable, quote, shorten, to_json

# An id, a number or a word of the code's own can say nothing, and stands in a sentence as it is.
_PLAIN_WORD = re.compile(r"[A-Za-z0-9_#:/.+-]{0,40}")
# Control characters, which `printable` has taken out of the text between them.
_MARKED = re.compile("\x02([^\x03]*)\x03")


def is_plain_word(text: str) -> bool:
    """Returns whether a text is a short id, number or word, which needs no quoting."""
    return bool(_PLAIN_WORD.fullmatch(text))


def _mark(value: Any, constants: tuple[str, ...] = ()) -> str:
    """Marks a value for quoting, unless it is a plain word.

    `constants` are the template's own strings, which may come back to it through a loop or a macro.
    """
    text = str(value)
    return text if is_plain_word(text) or text in constants else f"\x02{printable(text)}\x03"


def _join_marked(values: Iterable[Any], separator: str = "") -> str:
    texts = list(map(str, values))
    return separator.join(texts) if all(map(is_plain_word, texts)) else _mark(separator.join(texts))


def _abbreviate(text: str, limit: int = 160) -> str:
    return shorten(one_line(text), limit)


def _write_literal(text: str, limit: int = 60) -> str:
    """Returns the start of a text as a string in quotes, on one line."""
    return to_json(shorten(text, limit))


JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True)
JINJA.filters |= {
    "quote": quote,
    "counted": format_count,
    "brief": _abbreviate,
    "literal": _write_literal,
    "_mark": _mark,
    "_join_marked": _join_marked,
}


def render(source: str, own: frozenset[str], values: dict[str, Any]) -> str:
    """Returns the text, in which whatever is not `own` stands on lines that begin with "> "."""
    text, *pieces = _MARKED.split(compile_template(source, own).render(values))
    for foreign, following in zip(pieces[::2], pieces[1::2], strict=True):
        if text.rpartition("\n")[2].startswith("> "):
            text += foreign.replace("\n", "\n> ") + following
        else:
            text = f"{text.rstrip()}\n{quote(foreign)}\n{following.lstrip('., ').removeprefix(chr(10))}"
    return text.strip()


@functools.cache
def compile_template(source: str, own: frozenset[str]) -> jinja2.Template:
    """Compiles a template so that it marks each value that it prints, except those named in `own`."""
    tree = JINJA.parse(source)
    trusted = set(own) | {macro.name for macro in tree.find_all(nodes.Macro)}
    for loop in tree.find_all(nodes.For):
        if _find_names(loop.iter) <= own:
            trusted |= _find_names(loop.target)
    for output in tree.find_all(nodes.Output):
        output.nodes = [_mark_foreign(part, trusted) for part in output.nodes]
    constants = tuple(node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str))
    for mark in tree.find_all(nodes.Filter):
        if mark.name == "_mark":
            mark.args = [nodes.Const(constants)]
    tree.set_environment(JINJA)
    return JINJA.from_string(tree)


def _mark_foreign(part: nodes.Expr, trusted: set[str]) -> nodes.Expr:
    """Returns the expression with a mark around each value that it prints and that is not trusted."""
    match part:
        case nodes.Filter(name="quote") | nodes.TemplateData() | nodes.Const():
            pass
        case nodes.Call(node=nodes.Name(name=name)) if name in trusted:
            pass
        case nodes.CondExpr():
            part.expr1 = _mark_foreign(part.expr1, trusted)
            part.expr2 = part.expr2 and _mark_foreign(part.expr2, trusted)
        case nodes.Concat():
            part.nodes = [_mark_foreign(piece, trusted) for piece in part.nodes]
        case nodes.Or():  # the left side is tested unmarked, since the mark of None is the word "None"
            test = copy.deepcopy(part.left, {id(JINJA): JINJA})
            return _mark_foreign(nodes.CondExpr(test, part.left, part.right, lineno=part.lineno), trusted)
        case _ if _find_names(part) <= trusted:
            pass
        case nodes.Filter(name="replace", node=nodes.Expr() as inner, args=[nodes.Const(), nodes.Const()]):
            part.node = _mark_foreign(inner, trusted)
        case nodes.Filter(name="join"):
            part.name = "_join_marked"
        case _:
            return nodes.Filter(part, "_mark", [], [], None, None, lineno=part.lineno)
    return part


def _find_names(part: nodes.Node) -> set[str]:
    return {name.name for name in (part, *part.find_all(nodes.Name)) if isinstance(name, nodes.Name)}
