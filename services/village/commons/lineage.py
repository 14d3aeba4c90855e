"""Finds which artifacts are built on which: as a child on its parent, or as a program on those that it relies on."""

from village.commons.item_store import ItemReader
from village.commons.schemas.artifacts import Artifact

# Each of these conditions repeats that of an index.
_RELIES_ON_OTHERS = "json_array_length(body, '$.relies_on') > 0"
_IS_BUILT_ON_OTHERS = f"(json_extract(body, '$.parent') NOT NULL OR {_RELIES_ON_OTHERS})"
_RELIES_ON = f"{_RELIES_ON_OTHERS} AND ? IN (SELECT value FROM json_each(body, '$.relies_on'))"


def list_lineage(reader: ItemReader, typed: str, limit: int, with_calls: bool) -> list[Artifact]:
    """Lists an artifact with up to `limit` each of its nearest ancestors and descendants, oldest first.

    With `with_calls`, the programs that it relies on count as ancestors, and those that rely on it as descendants.
    """
    artifact = reader.get(Artifact, typed)
    descendants = [artifact]
    for descendant in descendants:  # the list grows, so this goes breadth first
        room = limit + 1 - len(descendants)
        descendants += reader.select(Artifact, "json_extract(body, '$.parent') = ?", descendant.id, limit=room)
    if with_calls:
        descendants += reader.select(Artifact, _RELIES_ON, artifact.id, limit=limit + 1 - len(descendants))
    return _sort([*_list_ancestors(reader, [artifact], limit, with_calls), *descendants])


def list_newest_lines(reader: ItemReader, limit: int) -> list[Artifact]:
    """Lists, oldest first, the newest `limit` artifacts that are built on others, with what they are built on."""
    newest = reader.select(Artifact, _IS_BUILT_ON_OTHERS, limit=limit)
    return _sort([*_list_ancestors(reader, newest, limit, with_calls=True), *newest])


def _list_ancestors(reader: ItemReader, artifacts: list[Artifact], limit: int, with_calls: bool) -> list[Artifact]:
    """Lists up to `limit` ancestors of some artifacts, nearest first. A line ends at one that the reader cannot see."""
    known = {artifact.id for artifact in artifacts}
    ancestors: list[Artifact] = []
    while artifacts and len(ancestors) < limit:
        wanted = {artifact.parent for artifact in artifacts if artifact.parent}
        if with_calls:
            wanted.update(called for artifact in artifacts for called in artifact.relies_on)
        artifacts = reader.select_by_id(Artifact, wanted - known)
        known |= wanted
        ancestors += reversed(artifacts)
    return ancestors[:limit]


def _sort(artifacts: list[Artifact]) -> list[Artifact]:
    by_number = {artifact.number: artifact for artifact in artifacts}
    return [by_number[number] for number in sorted(by_number)]
