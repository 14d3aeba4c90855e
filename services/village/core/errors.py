"""One tree of errors. Each message is written for whoever caused it, and says what to do instead."""

from typing import ClassVar


class VillageError(Exception):
    status: ClassVar[int] = 500


class BadSettings(VillageError):
    def __init__(self, source: object, problems: list[str]) -> None:
        super().__init__("\n  ".join([f"{source} cannot be used:", *problems]))
        self.problems = problems


class Damaged(VillageError):
    """Stored data is not what was written."""


class Unavailable(VillageError):
    """The same request may succeed later."""

    status = 503


class Refused(VillageError):
    """The request was understood, and is not allowed."""

    status = 422


class Unauthorized(Refused):
    status = 401


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409


class TooLarge(Refused):
    status = 413


class OutOfReach(Refused):
    """Something outside the village failed. Unlike a service, it is not waited for."""

    status = 424


class RateLimited(Refused):
    status = 429

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


BY_STATUS: dict[int, type[VillageError]] = {
    kind.status: kind
    for kind in (Unavailable, Refused, Unauthorized, Forbidden, NotFound, Conflict, TooLarge, OutOfReach, RateLimited)
}
