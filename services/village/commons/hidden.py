"""Works out what is hidden from the public.

Only the journal says what is hidden. No stored item changes, so no resident is told of a change.
"""

from village.commons import event_index
from village.commons.schemas.hiding import POST_PREFIX, Hidden, ItemHidden, ItemUnhidden
from village.commons.schemas.notices import GoalSet
from village.runtime.database import Connection
from village.text.plain import to_json

_LISTED = "(SELECT value FROM json_each(?))"


def list_hidden_ids(db: Connection) -> list[str]:
    """Lists the ids of what is hidden now. A goal is hidden with its post, since both have the same text."""
    decisions = "SELECT body ->> '$.data.item', kind FROM events WHERE kind IN (?, ?) ORDER BY +seq"
    latest = dict(db.execute(decisions, [ItemHidden.kind, ItemUnhidden.kind]).fetchall())
    ids = [item for item, kind in latest.items() if kind == ItemHidden.kind]
    if posts := _list_post_numbers(ids):
        goals = f"SELECT body ->> 'id' FROM items WHERE kind = 'goal' AND body ->> 'post' IN {_LISTED}"
        ids += [row[0] for row in db.execute(goals, [to_json(posts)])]
    return ids


def find_hidden(db: Connection) -> Hidden:
    """Finds what is hidden, with all its events. The cost grows with what is hidden, and not with the journal."""
    ids = list_hidden_ids(db)
    if not ids:
        return Hidden(ids=[], events=set(), causes=set())
    query = f"""SELECT seq, body ->> 'cause' FROM posts JOIN events USING (seq) WHERE id IN {_LISTED}
        UNION ALL SELECT seq, NULL FROM events WHERE kind = ? AND body ->> '$.data.goal' IN {_LISTED}
        UNION ALL SELECT seq, body ->> 'cause' FROM events WHERE seq IN {_LISTED}
            AND coalesce(body ->> '$.data.artifact', body ->> '$.data.signal') IN {_LISTED}"""
    # The index also gives the events that only name an artifact as their parent, which the query leaves out.
    naming = [seq for item in ids if not item.startswith(POST_PREFIX) for seq in event_index.list_naming(db, item)]
    values = [to_json(_list_post_numbers(ids)), GoalSet.kind, to_json(ids), to_json(naming), to_json(ids)]
    rows = db.execute(query, values).fetchall()
    return Hidden(ids=ids, events={seq for seq, _ in rows}, causes={cause for _, cause in rows if cause})


def _list_post_numbers(ids: list[str]) -> list[int]:
    return [int(item.removeprefix(POST_PREFIX)) for item in ids if item.startswith(POST_PREFIX)]
