"""Makes a form that is sent twice, as by a double click, count once."""

import secrets

from starlette.datastructures import FormData

from village.contracts.events import digest
from village.runtime.client import Origin

_REMEMBERED = 1000


def make_form_id() -> str:
    """Returns the value of the hidden field `form`, which is another on each page."""
    return secrets.token_hex(16)


def identify_sending(fields: FormData) -> Origin:
    """Returns an origin whose key is the same for two sendings of one form with the same values.

    A program that sends no `form` gets no key, and so each of its requests counts.
    """
    return Origin(key=digest(ascii(fields.multi_items())) if fields.get("form") else None)


class CountedSendings:
    """The keys of the latest forms that have been counted towards a limit."""

    def __init__(self) -> None:
        self._keys: list[str] = []

    def __contains__(self, origin: Origin) -> bool:
        return origin.key in self._keys

    def add(self, origin: Origin) -> None:
        if origin.key:
            self._keys = [*self._keys[1 - _REMEMBERED :], origin.key]
