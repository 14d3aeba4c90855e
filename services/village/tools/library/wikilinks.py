"""Which file a `[[wikilink]]` means, and how to keep it so when a file moves."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate

from village.tools.library.folder import folded
from village.tools.library.markdown import Note

Named = Callable[[str], Collection[str]]
"""Gives the paths of the files that have a name."""
# In a table, the bar before an alias has a backslash.
_LINK = re.compile(r"(?<!\\)\[\[ *([^\[\]|#\r\n\\]{1,500}+)(?:(?:#|\\?\|)[^\[\]\r\n]{0,1000}+)?]]")


def name_of(path: str) -> str:
    return folded(posixpath.basename(path)).removesuffix(".md")


def targets(note: Note) -> Iterator[tuple[int, str]]:
    """Each with where it starts. Its heading and alias are no part of it."""
    return ((link.start(1), link[1].rstrip()) for link in _LINK.finditer(note.outside_code) if link[1].strip())


def resolve(target: str, source: str, named: Named) -> str | None:
    """The path from the top if that is there, else the one beside the source, else the shortest that ends so."""
    wanted = folded(target).removesuffix(".md")
    paths = {folded(path).removesuffix(".md"): path for path in sorted(named(name_of(target)), reverse=True)}
    beside = posixpath.normpath(posixpath.join(folded(posixpath.dirname(source)), wanted))
    ending = sorted((key for key in paths if key.endswith(f"/{wanted}")), key=lambda key: (len(key), key))
    return next((paths[key] for key in (wanted.lstrip("/"), beside, *ending) if key in paths), None)


def repointed(note: Note, source: str, old: str, new: str, named: Named) -> str:
    """The note's text once `old` is at `new`. Each link means what it did, even one that the new name would catch."""

    def afterwards(name: str) -> list[str]:
        return [path for path in named(name) if path != old] + ([new] if name_of(new) == name else [])

    text, home = note.raw, new if source == old else source
    for start, target in reversed(list(targets(note))):
        meant = resolve(target, source, named)
        meant = new if meant == old else meant
        if meant and resolve(target, home, afterwards) != meant:
            parts = (meant if target.lower().endswith(".md") else meant.removesuffix(".md")).split("/")
            forms = list(accumulate(reversed(parts), lambda tail, folder: f"{folder}/{tail}"))
            is_unique = len(afterwards(name_of(meant))) == 1
            text = text[:start] + forms[0 if is_unique and "/" not in target else -1] + text[start + len(target) :]
    return text
