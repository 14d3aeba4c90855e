"""What a new memory rests on."""

import re
from dataclasses import dataclass

from village.core.claims import claim_of, closest, restates, supports
from village.core.database import Connection, Row
from village.core.ids import key_of
from village.memory import index
from village.memory.access import Access
from village.memory.schemas import Evidence, NewMemory, Standing, number_of

_CANDIDATES = 20


@dataclass(frozen=True)
class Footing:
    standing: Standing
    hedged: bool
    cites: str | None = None
    cited_author: str | None = None
    repeats: int | None = None


def footing_of(db: Connection, access: Access, owner: str, new: NewMemory, evidence: Evidence | None) -> Footing:
    """Only the runner has evidence. Without it, a record can at most be reported, by citing a memory."""
    text, known = new.content, evidence or Evidence()
    heard = [post.text for post in known.posts if key_of(post.author) != owner]
    shown = access.on_record.rows(db, _numbers(known.memories))
    heard += [row["content"] for row in shown if row["owner"] != owner and row["standing"] != "observed"]
    if result := next((one for one in known.results if supports(text, one.typed, one.output, heard)), None):
        return Footing("observed", False, result.ref, owner)
    cited = {*_numbers([*known.memories, *re.findall(r"\bM\d+\b", text)]), *_numbers([str(new.source_event)])}
    earlier = [row for row in _like(db, access, text, cited, thorough=bool(evidence)) if restates(text, row["content"])]
    # A shared record must not point to a private one.
    parents = [row for row in earlier if new.scope == "private" or row["audience"] == "shared"]
    parent = min(parents, key=lambda row: (row["id"] not in cited, row["id"]), default=None)
    repeats, hedged = parent["id"] if parent else None, claim_of(text).is_hedged
    post = next((one for one in known.posts if restates(text, one.text)), None)
    if own := next((row for row in earlier if row["owner"] == owner and row["standing"] != "observed"), None):
        return Footing(own["standing"], hedged or own["hedged"], own["cites"], own["cited_author"], repeats)
    if parent and (parent["id"] in cited or (post and key_of(post.author) == parent["owner"])):
        hedged = hedged or parent["hedged"] or parent["standing"] == "supposed"
        return Footing("reported", bool(hedged), f"M{repeats}", parent["owner"], repeats)
    if post:
        author, hedged = key_of(post.author), hedged or closest(claim_of(text), post.text).is_hedged
        hedged = hedged or bool(parent and (parent["hedged"] or parent["standing"] == "supposed"))
        return Footing("supposed" if author == owner else "reported", hedged, post.ref, author, repeats)
    return Footing("supposed", hedged, repeats=repeats)


def _numbers(ids: list[str]) -> list[int]:
    return [number for number in map(number_of, ids) if number]


def _like(db: Connection, access: Access, text: str, cited: set[int], *, thorough: bool) -> list[Row]:
    """Earlier records that may say the same, oldest first."""
    same = f"SELECT id FROM wordings JOIN records USING (id) WHERE gist = :gist AND {access.on_record.condition}"
    asked = access.parameters | {"gist": index.gist_of(text), "most": _CANDIDATES if thorough else 1}
    found = [row[0] for row in db.execute(f"{same} ORDER BY id LIMIT :most", asked)]
    found += index.search(db, access.on_record, text, _CANDIDATES).scores if thorough else []
    return access.on_record.rows(db, {*found, *cited})
