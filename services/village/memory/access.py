"""Who may read which records. Every read goes through here."""

from dataclasses import dataclass
from typing import Any

from village.core.tokens import Caller, Directory
from village.memory.schemas import Filter

SHARED = "shared"


@dataclass(frozen=True)
class Access:
    private_audience: str | None
    """Whose private records may be read; None means everyone's."""
    condition: str
    parameters: dict[str, Any]

    @classmethod
    def of(cls, reader: Caller, wanted: Filter, directory: Directory, now: str) -> "Access":
        conditions = ["(expires_at IS NULL OR expires_at > :now)"]
        own = reader.key if reader.kind == "resident" else None
        if own:
            conditions.append(f"+audience IN ('{SHARED}', :reader)")
        if wanted.scope:
            conditions.append(f"+audience {'=' if wanted.scope == SHARED else '!='} '{SHARED}'")
        if wanted.kind:
            conditions.append("kind = :kind")
        if wanted.agent:
            conditions.append("+owner = :owner")
        owner = directory.find(wanted.agent) if wanted.agent else None
        parameters = {"now": now, "reader": own, "kind": wanted.kind, "owner": owner.key if owner else None}
        return cls(own, " AND ".join(conditions), parameters)
