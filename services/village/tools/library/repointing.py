"""Rewrites a file's links for a move, so that each means the same file as before."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from village.tools.library.links import Link, find_links
from village.tools.library.quoting import Edit, StoredText, apply_edits
from village.tools.library.resolver import LinkResolver, to_link_name

# Obsidian does not decode an encoded & , + ; = @ or $, so no more is encoded than must be.
_TO_ENCODE = {
    "markdown": re.compile(r"[\s()%<>\"`\\#?|\[\]^]|&(?=\w+;)"),
    "angled": re.compile(r"[%<>\"`\\#?|\[\]^]|&(?=\w+;)"),
    "html": re.compile(r"[\s%<>\"'`\\#?|\[\]^]|&(?=\w)"),
}


class Repointed(NamedTuple):
    """A file's text after a move, and whether all its references still mean what they did."""

    text: str
    is_complete: bool


class Move:
    """The move of one file. `before` resolves links among the files as they are before it."""

    def __init__(self, old_path: str, new_path: str, before: LinkResolver) -> None:
        self._moved = {old_path: new_path}
        self._before = before
        self._after = before.apply_move(old_path, new_path)

    def follow(self, path: str) -> str:
        """Returns the path that a file has after the move."""
        return self._moved.get(path, path)

    def repoint(self, source: str, raw: str) -> Repointed:
        """Rewrites each link in a file that the move would break, or that the new name would catch."""
        meanings = [(link, self._find_meaning(link, source)) for link in find_links(source, raw)]
        new_source = self.follow(source)
        edits = defaultdict[StoredText, list[Edit]](list)
        is_complete = True
        for link, meant in meanings:
            if meant is None or self._survives(link, new_source, meant):
                continue
            if link.syntax == "mention":
                is_complete = False
            else:
                edits[link.within].append(Edit(link.start, link.end, self._spell(link, source, meant)))
        if not edits:
            return Repointed(raw, is_complete)
        text = apply_edits(raw, (within.rewrite(changes) for within, changes in edits.items()))
        expected = [meant for link, meant in meanings if meant and link.syntax != "mention"]
        return Repointed(text, is_complete) if self._leads_to(expected, new_source, text) else Repointed(raw, False)

    def _find_meaning(self, link: Link, source: str) -> str | None:
        """Returns the path, after the move, of the file that a link means now."""
        meant = link.resolve(self._before, source)
        return meant and self.follow(meant)

    def _survives(self, link: Link, new_source: str, meant: str) -> bool:
        """Tells whether a link means the same after the move. A whole path must match even in its capitals."""
        if link.syntax in ("path", "mention") and self._before.find_exact(link.target) in self._moved:
            return False
        return link.resolve(self._after, new_source) == meant

    def _leads_to(self, expected: list[str], source: str, text: str) -> bool:
        """Reads a rewritten file back, since some paths cannot be written in a link, such as one with a `#`."""
        found = (link.resolve(self._after, source) for link in find_links(source, text) if link.syntax != "mention")
        return all(path in found for path in expected)  # each search goes on where the last one stopped

    def _spell(self, link: Link, source: str, meant: str) -> str:
        """Returns what a link needs in place of its target to mean this file."""
        if link.syntax == "path":
            return meant
        targets = (
            target
            for target in self._list_targets(link, source, meant)
            if target == target.strip() and self._after.resolve(target, self.follow(source)) == meant
        )
        target = next(targets, meant)
        pattern = _TO_ENCODE.get(link.syntax)
        return pattern.sub(lambda found: quote(found[0]), target) if pattern else target

    def _list_targets(self, link: Link, source: str, meant: str) -> Iterator[str]:
        """Yields the ways to name a file, beginning with the one that is most like the link's own."""
        paths = []
        if link.syntax != "wikilink" and self._is_relative(link, source):
            relative = posixpath.relpath(f"/{meant}", f"/{posixpath.dirname(self.follow(source))}")
            has_dot = link.target.startswith("./") and not relative.startswith("../")
            paths += [f"./{relative}"] if has_dot else [relative, f"./{relative}"]
        if "/" not in link.target and len(self._after.find_paths(to_link_name(meant))) == 1:
            paths.append(posixpath.basename(meant))
        paths += [f"/{meant}"] if link.target.startswith("/") else [meant, f"/{meant}"]
        for path in paths:
            if not link.target.lower().endswith(".md"):
                yield path.removesuffix(".md")
            yield path

    def _is_relative(self, link: Link, source: str) -> bool:
        """Tells whether a link gives the way from its own folder, so that any Markdown viewer can follow it."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(source), link.target))
        return link.resolve(self._before, source) in map(self._before.find_exact, (path, f"{path}.md"))
