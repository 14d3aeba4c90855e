"""The browser's actions, what a resident is shown of a page, and the event that records a visit."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field

from village.contracts.actions import Action, Words, words
from village.contracts.events import EventData
from village.text.plain import Text

WIDTH = 1024
HEIGHT = 640
Element = Annotated[Words, words(10, "a number from the page")]
Label = Annotated[str, Field(max_length=100, description="its words")]
"""Only the number counts. A small model picks the right words far more often, and the schema then gives the number."""
Problem = Literal[
    "not_allowed",
    "unreachable",
    "not_done",
    "no_such_element",
    "reopened",
    "no_page",
    "hung",
    "crashed",
    "interrupted",
]


class BrowserOperation(Action):
    """The base of the actions in a browser."""

    action: Literal["browser_operation"] = "browser_operation"

    may_repeat: ClassVar[bool] = True  # the same number or direction means something else on another page


class Open(BrowserOperation):
    """Open a web page in your browser."""

    operation: Literal["open"] = "open"
    url: Words = words(1500, "its address")

    may_repeat: ClassVar[bool] = False
    refreshed_by: ClassVar[tuple[str, ...]] = ("browser_operation", "execute_bash", "board_message")
    whole_fields: ClassVar[tuple[str, ...]] = ("url",)


class Click(BrowserOperation):
    """Click a link, button or box of the page."""

    operation: Literal["click"] = "click"
    name: Label = ""
    element: Element


class ClickAt(BrowserOperation):
    """Click a point of the screenshot, in pixels from its top left."""

    operation: Literal["click_at"] = "click_at"
    x: int = Field(ge=0, le=WIDTH - 1, description="from the left")
    y: int = Field(ge=0, le=HEIGHT - 1, description="from the top")


class Type(BrowserOperation):
    """Fill in a field of the page, or choose from a list."""

    operation: Literal["type"] = "type"
    name: Label = ""
    element: Element
    text: str = Field(max_length=1500, description="what it should hold")
    press_enter: bool = False

    whole_fields: ClassVar[tuple[str, ...]] = ("text",)


class Scroll(BrowserOperation):
    """See more of the page."""

    operation: Literal["scroll"] = "scroll"
    direction: Literal["down", "up"]


class Back(BrowserOperation):
    """Go back one page."""

    operation: Literal["back"] = "back"


class Look(BrowserOperation):
    """See the page that your browser has open."""

    operation: Literal["look"] = "look"


AnyBrowserOperation = Open | Click | ClickAt | Type | Scroll | Back | Look


class OutlineLine(BaseModel):
    """One line of a page's outline. A line that can be clicked or typed in has an element number."""

    text: Text
    element: int | None = None
    takes: Literal["click", "text"] | None = None


class BrowserPage(BaseModel):
    """The part of a web page that is in the browser's window."""

    url: Text = Field(max_length=2000)
    title: Text = Field(max_length=300)
    status: int | None
    lines: list[OutlineLine]
    directions: list[Literal["down", "up"]]
    """The directions in which scrolling would show more."""
    has_history: bool


class BrowserVisit(BaseModel):
    """The outcome of one browser operation."""

    problem: Problem | None = None
    detail: Text = Field("", max_length=300)
    page: BrowserPage | None = None
    screenshot: str | None = None
    """The SHA-256 digest of the screenshot, if one was kept."""


class BrowserUsed(EventData):
    """A resident carried out a browser operation."""

    kind: ClassVar[str] = "browser.used"

    visit: int
    """The number of this use of a browser."""
    operation: str
    """The operation, such as `open` or `click`."""
    problem: Problem | None
    """What went wrong, if anything did."""
    seal: str
    """A salted hash that commits the journal to the request and the answer."""
