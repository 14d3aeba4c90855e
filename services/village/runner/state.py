"""What the runner remembers of a resident from one turn to the next. It is stored with every turn."""

from typing import Any

from pydantic import BaseModel


class Attention(BaseModel):
    """How far the resident has read in each source, and which ids it has been shown in this episode."""

    cursors: dict[str, int] = {}
    shown: dict[str, list[str]] = {}

    def is_new(self, kind: str, name: str) -> bool:
        return name not in self.shown.get(kind, ())

    def show(self, kind: str, name: str) -> bool:
        """Returns whether this is the first time."""
        if is_new := self.is_new(kind, name):
            self.shown.setdefault(kind, []).append(name)
        return is_new


class Done(BaseModel):
    """An action that was carried out lately."""

    turn: int
    action: str
    digest: str
    was_new: bool


class State(BaseModel):
    turns: int = 0
    episode: int | None = None
    epoch: int = 0
    tokens: int = 0
    counted_tokens: int = 0
    """The lane's last count of the prompt."""
    attention: Attention = Attention()
    answered: dict[str, int] = {}
    """The cursors when the lane last answered. A new episode starts from these, so an outage hides no news."""
    unanswered: int = 0
    """Calls in a row that failed on the present prompt."""
    last_action: dict[str, Any] = {}
    last_result: str = ""
    recent: list[Done] = []
