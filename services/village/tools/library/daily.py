"""Finds where a day's note lies, by Obsidian's own settings in the vault or else by its defaults."""

import datetime
import posixpath

from pydantic import BaseModel, ValidationError

from village.core.errors import NotFound, Refused
from village.tools.library import contents
from village.tools.library.date_format import format_day
from village.tools.library.folder import LibraryFolders
from village.tools.library.markdown import normalise_text

_SETTINGS = ".obsidian/daily-notes.json"


class _Settings(BaseModel):
    folder: str = ""
    format: str = ""


def build_daily_path(folders: LibraryFolders, day: datetime.date) -> str:
    """Builds the path of a day's note from the folder and the date format that Obsidian uses."""
    try:
        settings = _Settings.model_validate_json(normalise_text(contents.read_setting(folders, _SETTINGS)))
    except NotFound:
        settings = _Settings()
    except ValidationError:
        raise Refused(f"{_SETTINGS} is damaged. Set the daily notes up again in Obsidian, or delete it.") from None
    name = format_day(day, settings.format.strip() or "YYYY-MM-DD")
    return posixpath.join(settings.folder.strip().strip("/"), f"{name}.md")
