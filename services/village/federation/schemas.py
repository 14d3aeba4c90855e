from pydantic import BaseModel


class Contact(BaseModel):
    heard_at: str | None = None
    """Its last good packet."""
    troubles: dict[str, str] = {}
    """What fails now, by the name of the work."""


class Traffic(BaseModel):
    """Since the gateway started."""

    peers: dict[str, Contact]
    dropped: dict[str, int]
    """Packets, by the reason."""
