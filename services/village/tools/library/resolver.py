"""Works out which file a link's target means."""

import functools
import posixpath
from collections.abc import Callable, Iterable

from village.text.plain import encodable
from village.tools.library.folder import fold_name
from village.tools.schemas.library import DOCUMENTS


def to_link_name(path: str) -> str:
    """Returns the name by which a link knows this file: its folded last part, without `.md`."""
    return fold_name(encodable(posixpath.basename(path))).removesuffix(".md")


def select_named(paths: Iterable[str], name: str) -> list[str]:
    return [path for path in paths if to_link_name(path) == name]


class LinkResolver:
    """Resolves links among the files of one moment. `list_named` gives the paths of those that have a name."""

    def __init__(self, list_named: Callable[[str], Iterable[str]]) -> None:
        self._list_named = list_named
        self.find_paths = functools.cache(self._find_paths)
        self._find_ending_cached = functools.cache(self._find_ending)

    def resolve(self, target: str, source: str) -> str | None:
        """Finds the file that a link in `source` means. A note's `.md` may be left out.

        That is the path from the top if it is there, else the one beside the source, else the shortest that ends so.
        """
        has_suffix = "." in posixpath.basename(target)
        for spelling in (target, f"{target}.md") if has_suffix else (f"{target}.md",):
            found = (
                self.find_exact(spelling.lstrip("/"))
                or self.find_exact(posixpath.normpath(posixpath.join(posixpath.dirname(source), spelling)))
                or self._find_ending_cached(fold_name(spelling))
            )
            if found:
                return found
        return None

    def find_exact(self, path: str) -> str | None:
        """Finds the file that has this path from the top, whatever its capitals and Unicode form."""
        return self.find_paths(to_link_name(path)).get(fold_name(path))

    def apply_move(self, old_path: str, new_path: str) -> "LinkResolver":
        """Returns a resolver for the files as they will be after this move."""
        return LinkResolver(
            lambda name: [
                *(path for path in self._list_named(name) if path != old_path),
                *select_named([new_path], name),
            ]
        )

    def _find_paths(self, name: str) -> dict[str, str]:
        """Returns the paths of the files that have this name, each under its folded form."""
        return {fold_name(path): path for path in sorted(self._list_named(name), reverse=True)}

    def _find_ending(self, ending: str) -> str | None:
        """Finds the shortest path that ends so. Obsidian does not see the documents, so they come last."""
        paths = [path for key, path in self.find_paths(to_link_name(ending)).items() if key.endswith(f"/{ending}")]
        return min(paths, key=lambda path: (path.startswith(DOCUMENTS), len(path), path), default=None)
