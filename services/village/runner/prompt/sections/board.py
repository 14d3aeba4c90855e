"""Posts on the Board, and direct messages."""

from dataclasses import dataclass

from village.commons.schemas.board import BoardView, Post
from village.contracts.ids import OPERATOR
from village.runner.config import RunnerConfig
from village.runner.prompt.posts import format_post
from village.runner.prompt.view import VillageView
from village.runner.store.state import add_new
from village.text.plain import estimate_tokens, one_line, shorten

_OVERVIEW_TOKENS = 400
_NEWCOMERS_TOKENS = 190  # a first prompt also explains every action, and has a budget of 1,500
_FULL_OVERVIEW_TOKENS = 2200


@dataclass
class BoardSection:
    """Shows new posts, and marks direct messages as read. Those are shown at the very end of the prompt."""

    config: RunnerConfig

    async def render(self, view: VillageView) -> list[str]:
        if not view.board:
            return []
        cursors = view.seen.cursors
        lines = self._render_posts(view, view.board)
        for message in view.direct_messages:
            if message.post.to == view.resident.id:
                cursors.direct_messages = message.post.id
            else:
                cursors.announcements = message.post.id
            cursors.board = max(cursors.board, message.post.id)
            _mark_shown(view, message.post)
        unread = len(view.board.unread) + len(view.board.announcements)
        if len(view.direct_messages) == unread < self.config.policy.posts_per_turn:
            cursors.board_read = view.agenda.last_post
            cursors.announcements = max(cursors.announcements or 0, view.agenda.last_post)
        return ["\n".join(lines)]

    def _render_posts(self, view: VillageView, board: BoardView) -> list[str]:
        """The newest posts come first for the room that there is, so old ones may be left out."""
        policy = self.config.policy
        view.seen.cursors.board = max([view.seen.cursors.board, *(post.id for post in board.posts)])
        posts = board.posts
        longest = min(policy.post_chars * (2 if policy.prompt == "full" else 1), self.config.room(view.resident))
        tokens_left = self._allow_tokens(view)
        lines: list[str] = []
        for post in reversed(posts):
            is_the_operators = post.author == OPERATOR
            text = post.message if is_the_operators else shorten(one_line(post.message), longest)
            if is_the_operators and estimate_tokens(text) > tokens_left:
                continue  # it has been shown, and a part of it could say the opposite of the whole
            if tokens_left <= 0 or (view.opening and lines and estimate_tokens(text) > tokens_left):
                break
            _mark_shown(view, post)
            lines.insert(0, format_post(self.config, view.resident, post, text, is_old=True))
            tokens_left -= estimate_tokens(lines[0])
        skipped = board.skipped + len(posts) - len(lines)
        return [self.config.wording.say("board_skipped", count=skipped), *lines] if skipped and lines else lines

    def _allow_tokens(self, view: VillageView) -> int:
        if view.opening and not self.config.settings.board_tail_lines:
            return 0
        if view.opening and self.config.policy.prompt == "full":
            return min(_FULL_OVERVIEW_TOKENS, self.config.budget(view.resident) // 4)
        most = _OVERVIEW_TOKENS if view.resident.state.turns else _NEWCOMERS_TOKENS
        return min(most, self.config.room(view.resident) // 3)


def _mark_shown(view: VillageView, post: Post) -> None:
    me = view.resident.id
    state = view.resident.state
    add_new(view.seen.shown.posts, str(post.id))
    if post.author != me and (post.to == me or post.id > state.seen.cursors.board):
        view.seen.cursors.heard_at_turn = state.turns + 1
    if post.author not in (me, OPERATOR):
        add_new(view.seen.shown.peers, post.author)
