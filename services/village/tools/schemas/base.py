"""The scopes, the base classes of the tools' models, and the bodies of the service's routes."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from village.contracts.actions import Action
from village.contracts.events import EventData
from village.judges.schemas import JudgeQuestion

Scope = Literal[
    "library:read",
    "library:write",
    "memory:read",
    "memory:write",
    "village:read",
    "village:observe",
    "research",
    "judge",
]
SCOPES: dict[Scope, str] = {
    "library:read": "Read and search the Library",
    "library:write": "Write, move and delete notes",
    "memory:read": "Search the shared memories, and its own",
    "memory:write": "Save memories, which residents may be shown",
    "village:read": "See the residents, their work and the public events",
    "village:observe": "See the metrics and the auditor's findings",
    "research": "Look things up outside, where that is enabled",
    "judge": "Ask the judges",
}


class DeferredModel(BaseModel):
    """A model whose schema is built at its first use, since every command loads these and few use them."""

    model_config = ConfigDict(defer_build=True)


class ToolAction(Action):
    """The base class of the actions that a tool carries out."""

    model_config = ConfigDict(defer_build=True)

    prefix: ClassVar[str] = ""

    @classmethod
    def tool(cls) -> str:
        """Returns the name of the tool that carries this action out."""
        return cls.prefix + list(cls.tags().values())[-1]


class ToolCard(DeferredModel):
    """A tool's entry in the catalogue."""

    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]
    effect: Literal["reads", "adds", "changes"]
    is_outside: bool


class Catalogue(DeferredModel):
    """The tools that one user may use, and the instructions that go with them."""

    instructions: str
    tools: list[ToolCard]


class Offerings(DeferredModel):
    """The tools that a resident could use now."""

    has_notes: bool = False
    wikipedia: bool = False
    datasets: bool = False
    kinds: list[JudgeQuestion] = []


class SignedInClient(DeferredModel):
    """An outside client that has registered for MCP, and what it has been allowed."""

    id: str
    name: str
    label: str
    state: Literal["waiting", "approved", "revoked"]
    scopes: list[str]
    redirect_uris: list[str]
    registered_at: str
    last_token_at: str | None


class SignedInClients(DeferredModel):
    """A list of outside clients."""

    items: list[SignedInClient]


class ToolsEvent(EventData):
    """The base class of the events that the tools record."""

    model_config = ConfigDict(defer_build=True)
