"""The ways in which a call to a lane fails, kept apart because each has its own remedy."""

from typing import ClassVar, Literal

from village.core.errors import VillageError
from village.text.plain import encodable, one_line, shorten

Failure = Literal[
    "unreachable",
    "timed_out",
    "busy",
    "model_missing",
    "overflow",
    "server_error",
    "cut_off",
    "only_thinking",
    "invalid",
]
FAILURES_IN_WORDS = {
    "unreachable": "the lane did not answer",
    "timed_out": "the lane took too long",
    "busy": "the lane was busy",
    "model_missing": "the lane lacks the model",
    "overflow": "the prompt was too long",
    "server_error": "the lane gave an error",
    "cut_off": "the reply was cut off",
    "only_thinking": "the model only thought",
    "invalid": "the reply could not be used",
}


class LaneError(VillageError):
    """A call to a lane failed. `failure` is the kind of failure that goes on record."""

    failure: ClassVar[Failure]

    def __init__(self, detail: str) -> None:
        super().__init__(shorten(one_line(encodable(detail)), 300))
        self.detail = detail
        """The whole of what the server said. The message is cut short."""


class Unreachable(LaneError):
    """Nothing answers at the lane's address."""

    failure = "unreachable"


class TimedOut(LaneError):
    """The lane did not answer in time."""

    failure = "timed_out"


class ModelMissing(LaneError):
    """The lane does not have the model."""

    failure = "model_missing"


class Overflow(LaneError):
    """The prompt is longer than the lane's context."""

    failure = "overflow"


class ServerError(LaneError):
    """The server answered with an error, or broke off its answer."""

    failure: ClassVar[Failure] = "server_error"


class BadRequest(ServerError):
    """The server objects to something in the request."""


class LoginRefused(ServerError):
    """The server, or a proxy before it, wants another token or login."""


class WrongAddress(ServerError):
    """Something answers, but not with the API that was expected there."""


class Busy(ServerError):
    """The server is loading its model, or limits the rate of calls."""

    failure = "busy"

    def __init__(self, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class UnusableReply(LaneError):
    """The lane worked, and the model gave no answer that can be acted on."""


class CutOff(UnusableReply):
    """The reply ended before it was complete."""

    failure = "cut_off"


class OnlyThinking(UnusableReply):
    """The model thought, and gave no answer."""

    failure = "only_thinking"


class InvalidReply(UnusableReply):
    """The reply is not in the form that was asked for."""

    failure = "invalid"
