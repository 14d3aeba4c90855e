"""The Board: posts to everyone or to a room, and direct messages."""

import json
from itertools import zip_longest

from village.commons import journal
from village.commons.schemas.board import BoardPosted, BoardQuery, BoardView, NewPost, Post
from village.commons.schemas.rooms import ROOM_MARK
from village.contracts.events import Draft
from village.contracts.ids import EVERYONE, OPERATOR, resident_key
from village.core.errors import Conflict, Damaged, Refused
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database, Row, insert, next_id
from village.runtime.tokens import Caller
from village.text.plain import one_line, shorten

_POSTS = "SELECT id, author, recipient, body FROM posts JOIN events USING (seq)"
_MOST_COUNTED = 1000
_MY_ROOMS = """SELECT json_extract(body, '$.name') FROM items, json_each(body, '$.members') AS member
    WHERE kind = 'room' AND member.value = :me"""
_OF_A_GOAL = "id IN (SELECT body ->> 'post' FROM items WHERE kind = 'goal' AND body ->> 'post' NOT NULL)"
_NEW_ANNOUNCEMENT = f"""author = '{OPERATOR}' AND id > :announced_up_to
    AND (+recipient = '{EVERYONE}' OR +recipient IN ({_MY_ROOMS}))
    AND NOT {_OF_A_GOAL}"""


def add_post(db: Connection, draft: Draft, request_key: str | None = None) -> None:
    """Appends a `board.posted` event to the journal, and indexes it."""
    index_post(db, journal.append(db, draft), draft, request_key)


def index_post(db: Connection, seq: int, draft: Draft, request_key: str | None = None) -> None:
    """Adds a post that is already in the journal to the table of posts."""
    insert(
        db,
        "posts",
        id=draft.data["post"],
        seq=seq,
        request_key=request_key,
        author=resident_key(draft.actor),
        recipient=resident_key(draft.data["to"]),
    )


class Board:
    """Writes and reads posts. Their text is in the journal, and the table of posts is only an index."""

    def __init__(self, database: Database, context: ServiceContext) -> None:
        self._database = database
        self._context = context

    async def post(self, author: Caller, request: NewPost, origin: Origin) -> Post:
        """Stores a post. A request that repeats an idempotency key gets the earlier post."""

        def store(db: Connection) -> Post:
            earlier = db.execute(f"{_POSTS} WHERE author = ? AND request_key = ?", [author.key, origin.key]).fetchone()
            if earlier:
                post = self._read_post(earlier)
                if post.message != request.message:
                    raise Conflict("That Idempotency-Key was used for another post. Send a new key.")
                return post
            number = next_id(db, "posts")
            at = self._context.now()
            to = self._resolve_recipient(db, author, request.to)
            salt = None if to == EVERYONE or to.startswith(ROOM_MARK) else self._context.entropy.salt(f"post:{number}")
            data = BoardPosted(post=number, to=to, message=request.message, salt=salt)
            add_post(db, data.draft(at, author.id, origin.cause, "private" if salt else "public"), origin.key)
            return Post(id=number, at=at, author=author.id, to=to, message=request.message)

        return await self._database.write(store)

    def view(self, reader: Caller, query: BoardQuery) -> BoardView:
        """Returns the newest posts that the reader may see, and apart from them those that it must not miss."""
        values = query.model_dump() | {"me": reader.key, "to": resident_key(query.to)}
        limit = query.limit
        visible = "id > :after AND id < :before"
        if reader.kind == "resident":
            visible += f" AND (+recipient IN ('{EVERYONE}', :me) OR +author = :me OR +recipient IN ({_MY_ROOMS}))"
        if query.read_up_to is not None:
            visible += " AND NOT (recipient = :me AND id > :read_up_to)"
        if query.announced_up_to is not None:
            # Such a reader is shown a goal as the goal, and only while it lasts.
            visible += f" AND NOT ({_NEW_ANNOUNCEMENT}) AND NOT {_OF_A_GOAL}"
        if query.to:
            visible += " AND recipient = :to"
        if not query.own:
            visible += " AND author != :me"
        rows = self._database.rows(f"{_POSTS} WHERE {visible} ORDER BY id DESC LIMIT :limit", values)
        total = len(rows)
        if total == limit:
            counted = f"SELECT 1 FROM posts WHERE {visible} ORDER BY id DESC LIMIT :limit + {_MOST_COUNTED}"
            total = self._database.value(f"SELECT count(*) FROM ({counted})", values)

        def list_oldest(where: str) -> list[Post]:
            found = self._database.rows(f"{_POSTS} WHERE {where} ORDER BY id LIMIT :unread_limit", values)
            return [self._read_post(row) for row in found]

        return BoardView(
            posts=[self._read_post(row) for row in reversed(rows)],
            skipped=total - len(rows),
            unread=list_oldest("recipient = :me AND id > :read_up_to"),
            announcements=list_oldest(_NEW_ANNOUNCEMENT),
        )

    def verify(self, db: Connection) -> None:
        """Raises `Damaged` if the table of posts differs from the journal."""
        indexed = db.execute("SELECT id, seq, author, recipient FROM posts ORDER BY id")
        posted = db.execute("SELECT seq, body FROM events WHERE kind = ? ORDER BY seq", [BoardPosted.kind])
        for number, (row, event) in enumerate(zip_longest(indexed, posted), 1):
            if row and event:
                body = json.loads(event["body"])
                if tuple(row) == (
                    body["data"]["post"],
                    event["seq"],
                    resident_key(body["actor"]),
                    resident_key(body["data"]["to"]),
                ):
                    continue
            raise Damaged(f"{self._database.path}: post {number} differs from the journal.")

    def _resolve_recipient(self, db: Connection, author: Caller, typed: str) -> str:
        """Returns the id, the room, `operator` or `everyone` that was typed, if the author may write there."""
        name = typed.strip().lower()
        if name == EVERYONE:
            return EVERYONE
        if name.startswith(ROOM_MARK):
            if author.kind == "resident" and name not in [row[0] for row in db.execute(_MY_ROOMS, {"me": author.key})]:
                raise Refused(f"You are not in {shorten(one_line(name), 40)!r}. Join it first, or write to everyone.")
            return name
        if name == OPERATOR and author.kind == "resident":
            return OPERATOR
        if name == OPERATOR:
            raise Refused("That is you. A resident of that name has an id, such as 05-operator, and you must use that.")
        peer = self._context.directory.find(typed)
        if peer is None or peer.kind != "resident" or peer.retired:
            raise Refused(f"No resident is called {shorten(one_line(typed), 40)!r}. Use a peer's id, or everyone.")
        if peer.key == author.key:
            raise Refused("That is you. Write to a peer or to everyone, or keep a private note.")
        return peer.id

    def _read_post(self, row: Row) -> Post:
        event = json.loads(row["body"])
        author = self._context.directory.resolve_id(row["author"])
        to = self._context.directory.resolve_id(row["recipient"])
        return Post(id=row["id"], at=event["at"], author=author, to=to, message=event["data"]["message"])
