"""Works out what a new memory rests on: a result, a post, an earlier memory or nothing."""

import re
from dataclasses import dataclass, replace

from village.contracts.ids import resident_key
from village.contracts.memory_basis import find_basis
from village.memory import index
from village.memory.access import SHARED, ReadAccess
from village.memory.schemas import WITH_A_RESULT, Evidence, NewMemory, Standing, parse_memory_number
from village.runtime.database import Connection, Row
from village.text.claims import find_closest_clause, parse_claim, restates, say_the_same

_CANDIDATES = 20


@dataclass(frozen=True)
class Provenance:
    """A memory's standing, and the source that gives it that standing. The fields are columns of `memories`."""

    standing: Standing
    hedged: bool
    cites: str | None = None
    cited_author: str | None = None
    repeats: int | None = None
    command: str | None = None
    output: str | None = None

    def hide_source_if(self, is_secret: bool) -> "Provenance":
        """Drops the source if it is secret. A shared record must not point to a private one, or to a direct message."""
        return replace(self, cites=None, cited_author=None) if is_secret else self


def find_provenance(
    db: Connection, access: ReadAccess, owner: str, draft: NewMemory, evidence: Evidence | None
) -> Provenance:
    """Finds what a new memory rests on.

    Only the runner has evidence. Without it, a record can at most be reported, by citing a memory.
    """
    text = draft.content
    claim = parse_claim(draft.content)
    known = evidence or Evidence()
    is_shared = draft.scope == "shared"
    heard = [post.text for post in known.posts if resident_key(post.author) != owner]
    shown = access.with_taken_back.select(db, _parse_ids(known.memories))
    heard += [row["content"] for row in shown if row["owner"] != owner and row["standing"] not in WITH_A_RESULT]
    if basis := find_basis(text, known.results, heard):
        command = basis.command if not is_shared or basis.command in text else None  # it may hold private text
        return Provenance(basis.standing, False, basis.ref, owner, command=command, output=basis.output)

    named = set(_parse_ids([*re.findall(r"\bM\d+\b", text), str(draft.source_event)]))
    cited = named | {row["id"] for row in shown}
    earlier = [
        row
        for row in _find_similar(db, access, text, cited, thorough=bool(evidence))
        if (say_the_same if row["id"] in cited or evidence else restates)(text, row["content"])
    ]
    parent = _choose_parent(text, [row for row in earlier if row["audience"] == SHARED or not is_shared], named, cited)
    repeats = parent["id"] if parent else None
    post = next((candidate for candidate in known.posts if say_the_same(text, candidate.text)), None)
    if own := next((row for row in earlier if row["owner"] == owner and row["standing"] not in WITH_A_RESULT), None):
        hedged = bool(claim.is_hedged or own["hedged"])
        standing: Standing = "supposed" if own["standing"] == "imported" else own["standing"]
        provenance = Provenance(standing, hedged, own["cites"], own["cited_author"], repeats)
        provenance = provenance.hide_source_if(is_shared and own["audience"] != SHARED)
        if post and resident_key(post.author) == owner and not (provenance.cites or post.is_direct):
            return replace(provenance, cites=post.ref, cited_author=owner)
        return provenance

    hedged = claim.is_hedged or bool(parent and (parent["hedged"] or parent["standing"] in ("supposed", "imported")))
    if parent and (parent["id"] in cited or (post and resident_key(post.author) == parent["owner"])):
        return Provenance("reported", hedged, f"M{repeats}", parent["owner"], repeats)
    if post:
        author = resident_key(post.author)
        hedged = hedged or find_closest_clause(claim, post.text).is_hedged
        provenance = Provenance("supposed" if author == owner else "reported", hedged, post.ref, author, repeats)
        return provenance.hide_source_if(is_shared and post.is_direct)
    return Provenance("supposed", claim.is_hedged, repeats=repeats)


def _parse_ids(ids: list[str]) -> list[int]:
    return [number for number in map(parse_memory_number, ids) if number]


def _find_similar(db: Connection, access: ReadAccess, text: str, cited: set[int], *, thorough: bool) -> list[Row]:
    """Finds earlier records that may say the same, oldest first."""
    same_gist = (
        f"SELECT id FROM wordings JOIN records USING (id) WHERE gist = :gist AND {access.with_taken_back.condition}"
    )
    parameters = access.parameters | {"gist": index.hash_gist(text), "most": _CANDIDATES if thorough else 1}
    ids = [row[0] for row in db.execute(f"{same_gist} ORDER BY id LIMIT :most", parameters)]
    ids += index.search(db, access.with_taken_back, text, _CANDIDATES).scores if thorough else []
    return access.with_taken_back.select(db, {*ids, *cited})


def _choose_parent(text: str, rows: list[Row], named: set[int], cited: set[int]) -> Row | None:
    """Chooses the record that a text repeats: one that is named, or else shown; then the closest; then the oldest."""

    def order(row: Row) -> tuple[bool, bool, float, int]:
        closeness = parse_claim(text).share_in(parse_claim(row["content"]))
        return row["id"] not in named, row["id"] not in cited, -closeness, row["id"]

    return min(rows, key=order, default=None)
