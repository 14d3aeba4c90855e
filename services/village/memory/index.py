"""Lexical search: FTS5 makes a shortlist by BM25, which is scored again with the reader's own statistics.

FTS5's score uses counts over the whole table, and so would tell a reader about records that it may not see.
"""

import math
from collections import Counter

from village.core.database import Connection, Row
from village.memory.access import SHARED, Access
from village.memory.terms import query_terms, record_terms

BACKEND = "sqlite-fts5"
SHORTLIST = 50
MOST_TERMS = 12
_K1, _B = 1.2, 0.75


def add(db: Connection, number: int, audience: str, content: str) -> None:
    terms = record_terms(content)
    table = "shared_index" if audience == SHARED else "private_index"
    tokens = " ".join(f"{term}_{audience}" for term in terms)
    db.execute(f"INSERT INTO {table} (rowid, terms) VALUES (?, ?)", [number, tokens])
    db.execute(
        """INSERT INTO audiences VALUES (?, 1, ?)
           ON CONFLICT DO UPDATE SET records = records + 1, terms = terms + excluded.terms""",
        [audience, len(terms)],
    )


def search(db: Connection, access: Access, query: str, limit: int) -> list[tuple[Row, float]]:
    """Best first, and the newer of two equals first."""
    counts = {term: count for term in query_terms(query) if (count := _records_with(db, term, access))}
    rarest = sorted(counts, key=counts.__getitem__)[:MOST_TERMS]
    if not rarest:
        return []
    records, length = db.execute(
        "SELECT sum(records), sum(terms) FROM audiences WHERE :own IS NULL OR audience IN (:own, :shared)",
        {"own": access.private_audience, "shared": SHARED},
    ).fetchone()
    weights = {term: math.log(1 + (records - counts[term] + 0.5) / (counts[term] + 0.5)) for term in rarest}
    size = max(SHORTLIST, limit)
    shortlist = _shortlist(db, access, "shared_index", SHARED, rarest, size)
    shortlist += _shortlist(db, access, "private_index", access.private_audience, rarest, size)
    scored = [(row, _bm25(record_terms(row["content"]), weights, length / records)) for row in shortlist]
    return sorted(scored, key=lambda hit: (-hit[1], -hit[0]["id"]))[:limit]


def _records_with(db: Connection, term: str, access: Access) -> int:
    own = access.private_audience
    first, last = (f"{term}_{own}",) * 2 if own else (f"{term}_", f"{term}_~")
    shared = db.execute("SELECT total(doc) FROM shared_terms WHERE term = ?", [f"{term}_{SHARED}"])
    private = db.execute("SELECT total(doc) FROM private_terms WHERE term BETWEEN ? AND ?", [first, last])
    return int(shared.fetchone()[0] + private.fetchone()[0])


def _shortlist(
    db: Connection, access: Access, table: str, audience: str | None, terms: list[str], size: int
) -> list[Row]:
    match = " OR ".join(f'"{term}_{audience}"' if audience else f'"{term}_"*' for term in terms)
    return db.execute(
        f"""SELECT * FROM memories WHERE id IN (
                SELECT id FROM {table} CROSS JOIN memories ON id = {table}.rowid
                WHERE {table} MATCH :match AND {access.condition} ORDER BY bm25({table}), id DESC LIMIT :size)""",
        {**access.parameters, "match": match, "size": size},
    ).fetchall()


def _bm25(terms: list[str], weights: dict[str, float], mean_length: float) -> float:
    found, damping = Counter(terms), _K1 * (1 - _B + _B * len(terms) / mean_length)
    return sum(weight * found[term] * (_K1 + 1) / (found[term] + damping) for term, weight in weights.items())
