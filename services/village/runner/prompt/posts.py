"""How a post or a direct message is put to a resident."""

from dataclasses import dataclass

from village.commons.schemas.board import Post
from village.contracts.ids import OPERATOR
from village.runner.config import RunnerConfig
from village.runner.resident import Resident
from village.text.plain import printable, shorten

_DIRECT_SHARE = 3


@dataclass(frozen=True)
class DirectMessage:
    """An unread message to a resident, or an unread post of the operator's, with the paragraph that shows it."""

    post: Post
    shown_part: str
    paragraph: str


def format_post(config: RunnerConfig, reader: Resident, post: Post, message: str, *, is_old: bool = False) -> str:
    """Returns the paragraph for a post, with `message` as its text. An old one of the operator's is marked as such."""
    to = "you" if post.to == reader.id else post.to
    if post.author == OPERATOR:
        return config.wording.say("operators_post", to=to, message=printable(message), is_old=is_old)
    author = "You" if post.author == reader.id else post.author
    return config.wording.say("post", author=author, to=to, message=message)


def list_direct_messages(config: RunnerConfig, reader: Resident, unread: list[Post]) -> list[DirectMessage]:
    """Returns the unread messages that fit one prompt, oldest first. The others wait for a later turn."""
    room = config.room(reader)
    left = room
    messages = []
    for post in sorted(unread, key=lambda post: post.id):
        limit = room if post.author == OPERATOR else min(config.policy.post_chars * _DIRECT_SHARE, room)
        if left > 0:
            paragraph = format_post(config, reader, post, shorten(printable(post.message), limit))
            messages.append(DirectMessage(post, post.message[:limit], paragraph))
            left -= len(paragraph)
    return messages
