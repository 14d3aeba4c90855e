"""What the runner remembers of a resident from one turn to the next. It is stored with every turn."""

from copy import copy
from typing import Any, Literal

from pydantic import BaseModel, Field

from village.commons.schemas.agenda import MOST_WATCHED, AnItem

CheckpointStep = Literal["search", "consult", "work", "record"]
_CARRIED_OVER = 5


def add_new(names: list[str], name: str) -> bool:
    """Adds a name to a list that lacks it. Returns whether it was added."""
    if name in names:
        return False
    names.append(name)
    return True


class OpenQuestion(BaseModel):
    """The latest direct message, until the resident posts or has let it pass."""

    author: str
    names_a_file: bool
    names_a_page: bool
    turn: int


class ShownPage(BaseModel):
    """The outline that the resident's browser last gave."""

    turn: int
    url: str = ""
    digest: str = ""
    start: int = 0
    rest: int = 0
    """`start` is the first line that was shown, and this is the first that found no room, or 0 if all did."""
    clickable: dict[str, str] = {}
    fields: dict[str, str] = {}
    """Like `clickable`, this has the label of each element by its number."""
    directions: list[str] = []
    has_history: bool = False
    screenshot: str | None = None


class Cursors(BaseModel):
    """How far a resident has read in each source of news."""

    board: int = 0
    direct_messages: int = 0
    announcements: int | None = None
    """The last of the operator's posts to everyone or to a room. It is set at the resident's next turn."""
    board_read: int | None = None
    """The Board's last post when nothing was left to show. Until there is another, the Board is not fetched."""
    items: int | None = None
    """The journal's position when tasks, artifacts and teams were last shown."""
    letters: int = 0
    jobs: int = 0
    training: str = ""
    """How its latest training stood when it was last told."""
    rulings: int = 0
    revisions: int = 0
    heard_at_turn: int = 0
    """The last turn in which it was shown a new post by someone else."""
    items_at_last_test: int = 0
    items_at_failed_test: int = 0
    """The value of `items` when it last ran a test, and when it last ran one that failed and has not been mended."""


class Shown(BaseModel):
    """What a resident has been shown in this episode, oldest first. Only what it has seen is offered to it."""

    actions: list[str] = []
    replies: list[str] = []
    """Digests of its own replies."""
    peers: list[str] = []
    partners: list[str] = []
    posts: list[str] = []
    goals: list[str] = []
    rooms: list[str] = []
    checkpoint_step: CheckpointStep | None = None
    villages: list[str] = []
    offers: list[str] = []
    """Letters in which another village offers an artifact."""

    files: list[str] = []
    """The files in its home that were named to it."""
    home_listing: list[str] = []
    """All that its home held at the last look."""
    jobs: list[str] = []
    places: list[str] = []
    warnings: list[str] = []
    useful_capabilities: list[str] = []
    """The capabilities that open a place in this village."""
    artifact_listings: list[str] = []

    memories: list[str] = []
    own_memories: list[str] = []
    """The memories that it could correct or withdraw."""
    peer_memories: list[str] = []
    """The memories that it could dispute."""
    digest_lines: list[str] = []
    fallen_claims: list[str] = []
    """Claims that were withdrawn, corrected or refuted, each after the id of the dispute or a dash."""
    withdrawn_disputes: list[str] = []

    library_links: list[str] = []
    library_notes: list[str] = []
    library_folders: list[str] = []
    library_versions: dict[str, str] = {}
    """The version of each note that it has read, by path."""
    library_cut_text: str | None = None
    """The path of the last text that it read, if that goes on."""
    library_next_page: tuple[str, str] | None = None
    """The folder and the last entry of the last listing, if that goes on."""


