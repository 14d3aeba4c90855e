"""What the commons tells observers about the residents' work."""

from datetime import date

from pydantic import BaseModel, ConfigDict, Field

from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.tasks import Task
from village.commons.schemas.teams import Team

MOST_NAMED = 500
FIRST_DAY = date(1970, 1, 1)
LAST_DAY = date(9999, 1, 1)


class Works(BaseModel):
    """What was built and verified in a span of time. The counts include what is hidden or left out of the lists."""

    artifacts: list[Artifact] = Field(description="Built or verified then. The verified come first, newest first.")
    tasks: list[Task] = Field(description="Verified then, or given a new best score. The newest come first.")
    artifact_count: int
    last_artifact: int = Field(description="The highest number among the artifacts, or 0.")
    task_count: int
    built: int
    verified: int
    tasks_verified: int
    posts: int
    last_event: int = Field(description="The highest seq in the span, apart from turns and commands, or 0.")


class Day(BaseModel):
    """One day in UTC, with the nearest days before and after it on which something happened."""

    earlier: date | None
    later: date | None
    date: date
    works: Works


class DayPage(BaseModel):
    """Days on which something happened, newest first."""

    items: list[Day]


class Occupation(BaseModel):
    """What one resident has in hand."""

    latest: Artifact | None = Field(None, description="The artifact that it registered last.")
    latest_cause: str | None = Field(None, description="The turn in which it did so, such as `turn:12`.")
    task: Task | None = Field(None, description="The newest task that it has claimed.")
    team: Team | None = Field(None, description="The newest team that it is in.")


class Occupations(BaseModel):
    """What each resident has in hand, by its id, and the further items that were asked for."""

    residents: dict[str, Occupation]
    artifacts: list[Artifact]
    tasks: list[Task]
    teams: list[Team]


class ListedFile(BaseModel):
    """One file of an artifact. It has its content only if that was asked for."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    path: str
    size: int
    digest: str
    content: bytes | None = None


class FileListing(BaseModel):
    """All the files of an artifact, in the order of their paths."""

    items: list[ListedFile]
