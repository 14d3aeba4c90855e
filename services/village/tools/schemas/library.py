"""The requests, results and events of the Library's tools."""

import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, JsonValue

from village.contracts.actions import Words, words
from village.tools.schemas.base import DeferredModel, ToolAction, ToolsEvent

DOCUMENTS = "@documents/"
MAX_WRITTEN_CHARS = 200_000
Medium = Literal["note", "document", "picture"]
Form = Literal["markdown", "canvas", "base", "text", "pdf", "picture"]
FORMS: dict[str, Form] = {
    ".md": "markdown",
    ".canvas": "canvas",
    ".base": "base",
    ".pdf": "pdf",
    **dict.fromkeys((".txt", ".text", ".markdown", ".rst", ".org", ".tex", ".csv", ".tsv", ".log"), "text"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"), "picture"),
}
"""The form of each kind of file that the Library reads, by its suffix."""
NotePath = Annotated[Words, words(1000, "a path")]
Version = Annotated[str, Field(max_length=64, description="as library_read gave it")]
NewText = Annotated[Words, words(MAX_WRITTEN_CHARS, "Markdown")]
Limit = Annotated[int, Field(ge=1, le=MAX_WRITTEN_CHARS, description="the most characters")]


def _normalise_day(typed: str) -> str:
    """Returns a date in ISO form, and leaves an empty text empty."""
    try:
        return typed and datetime.date.fromisoformat(typed.strip()).isoformat()
    except ValueError:
        raise ValueError("write a day such as 2030-01-31") from None


Day = Annotated[
    str, AfterValidator(_normalise_day), Field(description="such as 2030-01-31; else today, for the server")
]


class LibraryOperation(ToolAction):
    """The base class of the requests to the Library."""

    action: Literal["library_operation"] = "library_operation"
    operation: str

    prefix: ClassVar[str] = "library_"


class _LibraryQuery(LibraryOperation):
    """The base class of the requests whose result may differ after a write."""

    refreshed_by: ClassVar[tuple[str, ...]] = ("library_operation",)


class SearchLibrary(_LibraryQuery):
    """Search the Library's notes and documents."""

    operation: Literal["search"] = "search"
    query: str = Field("", max_length=1000, description="a few words")
    properties: dict[str, str | bool | int | float] = Field(
        {}, max_length=10, description='front matter that must match, such as {"tags": "garden"}; "*" is any value'
    )
    folder: str = Field("", max_length=1000, description="only below this folder")
    medium: Literal["any"] | Medium = "any"
    by: Literal["both", "words", "meaning"] = "both"
    limit: int = Field(10, ge=1, le=50)


class ListLibrary(_LibraryQuery):
    """List a folder of the Library."""

    operation: Literal["list"] = "list"
    folder: str = Field("", max_length=1000, description="without it, the top")
    after: str = Field("", max_length=1000, description="the last entry of the previous page")
    limit: int = Field(200, ge=1, le=1000)


class ReadNote(_LibraryQuery):
    """Read a note or a document of the Library."""

    operation: Literal["read"] = "read"
    path: Words = words(1300, "a path or a note's name; it may end in #Heading or #page=3")
    start: int = Field(0, ge=0, le=10**7, description="characters to pass over")
    limit: Limit = 20_000


class RelatedNotes(_LibraryQuery):
    """List the notes that are linked with a note, or like it."""

    operation: Literal["related"] = "related"
    path: NotePath
    limit: int = Field(10, ge=1, le=200, description="of each list")


class ReadDaily(LibraryOperation):
    """Read a daily note."""

    operation: Literal["daily"] = "daily"
    date: Day = ""
    limit: Limit = 20_000


class ShowPicture(LibraryOperation):
    """Get a picture, or a page of a PDF, as an image."""

    operation: Literal["image"] = "image"
    path: Words = words(1100, "a path; a PDF's may end in #page=3")
    pixels: int = Field(1200, ge=64, le=2000, description="the most for the longer side")


class IndexLibrary(LibraryOperation):
    """Bring the search up to date with files that other programs have changed."""

    operation: Literal["index"] = "index"


class WriteNote(LibraryOperation):
    """Write a new note in the Library, which everyone can read."""

    operation: Literal["write"] = "write"
    path: Words = words(200, "a name")
    text: NewText
    version: Version = ""


class EditNote(LibraryOperation):
    """Replace some words in a note that you have read."""

    operation: Literal["edit"] = "edit"
    path: NotePath
    old: str = words(MAX_WRITTEN_CHARS, "exact text that occurs once")
    new: str = Field(max_length=MAX_WRITTEN_CHARS, description="what takes its place")
    version: Version = ""

    whole_fields: ClassVar[tuple[str, ...]] = ("old", "new")


class AppendToNote(LibraryOperation):
    """Add lines to the end of a note."""

    operation: Literal["append"] = "append"
    path: NotePath
    text: NewText
    version: Version = ""


class AppendToDaily(LibraryOperation):
    """Add lines to the day's note in the Library."""

    operation: Literal["append_daily"] = "append_daily"
    text: NewText
    date: Day = ""


class MoveNote(LibraryOperation):
    """Move or rename a note. Wikilinks to it follow."""

    operation: Literal["move"] = "move"
    path: NotePath
    to: Words = words(200, "the new path, or a folder ending in /")
    version: Version = ""


class DeleteNote(LibraryOperation):
    """Move a note to the trash."""

    operation: Literal["delete"] = "delete"
    path: NotePath
    version: Version = ""


Write = WriteNote | EditNote | AppendToNote | AppendToDaily | MoveNote | DeleteNote


class LibraryHit(DeferredModel):
    """One note, document or picture that a search found."""

    path: str
    link: str = Field(description="What library_read takes, with the heading or the page.")
    medium: Medium
    heading: str | None
    page: int | None
    snippet: str
    score: float = Field(description="Against the best text, or the best image, of this search.")


class LibraryHits(DeferredModel):
    """The result of a search, with the ways of searching that were used."""

    items: list[LibraryHit]
    searched: list[Literal["properties", "words", "meaning", "images"]]
    notices: list[str] = Field(description="Why a way of searching was left out.")


class Entries(DeferredModel):
    """A page of a folder's files and subfolders."""

    items: list[str] = Field(description="A folder ends in a slash.")
    more: int


class NoteText(DeferredModel):
    """The text of a note or a document, or a part of it."""

    path: str
    version: str | None = Field(description="A note's. Pass it on to a write.")
    properties: dict[str, JsonValue]
    page: int | None = None
    pages: int | None = None
    text: str
    next_start: int | None = Field(description="If there is more, the `start` that gives it.")


class Relatives(DeferredModel):
    """The notes that are linked with one note, or are like it."""

    path: str
    links: list[str]
    backlinks: list[str]
    alike: list[str]


class Picture(DeferredModel):
    """A picture, or a page of a PDF, as a JPEG image."""

    path: str
    page: int | None
    jpeg: str = Field("", description="In Base64. Over MCP it comes as an image instead.")


class Written(DeferredModel):
    """The result of a change to a note."""

    change: int = Field(description="Its line in the audit log.")
    path: str
    version: str | None
    repointed: list[str] = Field([], description="Files whose links followed a move.")
    not_repointed: list[str] = Field([], description="Files that may still refer to the old path. Look at each.")


class Skipped(DeferredModel):
    """A file that could not be indexed, and the reason."""

    path: str
    problem: str


class IndexReport(DeferredModel):
    """The numbers of files that one round of indexing dealt with."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    unchanged: int = 0
    embedded: int = 0
    skipped: list[Skipped] = []
    notices: list[str] = Field([], description="Why vectors are still missing.")


class LibraryChanged(ToolsEvent):
    """A note or an attachment was written, moved or deleted through a tool."""

    kind: ClassVar[str] = "library.changed"

    change: int
    """The number of the change."""
    operation: str
    """The operation, such as `write` or `move`."""
    path: str
    """The file's path in the Library."""
    moved_to: str | None
    """The new path, if the file was moved."""
    version: str | None
    """The file's version after the change, if it has one."""


class LibraryIndexed(ToolsEvent):
    """Indexing found files that had changed through no tool of the village."""

    kind: ClassVar[str] = "intervention.library_indexed"

    added: int
    """How many files were added."""
    changed: int
    """How many files were changed."""
    removed: int
    """How many files were removed."""
