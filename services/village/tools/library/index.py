"""The index's tables: files, their passages and their links, and a bitmap of the passages for each term."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from pyroaring import BitMap

from village.core.errors import Damaged
from village.runtime.database import Connection, Database, insert
from village.text.plain import to_json
from village.tools.library import contents
from village.tools.library.extraction import Extract, detect_medium
from village.tools.library.resolver import to_link_name
from village.tools.schemas.library import DOCUMENTS

ALL_PASSAGES = ""
"""The term under which every passage is filed."""
REPEAT_COUNTS = (2, 4)
"""A passage that has a term this many times gets a label for that, which takes it to the shortlist's front."""


def open_index(path: Path) -> Database:
    """Opens the index. One that is damaged is made anew, since all of it is derived from the files."""
    migrations = Path(__file__).parent / "migrations"
    try:
        return Database(path, migrations)
    except Damaged:
        for part in path.parent.glob(f"{path.name}*"):
            part.unlink()
        return Database(path, migrations)


def _list_index_terms(terms: str, labels: list[str]) -> set[str]:
    """Lists the terms and labels under which a passage is filed."""
    counts = Counter(terms.split())
    return {
        ALL_PASSAGES,
        *labels,
        *counts,
        *(f"{least}:{term}" for least in REPEAT_COUNTS for term in counts if counts[term] >= least),
    }


def list_unreadable(db: Connection) -> list[str]:
    """Lists the vault's notes, canvases and bases that could not be read when they were indexed."""
    paths = [row[0] for row in db.execute("SELECT path FROM files WHERE digest = '' ORDER BY path")]
    return [path for path in paths if contents.can_link(path) and not path.startswith(DOCUMENTS)]


def read_postings(db: Connection, term: str) -> BitMap:
    """Returns the ids of the passages that have this term or label."""
    row = db.execute("SELECT ids FROM postings WHERE term = ?", [term]).fetchone()
    return BitMap.deserialize(row[0]) if row else BitMap()


def list_named(db: Connection, name: str) -> list[str]:
    """Lists the paths of the files that a link calls by this name."""
    return [row[0] for row in db.execute("SELECT path FROM files WHERE name = ?", [name])]


def list_linking_to(db: Connection, *names: str) -> list[str]:
    """Lists the paths of the files that have a link to any of these names."""
    query = """SELECT DISTINCT path FROM links JOIN files ON files.id = file
        WHERE links.name IN (SELECT value FROM json_each(?)) ORDER BY path"""
    return [row[0] for row in db.execute(query, [to_json(names)])]


def update(db: Connection, extracts: list[Extract], gone: Iterable[str] = ()) -> None:
    """Stores these extracts, and removes the files that are gone.

    One transaction holds a file's stamp and all that was taken from it, so a killed run loses only its batch.
    """
    added = defaultdict[str, list[int]](list)
    removed = defaultdict[str, list[int]](list)
    for path in (*gone, *(extract.path for extract in extracts if not extract.is_same)):
        query = "SELECT passages.id, terms, labels FROM passages JOIN files ON files.id = file WHERE path = ?"
        for passage_id, terms, labels in db.execute(query, [path]):
            for term in _list_index_terms(terms, json.loads(labels)):
                removed[term].append(passage_id)
        db.execute("DELETE FROM files WHERE path = ?", [path])
    for extract in extracts:
        if extract.is_same:
            db.execute(
                "UPDATE files SET stamp = ? WHERE path = ? AND digest = ?",
                [extract.stamp, extract.path, extract.digest],
            )
        else:
            _add(db, extract, added)
    for term in sorted(added.keys() | removed.keys()):
        if ids := (read_postings(db, term) - BitMap(removed.get(term))) | BitMap(added.get(term)):
            ids.run_optimize()
            db.execute(
                "INSERT INTO postings VALUES (?, ?) ON CONFLICT DO UPDATE SET ids = excluded.ids",
                [term, ids.serialize()],
            )
        else:
            db.execute("DELETE FROM postings WHERE term = ?", [term])


def _add(db: Connection, extract: Extract, added: defaultdict[str, list[int]]) -> None:
    """Inserts a file with its links and passages, and notes in `added` which postings they belong in."""
    form = contents.detect_form(extract.path)
    labels = extract.labels
    file_id = insert(
        db,
        "files",
        path=extract.path,
        name=to_link_name(extract.path),
        medium=detect_medium(extract.path),
        stamp=extract.stamp,
        digest=extract.digest,
        labels=to_json(labels),
        problem=extract.problem,
        lacks_meaning=bool(extract.passages) and form != "picture",
        lacks_images=bool(extract.passages) and form in ("picture", "pdf"),
    )["id"]
    db.executemany("INSERT INTO links VALUES (?, ?)", [(name, file_id) for name in extract.links])
    for passage in extract.passages:
        row = [file_id, passage.heading, passage.page, passage.terms, passage.text]
        passage_id = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0
        for term in _list_index_terms(passage.terms, labels):
            added[term].append(passage_id)
