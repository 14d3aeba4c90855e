"""Stores the memories that the operator brings in from elsewhere."""

from village.contracts.events import digest
from village.contracts.ids import OPERATOR, resident_name
from village.core.clock import stamp
from village.core.errors import NotFound, Refused
from village.memory.schemas import ImportedMemory, ImportResult, MemoriesImported
from village.memory.writer import MemoryWriter
from village.runtime.outbox import enqueue
from village.runtime.tokens import Caller, CallerDirectory
from village.text.plain import one_line, shorten, to_json


def import_memories(writer: MemoryWriter, memories: list[ImportedMemory]) -> list[ImportResult]:
    """Stores those that are new and allowed, and records that as one intervention."""
    results = [_import_one(writer, memory) for memory in memories]
    if stored := [result.memory for result in results if result.memory and result.outcome == "stored"]:
        imported = MemoriesImported(count=len(stored), first=stored[0], last=stored[-1])
        enqueue(writer.db, imported.draft(writer.context.now(), OPERATOR))
    return results


def _import_one(writer: MemoryWriter, memory: ImportedMemory) -> ImportResult:
    """Stores a memory, unless one with the same author, date and words was imported before."""
    created_at = stamp(memory.created_at)
    request_key = f"import:{digest(to_json([created_at, memory.content.split()]))}"
    try:
        author = _find_author(writer.context.directory, memory.author)
        query = "SELECT id FROM memories WHERE owner = ? AND request_key = ?"
        if earlier := writer.db.execute(query, [author.key, request_key]).fetchone():
            return ImportResult(outcome="known", memory=f"M{earlier['id']}")
        row = writer.store_imported(memory.to_draft(), author.key, created_at, request_key)
    except Refused as refusal:
        return ImportResult(outcome="refused", reason=str(refusal))
    return ImportResult(outcome="stored", memory=f"M{row['id']}")


def _find_author(directory: CallerDirectory, typed: str) -> Caller:
    """Returns the resident, living or retired, or the operator that a name or an id means."""
    author = directory.find(typed)
    ids = [resident.id for resident in directory.residents()]
    if author is None:
        known = shorten(", ".join(ids), 300)
        raise NotFound(f"No resident is called {shorten(one_line(typed), 40)!r}. The residents: {known}.")
    namesakes = [resident for resident in ids if resident_name(resident) == OPERATOR]
    if author.id == OPERATOR and namesakes:
        raise Refused(f"The author `operator` could be you or a resident. For the resident, write {namesakes[0]}.")
    return author
