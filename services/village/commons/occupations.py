"""Finds what each resident has in hand: its latest artifact, its task and its team."""

from village.commons import event_index
from village.commons.item_store import ItemReader
from village.commons.schemas.artifacts import Artifact, ArtifactRegistered
from village.commons.schemas.journal import Selection
from village.commons.schemas.showing import Occupation, Occupations
from village.commons.schemas.tasks import Task
from village.commons.schemas.teams import Team

_NEWEST_TEAMS = 30


def list_occupations(reader: ItemReader, named: list[str]) -> Occupations:
    """Returns each resident's occupation, with the artifacts, tasks and teams whose ids are in `named`."""
    # The lists are oldest first, so the newest of a resident's stays.
    tasks = {task.holder: task for task in reader.select_in_state(Task, "claimed")}
    teams = {member: team for team in reader.select_in_state(Team, "active", _NEWEST_TEAMS) for member in team.members}
    residents = {}
    for resident in reader.directory.residents():
        latest, cause = _find_latest_artifact(reader, resident.id)
        residents[resident.id] = Occupation(
            latest=latest, latest_cause=cause, task=tasks.get(resident.id), team=teams.get(resident.id)
        )
    return Occupations(
        residents=residents,
        artifacts=reader.select_by_id(Artifact, named),
        tasks=reader.select_by_id(Task, named),
        teams=reader.select_by_id(Team, named),
    )


def _find_latest_artifact(reader: ItemReader, resident: str) -> tuple[Artifact | None, str | None]:
    """Returns the artifact that a resident registered last, unless the reader may not see it, and the cause."""
    for seq in event_index.find(reader.db, Selection(kind=[ArtifactRegistered.kind], actor=resident, limit=1)):
        query = "SELECT body ->> '$.data.artifact', body ->> 'cause' FROM events WHERE seq = ?"
        artifact, cause = reader.db.execute(query, [seq]).fetchone()
        return next(iter(reader.select_by_id(Artifact, [artifact])), None), cause
    return None, None
