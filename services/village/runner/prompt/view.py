"""What is fetched for a prompt before any of it is written."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from village.authority.schemas import HeldCapabilities
from village.commons.schemas.agenda import Agenda, Interest
from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.board import BoardView
from village.contracts.ids import OPERATOR
from village.core.errors import VillageError
from village.runner.clients import RunnerClients
from village.runner.config import RunnerConfig
from village.runner.prompt.posts import DirectMessage, list_direct_messages
from village.runner.resident import Resident
from village.runner.store.notes import NoteStore
from village.runner.store.state import SeenState
from village.sandbox.schemas import Resources
from village.text.terms import record_terms, without_stop_words
from village.tools.schemas.base import Offerings

_PROGRAMS_AT_OPENING = 4
_PROGRAMS_LATER = 1
_QUERY_CHARS = 400
_POSTS_FOR_A_NEWCOMER = 20
_SAYING_WHAT_IT_DOES = ("purpose", "message", "content", "query")
_NEWEST_ITEMS = {"compact": 3, "full": 12}


@dataclass(frozen=True)
class VillageView:
    """The village as one resident finds it in one turn. The prompt's sections and the actions' handlers share it."""

    resident: Resident
    seen: SeenState
    """A copy, to which the sections add whatever they show."""
    opening: bool
    """Whether this turn opens an episode."""
    variant: int
    """Picks the examples. Small models copy them, so residents and episodes get different ones."""
    agenda: Agenda
    programs: list[Artifact]
    """Verified programs that bear on what the resident is doing. The agenda has them too."""
    board: BoardView | None
    """None if the Board has nothing new."""
    direct_messages: list[DirectMessage]
    """The unread messages that fit this prompt, with the operator's unread posts."""
    note: str
    """The resident's private note, which is shown only at an opening."""
    resources: Resources
    held: HeldCapabilities
    offerings: Offerings

    @property
    def has_word_from_the_operator(self) -> bool:
        """Whether this prompt shows a new message that the operator wrote to this resident alone."""
        posts = [message.post for message in self.direct_messages]
        return any(post.author == OPERATOR and post.to == self.resident.id for post in posts)


class PromptSection(Protocol):
    """One part of what a resident is told."""

    async def render(self, view: VillageView) -> list[str]:
        """Returns short paragraphs: a bounded overview at an episode's opening, and after that only what is new."""


@dataclass(frozen=True)
class ViewFetcher:
    """Asks the other services for all that more than one section or handler needs."""

    config: RunnerConfig
    clients: RunnerClients
    notes: NoteStore

    async def fetch(self, resident: Resident, seen: SeenState, *, opening: bool) -> VillageView:
        policy = self.config.policy
        interest = Interest(
            watched=list(seen.items),
            after=seen.cursors.items,
            newest=_NEWEST_ITEMS[policy.prompt],
            letters_after=seen.cursors.letters,
        )
        # This comes before the Board, since it may post a goal that is due.
        agenda = await self.clients.commons.acting_as(resident.token).agenda(interest)
        programs = await self._fetch_programs(resident, agenda, opening)
        artifacts = {artifact.number: artifact for artifact in [*programs, *agenda.artifacts]}
        agenda.artifacts = [artifacts[number] for number in sorted(artifacts)]
        if seen.cursors.announcements is None:
            # A newcomer is not told all that the operator has ever said.
            seen.cursors.announcements = seen.cursors.board or max(agenda.last_post - _POSTS_FOR_A_NEWCOMER, 0)
        has_new_posts = opening or agenda.last_post != seen.cursors.board_read
        (held,) = await self.clients.authority.held_capabilities(resident.id)
        board = await self._fetch_board(resident, seen, opening) if has_new_posts else None
        return VillageView(
            resident=resident,
            seen=seen,
            opening=opening,
            # A rebuilt prompt keeps its examples, so that the lane's cache can at least hold its start.
            variant=resident.settings.number + (resident.state.turns if policy.history == "append" else 0),
            agenda=agenda,
            programs=programs,
            board=board,
            direct_messages=list_direct_messages(
                self.config, resident, [*board.unread, *board.announcements] if board else []
            ),
            note=self.notes.current(resident) if opening else "",
            resources=await self.clients.sandbox.acting_as(resident.token).resources(),
            held=held,
            offerings=await self._fetch_offerings(),
        )

    async def _fetch_programs(self, resident: Resident, agenda: Agenda, opening: bool) -> list[Artifact]:
        """Looks for programs by the words of the resident's last action and its tasks, and at an opening its focus."""
        if not (agenda.has_verified_artifacts and self.config.policy.artifact_archive):
            return []
        texts = [str(resident.state.last_action.get(name, "")) for name in _SAYING_WHAT_IT_DOES]
        texts += [f"{task.title} {task.criterion}" for task in agenda.tasks if task.can_be_built_by(resident.id)]
        texts.append(resident.settings.focus if opening else "")
        query = " ".join(dict.fromkeys(without_stop_words(record_terms(" ".join(texts)))))[:_QUERY_CHARS]
        if not (query or opening):
            return []
        commons = self.clients.commons.acting_as(resident.token)
        return await commons.list_verified_programs(query, _PROGRAMS_AT_OPENING if opening else _PROGRAMS_LATER)

    async def _fetch_board(self, resident: Resident, seen: SeenState, opening: bool) -> BoardView:
        posts_per_turn = self.config.policy.posts_per_turn
        return await self.clients.commons.acting_as(resident.token).board(
            after=0 if opening else seen.cursors.board,
            limit=max(self.config.settings.board_tail_lines, 1) if opening else posts_per_turn,
            own=opening,
            read_up_to=seen.cursors.direct_messages,
            announced_up_to=seen.cursors.announcements,
            unread_limit=posts_per_turn,
        )

    async def _fetch_offerings(self) -> Offerings:
        with suppress(VillageError):  # turns go on while the tools are away
            return await self.clients.tools.offerings()
        return Offerings()