class SeenState(BaseModel):
    """What a resident has seen of the village. A turn changes a copy, which counts only once the turn is recorded."""

    cursors: Cursors = Field(default_factory=Cursors)
    shown: Shown = Field(default_factory=Shown)
    items: dict[str, str] = {}
    """How each task, artifact or team looked when it was shown, the latest last. Empty if not in this episode."""
    factors: str = ""
    """The policy factors in force when this episode began."""
    wording: str = ""
    """The digest of the constitution and the templates at that time."""
    archived: dict[str, int | None] = {}
    """Paths that are as it registered or adopted them, each with its last change once that is known."""
    began: int = 0
    """The resident's count of turns when this episode began."""
    copies: list[int] = []
    """The latest turns in which it copied a reply of this episode."""
    asked: OpenQuestion | None = None
    last_test: Literal["passed", "failed", "calculated"] | None = None
    """How its latest command, check or calculation went, until its next turn has taken that in."""
    page: ShownPage | None = None
    screenshots: dict[int, str] = {}
    """The screenshots in the prompt, by the place of their message. It is only ever replaced."""

    def start_episode(self, cursors: Cursors, factors: str, wording: str, turns: int) -> "SeenState":
        """Returns the state for a new episode, in which nothing has been shown yet."""
        return SeenState(
            cursors=cursors.model_copy(),
            items=dict.fromkeys(list(self.items)[-_CARRIED_OVER:], ""),
            factors=factors,
            wording=wording,
            archived=dict(self.archived),
            began=turns,
            last_test=self.last_test,
            page=self.page,
        )

    def duplicate(self) -> "SeenState":
        """Returns a copy that can be changed. It is several times faster than a deep copy, and a turn needs two."""
        shown = self.shown.model_copy(update={name: copy(value) for name, value in self.shown})
        parts = {name: copy(getattr(self, name)) for name in ("cursors", "items", "archived")}
        return self.model_copy(update=parts | {"shown": shown})

    def take_in_test(self) -> None:
        """Notes how far the resident had read of the tasks when it ran its latest test. A sum mends no failure."""
        cursors = self.cursors
        if self.last_test:
            cursors.items_at_last_test = cursors.items or 0
        if self.last_test in ("passed", "failed"):
            cursors.items_at_failed_test = cursors.items_at_last_test if self.last_test == "failed" else 0
        self.last_test = None

    def see(self, item: str, summary: str) -> None:
        """Notes how an item looked when it was shown. Only the latest items are kept."""
        others = [pair for pair in self.items.items() if pair[0] != item]
        self.items = dict([*others, (item, summary)][-MOST_WATCHED:])

    def has_seen(self, item: str) -> bool:
        return bool(self.items.get(item))

    def keep_seen(self, items: list[AnItem]) -> list[AnItem]:
        """Returns those of the items that have been shown in this episode."""
        return [item for item in items if self.has_seen(item.id)]


class RecentAction(BaseModel):
    """An action that was carried out lately."""

    turn: int
    action: str
    digest: str
    was_new: bool
    terms: list[str] = []


class CheckpointProgress(BaseModel):
    """How far a resident has got through the knowledge checkpoint."""

    step: CheckpointStep = "search"
    misses: int = 0
    paused_until: int = 0


class ResidentState(BaseModel):
    """All that the runner remembers of a resident from one turn to the next."""

    turns: int = 0
    episode: int | None = None
    epoch: int = 0
    tokens: int = 0
    counted_tokens: int = 0
    """The lane's last count of the prompt."""
    seen: SeenState = SeenState()
    answered: Cursors = Cursors()
    """The cursors when the lane last answered. A new episode starts from these, so an outage hides no news."""
    unanswered: int = 0
    """Calls in a row that failed on the present prompt."""
    last_action: dict[str, Any] = {}
    last_result: str = ""
    before_last: list[tuple[str, str]] = []
    """Actions and their results, for a prompt that is rebuilt."""
    recent: list[RecentAction] = []
    copied_examples: list[str] = []
    """The catalogue's examples that it has sent as they were. They are not shown to it again."""
    rests: dict[str, int] = {}
    """Actions that are left out of the schema, each up to a turn."""
    stuck_until: int = 0
    """Up to this turn, the cue names actions that have not been taken lately."""
    consolidated: int = 0
    """Its count of turns when it last consolidated, or had nothing to."""
    memory_calls: int = 0
    """How many of its lane calls were asides for its memory."""
    checkpoint: CheckpointProgress = CheckpointProgress()

    @property
    def new_screenshot(self) -> str | None:
        """The hash of the screenshot that its latest turn took, if it took one."""
        page = self.seen.page
        return page.screenshot if page and page.turn == self.turns else None

    def duplicate(self) -> "ResidentState":
        """Returns a copy that can be changed. Its lists and dicts are only ever replaced, and so can be shared."""
        parts = {"seen": self.seen.duplicate(), "checkpoint": self.checkpoint.model_copy()}
        return self.model_copy(update=parts)
