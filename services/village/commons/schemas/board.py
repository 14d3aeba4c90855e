"""The actions, requests and event of the Board."""

from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from village.contracts.actions import Action, Words, words
from village.contracts.events import EventData
from village.runtime.database import MAX_ROW_ID

MAX_POST_CHARS = 4000


class BoardMessage(Action):
    """On the Board, answer a peer or the operator, or tell everyone."""

    action: Literal["board_message"] = "board_message"
    to: Words = words(100, "who")
    message: Words = words(MAX_POST_CHARS, "what you want to say")

    from_shell: ClassVar[bool] = True


class BoardRead(Action):
    """Show the newest posts."""

    action: Literal["board_read"] = "board_read"
    limit: int = Field(20, ge=1, le=200)

    from_shell: ClassVar[bool] = True


class NewPost(BaseModel):
    """A request to post to everyone, to a room, to one resident or to the operator."""

    model_config = ConfigDict(extra="forbid")

    to: Words = Field("everyone", max_length=100)
    message: Words = Field(min_length=1, max_length=MAX_POST_CHARS)


class BoardQuery(BaseModel):
    """Which part of the Board a reader asks for."""

    after: int = Field(0, ge=0, le=MAX_ROW_ID)
    before: int = Field(MAX_ROW_ID, ge=0, le=MAX_ROW_ID)
    limit: int = Field(50, ge=0, le=1000)
    own: bool = Field(True, description="Whether the reader's own posts are listed.")
    to: str = Field("", max_length=100, description="Only the posts to this id or room, or to `operator`.")
    read_up_to: int | None = Field(
        None,
        ge=0,
        le=MAX_ROW_ID,
        description="Later direct messages to the reader are `unread`, and not among `posts`.",
    )
    announced_up_to: int | None = Field(
        None,
        ge=0,
        le=MAX_ROW_ID,
        description="Later posts of the operator's are `announcements`, and not among `posts`.",
    )
    unread_limit: int = Field(50, ge=0, le=1000)


class Post(BaseModel):
    """A message on the Board."""

    id: int
    at: str
    author: str
    to: str
    message: str


class BoardView(BaseModel):
    """The part of the Board that one reader asked for."""

    posts: list[Post]
    """The newest posts that the caller may read, oldest first."""
    skipped: int
    """How many older ones were left out, counted up to 1,000."""
    unread: list[Post]
    """The oldest direct messages that the caller has not read. None is ever skipped."""
    announcements: list[Post] = []
    """The same, of the operator's posts to everyone and to the caller's rooms."""


class BoardPosted(EventData):
    """Someone posted on the Board."""

    kind: ClassVar[str] = "board.posted"

    post: int
    """The number of the post."""
    to: str
    """`everyone`, a #room, a resident's id or `operator`."""
    message: str
    """The text of the post."""
    salt: str | None
    """For a direct message, a random value, so that nobody can guess its text from the hash of this event."""
