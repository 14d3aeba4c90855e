"""Finds a resident by an id or a name that it used to have, so that old links go on working."""

from village.commons.schemas.journal import Selection
from village.contracts.ids import BUILT_INS, ENVIRONMENT, resident_key
from village.observatory.site import SiteVisit
from village.runner.schemas.events import Applied

_CHANGES_READ = 200


async def update_name(visit: SiteVisit, typed: str) -> str:
    """Returns the present id of the resident that was once called `typed`, and otherwise `typed` as it is."""
    directory = visit.site.directory
    name = typed.strip().lower()
    if name in ("", ENVIRONMENT, *BUILT_INS) or directory.find(name):
        return typed
    key = resident_key(name)
    if not key.isdigit():
        key = await _find_key_of_former_name(visit, name)
    present = directory.resolve_id(key)
    return typed if present == key else present


async def _find_key_of_former_name(visit: SiteVisit, name: str) -> str:
    """Returns the key of the resident who last gave up this name, or an empty text."""
    for event in await visit.commons.select(Selection(kind=[Applied.kind], limit=_CHANGES_READ)):
        for change in Applied(**event.data).changes:
            if change.resident and change.setting == "NAME" and change.old == name:
                return resident_key(change.resident)
    return ""
