"""One tree of errors. Each message is written for whoever caused it, and says what to do instead."""

from typing import ClassVar


class VillageError(Exception):
    """The base of every error that is shown without a traceback. A service answers it with `status`."""

    status: ClassVar[int] = 500


class BadSettings(VillageError):
    """A file that a person wrote, or the environment, cannot be used. The message lists every problem."""

    def __init__(self, source: object, problems: list[str]) -> None:
        super().__init__("\n  ".join([f"{source} cannot be used:", *problems]))
        self.problems = problems


class Damaged(VillageError):
    """Stored data is not what was written."""


class Unavailable(VillageError):
    """Something is not there or not ready, and the same request may succeed later."""

    status = 503


class Refused(VillageError):
    """The request was understood, and is not allowed."""

    status = 422


class Unauthorized(Refused):
    """The caller gave no valid token or login."""

    status = 401


class Forbidden(Refused):
    """The caller is known, and may not do this."""

    status = 403


class NotFound(Refused):
    """The request names something that does not exist."""

    status = 404


class Conflict(Refused):
    """The request does not fit the present state of what it would change."""

    status = 409


class TooLarge(Refused):
    """The request, or what it asks for, is over a limit of size."""

    status = 413


class OutOfReach(Refused):
    """Something outside the village failed. Unlike a service, it is not waited for."""

    status = 424


class RateLimited(Refused):
    """The caller has asked too often, and may try again after `retry_after` seconds."""

    status = 429

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


BY_STATUS: dict[int, type[VillageError]] = {
    kind.status: kind
    for kind in (Unavailable, Refused, Unauthorized, Forbidden, NotFound, Conflict, TooLarge, OutOfReach, RateLimited)
}


def describe_error(error: Exception) -> str:
    """Returns an error as a sentence for a person. The caller must log the traceback of any but a VillageError."""
    return str(error) if isinstance(error, VillageError) else "An unexpected error occurred. The log has its details."
