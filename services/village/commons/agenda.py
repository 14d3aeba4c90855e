"""Gathers the items that one resident's turn needs: its own, those that it watches, and a few that are new."""

from village.commons.artifacts import LIVE
from village.commons.item_store import ItemReader
from village.commons.schemas.agenda import MOST_OWN, Agenda, AnItem, Interest
from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.federation import Peer
from village.commons.schemas.notices import Goal, Letter, Proposal
from village.commons.schemas.rooms import Room
from village.commons.schemas.tasks import Task
from village.commons.schemas.teams import Motion, Team
from village.contracts.ids import OPERATOR
from village.runtime.tokens import Caller

_MOST_CHANGED = 12
_MOST_OFFERS = 2
_LETTERS_FOR_A_NEWCOMER = 20
_LAST_SEQ_AND_POST = "SELECT seq, (SELECT max(id) FROM posts) FROM head"
_FROM_A_PEER = f"state = 'open' AND body ->> 'author' != '{OPERATOR}'"
_FROM_THE_OPERATOR_FOR = f"state = 'open' AND body ->> 'author' = '{OPERATOR}' AND body ->> 'assignee'"
_AWAITS_MY_TWIN = """state = ? AND body ->> 'form' = 'program' AND body ->> 'author' != ?
    AND json_extract(body, '$.verdicts."' || ? || '"') IS NOT 'disputed'"""
_SEATED = "json_extract(body, '$.seats.\"' || ? || '\".active')"


def build_agenda(reader: ItemReader, resident: Caller, interest: Interest) -> Agenda:
    """Builds a resident's agenda. Every query has a limit, so the cost does not grow with the village."""
    newest = interest.newest
    me = resident.key
    seq, last_post = reader.db.execute(_LAST_SEQ_AND_POST).fetchone()

    def gather(kind: type[AnItem], *more: list[AnItem]) -> list[AnItem]:
        """Merges the changed and the watched items of a kind with `more`, oldest first."""
        changed = [] if interest.after is None else reader.select_changed_since(kind, interest.after, _MOST_CHANGED)
        watched = reader.select_by_id(kind, interest.watched)
        by_number = {item.number: item for items in (changed, watched, *more) for item in items}
        return [by_number[number] for number in sorted(by_number)]

    own_teams = reader.select(Team, f"state = 'active' AND {_SEATED}", me, limit=MOST_OWN)
    team_ids = [team.id for team in own_teams]
    in_my_teams = f"json_extract(body, '$.team') IN ({', '.join('?' * len(team_ids))})"
    held_by = "json_extract(body, '$.holder')"
    tasks = gather(
        Task,
        reader.select(Task, f"state = 'claimed' AND {held_by} = ?", me, limit=MOST_OWN),
        reader.select(Task, f"{_FROM_A_PEER} AND (body ->> 'team' IS NULL OR {in_my_teams})", *team_ids, limit=newest),
        # So a set is taken in its order, and a task that was tried in vain goes to the back.
        reader.select_longest_unchanged(Task, f"{_FROM_THE_OPERATOR_FOR} IS NULL", limit=newest),
        reader.select_longest_unchanged(Task, f"{_FROM_THE_OPERATOR_FOR} = ?", me, limit=MOST_OWN),
        reader.select(Task, f"state = 'asserted' AND {held_by} != ?", me, limit=newest),
    )
    motions = reader.select(Motion, f"state = 'open' AND {in_my_teams}", *team_ids, limit=MOST_OWN) if team_ids else []
    by_peers = reader.select(Artifact, f"{LIVE} AND json_extract(body, '$.author') != ?", me, limit=newest)
    awaiting = [
        reader.select(Artifact, _AWAITS_MY_TWIN, state, me, me, limit=newest) for state in ("unverified", "disputed")
    ]
    skipped_letters = reader.count(Letter) - _LETTERS_FOR_A_NEWCOMER if interest.after is None else 0
    next_letter = max(interest.letters_after, skipped_letters) + 1
    villages = [peer.name for peer in reader.select_in_state(Peer, "pinned") if peer.key]
    offers = reader.select_in_state(Letter, "quarantined", _MOST_OFFERS) if villages and resident.role == "king" else []
    rooms = [room.name for room in reader.select(Room) if resident.id in room.members]
    goals = reader.select_in_state(Goal, "current")
    return Agenda(
        seq=seq,
        last_post=last_post or 0,
        tasks=tasks,
        artifacts=gather(Artifact, by_peers, *awaiting),
        has_verified_artifacts=bool(reader.select_in_state(Artifact, "verified", limit=1)),
        has_artifacts=bool(by_peers or reader.select(Artifact, LIVE, limit=1)),
        teams=gather(Team, own_teams, reader.select_in_state(Team, "active", newest)),
        motions=gather(Motion, motions),
        proposals=gather(Proposal),
        letter=next(iter(reader.select(Letter, "number = ?", next_letter)), None),
        villages=villages,
        quarantined=offers,
        goal=next((goal for goal in goals if not goal.room), None),
        room_goals=[goal for goal in goals if goal.room in rooms],
        rooms=rooms,
    )
