"""Where a day's note lies: as Obsidian's own settings in the vault say, or as its defaults do."""

import datetime
import posixpath
import re
from dataclasses import replace

from pydantic import BaseModel, ValidationError

from village.core.errors import NotFound, Refused
from village.tools.library import contents
from village.tools.library.folder import Folder, Shelves, shown
from village.tools.library.markdown import plain

_SETTINGS = ".obsidian/daily-notes.json"
_FIELDS = {"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "DD": "%d", "dddd": "%A", "ddd": "%a"}


class _Settings(BaseModel):
    folder: str = ""
    format: str = ""


def daily_path(shelves: Shelves, day: datetime.date) -> str:
    try:
        # Vaults often share their settings by a link. The path that comes of them is checked like any other.
        there = Folder(shelves.notes.root / ".obsidian")
        typed = contents.read_raw(replace(shelves, notes=there), "daily-notes.json")
        settings = _Settings.model_validate_json(plain(typed))
    except NotFound:
        settings = _Settings()
    except ValidationError:
        raise Refused(f"{_SETTINGS} is damaged. Set the daily notes up again in Obsidian, or delete it.") from None
    values = {field: day.strftime(code) for field, code in _FIELDS.items()} | {"M": str(day.month), "D": str(day.day)}

    def fill(found: re.Match[str]) -> str:
        if found[1] is None and found[0] not in values:
            raise Refused(f"The daily notes' format has {shown(found[0])}. Use only {', '.join(values)} and [text].")
        return values[found[0]] if found[1] is None else found[1]

    name = re.sub(r"\[([^]]*)]|([A-Za-z])\2*", fill, settings.format or "YYYY-MM-DD")
    return posixpath.join(settings.folder.strip("/"), f"{name}.md")
