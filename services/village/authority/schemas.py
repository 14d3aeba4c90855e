"""The actions, requests and events of capabilities and GPU leases."""

from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from village.contracts.actions import Action, Words, words
from village.contracts.events import EventData
from village.settings.types import Role

Capability = Literal["gpu", "builder", "steward", "browser"]
STARTING: dict[Role, tuple[Capability, ...]] = {
    "resident": ("gpu",),
    "builder": ("gpu", "builder"),
    "steward": ("gpu", "steward"),
    "king": ("gpu", "steward"),
}
MAX_REASON_CHARS = 300


class AuthorityOperation(Action):
    """The base of the actions on capabilities."""

    action: Literal["authority_operation"] = "authority_operation"
    operation: str

    from_shell: ClassVar[bool] = True


class Rule(AuthorityOperation):
    """The base of the actions that grant or revoke a capability."""

    resident: Words = words(100, "who")
    capability: Words = words(100, "which")
    reason: Words = words(MAX_REASON_CHARS, "why")


class Grant(Rule):
    """As King, give a resident a capability."""

    operation: Literal["grant"] = "grant"


class Revoke(Rule):
    """As King, take a capability away. That ends work which relies on it."""

    operation: Literal["revoke"] = "revoke"


class ShowCapabilities(AuthorityOperation):
    """List every resident's capabilities."""

    operation: Literal["show"] = "show"


class NewRuling(BaseModel):
    """A request to grant or revoke a capability."""

    model_config = ConfigDict(extra="forbid")

    resident: Words = Field(max_length=100)
    capability: Words = Field(max_length=100)
    granted: bool
    reason: Words = Field(max_length=MAX_REASON_CHARS)


class Ruling(BaseModel):
    """A grant or a revocation, as it was recorded."""

    id: int
    resident: str
    capability: Capability
    granted: bool
    ruler: str
    reason: str


class HeldCapabilities(BaseModel):
    """The capabilities that one resident holds, and the rulings behind them."""

    resident: str
    role: Role
    capabilities: list[Capability]
    rulings: list[Ruling]
    """The newest ruling for each capability that has one."""


class HeldCapabilitiesList(BaseModel):
    """The capabilities of each resident that was asked about."""

    items: list[HeldCapabilities]


class NewLease(BaseModel):
    """A request for one of `cards`, for a resident's job."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    resident: str
    job: str = Field(max_length=30)
    seconds: float = Field(gt=0)
    cards: list[int] = Field(min_length=1, max_length=1000)


class Lease(BaseModel):
    """A job's hold on a GPU, or its place in the queue."""

    id: int
    resident: str
    job: str
    seconds: float
    card: int | None
    """None while it is in the queue."""


class Leases(BaseModel):
    """The leases that are open, oldest first."""

    items: list[Lease]


class Release(BaseModel):
    """A request to end a lease."""

    job: str | None = Field(description="None for every open lease, when the sandbox has started afresh.")
    ending: str = Field(max_length=30)


class RulingEvent(EventData):
    """The base of the events that record a ruling."""

    ruling: int
    """The number of this grant or revocation."""
    resident: str
    """The resident whose capability it is."""
    capability: Capability
    """The capability."""
    reason: str
    """The reason that the King or the operator gave."""


class Granted(RulingEvent):
    """The King or the operator gave a resident a capability."""

    kind: ClassVar[str] = "capability.granted"


class Revoked(RulingEvent):
    """The King or the operator took a capability away from a resident."""

    kind: ClassVar[str] = "capability.revoked"


class GpuRequested(EventData):
    """A job joined the queue for a GPU."""

    kind: ClassVar[str] = "gpu.requested"

    lease: int
    """The number of the lease that was requested."""
    job: str
    """The id of the job or training that needs the GPU."""
    seconds: float
    """How long the lease may last."""
    cards: list[int]
    """The indexes of the GPUs that would suit the job."""


class GpuLeased(EventData):
    """A job that was waiting for a GPU was given one."""

    kind: ClassVar[str] = "gpu.leased"

    lease: int
    """The number of the lease."""
    card: int
    """The index of the GPU."""


class GpuReleased(EventData):
    """A GPU lease ended."""

    kind: ClassVar[str] = "gpu.released"

    lease: int
    """The number of the lease."""
    ending: str
    """Why it ended, which is usually the final state of its job, such as `exited`."""
